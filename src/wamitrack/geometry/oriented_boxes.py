"""Oriented boxes. Their `sizes` are (n, 3): length, width and angle, or NaN where they are not known.

The angle is that of the long side, in degrees clockwise from up, from 0 to under 180.
"""

import numpy as np

from wamitrack.arrays import Array

# Along and across a box, from its centre to each corner in turn, in half-sides.
_CORNERS = np.array([[1, -1], [1, 1], [-1, 1], [-1, -1]])


def unknown_sizes(count: int) -> Array:
    return np.full((count, 3), np.nan)


def long_side_first(along: Array, across: Array, angle: Array | float) -> Array:
    """Return the sizes of boxes whose side `along` points at `angle`, whichever side is the longer."""
    angle = np.where(along < across, np.add(angle, 90), angle) % 180
    # The remainder of a tiny negative angle rounds up to 180.
    angle = np.where(np.isnan(along + across), np.nan, angle % 180)
    return np.stack([np.maximum(along, across), np.minimum(along, across), angle], axis=1)


def from_upright(width: Array, height: Array) -> Array:
    return long_side_first(height, width, 0)


def axes(sizes: Array) -> Array:
    """Return (n, 2, 2) unit vectors: along each box, then across it."""
    sin, cos = np.sin(np.radians(sizes[:, 2])), np.cos(np.radians(sizes[:, 2]))
    return np.stack([sin, -cos, cos, sin], axis=1).reshape(-1, 2, 2)


def corners(xy: Array, sizes: Array) -> Array:
    """Return (n, 4, 2) corners, clockwise."""
    return np.asarray(xy[:, None] + (_CORNERS * sizes[:, None, :2] / 2) @ axes(sizes))


def upright_extent(sizes: Array) -> Array:
    """Return the (n, 2) widths and heights of the upright boxes around them."""
    return np.asarray((sizes[:, :2, None] * np.abs(axes(sizes))).sum(axis=1))


def contains(sizes: Array, offsets: Array) -> Array:
    """Return whether each box holds the point at its (n, 2) offset from the centre."""
    local = (axes(sizes) @ offsets[..., None])[..., 0]
    return np.asarray((np.abs(local) <= sizes[:, :2] / 2).all(axis=1))


def transform_sizes(linear: Array, sizes: Array) -> Array:
    """Return the sizes after a (2, 2) linear map, or one for each box.

    A box that is sheared keeps its long side and its area.
    """
    along = (linear @ axes(sizes)[:, 0, :, None])[..., 0]
    stretch = np.hypot(*along.T)
    width = sizes[:, 1] * np.abs(np.linalg.det(linear)) / stretch
    return long_side_first(sizes[:, 0] * stretch, width, np.degrees(np.arctan2(along[:, 0], -along[:, 1])))
