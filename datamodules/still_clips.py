"""Making a clip of a mosaic of stills, in which some of its vehicles drive.

The reference frame is the mosaic itself, so what a vehicle looks like is real. Only the others are made.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry import oriented_boxes
from wamitrack.geometry.pixels import Window, scaling
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.clips import SECONDS_BETWEEN_CLIP_FRAMES
from wamitrack.preprocessing.frames import DETAIL_SCALE, shrunk
from wamitrack.simulation.sprites import Sprite, blob

from .augmentation import LabelledClip
from .scales import DEFAULT_DETAIL_GSD, DEFAULT_WORKING_GSD
from .still_additions import with_heavy_vehicle, with_road_paint, with_roof_fittings, with_shadow
from .still_mosaics import Mosaic, StillMosaics

# Metres per pixel of a clip with detail, at the default scales: the finest, the commonest and the coarsest.
# The finest is for the near side of a tilted view, and for a scale that is stated too large.
DETAILED_GSDS = (0.29, 0.62, 1.05)
# The same for a clip without.
PLAIN_GSDS = (0.55, 0.8, 1.25)
# In this share of clips, the frame ends within the clip.
EDGE_SHARE = 0.35
# This share of clips gets road paint.
PAINTED_SHARE = 0.5
# A bus or a lorry is tried in this share.
HEAVY_SHARE = 0.3
# This share gets a row of dormers.
FITTED_SHARE = 0.25
# This share lies partly in shadow.
SHADOWED_SHARE = 0.3
# Each clip takes one of these as the share of its vehicles that drive.
DRIVING_SHARES = (0.0, 0.25, 0.5, 1.0)
# But no more than about this many drive, or a whole car park would.
MOST_DRIVING = 9
# The least and the most that a vehicle drives at, in metres a second.
SPEEDS = (1.3, 30.0)
# What moves with a vehicle reaches this far beyond its box, in metres: its outline's blur, and some shadow.
RIM_METRES = 0.45
# The ground under a vehicle is guessed from this far around it, in metres.
GUESSED_FROM_METRES = 5.0
# Cyclists and pedestrians in a clip, on average.
CYCLISTS = 1.5
# This share of clips has roofs or hills that slide with parallax.
PARALLAX_SHARE = 0.5
# They slide by up to this many metres between two frames.
MOST_PARALLAX_METRES = 1.6
# In this share of clips registration has locked onto something else, and the whole road slides.
SLIDING_SHARE = 0.25
# The usual such slide between two frames, in metres.
SLIDE_METRES = 0.4
# Registration misses by up to this many of a clip's pixels.
MOST_JITTER_PX = 0.35
# This share of clips lies at an end of its footage.
END_SHARE = 0.15
# The usual error in a neighbour's gain, once it is matched to the reference frame's.
GAIN_ERROR = 0.015
# Noise that differs from frame to frame, as a share of the contrast, at most.
MOST_NOISE = 0.02


@dataclass(frozen=True)
class Mover:
    sprite: Sprite
    xy: Array
    step: Array
    """Pixels between two frames."""
    heading: float = 0.0


def still_clip(
    mosaics: StillMosaics, spec: ClipSpec, detailed: bool, anywhere: bool, rng: np.random.Generator
) -> LabelledClip:
    # The mosaic has twice the resolution of the working frames, before any reduction.
    scale = DETAIL_SCALE / spec.reduction
    side = round(spec.size / scale)
    gsd = math.exp(rng.triangular(*np.log(DETAILED_GSDS if detailed else PLAIN_GSDS))) * DETAIL_SCALE
    gsd *= _coarseness(mosaics, detailed)
    mosaic = mosaics.make(side, gsd, _frame_within(side, rng), anywhere, rng)
    if rng.random() < PAINTED_SHARE:
        mosaic = with_road_paint(mosaic, gsd, rng)
    if rng.random() < HEAVY_SHARE:
        mosaic = with_heavy_vehicle(mosaic, gsd, rng)
    if rng.random() < FITTED_SHARE:
        mosaic = with_roof_fittings(mosaic, gsd, rng)
    if rng.random() < SHADOWED_SHARE:
        mosaic = with_shadow(mosaic, rng)
    steps = _steps(mosaic.vehicles, gsd, rng)
    times = _times(spec.length, rng)
    images = _film(mosaic, steps, times, gsd, rng)
    frames = np.stack([shrunk(image, scale) for image in images])
    frames += rng.standard_normal(frames.shape, np.float32) * np.float32(MOST_NOISE * rng.random() ** 2)
    covered, ignored = (
        shrunk(mask.astype(np.float32), scale) > 0.5 for mask in (mosaic.covered, mosaic.ignored)
    )
    frames[:, ~covered] = frames[spec.length // 2, ~covered]
    vehicles = replace(mosaic.vehicles, moving=np.hypot(*steps.T) > 0).mapped(scaling(scale))
    vehicles.sizes[mosaic.points] = np.nan
    paths = vehicles.xy + times[:, None, None] * steps * scale
    answered = paths if spec.every_frame else paths[[spec.length // 2]]
    return LabelledClip(
        frames,
        np.stack([*[covered & ~ignored] * len(answered), np.ones_like(covered)]),
        Vehicles.join([replace(vehicles, xy=xy) for xy in answered]),
        np.repeat(np.arange(len(answered)), len(vehicles)),
        ignored=np.stack([ignored] * len(answered)),
        detail=np.where(mosaic.covered, images[spec.length // 2], np.float32(np.nan)) if detailed else None,
        paths=paths,
    )


def _coarseness(mosaics: StillMosaics, detailed: bool) -> float:
    """Return the scale that the model will run at, as a multiple of the default."""
    if detailed and mosaics.detail_gsd:
        return mosaics.detail_gsd / DEFAULT_DETAIL_GSD
    return mosaics.working_gsd / DEFAULT_WORKING_GSD


def _frame_within(side: int, rng: np.random.Generator) -> Window:
    """Tiles overhang a frame by a little at the top and the left, and by any amount at the other sides."""
    if rng.random() >= EDGE_SHARE:
        return Window(0, 0, side, side)
    left, top = (rng.integers(side // 8 + 1, size=2) * (rng.random(2) < 0.5)).tolist()
    right, bottom = (side - rng.integers(side // 3, size=2) * (rng.random(2) < 0.5)).tolist()
    return Window(left, top, right - left, bottom - top)


def _steps(vehicles: Vehicles, gsd: float, rng: np.random.Generator) -> Array:
    """Return how far each vehicle drives between two frames, forwards or backwards."""
    drives = rng.random(len(vehicles)) < min(rng.choice(DRIVING_SHARES), MOST_DRIVING / max(len(vehicles), 1))
    least, most = np.log(SPEEDS)
    speeds = np.exp(rng.uniform(least, most, len(vehicles))) * rng.choice([-1, 1], len(vehicles)) * drives
    along = oriented_boxes.axes(vehicles.sizes)[:, 0]
    return np.asarray(along * speeds[:, None] * SECONDS_BETWEEN_CLIP_FRAMES / gsd)


def _times(length: int, rng: np.random.Generator) -> Array:
    """Return each frame's time in steps. At an end of the footage, frames from the other side fill in."""
    times = np.arange(length) - length // 2
    if rng.random() < END_SHARE:
        times = np.where(times < 0, times.max() - times, times) * rng.choice([-1, 1])
    return times


