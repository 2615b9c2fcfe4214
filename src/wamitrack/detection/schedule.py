"""Which frames are searched for tracking. In fast video, neighbouring frames say nearly the same."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.limits import MOST_FRAMES

# So many frames are searched in the time between two of a clip's frames, which is five a second.
SEARCHES_PER_SPACING = 2
# Footage too short for this many is searched whole. It costs little, and its padded clips miss more.
FEWEST_SEARCHES = 8


@dataclass(frozen=True)
class Schedule:
    """Clips are made of searched frames alone, so the others need not be prepared or registered."""

    every: int
    """One frame in so many is searched."""
    spacing: int
    """How many searched frames apart the frames of a clip are."""

    @staticmethod
    def of(spacing: int, every: int | None = None, frames: int = MOST_FRAMES) -> "Schedule":
        """Suit so many `frames`, whose clips should have theirs `spacing` apart."""
        if every is None:
            usual = max(spacing // SEARCHES_PER_SPACING, 1)
            every = usual if frames >= FEWEST_SEARCHES * usual else 1
        return Schedule(every, max(round(spacing / every), 1))

    def is_due(self, step: int, step_before: int) -> bool:
        """Whether a frame is searched, given its time and the last frame's in steps from the first."""
        return step // self.every > step_before // self.every

    def searched(self, sequence: Sequence, numbers: range) -> set[int]:
        """Return which of some frames in and around a sequence are searched. Its first one is.

        They are evenly spread in time, so where a video's rate drops, fewer are skipped.
        """
        first, fps = sequence.numbers[0], sequence.selected_fps
        if self.every == 1:
            return set(numbers)
        if fps:
            seconds = np.array([sequence.seconds(number) for number in (first, *numbers)], float)
            steps = np.rint((seconds[1:] - seconds[0]) * fps).tolist()
        else:
            steps = [(number - first) // numbers.step for number in numbers]
        searched = {first, *compress(numbers, map(self.is_due, steps, [steps[0] - 1, *steps]))}
        if len(searched) < 2:
            raise InputError(
                f"{sequence.path}: only one frame would be searched; give a smaller --detect-every"
            )
        return searched
