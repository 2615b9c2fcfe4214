"""Driving more vehicles through a real clip: simulated ones, and real ones cut out of the same footage.

The clip's clutter is real and these vehicles' labels are exact, which no other source has at once.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry.pixels import Window
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.simulation import FlightPlan
from wamitrack.simulation.bodies import build_body, sample_lengths
from wamitrack.simulation.sprites import Sprite
from wamitrack.simulation.world import SUPERSAMPLING, World

from .augmentation import LabelledClip
from .scene_frames import SceneFrames, by_scene
from .scenes import RecordedScene

# Pixels a side of a cut-out: a lorry and its shadow, at any angle.
CUT_PX = 21
# Frames whose median shows the ground under a vehicle.
CUT_FRAMES = 5
# Cut-outs kept in memory, at about 4 kB each.
KEPT_CUTS = 8192
# Vehicles tried for a cut-out, before a simulated one is taken.
ATTEMPTS = 4
# A cut-out is the mean over this many steps before its frame and after it.
AVERAGED_STEPS = 2
# A cut-out fades to nothing this far along and across its vehicle, in working pixels.
CUT_REACH_PX = np.array([7.5, 5.0])
# The other frames show the ground under a vehicle only if it moves at least this far between them.
LEAST_STEP_PX = 4.0
# No other vehicle may be this near to one that is cut out.
ALONE_PX = 7.0
# Nor this near to one that is pasted.
ROOM_PX = 4.5
# Vehicles added to one clip, beside the rest of their platoons.
MOST_PASTED = 9
# This share of them is cut out of the footage, and the rest are simulated.
REAL_SHARE = 0.65
# This share stands still.
PARKED_SHARE = 0.25
# This share is put near a real moving vehicle, and so probably on a road.
ON_ROAD_SHARE = 0.6
# The least and the most that one moves between two frames of a clip.
STEPS_PX = (1.5, 22.0)
# This share drives in a platoon. There each takes the place of the one ahead, and little seems to change.
PLATOON_SHARE = 0.3
# The least and the most between its vehicles' centres.
PLATOON_GAPS_PX = (8.0, 22.0)
# Each is out of its place by up to this share of that.
PLATOON_UNEVENNESS = 0.15
# Some are shrunk to a cyclist's size and get no label, or all that moves over real ground would be a vehicle.
CYCLIST_SHARE = 0.35
# Their size, as a share of the vehicle's.
CYCLIST_SIZES = (0.3, 0.5)
# The least and the most that they move between two frames.
CYCLIST_STEPS_PX = (0.7, 6.0)
# Those that a detector found are the plainer ones, so they are pasted fainter too.
CONTRASTS = (0.55, 1.15)
# True labels hold vehicles far fainter than those, and another flight's may all be like them.
FAINT_CONTRASTS = (0.25, 0.9)
# In a clip's grey levels. On darker ground a simulated vehicle would have no light to reflect.
DARKEST_GROUND = 0.12
# One that stands out by less than this many times the noise is doubtful.
LEAST_CONTRAST_TO_NOISE = 1.5
# The same for the faint ones, or few of them would be taught.
FAINT_CONTRAST_TO_NOISE = 0.75
# One that stands out by less than this share of the contrast is doubtful too.
FAINTEST = 0.02
# Metres per pixel of a simulated vehicle, give or take: near the default `working_gsd`.
PASTED_GSD = 0.75


@dataclass(frozen=True)
class Cutout:
    """A vehicle that faces +x."""

    change: Array
    """What it adds to even ground."""
    opacity: Array
    length_px: float

    @functools.cached_property
    def peak_contrast(self) -> float:
        return float(np.abs(cv2.blur(self.change, (3, 3))).max())

    def shrunk(self, share: float) -> "Cutout":
        change, opacity = (
            cv2.resize(layer, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
            for layer in (self.change, self.opacity)
        )
        return Cutout(change, opacity, self.length_px * share)

    def sprite(self, ground: float, contrast: float, reduction: int) -> Sprite:
        change, opacity = self.change, self.opacity
        for _ in range(reduction.bit_length() - 1):
            change, opacity = cv2.pyrDown(change), cv2.pyrDown(opacity)
        opacity = np.maximum(opacity, np.float32(1e-4))
        return Sprite(ground + contrast * change / opacity, opacity)


@dataclass(frozen=True)
class Course:
    """A straight, steady drive, in a clip's pixels and frames."""

    xy: Array
    heading: float
    step_px: float
    is_cyclist: bool

    @property
    def direction(self) -> Array:
        return np.array([math.cos(self.heading), math.sin(self.heading)])

    def places(self, times: Array) -> Array:
        return np.asarray(self.xy + np.outer(times * self.step_px, self.direction))


