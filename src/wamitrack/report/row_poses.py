"""A frame's place on the ground, worked out from the rows that give both x,y and ground_x,ground_y."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform, translation

# Rows fix a frame if an error of a pixel in them moves no part of it by much more than so many pixels.
# Files hold hundredths of a pixel.
MOST_ERROR_GAIN = 30.0
# Where rows leave a frame free, this is what changing it costs, against a pixel's error at a row.
# A camera shifts for nothing, turns and zooms easily, and seldom shears or tilts.
CHANGE_COSTS = np.array([0, 0, 0.002, 0.002, 0.02, 0.02, 0.02, 0.02])
# A frame that is squeezed so many times fits in a few steps of a file's rounding, and has no inverse.
MOST_SQUEEZE = 1e4


def fix_a_frame(xy: Array, side: float) -> bool:
    """Whether so many rows, so far apart, determine the homography of a frame `side` pixels long."""
    if len(xy) < 4:
        return False
    centred = (xy - xy.mean(axis=0)) / side
    return bool(np.linalg.svd(_design(centred, centred), compute_uv=False)[-1] * MOST_ERROR_GAIN > 1)


def fit_to_rows(xy: Array, ground_xy: Array, side: float, expected: Array | None = None) -> Array | None:
    """Return the homography that takes `xy` to `ground_xy`; of those that do, the nearest to `expected`.

    Without `expected`, the rows must fix the frame. It is the direct linear transform, with a ridge.
    It is None if no camera sees the ground so, as when rounding has put all the rows in one place.
    """
    costs = np.diag(CHANGE_COSTS * (expected is not None))
    expected = np.eye(3) if expected is None else expected
    target = transform(np.linalg.inv(expected), ground_xy)
    from_source, from_target = (
        np.diag([1 / side, 1 / side, 1]) @ translation(*-points.mean(axis=0)) for points in (xy, target)
    )
    source = transform(from_source, xy)
    target = transform(from_target, target)
    equations = np.vstack([_design(source, target), costs])
    misses = np.concatenate([*(target - source).T, np.zeros(len(costs))])
    right, down, zoom, turn, stretch, shear, *tilt = np.linalg.lstsq(equations, misses)[0]
    change = np.array(
        [[1 + zoom + stretch, shear - turn, right], [shear + turn, 1 + zoom - stretch, down], [*tilt, 1]]
    )
    if not np.linalg.cond(change) < MOST_SQUEEZE:
        return None
    fitted = expected @ np.linalg.inv(from_target) @ change @ from_source
    return np.asarray(fitted / (fitted[2] @ [*xy.mean(axis=0), 1]))


def _design(source: Array, target: Array) -> Array:
    """Return how each of the eight kinds of change moves every x, and then every y."""
    (x, y), (u, v) = source.T, target.T
    one, zero = np.ones(len(x)), np.zeros(len(x))
    across = np.stack([one, zero, x, -y, x, y, -u * x, -u * y], axis=1)
    down = np.stack([zero, one, y, x, -y, x, -v * x, -v * y], axis=1)
    return np.vstack([across, down])
