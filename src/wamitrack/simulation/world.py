"""What every part of one simulated flight shares: its scale, its light and its random numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError

# The scene is drawn at twice the camera's resolution, so that frames alias as real ones do.
SUPERSAMPLING = 2
# Amounts of roads and clutter are given for a square of this many camera pixels.
PLOT_PX = 100
# OpenCV draws at fixed-point positions: with this many bits, to a sixteenth of a pixel.
SUBPIXEL_BITS = 4
# The finest and the coarsest scale that can be drawn, in metres per pixel.
SIMULATED_GSDS = (0.15, 2)


@dataclass(frozen=True)
class FlightPlan:
    """What to film. Everything that it leaves open is drawn from the seed."""

    width: int = 640
    height: int = 480
    frames: int = 20
    gsd: float = 0.7
    fps: float = 1.5
    drift_px: float = 30.0
    """How far the view wanders from its middle."""
    hardship: float = 0.5
    """From 0 to 1: how bad noise, blur, parallax and changes of light may get."""
    traffic: bool = True

    def __post_init__(self) -> None:
        limits = {
            "width": (32, 8192),
            "height": (32, 8192),
            "frames": (2, 100_000),
            "gsd": SIMULATED_GSDS,
            "fps": (0.2, 240),
            "hardship": (0, 1),
        }
        check_limits(self, "flight", limits)


def check_limits(plan: object, kind: str, limits: Mapping[str, tuple[float, float]]) -> None:
    for name, (least, most) in limits.items():
        if not least <= getattr(plan, name) <= most:
            raise InputError(
                f"a simulated {kind}'s {name} must be from {least} to {most}, not {getattr(plan, name)}"
            )


class World:
    """The canvas that a flight is drawn on. Positions on it are in canvas pixels."""

    def __init__(self, plan: FlightPlan, rng: np.random.Generator) -> None:
        self.plan = plan
        self.rng = rng
        self.margin_px = math.ceil(plan.drift_px * 1.5) + 3
        self.width = (plan.width + 2 * self.margin_px) * SUPERSAMPLING
        self.height = (plan.height + 2 * self.margin_px) * SUPERSAMPLING
        self.px_per_metre = SUPERSAMPLING / plan.gsd
        self.plots = self.width * self.height / (PLOT_PX * SUPERSAMPLING) ** 2
        overcast = self.chance(0.15)
        self.shade = self.uniform(0.8, 0.95) if overcast else self.uniform(0.22, 0.7)
        # A low sun's shadow looks like a dark car in the next lane.
        reach = self.uniform(1.3, 2.8) if self.chance(0.35) else self.uniform(0.2, 1.5)
        self.shadow_per_metre = self.random_direction() * reach * self.px_per_metre

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return low * math.pow(high / low, self.rng.random())

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def random_direction(self) -> Array:
        angle = self.uniform(0, math.tau)
        return np.array([math.cos(angle), math.sin(angle)])

    def random_point(self) -> Array:
        return self.rng.random(2) * (self.width, self.height)

    def contains(self, xy: Array) -> Array:
        return np.asarray(((xy > 0) & (xy < (self.width - 1, self.height - 1))).all(axis=1))

    def poisson_count(self, per_plot: float) -> int:
        return int(self.rng.poisson(per_plot * self.plots))

    def blank(self, value: float = 0.0) -> Array:
        return np.full((self.height, self.width), value, np.float32)

    def noise(self, grain_px: float, shape: tuple[int, ...] | None = None) -> Array:
        """Return smooth noise of about unit variance, over the canvas or in the given shape."""
        return smooth_noise(self.rng, grain_px, shape or (self.height, self.width))


def smooth_noise(rng: np.random.Generator, grain_px: float, shape: tuple[int, ...]) -> Array:
    height, width = shape
    coarse = (int(height / grain_px) + 2, int(width / grain_px) + 2)
    values = rng.standard_normal(coarse, np.float32)
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)