def _courses(size: int, reduction: int, roads: Array, rng: np.random.Generator) -> Iterator[Course]:
    for _ in range(rng.integers(1, MOST_PASTED + 1)):
        xy = rng.uniform(0.15, 0.85, 2) * size
        if len(roads) and rng.random() < ON_ROAD_SHARE:
            xy = (roads[rng.integers(len(roads))] + rng.normal(0, 8 / reduction, 2)).clip(0, size - 1)
        is_cyclist, moving = rng.random() < CYCLIST_SHARE, rng.random() >= PARKED_SHARE
        step_px = moving * math.exp(rng.uniform(*np.log(CYCLIST_STEPS_PX if is_cyclist else STEPS_PX)))
        yield (leader := Course(xy, rng.uniform(0, math.tau), step_px / reduction, is_cyclist))
        if is_cyclist or rng.random() >= PLATOON_SHARE:
            continue
        gap_px = rng.uniform(*PLATOON_GAPS_PX) / reduction
        ranks = np.arange(1, size / gap_px)
        ranks = np.r_[ranks, -ranks] + rng.uniform(-PLATOON_UNEVENNESS, PLATOON_UNEVENNESS, 2 * len(ranks))
        for place in xy + np.outer(ranks * gap_px, leader.direction):
            if Window(0, 0, size, size).contains(place[None])[0]:
                yield replace(leader, xy=place)


