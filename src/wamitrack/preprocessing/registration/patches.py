"""Sub-pixel refinement on a grid of small patches, so that its cost is not a whole frame's."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.preprocessing.registration.flow import lucas_kanade
from wamitrack.preprocessing.registration.motion import LocalCorrection

# Room for Lucas and Kanade's window and the furthest shift.
PATCH_PX = 28
# About this many are followed, which bounds the time.
PATCH_COUNT = 400
# But large frames get more, so that the correction still follows hills and seams.
WIDEST_CELL_PX = 200
# Beyond this the window has left its own patch.
FURTHEST_SHIFT_PX = 5
# A correction is the median of this many cells a side, so that traffic cannot drag it along.
SMOOTHING_CELLS = 3
# Most of those cells must have been followed.
FEWEST_VOTES = 5


@dataclass(frozen=True)
class PatchTracks:
    """A grid of points in the source frame, row by row, and where they are in the target."""

    start: Array
    end: Array
    found: Array
    shape: tuple[int, int]
    cell_px: float


def track_patches(source: Array, target: Array, guess: Array) -> PatchTracks:
    """Track one patch in each cell of a grid, starting from a homography good to a few pixels."""
    cell = min(max(math.sqrt(source.size / PATCH_COUNT), PATCH_PX), WIDEST_CELL_PX)
    rows, columns = (max(round(side / cell), 1) for side in source.shape)
    start = np.rint((grid_points(np.arange(columns), np.arange(rows)) + 0.5) * cell)
    # Patches are cut at whole pixels and never resampled; turning and zooming are left to the fit.
    near = np.rint(transform(guess, start))
    (a, a_inside), (b, b_inside) = _mosaic(source, start, columns), _mosaic(target, near, columns)
    middles = grid_points(np.arange(columns), np.arange(rows)) * PATCH_PX + PATCH_PX // 2
    moved, found = lucas_kanade(a, b, middles, levels=0)
    shift = moved - middles
    found &= a_inside & b_inside & (np.abs(shift).max(axis=1) < FURTHEST_SHIFT_PX)
    return PatchTracks(start, near + shift, found, (rows, columns), cell)


def local_correction(tracks: PatchTracks, homography: Array) -> LocalCorrection:
    """Return what the homography leaves unexplained, smoothed, on a grid over the target frame."""
    misses = np.where(tracks.found[:, None], tracks.end - transform(homography, tracks.start), np.nan)
    reach = SMOOTHING_CELLS // 2
    padded = np.pad(misses.reshape(*tracks.shape, 2), [(reach, reach), (reach, reach), (0, 0)], "reflect")
    votes = sliding_window_view(padded, (SMOOTHING_CELLS, SMOOTHING_CELLS), axis=(0, 1))
    # Missing votes sort last. `np.nanmedian` gives the same, in ten times as long.
    votes = np.sort(votes.reshape(*tracks.shape, 2, -1))
    count = np.isfinite(votes).sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(votes, np.concatenate([(count - 1) // 2, count // 2], axis=-1), axis=-1)
    shifts = np.where(count[..., 0] >= FEWEST_VOTES, middle.mean(axis=-1), 0)
    over_source = LocalCorrection(shifts, tracks.cell_px)
    over_target = over_source.at(transform(np.linalg.inv(homography), tracks.start))
    return LocalCorrection(over_target.reshape(shifts.shape), tracks.cell_px)


def _mosaic(image: Array, middles: Array, columns: int) -> tuple[Array, Array]:
    """Return the patches side by side at equal contrast, and which lie inside the image."""
    corners = middles.astype(int) - PATCH_PX // 2
    furthest = np.array(image.shape[::-1]) - PATCH_PX
    inside = ((corners >= 0) & (corners <= furthest)).all(axis=1)
    patches = np.zeros((len(middles), PATCH_PX, PATCH_PX), np.float32)
    if inside.any():
        patches[inside] = sliding_window_view(image, (PATCH_PX, PATCH_PX))[
            corners[inside, 1], corners[inside, 0]
        ]
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    patches *= 32 / np.maximum(np.abs(patches).mean(axis=(1, 2), keepdims=True), 1e-12)
    mosaic = patches.reshape(-1, columns, PATCH_PX, PATCH_PX).swapaxes(1, 2).reshape(-1, columns * PATCH_PX)
    return cv2.add(cv2.GaussianBlur(mosaic, (3, 3), 0.8), np.array(128.0), dtype=cv2.CV_8U), inside
