"""Roads: their course, their lanes and their paint."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.world import SUBPIXEL_BITS, World

# Between the points of a curve: fine enough for the sharpest corner.
STEP_METRES = 2.0


@dataclass(frozen=True)
class Curve:
    """A curve on the canvas, with a point and a heading every `STEP_METRES`."""

    xy: Array
    heading: Array

    @property
    def metres(self) -> float:
        return (len(self.xy) - 1) * STEP_METRES

    def beside(self, offset_px: float) -> "Curve":
        """Return the parallel curve to the right."""
        right = np.stack([-np.sin(self.heading), np.cos(self.heading)], axis=1)
        return Curve(self.xy + offset_px * right, self.heading)

    def backwards(self) -> "Curve":
        return Curve(self.xy[::-1], self.heading[::-1] + math.pi)

    def at(self, metres: Array) -> tuple[Array, Array]:
        """Return the positions and headings at these distances along the curve."""
        steps, known = metres / STEP_METRES, np.arange(len(self.xy))
        x, y, heading = (np.interp(steps, known, values) for values in (*self.xy.T, self.heading))
        return np.stack([x, y], axis=1), heading


@dataclass(frozen=True)
class Road:
    middle: Curve
    lane_count: int
    lane_px: float
    one_way: bool

    @property
    def width_px(self) -> float:
        return self.lane_count * self.lane_px

    def lanes(self) -> list[Curve]:
        offsets = (np.arange(self.lane_count) + 0.5) * self.lane_px - self.width_px / 2
        return [
            self.middle.beside(offset)
            if self.one_way or offset >= 0
            else self.middle.beside(offset).backwards()
            for offset in offsets
        ]

    def kerbs(self, beyond_px: float) -> list[Curve]:
        return [self.middle.beside(side * (self.width_px / 2 + beyond_px)) for side in (-1, 1)]


def lay_road(world: World) -> Road:
    """Return a road through a random place: straight, bending, or with a corner to turn."""
    reach = math.hypot(world.width, world.height) / world.px_per_metre * 0.85 + 10
    along = np.arange(-reach, reach, STEP_METRES)
    heading = world.uniform(0, math.tau) + along / reach * world.rng.normal(0, 0.35)
    lane_count = int(world.rng.choice([1, 2, 2, 2, 3, 4, 4, 6]))
    if lane_count <= 3 and world.chance(0.35):
        heading += np.clip(along / world.uniform(18, 45), -0.5, 0.5) * world.uniform(-1.8, 1.8)
    xy = np.cumsum(np.stack([np.cos(heading), np.sin(heading)], axis=1), axis=0)
    middle = (world.random_point() - (world.width / 2, world.height / 2)) * 0.8 + (
        world.width / 2,
        world.height / 2,
    )
    xy = (xy - xy[len(xy) // 2]) * STEP_METRES * world.px_per_metre + middle
    return Road(
        Curve(xy, heading), lane_count, world.uniform(2.9, 3.9) * world.px_per_metre, world.chance(0.35)
    )


def pave(world: World, ground: Array, road: Road) -> Array:
    """Paint a road with its pavements and markings; return where it hides the ground."""
    metre = world.px_per_metre
    asphalt = world.uniform(0.13, 0.55)
    if world.chance(0.6):
        pavements = _stroke(world, [road.middle.xy], road.width_px + world.uniform(1, 9) * metre)
        ground += (asphalt * world.uniform(0.8, 1.7) - ground) * pavements * world.uniform(0.6, 1)
    surface = _stroke(world, [road.middle.xy], road.width_px + world.uniform(0.5, 4) * metre)
    wear = world.noise(3) * world.uniform(0, 0.03) + world.noise(25) * world.uniform(0, 0.08)
    ground += (asphalt * (1 + wear) - ground) * surface
    if world.chance(0.4):  # oil down the middle of each lane, or tyres' polish
        streaks = _stroke(world, [lane.xy for lane in road.lanes()], world.uniform(0.7, 1.9) * metre)
        ground *= 1 + streaks * world.uniform(-0.3, 0.12)
    if world.chance(0.7):
        thin = min(0.25 * metre, 1)
        ground += _stroke(world, _markings(world, road), 0.25 * metre) * (thin * world.uniform(0.1, 0.5))
    for _ in range(world.rng.choice([0, 0, 0, 0, 1, 2])):  # a concrete barrier, or a bridge's parapet
        barrier = road.kerbs(world.uniform(0, 2) * metre)[world.rng.integers(2)]
        ground += _stroke(world, [barrier.xy], world.uniform(0.6, 2.2) * metre) * world.uniform(0.15, 0.7)
    return surface


def _markings(world: World, road: Road) -> list[Array]:
    lines = [kerb.xy for kerb in road.kerbs(0) if world.chance(0.6)]
    period = int(world.rng.integers(2, 7))
    for lane in range(1, road.lane_count):
        xy = road.middle.beside(lane * road.lane_px - road.width_px / 2).xy
        lines += list(np.stack([xy[:-1:period], xy[1::period]], axis=1))
    left, right = road.kerbs(0)
    crossings = world.rng.integers(len(left.xy), size=world.rng.integers(4))
    return lines + [np.stack([left.xy[at], right.xy[at]]) for at in crossings]


def _stroke(world: World, lines: list[Array], width_px: float) -> Array:
    mask = np.zeros((world.height, world.width), np.uint8)
    fixed_point = [(line * 2**SUBPIXEL_BITS).astype(np.int32) for line in lines]
    cv2.polylines(mask, fixed_point, False, 255, max(round(width_px), 1), cv2.LINE_AA, SUBPIXEL_BITS)
    return mask * np.float32(1 / 255)
