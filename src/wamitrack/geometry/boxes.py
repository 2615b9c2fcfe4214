"""Boxes as (..., 4) arrays of left, top, width and height."""

import numpy as np

from wamitrack.arrays import Array


def centres(boxes: Array) -> Array:
    return boxes[..., :2] + boxes[..., 2:] / 2


def around(centre: Array, size: Array) -> Array:
    return np.concatenate([centre - size / 2, size], axis=-1)


def present(boxes: Array) -> Array:
    """NaN and boxes with no area both mean that the target is absent."""
    return np.asarray((boxes[..., 2:] > 0).all(axis=-1) & np.isfinite(boxes).all(axis=-1))


def iou(a: Array, b: Array) -> Array:
    """Return intersection over union."""
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    return np.asarray(shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared)).clip(0, 1)
