"""How the ground looks around some of a frame's pixels, and so what a box there says of its vehicle."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.oriented_boxes import axes, upright_extent

# A vehicle's height over its width, which is much the same for cars, vans and buses.
HEIGHT_PER_WIDTH = 0.8
# A car's width over its length. It decides where a box cannot, as around a vehicle that lies at 45°.
WIDTH_PER_LENGTH = 0.4
# No vehicle is more slender than this.
LEAST_WIDTH_PER_LENGTH = 0.1
# Corners are round, so a vehicle that is turned by an angle of this sine needs no larger a box.
ROUNDNESS = 0.05


@dataclass(frozen=True)
class LocalViews:
    """A row for each pixel. An *apparent* size is in metres across the line of sight, and its angle is on
    the plane, so it stays the same when the camera climbs or turns.
    """

    jacobian: Array
    """(n, 2, 2): from a step in pixels to one on the plane, in metres."""
    foreshortening: Array
    """How many times as long as wide the pixel's ground is."""
    up: Array
    """The unit vector in the frame that is square to the horizon."""

    @property
    def scale(self) -> Array:
        """The width of each pixel's ground, in metres."""
        return np.asarray(np.sqrt(np.abs(_determinants(self.jacobian)) / self.foreshortening))

    @property
    def turn(self) -> Array:
        """Degrees clockwise from the frame's directions to the plane's."""
        return np.asarray(np.degrees(np.arctan2(self.jacobian[:, 1, 0], self.jacobian[:, 0, 0])))

    def to_apparent(self, sizes: Array) -> Array:
        return np.column_stack([sizes[:, :2] * self.scale[:, None], sizes[:, 2] + self.turn])

    def to_pixels(self, apparent: Array) -> Array:
        # Rounded first, or an upright box might come back at 179.99°.
        angle = (apparent[:, 2] - self.turn).round(1) % 180
        return np.column_stack([apparent[:, :2] / self.scale[:, None], angle])

    def footprints(self, sizes: Array, headings: Array) -> tuple[Array, Array]:
        """Return the (n, 2) lengths and widths in metres of the vehicles in these boxes.

        `headings` are vectors on the plane, or NaN. A vehicle is taken to lie along its box unless it has
        one that fits the box; the second array says which have.
        """
        sides = axes(np.nan_to_num(sizes))
        footprints = self._fitted(sizes, sides, np.einsum("nij,nj->ni", self.jacobian, sides[:, 0]))
        # Seen from very low, a box may be all height.
        footprints = np.maximum(
            footprints, sizes[:, 1:2] * self.scale[:, None] / self.foreshortening[:, None]
        )
        fits = np.zeros(len(sizes), bool)
        if not np.isnan(headings).all():
            headed = self._fitted(sizes, sides, headings)
            length, width = headed.T
            fits = (width > LEAST_WIDTH_PER_LENGTH * length) & (width <= length)
            footprints[fits] = headed[fits]
        return -np.sort(-footprints, axis=1), fits

    def car_lengths(self, sizes: Array, headings: Array) -> Array:
        """Return the lengths in metres of cars that would reach as far from left to right as these boxes.

        Under a level camera, that hardly depends on how tall they are.
        """
        spans = self._spans(np.eye(2), headings)[:, 0]
        return np.asarray(upright_extent(sizes)[:, 0] * self.scale / (spans @ (1, WIDTH_PER_LENGTH)))

    def _spans(self, sides: Array, headings: Array) -> Array:
        """Return the share of a vehicle's length, and of its width, that each of a box's sides spans."""
        along = headings / np.hypot(*headings.T)[:, None]
        directions = np.stack([along, along[:, ::-1] * (-1, 1)], axis=2)
        spans = np.abs(sides @ _inverses(self.jacobian) @ directions) * self.scale[:, None, None]
        return np.asarray(np.maximum(spans - ROUNDNESS * (spans.max(axis=-2, keepdims=True) - spans), 0))

    def _fitted(self, sizes: Array, sides: Array, headings: Array) -> Array:
        """Each side of a box spans some of the vehicle's length, some of its width and some of its height."""
        spans = self._spans(sides, headings)
        lean = np.abs(sides @ self.up) * (1 - 1 / self.foreshortening[:, None])
        spans[:, :, 1] += HEIGHT_PER_WIDTH * lean
        # Least squares, leaning on a car's shape as far as length and width span the sides alike.
        normal = spans.transpose(0, 2, 1) @ spans
        alike = normal[:, 0, 1] ** 2 / (normal[:, 0, 0] * normal[:, 1, 1])
        shape = np.array([WIDTH_PER_LENGTH, -1])
        normal += (alike**2 / 10)[:, None, None] * np.outer(shape, shape)
        seen = sizes[:, :2, None] * self.scale[:, None, None]
        return np.asarray(_inverses(normal) @ spans.transpose(0, 2, 1) @ seen)[..., 0]


def _determinants(matrices: Array) -> Array:
    return np.asarray(matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0])


def _inverses(matrices: Array) -> Array:
    """Of (n, 2, 2) matrices; several times quicker than `np.linalg.inv`."""
    adjugates = matrices[:, ::-1, ::-1].transpose(0, 2, 1) * np.array([[1, -1], [-1, 1]])
    return np.asarray(adjugates / _determinants(matrices)[:, None, None])
