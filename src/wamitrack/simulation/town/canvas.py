"""The town before it is lit: the colour of its ground, and the height and colour of all that stands on it.

Lengths are in metres. Colours are BGR, from 0 to 255.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform, translation
from wamitrack.simulation.world import SUBPIXEL_BITS, smooth_noise

T = TypeVar("T")

# The sizes of the specks, the blotches and the stains that every surface has.
GRAIN_METRES = (0.18, 1.1, 6.0)
# The mean distance between the clumps of leaves in a tree's crown.
CLUMP_METRES = 1.25
# The height of the arms that hold lamps and signals over the road.
MAST_METRES = 6.0


def bgr(code: str) -> Array:
    """Read a colour as the web writes it."""
    return np.array(list(bytes.fromhex(code[1:]))[::-1], np.float32)


def rotation(radians: float) -> Array:
    """Return a turn that is clockwise in a picture."""
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def depth_in_box(x: Array, y: Array, length: float, width: float, radius: float = 0.0) -> Array:
    """Return how far points are inside a box around the origin, whose corners are rounded."""
    along, across = np.abs(x) - (length / 2 - radius), np.abs(y) - (width / 2 - radius)
    if not radius:
        return -np.maximum(along, across)
    beyond = np.sqrt(np.maximum(along, 0) ** 2 + np.maximum(across, 0) ** 2)
    return radius - beyond - np.minimum(np.maximum(along, across), 0)


@dataclass(frozen=True)
class Material:
    code: str
    mottling: tuple[float, float, float] = (0.02, 0.015, 0.02)
    """How much its brightness varies at each of `GRAIN_METRES`."""


class Canvas:
    def __init__(self, width: int, height: int, px_per_metre: float, rng: np.random.Generator) -> None:
        self.size = width, height
        self.px_per_metre = px_per_metre
        # Apart, so that the town is the same at any scale.
        self.rng, texture_rng = rng.spawn(2)
        self.ground: Array = np.zeros((height, width, 3), np.uint8)
        self.tops: Array = np.zeros((height, width, 3), np.uint8)
        self.walls: Array = np.zeros((height, width, 3), np.uint8)
        """Black under what has no walls, such as a tree's crown."""
        self.heights: Array = np.zeros((height, width), np.float32)
        self.masts: Array = np.zeros((height, width), np.uint8)
        """A mask of what hangs at `MAST_METRES`, with nothing under it."""
        self.grains = [
            smooth_noise(texture_rng, max(each * px_per_metre, 1), (height, width)) for each in GRAIN_METRES
        ]
        clump_px = max(CLUMP_METRES * px_per_metre, 2)
        between = (texture_rng.random((height, width), np.float32) > clump_px**-2).astype(np.uint8)
        self.clumps = 1 - np.minimum(cv2.distanceTransform(between, cv2.DIST_L2, 3) / clump_px, 1) ** 2 * 2
        """1 in the middle of a clump of leaves, and down to -1 between clumps."""
        self.parked: list[tuple[Array, float]] = []
        """The pixel and the heading of each place where a car is parked."""


@dataclass(frozen=True)
class Patch:
    """The pixels around a shape. `x` and `y` are from its middle, and `depth` is from its edge, inwards."""

    canvas: Canvas
    where: tuple[slice, slice]
    x: Array
    y: Array
    depth: Array

    def grain(self, number: int) -> Array:
        return self.canvas.grains[number][self.where]

    def inset(self, metres: Array | float) -> "Patch":
        return replace(self, depth=self.depth - metres)

    def paint(self, material: Material, shade: Array | float = 1.0, opacity: Array | float = 1.0) -> None:
        """Lay it on the ground."""
        if self.depth.size:
            weight = np.clip(self.depth * self.canvas.px_per_metre + 0.5, 0, 1) * opacity
            ground = self.canvas.ground[self.where]
            ground[:] = cv2.blendLinear(self._colours(material, shade), ground, weight, 1 - weight)

    def build(
        self, material: Material, height: Array | float, shade: Array | float = 1.0, walls: str = "#000000"
    ) -> None:
        """Stand it on the ground, wherever nothing higher stands."""
        if self.depth.size:
            heights = self.canvas.heights[self.where]
            is_top = (self.depth > 0) & (height >= heights)
            np.copyto(heights, height, where=is_top)
            np.copyto(self.canvas.tops[self.where], self._colours(material, shade), where=is_top[..., None])
            self.canvas.walls[self.where][is_top] = bgr(walls)

    def _colours(self, material: Material, shade: Array | float) -> Array:
        mottled = sum(self.grain(n) * amount for n, amount in enumerate(material.mottling))
        light = np.multiply(shade, 1 + mottled)
        return cv2.merge([cv2.convertScaleAbs(light, alpha=level) for level in bgr(material.code).tolist()])


