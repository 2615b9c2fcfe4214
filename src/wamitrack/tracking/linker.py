"""Detections in, tracks out, a stated number of frames later."""

import functools
import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks
from wamitrack.geometry.pixels import Window, transform
from wamitrack.tracking.association import COAST_FRAMES, TRACK_ID, AppearanceModel, Associator, FrameContext
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.kalman import KalmanFilter
from wamitrack.tracking.lookahead import LookAhead
from wamitrack.tracking.measurements import FRAME, MEASUREMENT_COLUMNS, MOVING, SCORE, SECONDS, WHERE
from wamitrack.tracking.tracklets import LookAheadFrame
from wamitrack.tracking.trails import Trails

# Time enough for a slow vehicle to show that it is going somewhere.
LEAST_LAG_SECONDS = 2.0
# Frames are finished in blocks this long, which shares the cost among those of fast video.
BLOCK_SECONDS = 0.5
# A detection starts a track if its tracklet goes on through this many of the frames ahead.
FEWEST_LATER_HITS = 2
# Under this speed, in m/s, a vehicle is at a standstill, and its heading is noise.
SLOWEST_MOVING = 0.5


@dataclass(frozen=True)
class Moment:
    number: int
    seconds: float
    pose: FramePose
    searched: Window | None

    def shows(self, places: Array, metres: float) -> Array:
        if self.searched is None:
            return np.ones(len(places), bool)
        return self.searched.contains(self.own_pixels(places / metres))

    def own_pixels(self, plane: Array) -> Array:
        return transform(np.linalg.inv(self.pose.to_plane), plane)


class Linker:
    def __init__(self, resolution: Resolution, config: TrackerConfig, stationary: bool) -> None:
        self.resolution, self.metres = resolution, resolution.gsd
        frame_seconds = resolution.stride / resolution.fps
        kalman = KalmanFilter(
            config.measurement_noise_metres**2 + (config.measurement_noise_px * self.metres) ** 2
        )
        self._lookahead = LookAhead(kalman, frame_seconds)
        self._associator = Associator(kalman, frame_seconds)
        self._trails = Trails(frame_seconds, stationary)
        self._wait = self._lookahead.lag + max(COAST_FRAMES, math.ceil(LEAST_LAG_SECONDS / frame_seconds))
        self._block = max(round(BLOCK_SECONDS / frame_seconds), 1)
        self._pending, self._count = deque[Moment](), 0
        self._first_number = 1
        self._undecided = deque[tuple[float, FrameContext]]()

    @property
    def lag(self) -> int:
        """The most frames that come in after a frame before its tracks go out."""
        return self._wait + self._block - 1

    def add(
        self,
        detections: Detections,
        seconds: float | None = None,
        pose: FramePose | None = None,
        searched: Window | None = None,
        appearance: AppearanceModel | None = None,
    ) -> list[Tracks]:
        self._first_number = min(self._first_number, detections.frame)  # some detectors count from 0
        seconds = (
            (detections.frame - self._first_number) / self.resolution.fps if seconds is None else seconds
        )
        if self._pending:  # a video may stamp two frames with one time
            seconds = max(seconds, self._pending[-1].seconds + 1e-4)
        pose = pose or FramePose(detections.frame)
        measurements = np.empty((len(detections), MEASUREMENT_COLUMNS))
        measurements[:, FRAME], measurements[:, SECONDS] = self._count, seconds
        measurements[:, WHERE] = transform(pose.to_plane, detections.xy) * self.metres
        measurements[:, SCORE], measurements[:, MOVING] = detections.score, detections.moving
        self._pending.append(Moment(detections.frame, seconds, pose, searched))
        shows = functools.partial(self._pending[-1].shows, metres=self.metres)
        self._undecided.append((seconds, FrameContext(shows, appearance)))
        self._count += 1
        self._associate(self._lookahead.add(measurements, seconds))
        return self._finish(self._block) if len(self._pending) > self.lag else []

    def flush(self) -> list[Tracks]:
        if not self._pending:
            return []
        self._associate(self._lookahead.flush())
        return self._finish(len(self._pending))

    def _associate(self, frames: list[LookAheadFrame]) -> None:
        for frame in frames:
            seconds, view = self._undecided.popleft()
            fewest = min(FEWEST_LATER_HITS, self._lookahead.drafted - 1)
            self._trails.add(self._associator.step(frame, seconds, fewest, view))

    def _finish(self, count: int) -> list[Tracks]:
        first, associator = self._count - len(self._pending), self._associator
        moments = [self._pending.popleft() for _ in range(count)]
        seconds = np.array([moment.seconds for moment in moments])
        trails = self._trails.finish(first, seconds, associator.tracks[:, TRACK_ID], associator.waiting_ids)
        results = []
        for moment, trail in zip(moments, trails, strict=True):
            trail = trail.where(~trail.filled | moment.shows(trail.place, self.metres))
            plane, (east, south) = trail.place / self.metres, trail.velocity.T
            xy, ground = moment.own_pixels(plane), transform(moment.pose.plane_to_ground, plane)
            speed = np.hypot(east, south)
            heading = np.where(speed < SLOWEST_MOVING, np.nan, np.degrees(np.arctan2(east, -south)) % 360)
            time = moment.seconds if self.resolution.known_fps else None
            motion = (
                ground,
                speed * self.resolution.speed_factor,
                heading,
                trail.filled,
                trail.moving & (speed >= SLOWEST_MOVING),
            )
            results.append(
                Tracks(moment.number, time, trail.ids, xy, trail.score, *motion, moment.pose.segment)
            )
        return results
