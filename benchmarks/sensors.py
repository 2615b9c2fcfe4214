"""Three sensors unlike any that the detector was trained on. They are a fixed test: do not tune them."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation import Flight, FlightPlan, Stills
from wamitrack.simulation.writing import write_flight

PLAN = FlightPlan(480, 360, frames=40, gsd=0.8, fps=2, hardship=0.2)
Sensor = Callable[[Array, np.random.Generator], Array]


def thermal(image: Array, rng: np.random.Generator) -> Array:
    """Black is hot, the optics are soft, and the columns and rows flicker."""
    height, width = image.shape
    stripes = rng.normal(0, 0.03, width) + rng.normal(0, 0.015, (height, 1))
    return 0.9 - 0.8 * cv2.GaussianBlur(image, (0, 0), 0.8) + stripes


def intensifier(image: Array, rng: np.random.Generator) -> Array:
    """Few photons, and flashes the size of a small car."""
    flashes = (rng.random(image.shape) < 0.002) * rng.uniform(1, 4, image.shape)
    return 0.8 * rng.poisson(image * 300 + 10) / 300 + cv2.GaussianBlur(flashes, (0, 0), 1)


def analogue(image: Array, rng: np.random.Generator) -> Array:
    """A radio link: lines that jitter sideways, an echo, and streaks where the signal drops out."""
    y, x = np.indices(image.shape, np.float32)
    jitter = rng.normal(0, 0.8, (len(image), 1)).astype(np.float32)
    image = cv2.remap(image, x + jitter, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    drops = (rng.random(image.shape) < 0.001) * rng.normal(0, 3, image.shape)
    return 0.7 * image + 0.25 * np.roll(image, 5, axis=1) + cv2.blur(drops, (7, 1))


SENSORS: dict[str, Sensor] = {"thermal": thermal, "intensifier": intensifier, "analogue": analogue}


def film(name: str, folder: Path, stills: Stills, seed: int) -> None:
    """Write a simulated flight as the named sensor would show it."""
    seeds = [seed, list(SENSORS).index(name)]
    write_flight(Flight(PLAN, seeds, stills), folder)
    rng, white = np.random.default_rng(seeds), 0.0
    for path in sorted((folder / "frames").iterdir()):
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        white = white or float(np.percentile(image, 99.5))
        cv2.imwrite(str(path), np.clip(SENSORS[name](image / white, rng) * 230, 1, 255).astype(np.uint8))
