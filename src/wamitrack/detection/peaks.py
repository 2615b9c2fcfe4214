"""From heatmaps to points."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array

_ROWS, _COLUMNS = np.indices((3, 3)).reshape(2, -1) - 1
_MIDDLE = 4
# Beside a frame's edge a neighbour is 0, which has no logarithm.
_FLOOR = 0.05


@dataclass(frozen=True)
class Peaks:
    image: Array
    """Which heatmap each peak is in."""
    xy: Array
    score: Array


def find_peaks(heatmaps: Array, threshold: float, rim: int = 0) -> Peaks:
    """Return the local maxima of (count, height, width) heatmaps, to a fraction of a pixel.

    A `rim` of 1 serves only as the neighbours of the pixels inside it, and positions are counted
    from inside it.
    """
    padded = heatmaps if rim else np.pad(heatmaps, [(0, 0), (1, 1), (1, 1)])
    image, y, x = np.nonzero(padded[:, 1:-1, 1:-1] > threshold)
    around = padded[image[:, None], y[:, None] + 1 + _ROWS, x[:, None] + 1 + _COLUMNS]
    # Of equal neighbours argmax takes the first, so a flat top gives one peak.
    is_peak = around.argmax(axis=1) == _MIDDLE
    around = around[is_peak]
    # A Gaussian's logarithm is a parabola, which three values on each axis fix.
    logs = np.log(np.maximum(around, around[:, _MIDDLE, None] * _FLOOR))
    before, middle, after = logs[:, [3, 1]], logs[:, _MIDDLE, None], logs[:, [5, 7]]
    offsets = (after - before) / np.maximum(2 * (2 * middle - before - after), 1e-6)
    return Peaks(image[is_peak], np.stack([x, y], axis=1)[is_peak] + offsets, around[:, _MIDDLE])
