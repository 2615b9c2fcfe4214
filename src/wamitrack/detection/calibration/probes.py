"""Running the detector on a few tiles of each sample, at a scale and a spacing that are on trial."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from functools import partial

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.calibration.samples import SAMPLE_FRAMES, Sample
from wamitrack.detection.model import DetectorModel
from wamitrack.geometry.pixels import scaling
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion, register

# A probe reads so many tiles, shared among the samples, which bounds its time on any footage.
MOST_TILES = 64
# No scale is tried that leaves a frame a shorter side than this.
SMALLEST_PROBED_PX = 24
# The steps of so many of a sample's best moving vehicles are measured.
MOST_STEPS = 16
# Motorway traffic moves this far in a second at the working scale.
LONGEST_STEP_PX = 28
# A car and a little of its road lie within this reach of its centre.
CAR_REACH_PX = 4
# Vehicles are steadier than about 0.7, and noise, glints and chance matches less than 0.45.
LEAST_STEADINESS = 0.55
# The least `traffic` to go by: one plain vehicle, or several that are faint.
LEAST_TRAFFIC = 0.2
# A few plain vehicles. Chance matches do not reach it, so nothing else need be tried.
SURE_TRAFFIC = 2.0


@dataclass(frozen=True)
class Probe:
    """The vehicles that were found, a row each. Distances are in the footage's own pixels."""

    weight: Array
    """From 0 at the model's threshold to 1 at a score of 1. It rises as a square: clutter is faint."""
    length_px: Array
    pace_px: Array
    """How far it moves in one frame of the footage; NaN unless it was seen to move steadily."""
    drift_px: Array
    """How far the camera did: one value for each sample."""
    frame: Array = field(default_factory=lambda: np.empty(0))
    """The number of the frame that it is in."""

    @property
    def traffic(self) -> float:
        """The summed weight of the vehicles that move steadily."""
        return float(self.weight[self.pace_px > 0].sum())

    @staticmethod
    def joined(parts: "list[Probe]") -> "Probe":
        columns = zip(
            [np.empty(0)] * len(fields(Probe)), *(vars(part).values() for part in parts), strict=True
        )
        return Probe(*map(np.concatenate, columns))