@dataclass(frozen=True)
class Plot:
    """A part of the canvas, with its own origin and axes."""

    canvas: Canvas
    to_canvas: Array

    @cached_property
    def _from_canvas(self) -> Array:
        return np.linalg.inv(self.to_canvas).astype(np.float32)

    def at(self, x: float, y: float, quarter_turns: float = 0) -> "Plot":
        return Plot(self.canvas, self.to_canvas @ translation(x, y) @ rotation(quarter_turns * math.pi / 2))

    def mirrored(self, x_sign: int, y_sign: int) -> "Plot":
        return Plot(self.canvas, self.to_canvas @ np.diag([x_sign, y_sign, 1]))

    def uniform(self, low: float, high: float) -> float:
        return float(self.canvas.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return self.canvas.rng.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.canvas.rng.integers(len(choices)))]

    def box(self, left: float, top: float, length: float, width: float, radius: float = 0.0) -> Patch:
        corners = np.array([(0, 0), (length, 0), (0, width), (length, width)]) + np.array([left, top])
        pixels = transform(self.to_canvas, corners)
        ends = np.clip([pixels.min(axis=0) - 1, pixels.max(axis=0) + 2], 0, self.canvas.size).astype(int)
        columns, rows = (np.arange(*span, dtype=np.float32) for span in ends.T)
        x, y = (
            across * columns + (down * rows[:, None] + shift - float(middle))
            for (across, down, shift), middle in zip(self._from_canvas, corners.mean(axis=0), strict=False)
        )
        depth = depth_in_box(x, y, float(length), float(width), float(radius))
        return Patch(self.canvas, (slice(*ends[:, 1]), slice(*ends[:, 0])), x, y, depth)

    def disc(self, x: float, y: float, radius: float) -> Patch:
        return self.box(x - radius, y - radius, 2 * radius, 2 * radius, radius)

    def stroke(self, mask: Array, points: Array | Sequence[tuple[float, float]], metres: float) -> None:
        """Draw a line on a mask of the canvas's size. One that is thinner than a pixel is fainter."""
        width_px = metres * self.canvas.px_per_metre
        level, thickness = 255 * min(width_px / 1.5, 1), max(round(width_px - 0.5), 1)
        cv2.polylines(mask, [self._fixed(points)], False, level, thickness, cv2.LINE_AA, SUBPIXEL_BITS)

    def fill(self, mask: Array, points: Array | Sequence[tuple[float, float]]) -> None:
        cv2.fillPoly(mask, [self._fixed(points)], 255, cv2.LINE_AA, SUBPIXEL_BITS)

    def park(self, x: float, y: float, quarter_turns: float) -> None:
        """Leave a car here, not quite straight."""
        askew = self.at(x + self.uniform(-0.12, 0.12), y, quarter_turns + self.uniform(-0.025, 0.025))
        (cos, _, column), (sin, _, row) = askew.to_canvas[:2]
        self.canvas.parked.append((np.array([column, row]), math.atan2(sin, cos)))

    def _fixed(self, points: Array | Sequence[tuple[float, float]]) -> Array:
        return (transform(self.to_canvas, np.asarray(points)) * 2**SUBPIXEL_BITS).astype(np.int32)
