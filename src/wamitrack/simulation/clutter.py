"""Things that change between frames and are not vehicles: buildings, trees, people and glints."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.roads import Road
from wamitrack.simulation.sprites import Sprite, blob
from wamitrack.simulation.world import World


@dataclass(frozen=True)
class Structure:
    """A roof, a tree or a lamp. It slides over the ground as the camera moves, and hides it."""

    top: Sprite
    xy: Array
    heading: float
    metres: float
    wall: Sprite | None = None

    def cast_shadow(self, world: World, light: Array) -> None:
        for share in (0.3, 0.6) if self.wall else (0.5,):
            self.top.shade(light, self.xy + world.shadow_per_metre * self.metres * share, self.heading, 0)

    def draw(self, canvas: Array, parallax_px_per_metre: Array, cover: Array) -> None:
        parallax = parallax_px_per_metre * self.metres
        if self.wall:
            self.wall.draw(canvas, self.xy + parallax / 3, self.heading, cover)
        self.top.draw(canvas, self.xy + parallax, self.heading, cover)


@dataclass(frozen=True)
class Pedestrian:
    """A pedestrian or a cyclist."""

    sprite: Sprite
    shadow: Sprite
    xy: Array
    px_per_second: Array

    def draw(self, world: World, canvas: Array, seconds: float) -> None:
        xy = (self.xy + self.px_per_second * seconds) % (world.width, world.height)
        away = world.shadow_per_metre
        self.shadow.shade(canvas, xy + 0.85 * away, math.atan2(away[1], away[0]), world.shade)
        self.sprite.draw(canvas, xy, math.atan2(self.px_per_second[1], self.px_per_second[0]))


def buildings(world: World, ground: Array, roads: list[Road]) -> list[Structure]:
    """Return buildings, most of them lining the roads."""
    built = []
    for _ in range(world.poisson_count(world.rng.choice([0, 3, 7]))):
        length = world.uniform(10, 55) * world.px_per_metre
        depth = world.uniform(7, 24) * world.px_per_metre
        xy, heading = world.random_point(), world.uniform(0, math.tau)
        if roads and world.chance(0.6):
            xy, heading = _roadside(world, roads, depth / 2 + world.uniform(1, 8) * world.px_per_metre)
        if any(_distance(road, xy) < (road.width_px + depth) / 2 for road in roads):
            continue
        roof = _roof(world, ground, (round(depth), round(length)))
        solid = np.ones_like(roof)
        windows = np.exp(world.uniform(0.1, 0.6) * world.noise(world.uniform(3, 8), roof.shape))
        wall = Sprite(world.uniform(0.05, 1.1) * windows, solid)
        built.append(Structure(Sprite(roof, solid), xy, heading, world.uniform(5, 28), wall))
    return built


def trees(world: World, roads: list[Road]) -> list[Structure]:
    grown, tone = [], world.uniform(0.08, 0.3)
    for _ in range(world.poisson_count(world.rng.choice([0, 3, 9]))):
        side = round(world.log_uniform(6, 24) * world.px_per_metre)
        offsets = np.linspace(-1, 1, side, dtype=np.float32)
        leaves = world.noise(world.uniform(0.8, 2) * world.px_per_metre + 1, (side, side))
        opacity = np.clip((0.75 - np.hypot(offsets[:, None], offsets) + 0.12 * leaves) * 8, 0, 1)
        crown = Sprite(tone * np.exp(world.uniform(0.15, 0.5) * leaves + 0.3 * offsets), opacity)
        xy = _roadside(world, roads, side * 0.3)[0] if roads and world.chance(0.35) else world.random_point()
        grown.append(Structure(crown, xy, world.uniform(0, math.tau), world.uniform(5, 22)))
    return grown


def poles(world: World) -> list[Structure]:
    """Return lamps, masts and gantries: small or thin, and high enough to seem to drive."""
    raised = []
    for _ in range(world.poisson_count(world.rng.choice([0, 3]))):
        length = world.uniform(6, 25) if world.chance(0.3) else world.uniform(0.6, 1.6)
        top = blob(
            world.uniform(0.4, 1.2) * world.px_per_metre, length * world.px_per_metre, world.uniform(0, 1.1)
        )
        raised.append(Structure(top, world.random_point(), world.uniform(0, math.tau), world.uniform(6, 25)))
    return raised


def pedestrians(world: World, roads: list[Road]) -> list[Pedestrian]:
    metre, people = world.px_per_metre, []
    shadow_px = 0.5 * metre + 1.7 * float(np.hypot(*world.shadow_per_metre))
    for _ in range(world.poisson_count(world.rng.choice([0, 1, 5, 11]))):
        cycling = world.chance(0.4)
        shadow = blob(world.uniform(0.5, 1.4 if cycling else 0.8) * metre, shadow_px, 0)
        brightness = world.uniform(0.5, 1.1) if world.chance(0.35) else world.uniform(0.02, 0.2)
        sprite = blob(
            world.uniform(0.5, 0.9) * metre, (1.9 if cycling else world.uniform(0.5, 1.1)) * metre, brightness
        )
        if roads and world.chance(0.7):
            xy = _roadside(world, roads, world.uniform(-5, 3) * metre)[0]
        else:
            xy = world.random_point()
        speed = world.uniform(2, 6) if cycling else world.uniform(0.7, 1.8)
        velocity = world.random_direction() * speed * metre
        for _ in range(world.rng.choice([1, 1, 1, 2, 3 if cycling else 4])):
            people.append(
                Pedestrian(sprite, shadow, xy + world.rng.normal(0, (0.9 + cycling) * metre, 2), velocity)
            )
    return people


def glints(world: World) -> list[tuple[Sprite, Array]]:
    """Return places that flash in the sun, such as windows and water."""
    sizes = world.rng.uniform(0.6, 2.6, world.poisson_count(world.rng.choice([0, 0, 2]))) * world.px_per_metre
    return [
        (blob(size, size * world.uniform(1, 1.4), world.uniform(0.6, 2.5)), world.random_point())
        for size in sizes
    ]


def _roof(world: World, ground: Array, shape: tuple[int, int]) -> Array:
    """Return a roof, plain or cut from the ground, with fittings that resemble cars."""
    tone = world.uniform(0.1, 0.85)
    roof: Array = tone * (1 + world.uniform(0, 0.08) * world.noise(4, shape))
    if world.chance(0.5):
        patch = cv2.getRectSubPix(ground, shape[::-1], world.random_point().tolist())
        roof = patch * np.float32(world.uniform(0.8, 1.6))
    if world.chance(0.5):
        roof[: shape[0] // 2] *= world.uniform(0.4, 0.9)
    for _ in range(world.rng.integers(9)):
        tall, wide = np.ceil(world.rng.uniform(0.7, (4.5, 3)) * world.px_per_metre).astype(int)
        top, left = world.rng.integers(shape)
        pitch = wide + world.rng.integers(1, 3 * wide + 3)
        brightness = world.uniform(0.03, 1.1)
        for start in range(left, left + pitch * world.rng.choice([1, 1, 3, 12, 20]), pitch):
            roof[top + 1 : top + tall + 1, start + 1 : start + wide + 1] *= world.shade
            roof[top : top + tall, start : start + wide] = brightness
    return np.asarray(roof, np.float32)


def _roadside(world: World, roads: list[Road], beyond_px: float) -> tuple[Array, float]:
    road = roads[world.rng.integers(len(roads))]
    count = len(road.middle.xy)
    at = world.rng.integers(count // 4, 3 * count // 4)
    side = world.rng.choice([-1, 1])
    heading = float(road.middle.heading[at])
    right = np.array([-math.sin(heading), math.cos(heading)])
    return road.middle.xy[at] + side * (road.width_px / 2 + beyond_px) * right, heading


def _distance(road: Road, xy: Array) -> float:
    return float(np.hypot(*(road.middle.xy - xy).T).min())
