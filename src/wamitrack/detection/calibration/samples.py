"""The few frames that a scale and a spacing are measured on: a stream's first, or some from all over."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

import numpy as np

from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, grid_points
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.shots import Shot, read_shot

# Two frames on each side: enough for the networks, and to see a vehicle's step twice.
SAMPLE_FRAMES = 5
# So many places are sampled: at different times, or else in different parts of a large frame.
SAMPLES = 4
# A frame with more pixels than this takes long to read, and has traffic enough in its parts.
LARGEST_WHOLE_PX = 4096**2
# A frame with more than this takes longer to decode than to search.
COSTLY_FRAME_PX = 2_000_000
# The side of a large frame's part.
PART_PX = 2048
# Blank, repeated and unreadable frames are passed over for so many frames: ten seconds of video.
MOST_PASSED_FRAMES = 300
# No further frames are held than fill this much, once there is a clip: 49 frames of 20 megapixels.
MOST_HELD_BYTES = 2**30


class FramesToComeError(Exception):
    """A stream has not yet given the frames that are needed."""


class Stretch(Protocol):
    """Frames that follow each other, counted from 0."""

    def number(self, index: int) -> int:
        """Return a frame's number in the footage."""

    def frame(self, index: int) -> Frame | None:
        """Return None for one that cannot be read, and raise `IndexError` past the end."""


def _is_full(shots: list[Shot]) -> bool:
    return len(shots) >= SAMPLE_FRAMES and sum(shot.frame.pixels.nbytes for shot in shots) > MOST_HELD_BYTES


class PushedStretch:
    def __init__(self) -> None:
        self.shots: list[Shot] = []
        self.ended = False

    def number(self, index: int) -> int:
        return self.shots[index].number

    def frame(self, index: int) -> Frame:
        if index >= len(self.shots) and not self.ended and not _is_full(self.shots):
            raise FramesToComeError
        return self.shots[index].frame


class RecordedStretch:
    """It reads only the frames that are asked for."""

    def __init__(self, sequence: Sequence, start: int, scale: float, detailed: bool) -> None:
        """It needs a decoder of its own: with one for all, each turn would seek back to a key frame."""
        self.sequence = sequence
        self.numbers = sequence.numbers[start:]
        self.scale = scale
        self.detailed = detailed
        self._read: dict[int, Shot | None] = {}

    @property
    def shots(self) -> list[Shot]:
        return list(filter(None, self._read.values()))

    def number(self, index: int) -> int:
        return self.numbers[index]

    def frame(self, index: int) -> Frame | None:
        if index not in self._read:
            if _is_full(self.shots):
                raise IndexError(index)
            self._read[index] = self._shot(self.numbers[index])
        return held.frame if (held := self._read[index]) else None

    def read_first(self, count: int, threads: int) -> None:
        """Read so many frames now, side by side."""
        shots = replace(self.sequence, numbers=self.numbers[:count]).read_ahead(self._shot, threads)
        self._read = dict(enumerate(shot for _, shot in shots))

    def _shot(self, number: int) -> Shot | None:
        # A frame that is unfit is reported when its turn comes, if it was asked for.
        with contextlib.suppress(InputError):
            shot = read_shot(self.sequence, number, self.scale, self.detailed)
            return None if shot.frame.is_blank else shot
        return None


@dataclass(frozen=True)
class Sample:
    """One place in the footage."""

    stretch: Stretch
    part: Window | None = None
    is_costly: bool = False
    """Whether its frames take so long to read that as few as possible should be."""

    def clip(self, spacing: int) -> tuple[list[Frame], float, int]:
        """Return its first pictures at a spacing, how far apart they are, and the middle one's number.

        Where the footage is too short, the spacing shrinks.
        """
        pictures = _pictures(self.stretch, spacing)
        if len(pictures) < SAMPLE_FRAMES and spacing > 1:
            return self.clip(spacing - 1 if len(pictures) > 1 else 1)
        frames = [frame.cropped(self.part) if self.part else frame for frame in pictures.values()]
        indices = list(pictures)
        apart = float(np.median(np.diff(indices))) if len(indices) > 1 else spacing
        return frames, apart, self.stretch.number(indices[len(indices) // 2])


def samples_of(stretch: Stretch) -> list[Sample]:
    """Return the whole of small frames, or parts from all over large ones."""
    first = next(_usable(stretch, 0), None)
    if first is None or first[1].pixels.size <= LARGEST_WHOLE_PX:
        return [Sample(stretch, is_costly=first[1].pixels.size > COSTLY_FRAME_PX)] if first else []
    # The corners of a wide-area frame are often empty, so the parts keep to its middle.
    shares = np.linspace(0, 1, round(SAMPLES**0.5) + 2)[1:-1]
    corners = (grid_points(shares, shares) * first[1].size - PART_PX / 2).clip(0).astype(int)
    return [Sample(stretch, Window(left, top, PART_PX, PART_PX)) for left, top in corners.tolist()]


def starts(frames: int, span: int) -> list[int]:
    """Return where stretches of `span` frames begin, evenly over the footage and apart from each other."""
    number = min(max(frames // span, 1), SAMPLES)
    return [n * frames // number for n in range(number)]


def _usable(stretch: Stretch, start: int) -> Iterator[tuple[int, Frame]]:
    with contextlib.suppress(IndexError):
        for index in count(start):
            if index > max(start, MOST_PASSED_FRAMES):
                return
            if (frame := stretch.frame(index)) and not frame.is_blank:
                yield index, frame


def _pictures(stretch: Stretch, spacing: int) -> dict[int, Frame]:
    """A title repeats, and so gives one picture at most."""
    pictures: dict[int, Frame] = {}
    last, start = None, 0
    while len(pictures) < SAMPLE_FRAMES:
        fresh = (each for each in _usable(stretch, start) if not (last and each[1].repeats(last)))
        if (found := next(fresh, None)) is None:
            break
        index, last = found
        pictures[index], start = last, index + spacing
    return pictures