@dataclass
class Prober:
    """It keeps what it found, so that asking again costs nothing."""

    model: DetectorModel
    samples: list[Sample]
    has_registered: bool = False
    probes: dict[tuple[float, int], Probe] = field(default_factory=dict)
    """By their scale and spacing."""
    _clips: "dict[int, list[_Clip]]" = field(default_factory=dict)

    @property
    def least_gsd(self) -> float:
        """The metres per pixel at which the frames would be shrunk to the smallest that are searched."""
        sides = (clip.shortest_side for clips in self._clips.values() for clip in clips)
        return SMALLEST_PROBED_PX / max(sides) * (self.model.working_gsd or 0)

    def probe(self, scale: float, spacing: int) -> Probe:
        if spacing not in self._clips:
            self._clips[spacing] = [_Clip(*sample.clip(spacing), self.model) for sample in self.samples]
        if (scale, spacing) not in self.probes:
            clips = (
                clip for clip in self._clips[spacing] if clip.shortest_side * scale >= SMALLEST_PROBED_PX
            )
            with ThreadPoolExecutor(self.model.cascade.threads) as pool:
                parts = list(pool.map(partial(self._probe, scale=scale), clips))
            self.probes[scale, spacing] = Probe.joined(parts)
        return self.probes[scale, spacing]

    def _probe(self, clip: "_Clip", scale: float) -> Probe:
        model, cascade, footage = self.model, self.model.cascade, clip.shrunk_to(scale)
        for_roi, for_keypoints, for_steps = (
            ClipBuilder.around(footage, len(footage) // 2, length)
            for length in (*cascade.clip_lengths, SAMPLE_FRAMES)
        )
        if for_roi is None or for_keypoints is None or for_steps is None:
            return Probe.joined([])
        self.has_registered = True
        # Only with detail does a vehicle that stands look like one.
        detailed, most = for_keypoints.reference.detail is not None, MOST_TILES // len(self.samples)
        tiles = cascade.everywhere(for_keypoints) if detailed else None
        if tiles is None or len(tiles) > most:
            moving = _spread(cascade.regions(for_roi, enough=most), most)
            tiles = moving if tiles is None else np.concatenate([moving, _spread(tiles, most - len(moving))])
        found = cascade.find(for_keypoints, tiles, stationary=detailed)
        found = found[np.argsort(-found.score, kind="stable")]
        steps, timed = np.full(len(found.score), np.nan), np.flatnonzero(found.moving)[:MOST_STEPS]
        steps[timed] = _steps(for_steps, found.xy[timed])
        weight = ((found.score - model.threshold) / (1 - model.threshold)) ** 2
        per_frame = 1 / scale / clip.frames_apart
        drift = np.array([_drift(for_steps) * per_frame])
        frame = np.full(len(weight), clip.number)
        return Probe(weight, found.sizes[:, 0] / scale, steps * per_frame, drift, frame)


@dataclass
class _Clip:
    """A sample's frames, as footage for the clip builder."""

    frames: list[Frame]
    frames_apart: float
    number: int
    """That of the middle frame."""
    model: DetectorModel
    unshrunk: "_Clip | None" = None
    _motions: dict[tuple[int, int], Motion | None] = field(default_factory=dict)

    @property
    def shortest_side(self) -> float:
        """In the footage's own pixels."""
        return min(min(frame.size) / frame.scale for frame in self.frames)

    def shrunk_to(self, scale: float) -> "_Clip":
        frames = [frame.shrunk_to(scale, self.model.reads_detail) for frame in self.frames]
        if scale == self.frames[0].scale:
            return self
        return _Clip(frames, self.frames_apart, self.number, self.model, self)

    def __len__(self) -> int:
        return len(self.frames)

    def frame(self, index: int) -> Frame:
        return self.frames[index]

    def original(self, index: int) -> int:
        return index

    def motion(self, earlier: int, later: int) -> Motion | None:
        """A pair is registered once, unshrunk, for every scale; and again only if that fails."""
        if self.unshrunk and (motion := self.unshrunk.motion(earlier, later)):
            shrink = self.frames[0].scale / self.unshrunk.frames[0].scale
            return Motion(
                scaling(shrink) @ motion.homography @ scaling(1 / shrink), motion.gain, motion.offset
            )
        if (earlier, later) not in self._motions:
            pair = self.frames[earlier], self.frames[later]
            self._motions[earlier, later] = register(*pair, self.model.refine_registration)
        return self._motions[earlier, later]


def step(clip: Array) -> float:
    """Return how many pixels the thing in the middle of a clip moves from frame to frame; NaN if unsteadily.

    The difference of two frames holds no still ground, and travels with a vehicle however slow it is.
    It must be found as far back in one pair as ahead in another, which a neighbour in the lane seldom is.
    """
    middle, around = len(clip) // 2, slice(LONGEST_STEP_PX, -LONGEST_STEP_PX)
    earlier, now, later = np.diff(clip[middle - 2 : middle + 2], axis=0)
    back, ahead = (
        cv2.matchTemplate(change, now[around, around], cv2.TM_CCOEFF_NORMED) for change in (earlier, later)
    )
    _, steadiness, _, best = cv2.minMaxLoc((back[::-1, ::-1] + ahead) / 2)
    return math.dist(best, (LONGEST_STEP_PX,) * 2) if steadiness > LEAST_STEADINESS else math.nan


def _steps(builder: ClipBuilder, xy: Array) -> Array:
    if not len(xy) or (np.diff([view.index for view in builder.views[:-1]]) != 1).any():
        return np.full(len(xy), np.nan)
    reach = LONGEST_STEP_PX + CAR_REACH_PX
    return np.array([*map(step, builder.cut(np.rint(xy).astype(int) - reach, 2 * reach + 1).frames)])


def _drift(builder: ClipBuilder) -> float:
    middle, view = np.array([builder.reference.size]) / 2, builder.views[0]
    return float(np.linalg.norm(view.from_reference(middle) - middle)) / len(view.path)


def _spread(tiles: Array, most: int) -> Array:
    """Return so many, in no pattern that a road could fall between."""
    return tiles[np.sort(np.random.default_rng(0).permutation(len(tiles))[:most])]
