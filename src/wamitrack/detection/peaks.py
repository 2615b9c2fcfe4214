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


def non_maximum_suppression(xy: Array, score: Array, sizes: Array | None = None) -> Array:
    """Return which peaks have no better one on the same vehicle. Tiles overlap, and may each find it.

    With sizes, two peaks are on one vehicle if either lies in the other's box.
    """
    order = np.argsort(xy[:, 0], kind="stable")
    xy, score, kept = xy[order], score[order], np.ones(len(xy), bool)
    reach = SAME_VEHICLE_PX if sizes is None else np.hypot(*sizes[:, :2].T).max(initial=0) / 2
    left, apart = np.arange(len(xy)), 1
    # Neighbours in x are compared until none is near, which spares `detect` the import of a k-d tree.
    while len(left := left[left + apart < len(xy)]):
        left = left[xy[left + apart, 0] - xy[left, 0] < reach]
        near = left[np.hypot(*(xy[left + apart] - xy[left]).T) < reach]
        if sizes is not None and len(near):
            offsets, boxes = xy[near + apart] - xy[near], (sizes[order[near]], sizes[order[near + apart]])
            near = near[np.logical_or(*(oriented_boxes.contains(box, offsets) for box in boxes))]
        kept[order[np.where(score[near] < score[near + apart], near, near + apart)]] = False
        apart += 1
    return kept
