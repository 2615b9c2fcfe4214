"""How much of one picture another shows. A picture's bounds are its top-left and bottom-right corners."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points

_UNIT_GRID = grid_points(*[(np.arange(16) + 0.5) / 16] * 2)


def spread_over(bounds: Array) -> Array:
    """Return points all over a picture."""
    return np.asarray(bounds[..., :1, :] + _UNIT_GRID * (bounds[..., 1:, :] - bounds[..., :1, :]))


def lands_within(homography: Array, xy: Array, bounds: Array) -> Array:
    """Return which points a homography takes into a picture. All may have leading axes."""
    mapped = xy @ homography[..., :2].swapaxes(-1, -2) + homography[..., None, :, 2]
    place, depth = mapped[..., :2], mapped[..., 2:]
    inside = (place >= bounds[..., :1, :] * depth) & (place <= bounds[..., 1:, :] * depth)
    return np.asarray(inside[..., 0] & inside[..., 1])


def overlap(to_key: Array, bounds: Array, key_bounds: Array) -> Array:
    """Return the share of either picture that the other shows, whichever is smaller."""
    forwards = lands_within(to_key, spread_over(bounds), key_bounds)
    backwards = lands_within(np.linalg.inv(to_key), spread_over(key_bounds), bounds)
    return np.minimum(forwards.mean(axis=-1), backwards.mean(axis=-1))
