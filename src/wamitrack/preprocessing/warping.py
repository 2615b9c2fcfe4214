"""Resampling a quadrilateral of a frame into a square of a clip."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from wamitrack.arrays import Array

# A cubic kernel reads two pixels beyond the point that it is asked for.
KERNEL_REACH_PX = 2
# A block of zeros this wide is no data, and no black car. Resampling spoils a rim around it too.
NO_DATA_PX = 7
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


def locate(frames: list[Array], quads: Array, size: int) -> list[tuple[Patch, ...]]:
    """Return each square's patch of each frame. `quads` are their corner pixels, as (frames, n, 4, 2)."""
    last = np.array([frame.shape[::-1] for frame in frames])[:, None] - 1
    least, most = quads.min(axis=2), quads.max(axis=2)
    inside = ((least >= -0.5) & (most <= last + 0.5)).all(axis=2)
    low = np.clip(np.floor(least) - KERNEL_REACH_PX, 0, last).astype(int)
    high = np.clip(np.ceil(most) + KERNEL_REACH_PX, 0, last).astype(int) + 1
    homographies = _from_unit_square(quads - low[:, :, None]) / (size - 1, size - 1, 1)
    by_frame = zip(frames, np.dstack([low, high]).tolist(), homographies, inside.tolist(), strict=True)
    patches = (
        [
            Patch(frame[top:bottom, left:right], homography, is_inside)
            for (left, top, right, bottom), homography, is_inside in zip(*columns, strict=True)
        ]
        for frame, *columns in by_frame
    )
    return list(zip(*patches, strict=True))


@dataclass(frozen=True)
class Sampler:
    """How one frame's pixels become a clip's."""

    kernel: int | None
    """OpenCV's; None for the reference frame, whose pixels are taken as they are."""
    gain: float
    offset: float
    zero_is_no_data: bool

    def fill(self, patch: Patch, square: Array, valid: Array) -> bool:
        """Write the square, and say whether all of it has data. If not, write where it has into `valid`."""
        pixels, size = patch.pixels, len(square)
        values = cv2.addWeighted(pixels, self.gain, pixels, 0, self.offset, dtype=cv2.CV_32F)
        if self.kernel is None and patch.is_inside:
            x, y, w = patch.homography[:, 2].tolist()
            left, top = round(x / w), round(y / w)
            square[:] = values[top : top + size, left : left + size]
        else:
            _warp(values, patch.homography, self.kernel or cv2.INTER_NEAREST, cv2.BORDER_REPLICATE, square)
        ground = _valid_mask(pixels) if self.zero_is_no_data else None
        if ground is None and patch.is_inside:
            return True
        ground = np.ones(pixels.shape, np.uint8) if ground is None else ground
        _warp(ground, patch.homography, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT, valid.view(np.uint8))
        return False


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