class Paster:
    def __init__(self, spec: ClipSpec, frames: SceneFrames, faint: bool = False) -> None:
        self.spec = spec
        self.contrasts = FAINT_CONTRASTS if faint else CONTRASTS
        self.least_to_noise = FAINT_CONTRAST_TO_NOISE if faint else LEAST_CONTRAST_TO_NOISE
        self.indices = by_scene(frames)

    def __call__(
        self, clip: LabelledClip, scene: RecordedScene, builder: ClipBuilder, rng: np.random.Generator
    ) -> LabelledClip:
        reduction = self.spec.reduction
        size = clip.frames.shape[-1]
        middle = builder.middle
        times = np.array([view.index - builder.views[middle].index for view in builder.views]) / scene.spacing
        answered = times if self.spec.every_frame else times[[middle]]
        # Vehicles cover the ground, but not the sensor's noise: a clean patch would give them away.
        background = clip.frames.mean(axis=0)
        frames = np.repeat(background[None], len(times), axis=0)
        parts = [clip.vehicles]
        frame_of = [clip.frame_of]
        taken = clip.vehicles.xy[(clip.frame_of == len(answered) // 2) & ~clip.vehicles.doubtful]
        black = (builder.reference.percentiles[0] - builder.reference.centre) / builder.reference.spread
        noise = float(np.median(np.abs(clip.frames[middle, ::4, ::4] - clip.frames[middle - 1, ::4, ::4])))
        roads = taken[:0] if self.spec.every_frame else clip.vehicles.xy[clip.vehicles.moving]
        for course in _courses(size, reduction, roads, rng):
            xy = course.xy
            if (np.linalg.norm(taken - xy, axis=1) < ROOM_PX / reduction).any():
                continue
            if clip.ignored is not None and clip.ignored[len(answered) // 2, int(xy[1]), int(xy[0])]:
                continue
            ground = float(cv2.getRectSubPix(background, (5, 5), xy.tolist()).mean())
            cutout = self._real(scene, rng) if rng.random() < REAL_SHARE else None
            contrast = rng.uniform(*self.contrasts) if cutout else 1.0
            cutout = cutout or _simulated(max(ground - black, DARKEST_GROUND), rng)
            if course.is_cyclist:
                cutout = cutout.shrunk(rng.uniform(*CYCLIST_SIZES))
            sprite = cutout.sprite(ground, contrast, reduction)
            for frame, place in zip(frames, course.places(times), strict=True):
                sprite.draw(frame, place, course.heading)
            if course.is_cyclist:
                continue
            faint = contrast * cutout.peak_contrast < max(self.least_to_noise * noise, FAINTEST)
            moving = np.full(len(answered), course.step_px > 0)
            parts.append(
                Vehicles.at(course.places(answered), moving, cutout.length_px / reduction, doubtful=faint)
            )
            frame_of.append(np.arange(len(answered)))
            taken = np.vstack([taken, xy])
        frames += clip.frames - background
        return replace(clip, frames=frames, vehicles=Vehicles.join(parts), frame_of=np.concatenate(frame_of))

    def _real(self, scene: RecordedScene, rng: np.random.Generator) -> Cutout | None:
        for _ in range(ATTEMPTS):
            index = self.indices[scene][rng.integers(len(self.indices[scene]))]
            vehicles = scene.vehicles(index)
            rows = np.flatnonzero(vehicles.moving & ~vehicles.doubtful & (vehicles.ids >= 0))
            if len(rows) and (cutout := _cut_out(scene, index, int(rng.choice(vehicles.ids[rows])))):
                return cutout
        return None


@functools.lru_cache(KEPT_CUTS)
def _cut_out(scene: RecordedScene, index: int, vehicle: int) -> Cutout | None:
    """Average a few frames of a vehicle: one frame's noise, travelling along with it, would give it away."""
    near = range(
        index - AVERAGED_STEPS * scene.spacing, index + AVERAGED_STEPS * scene.spacing + 1, scene.spacing
    )
    changes = [
        change for n in near if 0 <= n < len(scene) and (change := _change(scene, n, vehicle)) is not None
    ]
    if not changes:
        return None
    along, across = (np.arange(CUT_PX) - CUT_PX // 2) / CUT_REACH_PX[:, None]
    fade = np.clip(3 * (1 - np.hypot(along, across[:, None])), 0, 1).astype(np.float32)
    change = np.mean(changes, axis=0) * fade
    body = np.abs(cv2.GaussianBlur(change, (0, 0), 0.7))
    opacity = np.clip(body / max(float(body.max()), 1e-6) * 2 - 0.6, 0, 1)
    return Cutout(change, opacity, float(scene.vehicles(index).length_px[0]))


@functools.lru_cache(KEPT_CUTS)
def _change(scene: RecordedScene, index: int, vehicle: int) -> Array | None:
    """Return what a vehicle adds to its ground; None if it is absent, slow, in a crowd or at an edge."""
    vehicles = scene.vehicles(index)
    xy = next(iter(vehicles.xy[vehicles.ids == vehicle]), None)
    if xy is None or (np.linalg.norm(vehicles.xy[~vehicles.doubtful] - xy, axis=1) < ALONE_PX).sum() > 1:
        return None
    if (builder := ClipBuilder.around(scene, index, CUT_FRAMES, scene.spacing)) is None:
        return None
    beside = builder.views[builder.middle + 1]
    there = scene.vehicles(beside.index)
    steps = (beside.to_reference(there.xy[there.ids == vehicle]) - xy) / max(len(beside.path), 1)
    corner = np.rint(xy).astype(int) - CUT_PX // 2
    if len(steps) != 1 or np.linalg.norm(steps) < LEAST_STEP_PX:
        return None
    clip = builder.cut(corner[None], CUT_PX)
    if not clip.valid.all():
        return None
    frames = clip.frames[0]
    change = frames[builder.middle] - np.median(np.delete(frames, builder.middle, axis=0), axis=0)
    to_own = cv2.getRotationMatrix2D((xy - corner).tolist(), math.degrees(math.atan2(*steps[0, ::-1])), 1)
    to_own[:, 2] += CUT_PX // 2 - (xy - corner)
    return cv2.warpAffine(change, to_own, (CUT_PX, CUT_PX), flags=cv2.INTER_CUBIC)


def _simulated(ground: float, rng: np.random.Generator) -> Cutout:
    world = World(FlightPlan(gsd=PASTED_GSD * rng.uniform(0.9, 1.3)), rng)
    metres = float(sample_lengths(world, 1, lorry_share=0.08)[0])
    body = build_body(world, metres, ground, rng)
    side = 2 * math.ceil(metres / 2 / world.plan.gsd) + 13
    canvas, cover = np.full((2, side * SUPERSAMPLING, side * SUPERSAMPLING), [[[ground]], [[0]]], np.float32)
    centre = np.full(2, (len(canvas) - 1) / 2)
    body.cast_shadow(canvas, centre, 0)
    body.sprite.draw(canvas, centre, 0, cover)
    blur = rng.uniform(0.1, 1.0) * SUPERSAMPLING
    change, opacity = (
        cv2.resize(cv2.GaussianBlur(layer, (0, 0), blur), (side, side), interpolation=cv2.INTER_AREA)
        for layer in (canvas - ground, cover)
    )
    return Cutout(change, opacity, metres / world.plan.gsd)
