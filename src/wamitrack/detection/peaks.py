"""From heatmaps to points."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry import oriented_boxes
from wamitrack.networks.architecture import SIZE_STRIDE

# The offsets of a 3x3 neighbourhood, row by row, and the place of its middle among them.
_ROWS = np.repeat([-1, 0, 1], 3)
_COLUMNS = np.tile([-1, 0, 1], 3)
_MIDDLE = 4
# Beside a frame's edge a neighbour is 0, which has no logarithm.
_FLOOR = 0.05
# A car and its shadow may give two peaks. Vehicles abreast are a lane apart, which is a little more.
SAME_VEHICLE_PX = 3.2
# Detail tells a car from its shadow, and shows parked cars, which stand closer.
SAME_DETAILED_VEHICLE_PX = 2.0


@dataclass(frozen=True)
class Peaks:
    image: Array
    """Which heatmap each peak is in."""
    xy: Array
    score: Array


def find_peaks(heatmaps: Array, threshold: float, rim: int = 0) -> Peaks:
    """Return the local maxima of (count, height, width) heatmaps, to a fraction of a pixel.

    None is taken from within `rim` pixels of an edge.
    """
    # The searched pixels, with one more on each side for their neighbourhoods.
    if rim:
        _, height, width = heatmaps.shape
        padded = heatmaps[:, rim - 1 : height - rim + 1, rim - 1 : width - rim + 1]
    else:
        padded = np.pad(heatmaps, [(0, 0), (1, 1), (1, 1)])
    image, y, x = np.nonzero(padded[:, 1:-1, 1:-1] > threshold)
    around = padded[image[:, None], y[:, None] + 1 + _ROWS, x[:, None] + 1 + _COLUMNS]
    # Of equal neighbours argmax takes the first, so a flat top gives one peak.
    is_peak = around.argmax(axis=1) == _MIDDLE
    around = around[is_peak]
    # A Gaussian's logarithm is a parabola, which three values on each axis fix.
    logs = np.log(np.maximum(around, around[:, _MIDDLE, None] * _FLOOR))
    before = logs[:, [3, 1]]
    middle = logs[:, _MIDDLE, None]
    after = logs[:, [5, 7]]
    offsets = (after - before) / np.maximum(2 * (2 * middle - before - after), 1e-6)
    return Peaks(image[is_peak], np.stack([x, y], axis=1)[is_peak] + rim + offsets, around[:, _MIDDLE])


def sizes_at(size_maps: Array, peaks: Peaks) -> Array:
    """Return each peak's length, width and angle, from (count, 4, height / 2, width / 2) size maps."""
    last = np.array(size_maps.shape[:1:-1]) - 1
    column, row = ((peaks.xy + 0.5) // SIZE_STRIDE).astype(int).clip(0, last).T
    log_length, log_width, cos, sin = size_maps[peaks.image, :, row, column].astype(float).T
    angle = np.degrees(np.arctan2(sin, cos)) / 2
    return oriented_boxes.long_side_first(np.exp(log_length), np.exp(log_width), angle)


def non_maximum_suppression(
    xy: Array, score: Array, sizes: Array | None = None, radius: float = SAME_VEHICLE_PX
) -> Array:
    """Return which peaks have no better one on the same vehicle. Tiles overlap, and may each find it.

    Two peaks are on one vehicle if they are within `radius`, or if either lies in the other's box.
    """
    order = np.argsort(xy[:, 0], kind="stable")
    xy, score, kept = xy[order], score[order], np.ones(len(xy), bool)
    reach = radius if sizes is None else np.hypot(*sizes[:, :2].T).max(initial=2 * radius) / 2
    left, apart, pairs = np.arange(len(xy)), 1, [np.empty((2, 0), int)]
    # Neighbours in x are compared until none is near, which spares `detect` the import of a k-d tree.
    while len(left := left[left + apart < len(xy)]):
        left = left[xy[left + apart, 0] - xy[left, 0] < reach]
        near = left[np.abs(xy[left + apart, 1] - xy[left, 1]) < reach]
        pairs.append(np.stack([near, near + apart]))
        apart += 1
    one, other = np.concatenate(pairs, axis=1)
    offsets = xy[other] - xy[one]
    same = np.hypot(*offsets.T) < radius
    for each in () if sizes is None else (sizes[order[one]], sizes[order[other]]):
        same |= oriented_boxes.contains(each, offsets)
    kept[order[np.where(score[one] < score[other], one, other)[same]]] = False
    return kept
