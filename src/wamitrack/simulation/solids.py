"""Targets for the tracker: vehicles seen from any side, and textured shapes that bend and turn."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.world import SUBPIXEL_BITS

# The side of the picture that a target is drawn in, before it is scaled to its box.
CANVAS_PX = 112
# The corners of a box's five visible faces, as `_frustum` orders them.
_FACES = ((4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7))
# Places in `_FACES`.
_ROOF = 0
_FRONT = 2
_BACK = 4
# An octagon of radius 1.
_WHEEL = np.stack([np.cos(np.arange(8) * math.tau / 8), np.sin(np.arange(8) * math.tau / 8)], axis=1)


@dataclass(frozen=True)
class Viewpoint:
    """In radians. A flat shape turns with `heading`, and bends with `elevation`."""

    heading: float
    elevation: float

    def turned(self, heading: float, elevation: float) -> "Viewpoint":
        return Viewpoint(self.heading + heading, min(max(self.elevation + elevation, 0.03), math.pi / 2))


@dataclass(frozen=True)
class Rendering:
    """A picture of a thing: BGRA, with colour multiplied by opacity."""

    image: Array
    box: Array

    def paste(self, canvas: Array, box: Array) -> None:
        """Draw it on a BGR canvas, so that its own box becomes `box`."""
        zoom = box[2:] / self.box[2:]
        origin = box[:2] - self.box[:2] * zoom
        left, top = np.maximum(np.floor(origin), 0).astype(int)
        far_corner = np.ceil(origin + zoom * self.image.shape[1::-1])
        right, bottom = np.minimum(far_corner, canvas.shape[1::-1]).astype(int)
        if left >= right or top >= bottom:
            return
        shift = origin + (zoom - 1) / 2 - (left, top)
        image = self.image
        if zoom.min() < 0.67:  # shrinking this much would alias
            image = cv2.blur(image, np.clip(1 / zoom, 1, 15).round().astype(int).tolist())
        placed = cv2.warpAffine(
            image, np.array([[zoom[0], 0, shift[0]], [0, zoom[1], shift[1]]]), (right - left, bottom - top)
        )
        patch = canvas[top:bottom, left:right]
        clear = cv2.cvtColor(255 - placed[..., 3], cv2.COLOR_GRAY2BGR)
        patch[:] = cv2.add(
            cv2.multiply(patch, clear, scale=1 / 255), cv2.cvtColor(placed, cv2.COLOR_BGRA2BGR)
        )


class Solid(Protocol):
    def render(self, viewpoint: Viewpoint) -> Rendering: ...
    def distractor(self, rng: np.random.Generator) -> "Solid": ...


@dataclass(frozen=True)
class Car:
    """A body with a cabin on it, in metres: a saloon, a van or a lorry."""

    size: Array
    """Length, width, and the heights of the body's top and of the roof."""
    cabin: Array
    """Where the cabin's foot and its roof start and end, from -1 at the back to 1 at the front."""
    glazed: float
    """The share of the cabin's height that is glass."""
    paint: Array
    glass: Array
    sun: Array
    shade: float
    gloss: Array

    @staticmethod
    def sample(rng: np.random.Generator) -> "Car":
        kind, uniform = rng.random(), rng.uniform
        if kind < 0.7:
            size = uniform((3.6, 1.6, 0.75, 1.25), (5, 1.95, 1.05, 1.7))
            cabin = uniform((-1, 0.3, 0.1, 0.15), (-0.5, 0.6, 0.35, 0.35))
        elif kind < 0.85:
            size = uniform((4, 1.7, 1, 1.8), (6, 2.1, 1.25, 2.5))
            cabin = uniform((-1, 0.6, 0, 0.1), (-0.97, 0.95, 0.05, 0.25))
        else:
            size = uniform((6, 2.2, 1.1, 2.6), (12, 2.6, 2, 3.6))
            cabin = uniform((-1, 0.5, 0, 0), (-0.97, 1, 0.02, 0.03))
        sun = rng.normal(0, 0.5, 2)
        return Car(
            size,
            np.array([cabin[0], cabin[1], cabin[0] + cabin[2], cabin[1] - cabin[3]]),
            0.8 if kind < 0.7 else float(rng.choice([0, 0.45])),
            _sample_paint(rng),
            uniform(10, 80) + rng.normal(0, 5, 3),
            np.array([*sun, 1]) / math.hypot(*sun, 1),
            uniform(30, 190),
            rng.normal(0, uniform(0.03, 0.22), (7, 7)).astype(np.float32),
        )

    def distractor(self, rng: np.random.Generator) -> "Car":
        other = Car.sample(rng)
        return replace(
            other, sun=self.sun, shade=self.shade, paint=self.paint if rng.random() < 0.15 else other.paint
        )

    def render(self, viewpoint: Viewpoint) -> Rendering:
        length, width, waist, height = self.size.tolist()
        cos, sin = math.cos(viewpoint.heading), math.sin(viewpoint.heading)
        up, level = math.sin(viewpoint.elevation), math.cos(viewpoint.elevation)
        toward = np.array([sin * level, -cos * level, up])
        px_per_metre = 0.62 * CANVAS_PX / math.hypot(length, height)
        view = np.array([[cos, sin * up], [sin, -cos * up], [0, -level]]) * px_per_metre
        middle = CANVAS_PX / 2 - view[2] * height / 2
        image: Array = np.zeros((CANVAS_PX, CANVAS_PX, 4), np.uint8)

        def fill(corners: Array, colour: Array | tuple[float, ...], opacity: float = 255) -> None:
            points = ((corners @ view + middle - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
            cv2.fillConvexPoly(image, points, (*map(float, colour), opacity), cv2.LINE_8, SUBPIXEL_BITS)

        body = _frustum((-1, 1, -0.97, 0.94), (1, 0.95), (0.25, waist), length / 2, width / 2)
        cabin = _frustum(
            tuple(self.cabin),
            (0.95, 0.78 if self.glazed > 0.5 else 0.93),
            (waist, height),
            length / 2,
            width / 2,
        )
        corners = np.vstack([body, cabin])
        shadow = (corners - corners[:, 2:] * self.sun / self.sun[2]).astype(np.float32)
        outline = cv2.convexHull(np.ascontiguousarray(shadow[:, :2]))[:, 0]
        fill(np.pad(outline, [(0, 0), (0, 1)]), (0, 0, 0), self.shade)
        near_side = math.copysign(width / 2, toward[1])
        wheels = [
            np.insert(_WHEEL * 0.34 + (x * length, 0.34), 1, y, axis=1)
            for y in (-near_side, near_side)
            for x in (-0.31, 0.31)
        ]
        for wheel in wheels[:2]:
            fill(wheel, (18, 18, 18))
        for part in (body, cabin):
            for face, indices in enumerate(_FACES):
                quad = part[list(indices)]
                (ax, ay, az), (bx, by, bz) = (quad[1] - quad[0]).tolist(), (quad[3] - quad[0]).tolist()
                # The cross product, written out: `np.cross` is slow on one pair.
                normal = np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
                if normal @ toward > 0:
                    light = 0.55 + 0.5 * max(normal @ self.sun / math.hypot(*normal), 0)
                    fill(quad, self.paint * light)
                    for bounds, colour in self._details(face, part is cabin):
                        fill(_within(quad, *bounds), colour)
        for wheel in wheels[2:]:
            fill(wheel, (18, 18, 18))
        gloss = cv2.resize(1 + self.gloss, (CANVAS_PX, CANVAS_PX), interpolation=cv2.INTER_CUBIC)
        image = cv2.multiply(image, cv2.merge([gloss, gloss, gloss, np.ones_like(gloss)]), dtype=cv2.CV_8U)
        extent = np.vstack([corners, *wheels]) @ view + middle
        return Rendering(
            cv2.GaussianBlur(image, (3, 3), 0.7), np.concatenate([extent.min(axis=0), np.ptp(extent, axis=0)])
        )

    def _details(
        self, face: int, on_cabin: bool
    ) -> list[tuple[tuple[float, ...], Array | tuple[float, ...]]]:
        """Return windows, lamps and bumpers: (left, right, bottom, top) shares of a face, and a colour."""
        if face == _ROOF or (on_cabin and not self.glazed):
            return []
        if on_cabin:
            spans = [(0.06, 0.94)] if face in (_FRONT, _BACK) else [(0.05, 0.47), (0.53, 0.95)]
            return [((*span, 0.1, 0.1 + self.glazed), self.glass) for span in spans]
        skirt = ((0, 1, 0, 0.22), self.paint * 0.35)
        if face not in (_FRONT, _BACK):
            return [skirt]
        lamp, plate = ((225, 235, 235), (25, 25, 25)) if face == _FRONT else ((30, 30, 150), (190, 190, 190))
        return [
            skirt,
            ((0.03, 0.22, 0.6, 0.85), lamp),
            ((0.78, 0.97, 0.6, 0.85), lamp),
            ((0.35, 0.65, 0.4, 0.65), plate),
        ]


@dataclass(frozen=True)
class Shape:
    """A piece of some picture, cut to a random outline. It stands for things that are not cars."""

    texture: Array
    radii: Array
    ripples: Array
    aspect: float

    @staticmethod
    def sample(rng: np.random.Generator, texture: Array) -> "Shape":
        texture = cv2.resize(texture, (CANVAS_PX, CANVAS_PX))
        paint, share = _sample_paint(rng), rng.uniform(0, 0.8)
        tint = paint * share
        for _ in range(rng.integers(4)):  # patches of colour, like clothes
            centre = rng.integers(25, CANVAS_PX - 25, 2).tolist()
            axes = rng.integers(5, 35, 2).tolist()
            cv2.ellipse(texture, centre, axes, rng.uniform(0, 180), 0, 360, _sample_paint(rng).tolist(), -1)
        texture = np.clip(texture * np.float32(1 - share) + tint.astype(np.float32), 0, 255).astype(np.uint8)
        corners = rng.integers(4, 14)
        return Shape(
            texture,
            rng.uniform(rng.uniform(0.3, 0.95), 1, corners),
            rng.normal(0, 1, (2, corners)),
            rng.uniform(0.3, 1),
        )

    def distractor(self, rng: np.random.Generator) -> "Shape":
        return replace(Shape.sample(rng, self.texture), aspect=self.aspect)

    def render(self, viewpoint: Viewpoint) -> Rendering:
        count = len(self.radii)
        bend = 0.12 * np.sin(self.ripples * viewpoint.elevation * 6)
        angles = (np.arange(count) + bend[0]) * math.tau / count
        outline = (
            np.stack([np.cos(angles), np.sin(angles) * self.aspect], axis=1)
            * (self.radii * (1 + bend[1]))[:, None]
        )
        turn = cv2.getRotationMatrix2D((CANVAS_PX / 2, CANVAS_PX / 2), math.degrees(viewpoint.heading), 1)
        outline = (outline * 0.36 + 0.5) * CANVAS_PX @ turn[:, :2].T + turn[:, 2]
        opacity = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
        cv2.fillPoly(
            opacity, [((outline - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)], 255, cv2.LINE_8, SUBPIXEL_BITS
        )
        turned = cv2.cvtColor(cv2.warpAffine(self.texture, turn, (CANVAS_PX, CANVAS_PX)), cv2.COLOR_BGR2BGRA)
        image = cv2.GaussianBlur(cv2.bitwise_and(turned, turned, mask=opacity), (3, 3), 0.7)
        return Rendering(image, np.concatenate([outline.min(axis=0), np.ptp(outline, axis=0)]))


def _sample_paint(rng: np.random.Generator) -> Array:
    if rng.random() < 0.65:  # most cars are white, grey or black
        return np.asarray(rng.choice([25, 50, 100, 160, 210, 240]) + rng.normal(0, 7, 3)).clip(0, 255)
    return rng.uniform(0, 1, 3) ** 1.7 * 215 + 15


def _frustum(
    ends: tuple[float, ...], widths: tuple[float, float], heights: tuple[float, float], x: float, y: float
) -> Array:
    """Return a box's four lower corners, anticlockwise from its back right, then its upper ones."""
    return np.array(
        [
            (ends[2 * level + front] * x, side * widths[level] * y, heights[level])
            for level in (0, 1)
            for front, side in ((0, -1), (1, -1), (1, 1), (0, 1))
        ]
    )


def _within(quad: Array, left: float, right: float, bottom: float, top: float) -> Array:
    shares = ((left, bottom), (right, bottom), (right, top), (left, top))
    return np.asarray(
        np.array([((1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v) for u, v in shares]) @ quad
    )
