"""Labelled stills, turned, scaled and laid side by side until they fill a clip."""

import functools
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.datasets.stills import LabelledStill
from wamitrack.data.sequences.images import read_image
from wamitrack.data.vehicles import Vehicles
from wamitrack.errors import InputError
from wamitrack.geometry import oriented_boxes
from wamitrack.geometry.pixels import Window, grid_points, scaling, transform, translation
from wamitrack.io.atomic import atomic_file
from wamitrack.preprocessing.frames import Frame, shrunk, working_scale

from .cache import file_cache_folder

# Stills are kept at scales this factor apart, so that no warp shrinks one enough to alias.
PYRAMID_STEP = math.sqrt(0.5)
# So many shrunk stills are held in memory.
HELD_STILLS = 4096
# But none that is larger than this, so that they take half a gigabyte at most.
HELD_STILL_BYTES = 2**17
# Pictures laid into one mosaic, at most. What they leave bare is beyond the frame's edge.
MOST_PICTURES = 3
# No more are laid once this share is covered.
ENOUGH_COVER = 0.88
# This share of pictures is turned by any angle, and the rest by right angles, as roads often run.
TURNED_SHARE = 0.65
# This share is foreshortened, as by a tilted camera.
TILTED_SHARE = 0.3
# The cosine of the steepest tilt.
LEAST_FORESHORTENING = 0.6
# An 8-bit picture of even ground is not stretched beyond this share of its brightest value. A deeper one
# is, since its black may lie far above 0.
LEAST_SPREAD = 0.4
# With less than this share of it in view, a vehicle is doubtful.
LEAST_IN_VIEW = 0.4
# The upright box around a car that lies askew.
POINT_LABEL_METRES = np.array([4.0, 4.0, 0.0])
# Points over a box, along and across it in its sides, that tell which part of it is in view.
_PROBES = grid_points((np.arange(8) + 0.5) / 8 - 0.5, (np.arange(3) + 0.5) / 3 - 0.5)


@dataclass(frozen=True)
class Mosaic:
    image: Array
    """Normalised as a clip is."""
    covered: Array
    ignored: Array
    vehicles: Vehicles
    points: Array
    """The rows of the vehicles that are marked by a point, and whose sizes are therefore made up."""


