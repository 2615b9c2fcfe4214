"""The mapping between two frames, in position and in brightness."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform


@dataclass(frozen=True)
class LocalCorrection:
    """What a homography misses over hills and mosaic seams: shifts on a grid of square cells."""

    shifts: Array
    """(rows, columns, 2), in pixels, at each cell's centre."""
    cell_px: float

    def at(self, xy: Array) -> Array:
        last = np.array(self.shifts.shape[1::-1]) - 1
        cell = np.clip(xy / self.cell_px - 0.5, 0, last)
        low = cell.astype(int)
        (x0, y0), (x1, y1), (fx, fy) = low.T, np.minimum(low + 1, last).T, (cell - low).T[..., None]
        top = self.shifts[y0, x0] * (1 - fx) + self.shifts[y0, x1] * fx
        bottom = self.shifts[y1, x0] * (1 - fx) + self.shifts[y1, x1] * fx
        return np.asarray(top * (1 - fy) + bottom * fy)


@dataclass(frozen=True)
class Motion:
    """Where a source frame's ground lies in a target frame, and how bright it is there.

    A source pixel's value is about `gain * target value + offset`.
    """

    homography: Array
    gain: float = 1.0
    offset: float = 0.0
    correction: LocalCorrection | None = None
    """Added to the homography's result."""

    def apply(self, xy: Array) -> Array:
        mapped = transform(self.homography, xy)
        return mapped + self.correction.at(mapped) if self.correction else mapped

    @cached_property
    def inverse(self) -> "Motion":
        """The way back. It is exact but for the correction's change within its own length."""
        homography = np.linalg.inv(self.homography)
        back = Motion(homography, 1 / self.gain, -self.offset / self.gain)
        if self.correction is None:
            return back
        rows, columns, _ = self.correction.shifts.shape
        source = (grid_points(np.arange(columns), np.arange(rows)) + 0.5) * self.correction.cell_px
        shifts = source - transform(homography, self.apply(source))
        return replace(back, correction=replace(self.correction, shifts=shifts.reshape(rows, columns, 2)))
