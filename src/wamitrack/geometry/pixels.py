"""Pixel geometry. x is the column, y the row, and (0, 0) is the top-left pixel's centre."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array


@dataclass(frozen=True)
class Window:
    """A rectangle of whole pixels."""

    left: int
    top: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.left},{self.top},{self.width},{self.height}"

    def contains(self, xy: Array) -> Array:
        """Return which of the (n, 2) points fall on one of the window's pixels."""
        offset = xy - (self.left - 0.5, self.top - 0.5)
        return np.asarray(((offset >= 0) & (offset < (self.width, self.height))).all(axis=1))

    def grown(self, margin: int) -> "Window":
        """Return the window with a margin around it, not reaching left of or above the frame."""
        left, top = max(self.left - margin, 0), max(self.top - margin, 0)
        right = self.left + self.width + margin
        bottom = self.top + self.height + margin
        return Window(left, top, right - left, bottom - top)

    def within(self, width: int, height: int) -> "Window":
        """Return the part that lies in a frame, which may be empty."""
        left, top = min(max(self.left, 0), width), min(max(self.top, 0), height)
        right = min(self.left + self.width, width)
        bottom = min(self.top + self.height, height)
        return Window(left, top, max(right - left, 0), max(bottom - top, 0))

    def cut(self, image: Array) -> Array:
        part = self.within(image.shape[1], image.shape[0])
        return image[part.top : part.top + part.height, part.left : part.left + part.width]


def transform(homography: Array, xy: Array) -> Array:
    """Map (n, 2) points through a 3x3 homography."""
    mapped = xy @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def translation(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(factor: float) -> Array:
    """Return the homography from an image's pixels to those of a copy `factor` times its size."""
    shift = (factor - 1) / 2
    return np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]], float)


def grid_points(xs: Array, ys: Array) -> Array:
    """Return every (x, y) of a grid, row by row."""
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


def are_normalised(xy: Array) -> bool:
    """Say whether positions look like shares of the frame: all in its first pixel, and not on its grid."""
    return bool((np.abs(xy) <= 1).all() and (xy % 0.5).any())