class StillMosaics:
    def __init__(
        self,
        stills: list[LabelledStill],
        working_gsd: float | None,
        detail_gsd: float | None,
        cache: Path | None,
    ) -> None:
        """A set is drawn from by the square root of its size, so that a large one does not drown the rest."""
        self.stills = stills
        self.cache = cache
        # As in `detect`, pictures that are coarser than the model's scales are not brought to them.
        scales = [still.gsd for still in stills]
        self.working_gsd = max(working_gsd or 0, float(np.median(scales)))
        self.detail_gsd = detail_gsd if working_scale(min(scales), None, detail_gsd) < 1 else None
        # A file's size says how much there is to see in it, and costs no decoding.
        weights = np.array([still.path.stat().st_size for still in stills], float)
        totals = Counter[str]()
        for still, weight in zip(stills, weights, strict=True):
            totals[still.source] += int(weight)
        self._cumulative = np.cumsum(weights / np.sqrt([totals[still.source] for still in stills]))

    def make(self, side: int, gsd: float, frame: Window, anywhere: bool, rng: np.random.Generator) -> Mosaic:
        """Return a mosaic that covers no more than `frame`. Unless `anywhere`, it seeks out vehicles."""
        image = np.zeros((side, side), np.float32)
        in_frame, ignored = np.zeros((2, side, side), bool)
        frame.cut(in_frame)[:] = True
        bare, parts = in_frame.copy(), [Vehicles.none()]
        is_point: list[bool] = []
        for _ in range(MOST_PICTURES):
            still = self.stills[np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1]))]
            places = np.flatnonzero(bare)
            row, column = divmod(int(places[rng.integers(len(places))]), side)
            warped, to_mosaic = self._place(still, gsd, np.array([column, row]), side, anywhere, rng)
            shown = np.isfinite(warped) & bare
            np.copyto(image, warped, where=shown)
            for outline in still.ignored:
                region = np.zeros((side, side), np.uint8)
                cv2.fillPoly(region, [np.rint(transform(to_mosaic, outline)).astype(np.int32)], 1)
                ignored |= shown & (region > 0)
            if len(still.xy):
                vehicles, rows = _in_view(_vehicles_of(still, to_mosaic), shown)
                parts.append(vehicles)
                is_point += np.isnan(still.sizes[rows, 0]).tolist()
            bare &= ~shown
            if np.count_nonzero(bare) <= (1 - ENOUGH_COVER) * frame.width * frame.height:
                break
        return Mosaic(image, in_frame & ~bare, ignored, Vehicles.join(parts), np.flatnonzero(is_point))

    def _place(
        self, still: LabelledStill, gsd: float, at: Array, side: int, anywhere: bool, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return the still as it lies over the point `at`, NaN beyond its edges, and the map to there."""
        scale = PYRAMID_STEP ** max(math.floor(math.log(still.gsd / gsd, PYRAMID_STEP)), 0)
        prepared = _prepared(still.path, scale, self.cache)
        pixels = np.load(prepared, mmap_mode="r") if isinstance(prepared, Path) else prepared
        anchor = rng.uniform(0.2, 0.8, 2) * pixels.shape[::-1] / scale
        if len(still.xy) and not anywhere:
            anchor = still.xy[rng.integers(len(still.xy))]
        to_mosaic = translation(*at) @ _random_view(still.gsd / gsd, rng) @ translation(*-anchor)
        from_pixels = to_mosaic @ scaling(1 / scale)
        reach = transform(np.linalg.inv(from_pixels), grid_points(*np.array([[0, side]] * 2)))
        left, top = np.maximum(reach.min(axis=0) - 2, 0).astype(int).tolist()
        right, bottom = (reach.max(axis=0) + 3).astype(int).tolist()
        part = pixels[top:bottom, left:right].astype(np.float32)
        if not part.size:  # a label outside its picture
            return np.full((side, side), np.nan, np.float32), to_mosaic
        matrix = (from_pixels @ translation(left, top))[:2]
        warped = cv2.warpAffine(part, matrix, (side, side), borderValue=math.nan)
        return warped * np.float32(rng.uniform(0.7, 1.2)), to_mosaic


@functools.lru_cache(HELD_STILLS)
def _prepared(still: Path, scale: float, cache: Path | None) -> Array | Path:
    """Return a small still's normalised pixels. A large one is left in the cache, to be mapped from there."""
    path = file_cache_folder(cache, "stills", [still], round(scale, 4)).with_suffix(".npy")
    if not path.is_file():
        image = read_image(still)
        try:
            frame = Frame(image)
        except InputError as error:
            raise InputError(f"{still}: {error}") from error
        if min(frame.size) * scale < 1:
            raise InputError(f"{still}: at its gsd, the whole picture is less than a pixel of a clip")
        spread = max(frame.spread, LEAST_SPREAD * frame.percentiles[2] * (frame.pixels.dtype == np.uint8))
        pixels = shrunk((frame.pixels.astype(np.float32) - frame.centre) / spread, scale)
        with atomic_file(path) as draft:
            np.save(draft, pixels.astype(np.float16))
    return np.asarray(np.load(path)) if path.stat().st_size <= HELD_STILL_BYTES else path


def _random_view(zoom: float, rng: np.random.Generator) -> Array:
    degrees = rng.uniform(0, 360) if rng.random() < TURNED_SHARE else 90 * rng.integers(4) + rng.normal(0, 3)
    foreshortening = rng.uniform(LEAST_FORESHORTENING, 1) if rng.random() < TILTED_SHARE else 1
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, zoom), [0, 0, 1]])
    return np.asarray(np.diag([1, foreshortening, 1]) @ turn)


def _vehicles_of(still: LabelledStill, to_mosaic: Array) -> Vehicles:
    """A vehicle that is marked by a point is taken for a car that faces any way."""
    sizes = np.where(np.isnan(still.sizes), POINT_LABEL_METRES / (still.gsd, still.gsd, 1), still.sizes)
    oriented = still.oriented & np.isfinite(still.sizes[:, 0])
    vehicles = Vehicles.at(transform(to_mosaic, still.xy), np.zeros(len(still.xy), bool), 0)
    return vehicles.with_sizes(oriented_boxes.transform_sizes(to_mosaic[:2, :2], sizes), oriented)


def _in_view(vehicles: Vehicles, shown: Array) -> tuple[Vehicles, Array]:
    """Cut each vehicle down to the part that is shown, as labels of real footage are at a frame's edge.

    One that is cut only by the mosaic's border stays whole, since its frame goes on there.
    Returns those that are in view at all, and which they are.
    """
    offsets = _PROBES * vehicles.sizes[:, None, :2]
    points = vehicles.xy[:, None] + offsets @ oriented_boxes.axes(vehicles.sizes)
    pixels = np.rint(points).astype(int)
    column, row = pixels.clip(0, len(shown) - 1).transpose(2, 0, 1)
    seen = shown[row, column]
    rows = (seen & (pixels[..., 0] == column) & (pixels[..., 1] == row)).any(axis=1)
    vehicles, seen, points, offsets = vehicles[rows], seen[rows, :, None], points[rows], offsets[rows]
    extent = np.where(seen, offsets, -np.inf).max(axis=1) - np.where(seen, offsets, np.inf).min(axis=1)
    along, across = (extent + vehicles.sizes[:, :2] * (_PROBES.min(axis=0) + 0.5) * 2).T
    in_view = replace(
        vehicles,
        xy=(points * seen).sum(axis=1) / seen.sum(axis=1),
        doubtful=seen.mean(axis=(1, 2)) < LEAST_IN_VIEW,
    ).with_sizes(oriented_boxes.long_side_first(along, across, vehicles.sizes[:, 2]), vehicles.oriented)
    return in_view, rows