def _film(mosaic: Mosaic, steps: Array, times: Array, gsd: float, rng: np.random.Generator) -> list[Array]:
    side = len(mosaic.image)
    ground, vehicles = _lift(mosaic, steps, gsd)
    cyclists = [_cyclist(mosaic.image, gsd, rng) for _ in range(rng.poisson(CYCLISTS))]
    # Roads lie flat, so vehicles keep their places as the roofs slide.
    slide = _parallax(mosaic.vehicles, side, gsd, rng)
    slide = slide + (rng.normal(0, SLIDE_METRES / gsd, (2, 1, 1)) * (rng.random() < SLIDING_SHARE)).astype(
        np.float32
    )
    grid = np.indices((side, side), np.float32)[::-1]
    jitter_px = MOST_JITTER_PX / DETAIL_SCALE * rng.random() ** 2
    images = []
    for time in times.tolist():
        image = mosaic.image.copy()
        if time:
            x, y = grid + slide * np.float32(time) + rng.normal(0, jitter_px, (2, 1, 1)).astype(np.float32)
            image = cv2.remap(ground, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for mover in vehicles + cyclists if time else cyclists:
            mover.sprite.draw(image, mover.xy + mover.step * time, mover.heading)
        images.append(image * np.float32(1 + rng.normal(0, GAIN_ERROR) * bool(time)))
    return images


def _lift(mosaic: Mosaic, steps: Array, gsd: float) -> tuple[Array, list[Mover]]:
    """Return the ground without the vehicles that drive, and each of those cut out."""
    drives = steps.any(axis=1)
    if not drives.any():
        return mosaic.image, []
    grown = mosaic.vehicles.sizes + np.array([2, 2, 0]) * RIM_METRES / gsd
    outlines = np.rint(oriented_boxes.corners(mosaic.vehicles.xy, grown)).astype(np.int32)
    road = mosaic.covered.astype(np.float32)
    lifted, movers = np.zeros(road.shape, bool), []
    for outline, step in zip(outlines, steps, strict=True):
        cv2.fillConvexPoly(road, outline, 0)
        window = Window(*cv2.boundingRect(outline)).within(*road.shape)
        if step.any() and window.width and window.height:
            opacity = np.zeros((window.height, window.width), np.float32)
            cv2.fillConvexPoly(opacity, outline - (window.left, window.top), 1)
            window.cut(lifted)[opacity > 0] = True
            middle = np.array([window.left + (window.width - 1) / 2, window.top + (window.height - 1) / 2])
            movers.append(Mover(Sprite(window.cut(mosaic.image), opacity), middle, step))
    box = (2 * math.ceil(GUESSED_FROM_METRES / gsd / 2) + 1,) * 2
    guess = cv2.blur(mosaic.image * road, box) / (cv2.blur(road, box) + np.float32(1e-3))
    return np.where(lifted, guess, mosaic.image), movers


def _cyclist(image: Array, gsd: float, rng: np.random.Generator) -> Mover:
    """Without them, all that moves over real ground would be a vehicle."""
    xy, heading = rng.uniform(0, len(image) - 1, 2), rng.uniform(0, math.tau)
    brightness = image[int(xy[1]), int(xy[0])] + rng.choice([-1, 1]) * rng.uniform(0.1, 0.5)
    sprite = blob(rng.uniform(0.5, 0.9) / gsd, rng.uniform(0.6, 2.2) / gsd, brightness)
    step = rng.uniform(1, 10) * SECONDS_BETWEEN_CLIP_FRAMES / gsd
    return Mover(sprite, xy, step * np.array([math.cos(heading), math.sin(heading)]), heading)


def _parallax(vehicles: Vehicles, side: int, gsd: float, rng: np.random.Generator) -> Array:
    """Return how far each pixel slides between two frames, as (2, side, side)."""
    if rng.random() >= PARALLAX_SHARE:
        return np.zeros((2, 1, 1), np.float32)
    cells = side // 8
    heights = cv2.resize(
        rng.standard_normal((4, 4), np.float32), (cells, cells), interpolation=cv2.INTER_CUBIC
    )
    heights = np.clip(heights * 3, 0, 1)
    for x, y in (vehicles.xy * cells / side).astype(int).tolist():
        cv2.circle(heights, (x, y), 2, 0, -1)
    slide = rng.normal(0, 0.5, (2, 1, 1)) * rng.random() * MOST_PARALLAX_METRES / gsd
    return np.asarray(cv2.resize(heights, (side, side)) * slide.astype(np.float32))
