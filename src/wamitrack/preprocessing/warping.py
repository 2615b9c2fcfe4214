"""Resampling a quadrilateral of a frame into a square of a clip."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from wamitrack.arrays import Array

# A cubic kernel reads two pixels beyond the point that it is asked for.
KERNEL_REACH_PX = 2
# A block of zeros this wide is no data, and no black car. Resampling spoils a rim around it too.
NO_DATA_PX = 7
# A quadrilateral this near to a square is taken for one, which is less than registration's own error.
SHIFT_TOLERANCE_PX = 0.05
# A shift is rounded to one of so many steps in a pixel.
SHIFT_STEPS = 64
# The order of a quadrilateral's corners.
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_NO_DATA_BLOCK = np.ones((NO_DATA_PX, NO_DATA_PX), np.uint8)


class Patch(NamedTuple):
    """The part of a frame that lies under a square."""

    pixels: Array
    homography: Array
    """From the square's pixels to these."""
    is_inside: bool
    """Whether the frame reaches under all of the square."""
    shift: list[int] | None
    """Where in these pixels the square starts, in `SHIFT_STEPS`, if it is only shifted and is inside."""


def locate(frames: list[Array], quads: Array, size: int) -> list[tuple[Patch, ...]]:
    """Return each square's patch of each frame. `quads` are their corner pixels, as (frames, n, 4, 2)."""
    last = np.array([frame.shape[::-1] for frame in frames])[:, None] - 1
    least, most = quads.min(axis=2), quads.max(axis=2)
    inside = ((least >= -0.5) & (most <= last + 0.5)).all(axis=2)
    low = np.clip(np.floor(least) - KERNEL_REACH_PX, 0, last).astype(int)
    high = np.clip(np.ceil(most) + KERNEL_REACH_PX, 0, last).astype(int) + 1
    local = quads - low[:, :, None]
    homographies = _from_unit_square(local) / (size - 1, size - 1, 1)
    starts = local - UNIT_SQUARE * (size - 1)
    start = starts.mean(axis=2)
    is_square = np.abs(starts - start[:, :, None]).max(axis=(2, 3)) < SHIFT_TOLERANCE_PX
    shifted = is_square & ((least >= 0) & (most <= last)).all(axis=2)
    shifts = np.rint(start * SHIFT_STEPS).astype(int).clip(min=0)
    columns = (each.tolist() for each in (np.dstack([low, high]), inside, shifted, shifts))
    patches = (
        [
            Patch(frame[top:bottom, left:right], homography, is_inside, shift if is_shifted else None)
            for homography, (left, top, right, bottom), is_inside, is_shifted, shift in zip(
                *rows, strict=True
            )
        ]
        for frame, *rows in zip(frames, homographies, *columns, strict=True)
    )
    return list(zip(*patches, strict=True))


@dataclass(frozen=True)
class Sampler:
    """How one frame's pixels become a clip's."""

    kernel: int
    """One of OpenCV's interpolations."""
    gain: float
    offset: float
    zero_is_no_data: bool

    def fill(self, patch: Patch, square: Array, valid: Array) -> bool:
        """Write the square, and say whether all of it has data. If not, write where it has into `valid`."""
        pixels = patch.pixels
        if patch.shift:
            self._shift(pixels, patch.shift, square)
        else:
            _warp(self._values(pixels), patch.homography, self.kernel, cv2.BORDER_REPLICATE, square)
        ground = _valid_mask(pixels) if self.zero_is_no_data else None
        if ground is None and patch.is_inside:
            return True
        ground = np.ones(pixels.shape, np.uint8) if ground is None else ground
        _warp(ground, patch.homography, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT, valid.view(np.uint8))
        return False

    def _values(self, pixels: Array) -> Array:
        return cv2.addWeighted(pixels, self.gain, pixels, 0, self.offset, dtype=cv2.CV_32F)

    def _shift(self, pixels: Array, shift: list[int], square: Array) -> None:
        """Every pixel then has the same weights, and filtering is three times quicker than warping."""
        (left, x), (top, y) = divmod(shift[0], SHIFT_STEPS), divmod(shift[1], SHIFT_STEPS)
        if x or y:
            across, down = _taps(self.kernel)[x] * self.gain, _taps(self.kernel)[y]
            values = cv2.sepFilter2D(
                pixels, cv2.CV_32F, across, down, None, (1, 1), self.offset, cv2.BORDER_REPLICATE
            )
        else:
            values = self._values(pixels)
        square[:] = values[top : top + len(square), left : left + len(square)]


@cache
def _taps(kernel: int) -> Array:
    """Return a kernel's weights of four pixels in a row, for each step from the second to the third."""
    pixel, step = np.meshgrid(np.arange(4, dtype=np.float32), np.arange(SHIFT_STEPS, dtype=np.float32))
    return cv2.remap(np.eye(4, dtype=np.float32), 1 + step / SHIFT_STEPS, pixel, kernel)


def _from_unit_square(quads: Array) -> Array:
    """Return the homographies that take it to (..., 4, 2) quadrilaterals, all at once."""
    a, b, c, d = np.moveaxis(np.concatenate([quads, np.ones_like(quads[..., :1])], axis=-1), -2, 0)
    # In homogeneous coordinates, c is a weighted sum of the other three corners.
    weights = np.linalg.solve(np.stack([-a, b, d], axis=-1), c[..., None])
    origin = weights[..., 0, :] * a
    return np.stack([weights[..., 1, :] * b - origin, weights[..., 2, :] * d - origin, origin], axis=-1)


def _warp(source: Array, homography: Array, kernel: int, border: int, out: Array) -> None:
    cv2.warpPerspective(source, homography, out.shape[::-1], out, kernel | cv2.WARP_INVERSE_MAP, border)


def _valid_mask(pixels: Array) -> Array | None:
    """Return a mask of the pixels that have data, or None if they all do."""
    if pixels.size - np.count_nonzero(pixels) < NO_DATA_PX:
        return None
    blocks = cv2.morphologyEx((pixels == 0).view(np.uint8), cv2.MORPH_OPEN, _NO_DATA_BLOCK)
    return np.asarray(1 - cv2.dilate(blocks, _NO_DATA_BLOCK)) if blocks.any() else None
