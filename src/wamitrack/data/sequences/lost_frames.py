"""The frames of a sequence that could not be read."""

import logging
from pathlib import Path

from wamitrack.errors import InputError, UnreadableFrameError

log = logging.getLogger(__name__)

# With more of its frames lost than this, footage gives no result worth having.
MOST_LOST_SHARE = 0.5


class LostFrames:
    """Names each lost frame once, however often it is read, and neighbours together.

    A sequence and all that are made from it share one. `selected` are the frames that the user asked for.
    """

    def __init__(self, path: Path, selected: range) -> None:
        self._path = path
        self._selected = selected
        self._numbers: set[int] = set()
        self._count = 0
        self._run: list[int] = []
        self._cause = ""

    def __len__(self) -> int:
        """How many of the selected frames are lost."""
        return self._count

    def __contains__(self, number: object) -> bool:
        return number in self._numbers

    @property
    def numbers(self) -> list[int]:
        """Those of the selected frames that are lost, in order."""
        return sorted(number for number in self._numbers if number in self._selected)

    def summary(self) -> str:
        """Return what a command adds to its last line: nothing, or such as `; 3 frames were unreadable`."""
        return f"; {len(self)} {'frame was' if len(self) == 1 else 'frames were'} unreadable" if self else ""

    def add(self, number: int, error: UnreadableFrameError) -> None:
        """Count a frame, to be named by `end_run`. Raise an `InputError` once most of the footage is lost."""
        if number in self._numbers:
            return
        self.restore([number])
        self._cause = self._cause if self._run else str(error)
        self._run.append(number)
        if len(self) > MOST_LOST_SHARE * len(self._selected):
            self._run = []
            if len(self._selected) == 1:
                raise InputError(str(error)) from error
            raise InputError(
                f"{self._path}: most of its {len(self._selected)} frames are unreadable; take the rest with"
                f" --frames\n{self._cause}"
            ) from error

    def end_run(self) -> None:
        """Name the frames that were added since the last call, in one line."""
        if len(self._run) == 1:
            log.warning("%s; frame %d is passed over", self._cause, self._run[0])
        elif self._run:
            log.warning("%s; frames %d to %d are passed over", self._cause, self._run[0], self._run[-1])
        self._run = []

    def restore(self, numbers: list[int]) -> None:
        """Count frames that have been named already, as by the job that this one goes on from."""
        new = set(numbers) - self._numbers
        self._numbers |= new
        self._count += sum(number in self._selected for number in new)
