"""The edges of the view, where boxes are cut off and vehicles leave."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.oriented_boxes import upright_extent
from wamitrack.geometry.pixels import Window

# A box that is cut off may end this far short of the edge, in pixels.
MARGIN_PX = 1.5
# And this share of its own size further.
MARGIN_SHARE = 0.05


class ViewEdges:
    """Without the footage, the view is taken to end where the furthest boxes so far have."""

    def __init__(self) -> None:
        self._near = np.full(2, np.inf)
        self._far = np.full(2, -np.inf)

    def add(self, xy: Array, sizes: Array, searched: Window | None) -> Array:
        """Take a frame's boxes, and return which of them reach an edge."""
        if searched:
            self._near, self._far = _corners(searched)
        else:
            extent = upright_extent(np.nan_to_num(sizes))
            self._near = np.fmin(self._near, np.fmin.reduce(xy - extent / 2))
            self._far = np.fmax(self._far, np.fmax.reduce(xy + extent / 2))
        return self.cut(xy, sizes)

    def cut(self, xy: Array, sizes: Array) -> Array:
        return self.passed(xy, (0.5 + MARGIN_SHARE) * upright_extent(np.nan_to_num(sizes)) + MARGIN_PX)

    def passed(self, xy: Array, reach: Array | float = 0) -> Array:
        """Return which points lie outside, or within `reach` of an edge."""
        return _passed(xy, reach, self._near, self._far)


def centred_in_view(xy: Array, sizes: Array, searched: Window | None) -> Array:
    """Return which detections tell where their vehicles are: all but the boxes that are centred on an edge.

    A vehicle whose middle is out of view is detected on the edge, however far out it is.
    """
    if searched is None:
        return np.ones(len(xy), bool)
    # A point has no extent, so its reach is NaN and it passes no edge.
    return ~_passed(xy, MARGIN_SHARE * upright_extent(sizes) + MARGIN_PX, *_corners(searched))


def _corners(window: Window) -> tuple[Array, Array]:
    near = np.array([window.left, window.top]) - 0.5
    return near, near + np.array([window.width, window.height])


def _passed(xy: Array, reach: Array | float, near: Array, far: Array) -> Array:
    return np.asarray(((xy - reach < near) | (xy + reach > far)).any(axis=1))
