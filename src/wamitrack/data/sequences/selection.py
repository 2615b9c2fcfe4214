"""The part of a sequence that `--frames`, `--stride` and `--area` ask for."""

import re
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.areas import AREAS, NamedArea
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window


@dataclass(frozen=True)
class Selection:
    """Frames `first` to `last`, both included, every `stride`-th, and in them `area`.

    Without a `first`, a stride takes the frames 1, 1 + stride and so on, wherever the footage begins.
    """

    first: int | None = None
    last: int | None = None
    stride: int = 1
    area: Window | NamedArea | None = None

    def __post_init__(self) -> None:
        if self.stride < 1:
            raise InputError(f"--stride {self.stride}: must be 1 or more")
        if self.last is not None and self.last < (self.first or 0):
            raise InputError(f"--frames {self.first}:{self.last}: the range ends before it starts")

    @staticmethod
    def parse(frames: str | None = None, stride: int = 1, area: str | None = None) -> "Selection":
        """Read `A:B` (either end may be left out), and `LEFT,TOP,WIDTH,HEIGHT` or an area's name."""
        ends = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", frames or ":")
        if not ends:
            raise InputError(f"--frames {frames}: expected FIRST:LAST, such as 10:50")
        first = int(ends[1] or 0) or None
        last = int(ends[2]) if ends[2] else None
        return Selection(first, last, stride, None if area is None else _parse_area(area))

    def among(self, numbers: range) -> range:
        first = max(self.first or 0, numbers.start)
        stop = numbers.stop if self.last is None else min(self.last + 1, numbers.stop)
        return range(first + ((self.first or 1) - first) % self.stride, stop, self.stride)

    def includes(self, frames: Array) -> Array:
        within = (frames >= (self.first or 0)) & (self.last is None or frames <= self.last)
        return np.asarray(within & ((frames - (self.first or 1)) % self.stride == 0))


def _parse_area(text: str) -> Window | NamedArea:
    named = re.fullmatch(r"\s*(?:aoi|area)?[ _-]?(\d{1,2})\s*", text, re.IGNORECASE)
    if named and named[1].zfill(2) in AREAS:
        return AREAS[named[1].zfill(2)]
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*){3}", text):
        raise InputError(
            f"--area {text}: expected LEFT,TOP,WIDTH,HEIGHT in whole pixels, such as 0,0,500,400, or one of"
            f" WPAFB's {', '.join(AREAS)}"
        )
    area = Window(*map(int, text.split(",")))
    if not area.width or not area.height:
        raise InputError(f"--area {text}: the width and the height must be above 0")
    return area
