"""The part of a sequence that `--frames`, `--stride` and `--area` ask for."""

import math
import re
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry import Window


@dataclass(frozen=True)
class Selection:
    """Frames `first` to `last`, both included, every `stride`-th, and in them `area`."""

    first: int = 1
    last: int | None = None
    stride: int = 1
    area: Window | None = None

    def __post_init__(self) -> None:
        if self.stride < 1:
            raise InputError(f"--stride {self.stride}: must be 1 or more")
        if self.last is not None and self.last < self.first:
            raise InputError(f"--frames {self.first}:{self.last}: the range ends before it starts")

    @staticmethod
    def parse(frames: str | None = None, stride: int = 1, area: str | None = None) -> "Selection":
        """Read `A:B` (either end may be left out) and `LEFT,TOP,WIDTH,HEIGHT`."""
        ends = re.fullmatch(r"\s*(\d*)\s*:\s*(\d*)\s*", frames or ":")
        if not ends:
            raise InputError(f"--frames {frames}: expected FIRST:LAST, such as 10:50")
        first, last = max(int(ends[1] or 1), 1), int(ends[2]) if ends[2] else None
        return Selection(first, last, stride, None if area is None else _parse_area(area))

    def includes(self, frames: Array) -> Array:
        # Only an explicit range leaves out the frame 0 of a file that counts from there.
        within = ((frames >= self.first) | (self.first == 1)) & (frames <= (self.last or math.inf))
        return np.asarray(within & ((frames - self.first) % self.stride == 0))


def _parse_area(text: str) -> Window:
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*){3}", text):
        raise InputError(
            f"--area {text}: expected LEFT,TOP,WIDTH,HEIGHT in whole pixels, such as 0,0,500,400"
        )
    area = Window(*map(int, text.split(",")))
    if not area.width or not area.height:
        raise InputError(f"--area {text}: the width and the height must be above 0")
    return area
