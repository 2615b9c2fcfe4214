"""The paint of a junction: crossings, arrows, hatching and signs, many of them just a vehicle's size."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.world import SUBPIXEL_BITS, SUPERSAMPLING

# An arrow of length 1 that points along +x.
_ARROW = np.array([(0, -0.03), (0.6, -0.03), (0.6, -0.1), (1, 0), (0.6, 0.1), (0.6, 0.03), (0, 0.03)])
# A diamond of length 1, which warns of a crossing.
_DIAMOND = np.array([(0, 0), (0.5, -0.25), (1, 0), (0.5, 0.25), (0, 0)])
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class _Road:
    """A square of road that runs along x. Positions are in metres."""

    def __init__(self, side_px: int, gsd: float, rng: np.random.Generator) -> None:
        self.paint = np.zeros((side_px * SUPERSAMPLING,) * 2, np.uint8)
        self.px_per_metre = SUPERSAMPLING / gsd
        self.metres = side_px * gsd
        self.rng = rng

    def place(self) -> Array:
        return self.rng.uniform(0, 0.8, 2) * self.metres

    def fill(self, outlines: Array) -> None:
        cv2.fillPoly(self.paint, list(self._fixed(outlines)), 255, shift=SUBPIXEL_BITS)

    def stroke(self, lines: Array, metres: float) -> None:
        thickness = max(round(metres * self.px_per_metre), 1)
        cv2.polylines(self.paint, list(self._fixed(lines)), False, 255, thickness, shift=SUBPIXEL_BITS)

    def lanes(self) -> Array:
        """Return (n, 1, 2) places side by side, one in each lane."""
        count, width = self.rng.integers(1, 6), self.rng.uniform(2.9, 3.8)
        return np.asarray(self.place() + np.arange(count)[:, None, None] * (0, width))

    def _fixed(self, xy: Array) -> Array:
        return np.ascontiguousarray(xy * self.px_per_metre * 2**SUBPIXEL_BITS, np.int32)


def _crossing(road: _Road) -> None:
    rng = road.rng
    length, width = rng.uniform(2.5, 7.5), rng.uniform(0.35, 0.9)
    step = np.array([rng.normal(0, 0.25) * (rng.random() < 0.4), width * rng.uniform(1.9, 3)])
    steps = np.arange(rng.integers(3, 30))[:, None, None] - 5
    road.fill(road.place() + steps * step + _SQUARE * (length, 0.8 * width))


def _arrows(road: _Road) -> None:
    lanes, length = road.lanes(), road.rng.uniform(3, 7)
    road.fill(lanes + _ARROW * length * (1, road.rng.uniform(0.7, 1.8)))
    road.stroke(
        lanes + np.array([(-20, -1.7), (length + 2, -1.7), (length + 2, 1.7)]), road.rng.uniform(0.1, 0.4)
    )


def _diamonds(road: _Road) -> None:
    road.stroke(road.lanes() + _DIAMOND * road.rng.uniform(2.5, 4.5), road.rng.uniform(0.1, 0.3))


def _dashes(road: _Road) -> None:
    length = road.rng.uniform(1, 6)
    along = np.arange(-6, 7)[:, None, None, None] * (length * road.rng.uniform(2, 3.5), 0)
    road.fill((road.lanes() + along + _SQUARE * (length, road.rng.uniform(0.1, 0.45))).reshape(-1, 4, 2))


def _hatching(road: _Road) -> None:
    """A wedge of chevrons or of slanted bars, where two roads part."""
    rng, tip = road.rng, road.place()
    along = np.arange(0, rng.uniform(8, 30), rng.uniform(1, 2.2))
    half_width = np.minimum(along * rng.uniform(0.08, 0.3) + rng.uniform(0, 1), rng.uniform(1, 3))
    slants = np.array([1, 0, rng.choice([-1, 1])])
    bars = np.stack(
        [along[:, None] + half_width[:, None] * slants, half_width[:, None] * (-1, 0, 1)], axis=-1
    )
    road.stroke(tip + bars, rng.uniform(0.3, 0.55))
    road.stroke(tip + bars[:, ::2].transpose(1, 0, 2), 0.2)


def _lettering(road: _Road) -> None:
    rng = road.rng
    x, y = (road.place() * road.px_per_metre).astype(int).tolist()
    height = round(rng.uniform(1.2, 3) * road.px_per_metre)
    text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(1, 5)))
    cv2.putText(road.paint, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, max(height, 4) / 22, 255, 2)
    if len(text) < 3:
        cv2.circle(road.paint, (x + height * len(text) // 2, y - height // 2), height, 255, 2)


_KINDS: tuple[Callable[[_Road], None], ...] = (
    _crossing,
    _crossing,
    _arrows,
    _diamonds,
    _dashes,
    _hatching,
    _lettering,
)


def road_paint(side_px: int, gsd: float, heading_degrees: float, rng: np.random.Generator) -> Array:
    """Return the opacity of some worn markings on a square of road, whose heading is clockwise from +x."""
    road = _Road(side_px, gsd, rng)
    for kind in rng.integers(len(_KINDS), size=rng.integers(1, 6)):
        _KINDS[kind](road)
    paint = cv2.resize(road.paint, (side_px, side_px), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
    turn = cv2.getRotationMatrix2D((side_px / 2, side_px / 2), -heading_degrees, 1)
    wear = cv2.resize(rng.standard_normal((12, 12), np.float32), (side_px, side_px)) * rng.uniform(0, 0.4)
    turned = cv2.warpAffine(paint, turn, (side_px, side_px), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(turned * np.clip(0.85 + wear, 0, 1))
