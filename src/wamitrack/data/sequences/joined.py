"""One flight in several files, as drones split them."""

import bisect
import copy
import itertools
import math
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.data.sequences.georeference import Georeference
from wamitrack.data.sequences.store import FrameStore
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window

# The parts of one variable-rate recording differ in rate by less than this share.
RATE_TOLERANCE = 0.1


class Joined(FrameStore):
    """Frame numbers and time run on from part to part, with one usual interval between two."""

    def __init__(self, parts: list[FrameStore]) -> None:
        _require_alike(parts)
        super().__init__([file for part in parts for file in part.files], parts[0].fps)
        self._parts = parts
        self._starts = [0, *itertools.accumulate(map(len, parts))]
        self._start_seconds = [0.0]
        self._reading = parts[0]

    def __len__(self) -> int:
        return self._starts[-1]

    def __copy__(self) -> "Joined":
        other = Joined.__new__(Joined)
        vars(other).update(vars(self))
        other._parts = [copy.copy(part) for part in self._parts]
        other._start_seconds, other._reading = [0.0], other._parts[0]
        return other

    def read(self, index: int, window: Window | None) -> Array:
        part, inner = self._turn_to(index)
        return part.read(inner, window)

    def read_luma(self, index: int, window: Window | None) -> Array:
        part, inner = self._turn_to(index)
        return part.read_luma(inner, window)

    def use_threads(self) -> None:
        for part in self._parts:
            part.use_threads()

    def close(self) -> None:
        self._reading.close()

    def name(self, index: int) -> str:
        part, inner = self._locate(index)
        return part.name(inner)

    def file(self, index: int) -> Path | None:
        part, inner = self._locate(index)
        return part.file(inner)

    def size(self, index: int) -> tuple[int, int]:
        part, inner = self._locate(index)
        return part.size(inner)

    def georeference(self, index: int) -> Georeference | None:
        part, inner = self._locate(index)
        return part.georeference(inner)

    def gsd(self, index: int) -> float | None:
        part, inner = self._locate(index)
        return part.gsd(inner)

    def seconds(self, index: int) -> float | None:
        if not self.fps:
            return None
        fps, place = self.fps, bisect.bisect_right(self._starts, index) - 1

        def within(part: FrameStore, inner: int) -> float:
            return part.seconds(inner) or inner / fps

        for part in self._parts[len(self._start_seconds) - 1 : place]:
            self._start_seconds.append(self._start_seconds[-1] + within(part, len(part) - 1) + 1 / fps)
        return self._start_seconds[place] + within(*self._locate(index))

    def require(self, indices: range) -> None:
        for part, start in zip(self._parts, self._starts, strict=False):
            inside = indices[
                bisect.bisect_left(indices, start) : bisect.bisect_left(indices, start + len(part))
            ]
            if inside:
                part.require(range(inside.start - start, inside.stop - start, inside.step))

    def _turn_to(self, index: int) -> tuple[FrameStore, int]:
        part, inner = self._locate(index)
        if part is not self._reading:  # a decoder holds many frames
            self._reading.close()
            self._reading = part
        return part, inner

    def _locate(self, index: int) -> tuple[FrameStore, int]:
        place = bisect.bisect_right(self._starts, index) - 1
        return self._parts[place], index - self._starts[place]


def _require_alike(parts: list[FrameStore]) -> None:
    """One scale and one rate hold for a whole sequence."""
    first, size = parts[0], parts[0].first_readable(parts[0].size)
    for part in parts[1:]:
        rates = first.fps or 0, part.fps or 0
        if part.first_readable(part.size) != size or not math.isclose(*rates, rel_tol=RATE_TOLERANCE):
            raise InputError(
                f"{part.files[0]}: is {_described(part)}, and {first.files[0]} is {_described(first)}, so"
                " they are not parts of one recording; give each to a command of its own"
            )


def _described(part: FrameStore) -> str:
    width, height = part.first_readable(part.size)
    return f"{width}x{height} px" + (f" at {part.fps:.4g} fps" if part.fps else "")
