"""What vehicles look like from above."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.sprites import Sprite
from wamitrack.simulation.world import World

# Bodies are painted at this size, whatever their real one, and then shrunk to the canvas's scale.
PAINT_LENGTH_PX = 48
PAINT_WIDTH_PX = 20
# A vehicle's length decides what it is painted as.
LONGEST_CAR_METRES = 5.2
LONGEST_VAN_METRES = 7.5
LONGEST_LORRY_METRES = 22
# The shortest tram and the longest.
TRAM_METRES = (28, 42)
# A car's outline is a superellipse.
_X = np.linspace(-1, 1, PAINT_LENGTH_PX)
_Y = np.linspace(-1, 1, PAINT_WIDTH_PX)[:, None]
_ROUNDED = (np.abs(_X) ** 6 + np.abs(_Y) ** 4 < 1.25).astype(np.float32)


def sample_lengths(world: World, count: int, lorry_share: float, tram_share: float = 0.0) -> Array:
    """Return lengths in metres: cars, some vans, lorries or buses, and trams."""
    kind, size = world.rng.random(count), world.rng.random(count)
    return np.select(
        [kind > 1 - tram_share, kind < lorry_share, kind < lorry_share + 0.1],
        [
            np.interp(size, (0, 1), TRAM_METRES),
            np.interp(size**1.4, (0, 1), (LONGEST_VAN_METRES, LONGEST_LORRY_METRES)),
            LONGEST_CAR_METRES + 1.8 * size,
        ],
        3.4 + 1.8 * size,
    )


@dataclass(frozen=True)
class Body:
    sprite: Sprite
    shadow_px: Array
    light_in_shadow: float
    width_metres: float

    def cast_shadow(self, canvas: Array, xy: Array, heading: float) -> None:
        steps = self.shadow_steps
        for step in range(1, steps + 1):
            light = self.light_in_shadow ** (1 if steps == 1 else 0.8)  # the copies overlap
            self.sprite.shade(canvas, xy + self.shadow_px * step / steps, heading, light)

    @cached_property
    def shadow_steps(self) -> int:
        """A long shadow is drawn a vehicle's width at a time, so that it stays joined to its vehicle."""
        return max(math.ceil(math.hypot(*self.shadow_px) / self.sprite.opacity.shape[0]), 1)


def build_body(world: World, metres: float, road_brightness: float, rng: np.random.Generator) -> Body:
    """Return a dark, bright or faint vehicle of the given length."""
    is_car = metres <= LONGEST_CAR_METRES
    kind = rng.random()
    if kind < (0.42 if is_car else 0.25):
        colour = road_brightness * rng.uniform(0.15, 0.7)
    elif kind < (0.7 if is_car else 0.45):
        colour = road_brightness * rng.uniform(0.7, 1.45)
    else:
        colour = road_brightness * 1.3 + rng.uniform(0.05, 0.75)
    glass = min(colour, road_brightness) * rng.uniform(0.2, 0.8)
    paint = np.full((PAINT_WIDTH_PX, PAINT_LENGTH_PX), colour, np.float32)
    (_paint_car if is_car else _paint_lorry)(paint, glass, metres, rng)
    wide = rng.uniform(1.65, 2.0) if is_car else rng.uniform(2.0, 2.7)
    size = max(round(metres * world.px_per_metre), 2), max(round(wide * world.px_per_metre), 2)
    outline = _ROUNDED if is_car else np.ones_like(_ROUNDED)
    sprite = Sprite(*(cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in (paint, outline)))
    tall = rng.uniform(0.7, 1.4) if is_car else rng.uniform(1.5, 3.2)
    return Body(sprite, world.shadow_per_metre * tall, world.shade, wide)


def _paint_car(paint: Array, glass: float, metres: float, rng: np.random.Generator) -> None:
    boot, rear, windscreen, bonnet = rng.integers((1, 3, 5, 8), (9, 8, 10, 14))
    roof = np.s_[3:-3, boot + rear : PAINT_LENGTH_PX - bonnet - windscreen]
    colour = paint[0, 0] * rng.uniform(0.85, 1.3)
    paint[1:-1, boot : PAINT_LENGTH_PX - bonnet] = glass
    paint[roof] = glass if rng.random() < 0.1 else colour
    paint[: rng.integers(1, 5)] *= rng.uniform(0.5, 1)
    if rng.random() < 0.15:  # the sun on a window or a bonnet
        at = rng.integers(4, PAINT_LENGTH_PX - 10)
        paint[5:-5, at : at + 6] += rng.uniform(0.2, 1.5)


def _paint_lorry(paint: Array, glass: float, metres: float, rng: np.random.Generator) -> None:
    per_metre = PAINT_LENGTH_PX / metres
    cab = PAINT_LENGTH_PX - round(rng.uniform(1.2, 2.6) * per_metre)
    if rng.random() < 0.5:
        paint[:, cab:] *= rng.uniform(0.3, 1.6)
    if rng.random() < 0.7:
        paint[:, cab - max(round(0.6 * per_metre), 1) : cab] = glass
    for at in rng.integers(0, cab - 4, rng.integers(4 if metres < 11 else 8)):
        paint[4:-4, at : at + rng.integers(2, 8)] *= rng.uniform(0.35, 1.5)
    if metres > 15 and rng.random() < 0.6:  # bellows, or the gap before a trailer
        for at in np.linspace(0, PAINT_LENGTH_PX, round(metres / 8) + 1).astype(int)[1:-1]:
            paint[:, at : at + 2] *= rng.uniform(0.2, 0.8)
    if rng.random() < 0.3:  # a roof in two colours, or a load
        paint[:, : rng.integers(12, 30)] = rng.uniform(0.05, 0.9)
    if rng.random() < 0.3:  # one side's windows, or its edge in the sun
        paint[: rng.integers(2, 6)] *= rng.uniform(0.3, 1.8)
