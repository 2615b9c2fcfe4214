"""The bare ground: a mosaic of real aerial stills, or procedural when there are none."""

import functools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.images import is_image, read_image
from wamitrack.errors import InputError
from wamitrack.preprocessing.crops import as_bgr
from wamitrack.preprocessing.frames import to_grey
from wamitrack.simulation.world import SUPERSAMPLING, FlightPlan, World

# So many decoded stills are kept, since each flight takes dozens.
CACHED_STILLS = 1024
# A larger still is used in part, so that the cache stays within a few gigabytes.
LARGEST_STILL_PX = 1024


class Stills:
    """Aerial pictures under some folders. Each folder is drawn from equally often."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        self.groups = [sorted(filter(is_image, folder.rglob("*"))) for folder in folders]
        for folder, paths in zip(folders, self.groups, strict=True):
            if not paths:
                cause = "holds no images" if folder.is_dir() else "no such folder"
                raise InputError(f"{folder}: {cause}, so it cannot be the simulator's ground")

    def pick(self, rng: np.random.Generator, colour: bool = False) -> Array:
        paths = self.groups[rng.integers(len(self.groups))]
        return _read_still(paths[rng.integers(len(paths))], colour)


@functools.lru_cache(CACHED_STILLS)
def _read_still(path: Path, colour: bool) -> Array:
    still = read_image(path)[:LARGEST_STILL_PX, :LARGEST_STILL_PX]
    still = cv2.normalize(
        still if colour else to_grey(still), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
    )
    return as_bgr(still) if colour else still


def photographed_ground(world: World, stills: Stills) -> Array:
    """Return a canvas of stills, each turned and scaled at random."""
    ground, piece = world.blank(), 170 * SUPERSAMPLING
    for top in range(0, world.height, piece):
        for left in range(0, world.width, piece):
            patch = ground[top : top + piece, left : left + piece]
            still = stills.pick(world.rng)
            zoom = SUPERSAMPLING * world.log_uniform(0.5, 1.15)
            centre = world.rng.uniform(0.25, 0.75, 2) * still.shape[::-1]
            matrix = cv2.getRotationMatrix2D(centre.tolist(), world.uniform(0, 360), zoom)
            matrix[:, 2] += np.array(patch.shape[::-1]) / 2 - centre
            patch[:] = cv2.warpAffine(
                still, matrix, patch.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
            )
    return (ground / 255) ** world.uniform(0.9, 2.0) * world.uniform(0.4, 1.0) + world.uniform(0.02, 0.12)


def procedural_ground(world: World) -> Array:
    """Return fields and yards under texture of every grain."""
    ground = world.blank(world.uniform(0.15, 0.5))
    for _ in range(world.poisson_count(8)):
        sides = world.rng.uniform(4, 70, 2) * world.px_per_metre
        corners = cv2.boxPoints((world.random_point().tolist(), sides.tolist(), world.uniform(0, 180)))
        cv2.fillConvexPoly(ground, corners.astype(np.int32), world.uniform(0.1, 0.6))
    rough = np.clip(world.noise(60) + world.uniform(0, 1), 0.15, 1)
    texture = sum(world.noise(grain) * world.uniform(0.02, 0.14) for grain in (3, 6, 14, 40))
    return np.asarray(cv2.GaussianBlur(ground, (0, 0), 0.7) * np.exp(rough * texture))


def coloured_ground(rng: np.random.Generator, width: int, height: int) -> Array:
    """Return procedural ground in muted colours, as a BGR picture."""
    world = World(
        FlightPlan(width // SUPERSAMPLING + 1, height // SUPERSAMPLING + 1, gsd=0.5, drift_px=0), rng
    )
    brightness = procedural_ground(world)[..., None] * 255 + 30
    tint = np.stack(
        [1 + 0.08 * world.noise(70) + bias for bias in rng.normal((-0.08, 0.03, 0), 0.05)], axis=-1
    )
    return np.asarray(np.clip(brightness * tint, 0, 255)[:height, :width], np.uint8)
