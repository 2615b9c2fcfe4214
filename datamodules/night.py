"""Showing a clip at night: pools of lamplight, and vehicles with their lights on.

Without this, a headlight or the patch of road that it lights is taken for a vehicle of its own.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry import oriented_boxes
from wamitrack.preprocessing.frames import DETAIL_SCALE, shrunk
from wamitrack.simulation.sprites import add_glow

from .augmentation import LabelledClip

# Street lamps and lit windows in a square of 100 pixels of detail, on average.
LAMPS = 2.5
# This share of the vehicles that stand have their lights on, as in a queue.
LIT_STANDING_SHARE = 0.4
# A pool of lamplight is about this many pixels of detail across.
POOL_PX = 36
# Noise, as a share of the contrast, at most.
MOST_NOISE = 0.025


def at_night(clip: LabelledClip, rng: np.random.Generator) -> LabelledClip:
    """The clip must have its `detail` and its vehicles' `paths`."""
    assert clip.detail is not None and clip.paths is not None
    side, middle = len(clip.detail), len(clip.frames) // 2
    pools = rng.standard_normal((side // POOL_PX + 2,) * 2, np.float32) * np.float32(rng.uniform(0.15, 0.55))
    light = np.exp(cv2.resize(pools, (side, side), interpolation=cv2.INTER_CUBIC)) * rng.uniform(0.25, 0.7)
    lamps = np.zeros((side, side), np.float32)
    for _ in range(rng.poisson(LAMPS * (side / 100) ** 2)):
        add_glow(lamps, _lamp(rng), rng.uniform(0, side, 2), 0)
    glows = np.repeat(lamps[None], len(clip.frames), axis=0)
    _switch_on(clip, glows, rng)
    black = float(clip.frames[middle].min())
    white = rng.uniform(0.6, 1.2)
    detail = np.minimum((clip.detail - black) * light + glows[middle], white)
    frames = (clip.frames - black) * shrunk(light, DETAIL_SCALE)
    frames = np.minimum(frames + [shrunk(np.minimum(glow, white), DETAIL_SCALE) for glow in glows], white)
    frames += rng.standard_normal(frames.shape, np.float32) * rng.uniform(0, MOST_NOISE)
    centre = float(np.median(frames[middle, ::4, ::4]))
    return replace(clip, frames=frames - centre, detail=detail - centre)


def _switch_on(clip: LabelledClip, glows: Array, rng: np.random.Generator) -> None:
    """Draw each vehicle's lights along its path. Those that face the camera dazzle it."""
    assert clip.paths is not None
    vehicles, middle = clip.vehicles, len(glows) // 2
    paths = (clip.paths + 0.5) / DETAIL_SCALE - 0.5
    along = oriented_boxes.axes(vehicles.sizes)[:, 0] * rng.choice([-1, 1], (len(vehicles), 1))
    steps = np.diff(paths, axis=0)[min(middle, len(paths) - 2)]
    to_camera, dazzle = rng.uniform(0, math.tau), rng.uniform(0.2, 2.5)
    lit = vehicles.moving | (rng.random(len(vehicles)) < LIT_STANDING_SHARE)
    for row in np.flatnonzero(lit & np.isfinite(vehicles.sizes[:, 0])):
        x, y = steps[row] if vehicles.moving[row] and np.isfinite(steps[row]).all() else along[row]
        heading = math.atan2(y, x)
        length, width = vehicles.sizes[row, :2] / DETAIL_SCALE
        lights = _lights(length, max(width, 2), dazzle * max(math.cos(heading - to_camera) + 0.3, 0.1), rng)
        for glow, xy in zip(glows, paths[:, row], strict=True):
            if np.isfinite(xy).all():
                add_glow(glow, lights, xy, heading)


def _lights(length: float, width: float, dazzle: float, rng: np.random.Generator) -> Array:
    """Return the lights of a vehicle that faces +x, centred on it."""
    beam = rng.uniform(0.8, 2.2) * width
    reach_x, reach_y = math.ceil(length / 2 + 3.5 * beam), math.ceil(1.6 * width)
    x, y = np.arange(-reach_x, reach_x + 1.0), np.arange(-reach_y, reach_y + 1.0)[:, None]
    bulb = max(rng.uniform(0.07, 0.17) * width, 0.6)
    pair = _bell(np.abs(y) - 0.33 * width, bulb)
    front, back = x - 0.44 * length, x + 0.44 * length
    lights = pair * (
        _bell(front, bulb) * dazzle * rng.uniform(0.6, 1.6) + _bell(back, bulb) * rng.random() ** 2
    )
    lights += _bell(y, 0.5 * width) * _bell(front, 0.4 * width) * dazzle * rng.uniform(0, 0.25)
    lights += _bell(y, 0.55 * width) * _bell(front - 1.4 * beam, 0.8 * beam) * 0.35 * rng.random() ** 2
    return np.asarray(lights, np.float32)


def _lamp(rng: np.random.Generator) -> Array:
    radius = rng.uniform(0.6, 2.5)
    steps = np.arange(-math.ceil(8 * radius), math.ceil(8 * radius) + 1.0)
    bulb, halo = (np.outer(*[_bell(steps, sigma)] * 2) for sigma in (radius, 3 * radius))
    return np.asarray((bulb + halo * rng.uniform(0, 0.2)) * rng.uniform(0.3, 2), np.float32)


def _bell(distance: Array, sigma: float) -> Array:
    return np.asarray(np.exp(-0.5 * (distance / sigma) ** 2))
