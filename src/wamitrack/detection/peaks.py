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
# Neighbours are sought in bands of this height: about a car's length, so that few hold any one's.
_BAND_PX = 8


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
    above = padded[:, 1:-1, 1:-1] > threshold
    image, y, x = np.unravel_index(np.flatnonzero(above), above.shape)  # several times quicker than `nonzero`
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
    sizes = oriented_boxes.unknown_sizes(len(xy)) if sizes is None else sizes
    one, other = _pairs_within(xy, np.fmax(np.hypot(*sizes[:, :2].T) / 2, radius))
    offsets = xy[other] - xy[one]
    same = (np.hypot(*offsets.T) < radius) | oriented_boxes.contains(sizes[one], offsets)
    first, second = np.sort([one[same], other[same]], axis=0)
    kept = np.ones(len(xy), bool)
    kept[np.where(score[first] < score[second], first, second)] = False
    return kept


def _pairs_within(xy: Array, reach: Array) -> tuple[Array, Array]:
    """Return each point with every other that is within its own reach on both axes, and a few more.

    Points are sorted along bands of rows, which spares `detect` the import of a k-d tree.
    """
    x, y = (xy - xy.min(axis=0, initial=0)).T
    width, last_row = x.max(initial=0) + 1, y.max(initial=0)
    places = y // _BAND_PX * width + x
    order = np.argsort(places)
    top, bottom = (np.clip(y + side * reach, 0, last_row).astype(int) // _BAND_PX for side in (-1, 1))
    point, band = _ranges(top, bottom + 1)
    left, right = (band * width + np.clip(x + side * reach, -0.25, width - 0.75)[point] for side in (-1, 1))
    span, found = _ranges(*np.searchsorted(places[order], [left, right + 0.25]))
    one, other = point[span], order[found]
    return one[one != other], other[one != other]


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return every number of every range, after the index of its range."""
    counts = stops - starts
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (stops - counts.cumsum())[which]
