"""Trying the networks on one clip at one scale and spacing, and measuring the surest things they find."""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.calibration import gauges
from wamitrack.detection.cascade import Cascade
from wamitrack.detection.frame_buffer import ClipCache, FrameBuffer
from wamitrack.detection.peaks import non_maximum_suppression
from wamitrack.preprocessing.clips import ClipBuilder, needs_later_frames
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion, register

# Tiles are read so many at a time, from all over the frame.
TILES_AT_ONCE = 32
# That ends after this many tiles, which bounds the time on a city.
MOST_TILES = 256
# Or once there are this many detections to choose from.
ENOUGH_FOUND = 32
# Only so many of the best detections are measured.
MEASURED = 16
# Fewer still are compared between scales, since a coarse one finds few.
COMPARED = 8
# Two frames on each side: enough to tell a vehicle from its ground, and to see its step twice.
PROBE_FRAMES = 5
# Vehicles are steadier than about 0.7, and noise, glints and chance matches less than 0.45.
LEAST_STEADINESS = 0.55


@dataclass(frozen=True)
class Probe:
    """The surest detections of one clip, the best first. Lengths are in pixels at its `scale`."""

    scale: float
    margin: Array
    """By how much each score passes the model's threshold."""
    area_px: Array
    step_px: Array
    """From one frame of the clip to the next; NaN if the clip is too short to tell."""
    steady: Array
    frames_apart: float = 1.0
    """The clip's spacing, or more where frames repeat."""
    drift_px: float = 0.0
    """How far the camera moves from one frame of the clip to the next."""

    @property
    def strength(self) -> float:
        return float(self.margin[self.steady][:COMPARED].sum())


class Prober:
    """A stream's frames at one scale, as footage. Frames are shrunk and registered only when asked for."""

    def __init__(self, buffer: FrameBuffer, cascade: Cascade, scale: float) -> None:
        self.buffer = buffer
        self.cascade = cascade
        self.scale = scale
        self.cache = ClipCache()
        self._frames: dict[int, Frame] = {}
        self._probes: dict[tuple[int, int], Probe] = {}

    def __len__(self) -> int:
        return len(self.buffer)

    def original(self, index: int) -> int:
        return self.buffer.original(index)

    def frame(self, index: int) -> Frame:
        if index not in self._frames:
            self._frames[index] = self.buffer.frame(index).shrunk_to(self.scale)
        return self._frames[index]

    def motion(self, earlier: int, later: int) -> Motion | None:
        pair, motions = self.buffer.numbers(earlier, later), self.cache.motions
        if pair not in motions:
            motions[pair] = register(self.frame(earlier), self.frame(later), self.buffer.refine)
        return motions[pair]

    def is_ready(self, index: int, spacing: int) -> bool:
        """Whether the frames that a probe needs have come."""
        lengths = (PROBE_FRAMES, *self.cascade.clip_lengths)
        return self.buffer.ended or not any(needs_later_frames(self, index, n, spacing) for n in lengths)

    def probe(self, index: int, spacing: int) -> Probe:
        if (index, spacing) not in self._probes:
            self._probes[index, spacing] = self._probe(index, spacing)
        return self._probes[index, spacing]

    def _search(self, index: int, spacing: int) -> tuple[ClipBuilder | None, Array]:
        """Return the keypoint network's clips, unless the frame does not register, and their tiles."""
        lengths = self.cascade.clip_lengths
        for_roi, for_keypoints = (ClipBuilder.around(self, index, n, spacing) for n in lengths)
        if for_roi is None:
            return None, np.empty((0, 2), int)
        numbers, regions = self.buffer.numbers_of(for_roi), self.cache.regions
        if numbers not in regions:
            regions[numbers] = self.cascade.regions(for_roi)
        return for_keypoints, regions[numbers]

    def _probe(self, index: int, spacing: int) -> Probe:
        builder = ClipBuilder.around(self, index, PROBE_FRAMES, spacing)
        for_keypoints, tiles = self._search(index, spacing)
        if for_keypoints is None or builder is None:
            return Probe(self.scale, np.empty(0), np.empty(0), np.empty(0), np.empty(0, bool))
        xy, score = self._surest(for_keypoints, tiles)
        corners = np.rint(xy).astype(int) - gauges.CENTRE
        clips = list(builder.cut(corners, gauges.CLIP_PX).frames) if len(xy) else []
        margin = score - self.cascade.keypoints.threshold
        area = np.array([*map(gauges.outline_area, clips)])
        gaps = np.diff([view.index for view in builder.views])
        if (gaps <= 0).any():
            return Probe(self.scale, margin, area, np.full(len(xy), np.nan), np.ones(len(xy), bool))
        step, steadiness = np.reshape([*map(gauges.step, clips)], (-1, 2)).T
        first, last = (
            builder.views[n].from_reference(np.array([builder.reference.size]) / 2) for n in (0, -1)
        )
        drift = float(np.linalg.norm(last - first)) / len(gaps)
        return Probe(self.scale, margin, area, step, steadiness > LEAST_STEADINESS, float(gaps.mean()), drift)

    def _surest(self, builder: ClipBuilder, tiles: Array) -> tuple[Array, Array]:
        xy = np.empty((0, 2))
        score = np.empty(0)
        rounds = math.ceil(len(tiles) / TILES_AT_ONCE)
        for first in range(min(rounds, MOST_TILES // TILES_AT_ONCE)):
            found = self.cascade.find(builder, tiles[first::rounds], stationary=False)
            xy = np.concatenate([xy, found.xy])
            score = np.concatenate([score, found.score])
            if len(score) >= ENOUGH_FOUND:
                break
        distinct = np.flatnonzero(non_maximum_suppression(xy, score))
        best = distinct[np.argsort(-score[distinct], kind="stable")[:MEASURED]]
        return xy[best], score[best]
