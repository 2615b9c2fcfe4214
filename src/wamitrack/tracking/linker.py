"""Detections in, tracks out, a stated number of frames later."""

import functools
import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_FPS, ASSUMED_GSD
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.tracks import Tracks, speed_unit
from wamitrack.geometry.pixels import Window, transform
from wamitrack.tracking.association import COAST_FRAMES, TRACK_ID, AppearanceModel, Associator, FrameContext
from wamitrack.tracking.kalman import KalmanFilter
from wamitrack.tracking.lookahead import LookAhead
from wamitrack.tracking.measurements import FRAME, MEASUREMENT_COLUMNS, MOVING, SCORE, SECONDS, WHERE
from wamitrack.tracking.tracklets import LookAheadFrame
from wamitrack.tracking.trails import Trails

# A detection's error on each axis: so much of the vehicle, and so much of the pixel grid.
NOISE_METRES, NOISE_PX = 0.45, 0.6
# Time enough for a slow vehicle to show that it is going somewhere.
LEAST_LAG_SECONDS = 2.0
# Frames are finished in blocks this long, which shares the cost among those of fast video.
BLOCK_SECONDS = 0.5
# A detection starts a track if its tracklet goes on through this many of the frames ahead.
FEWEST_LATER_HITS = 2
# Under this speed, in m/s, a vehicle is at a standstill, and its heading is noise.
SLOWEST_MOVING = 0.5


@dataclass(frozen=True)
class Placing:
    """Where a frame lies on the ground."""

    to_ground: Array
    searched: Window

    def shows(self, places: Array, metres: float) -> Array:
        return self.searched.contains(self.own_pixels(places / metres))

    def own_pixels(self, ground: Array) -> Array:
        return transform(np.linalg.inv(self.to_ground), ground)


@dataclass(frozen=True)
class Moment:
    number: int
    seconds: float
    placing: Placing | None


class Linker:
    def __init__(
        self,
        gsd: float | None,
        fps: float | None,
        stride: int,
        stationary: bool,
        rough_gsd: float | None = None,
        rough_fps: float | None = None,
    ) -> None:
        """`fps` is the rate of the frames' numbers, of which every `stride`-th comes.

        A rough scale, and a rough rate of the frames that come, guide the linking but give no units.
        """
        self.gsd, self.fps = gsd, fps
        self.metres, self._rate = gsd or rough_gsd or ASSUMED_GSD, fps or (rough_fps or ASSUMED_FPS) * stride
        frame_seconds = stride / self._rate
        kalman = KalmanFilter(NOISE_METRES**2 + (NOISE_PX * self.metres) ** 2)
        self._lookahead, self._associator = (
            LookAhead(kalman, frame_seconds),
            Associator(kalman, frame_seconds),
        )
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
        found: Detections,
        seconds: float | None = None,
        placing: Placing | None = None,
        looks: AppearanceModel | None = None,
    ) -> list[Tracks]:
        self._first_number = min(self._first_number, found.frame)  # some detectors count from 0
        seconds = (found.frame - self._first_number) / self._rate if seconds is None else seconds
        if self._pending:  # a video may stamp two frames with one time
            seconds = max(seconds, self._pending[-1].seconds + 1e-4)
        measurements = np.empty((len(found), MEASUREMENT_COLUMNS))
        measurements[:, FRAME], measurements[:, SECONDS] = self._count, seconds
        measurements[:, WHERE] = (
            transform(placing.to_ground, found.xy) if placing else found.xy
        ) * self.metres
        measurements[:, SCORE], measurements[:, MOVING] = found.score, found.moving
        self._pending.append(Moment(found.frame, seconds, placing))
        shows = functools.partial(placing.shows, metres=self.metres) if placing else None
        self._undecided.append((seconds, FrameContext(shows, looks)))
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
        unit = speed_unit(self.gsd, self.fps)[1] / self.metres / (1 if self.fps else self._rate)
        results = []
        for moment, trail in zip(moments, trails, strict=True):
            if moment.placing:
                trail = trail.where(~trail.filled | moment.placing.shows(trail.place, self.metres))
            ground, (east, south) = trail.place / self.metres, trail.velocity.T
            xy = moment.placing.own_pixels(ground) if moment.placing else ground
            speed = np.hypot(east, south)
            heading = np.where(speed < SLOWEST_MOVING, np.nan, np.degrees(np.arctan2(east, -south)) % 360)
            time = moment.seconds if self.fps else None
            motion = ground, speed * unit, heading, trail.filled, trail.moving & (speed >= SLOWEST_MOVING)
            results.append(Tracks(moment.number, time, trail.ids, xy, trail.score, *motion))
        return results
