"""Detections in, tracks out, a stated number of frames later."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.detection.results import Detections
from wamitrack.geometry import transform
from wamitrack.tracking.association import COAST_FRAMES, TRACK_ID, Associator, Looks
from wamitrack.tracking.drafts import Drafter, Foreseen
from wamitrack.tracking.kinematics import Kinematics
from wamitrack.tracking.results import Tracks, speed_unit
from wamitrack.tracking.sightings import FRAME, MOVING, SCORE, SECONDS, SIGHTING_COLUMNS, WHERE
from wamitrack.tracking.trails import Trails
from wamitrack.vehicles import ASSUMED_FPS, ASSUMED_GSD

# A detection's error on each axis: so much of the vehicle, and so much of the pixel grid.
NOISE_METRES, NOISE_PX = 0.45, 0.6
# Time enough for a slow vehicle to show that it is going somewhere.
LEAST_LAG_SECONDS = 2.0
# Frames are finished in blocks this long, which shares the cost among those of fast video.
BLOCK_SECONDS = 0.5
# A detection starts a track if its draft goes on through this many of the frames ahead.
FEWEST_LATER_HITS = 2
# Under this speed, in m/s, a heading is noise.
LEAST_FOR_HEADING = 0.5


@dataclass(frozen=True)
class Moment:
    number: int
    seconds: float
    to_ground: Array | None


class Linker:
    def __init__(self, gsd: float | None, fps: float | None, stride: int, stationary: bool) -> None:
        """`fps` is the rate of the frames' numbers, of which every `stride`-th comes."""
        self.gsd, self.fps = gsd, fps
        self.metres, self._rate = gsd or ASSUMED_GSD, fps or ASSUMED_FPS * stride
        frame_seconds = stride / self._rate
        kinematics = Kinematics(NOISE_METRES**2 + (NOISE_PX * self.metres) ** 2)
        self._drafter, self._associator = (
            Drafter(kinematics, frame_seconds),
            Associator(kinematics, frame_seconds),
        )
        self._trails = Trails(frame_seconds, stationary)
        self._wait = self._drafter.lag + max(COAST_FRAMES, math.ceil(LEAST_LAG_SECONDS / frame_seconds))
        self._block = max(round(BLOCK_SECONDS / frame_seconds), 1)
        self._pending, self._count = deque[Moment](), 0
        self._undecided = deque[tuple[float, Looks | None]]()

    @property
    def lag(self) -> int:
        """The most frames that come in after a frame before its tracks go out."""
        return self._wait + self._block - 1

    def add(
        self,
        found: Detections,
        seconds: float | None = None,
        to_ground: Array | None = None,
        looks: Looks | None = None,
    ) -> list[Tracks]:
        seconds = (found.frame - 1) / self._rate if seconds is None else seconds
        if self._pending:  # a video may stamp two frames with one time
            seconds = max(seconds, self._pending[-1].seconds + 1e-4)
        sightings = np.empty((len(found), SIGHTING_COLUMNS))
        sightings[:, FRAME], sightings[:, SECONDS] = self._count, seconds
        sightings[:, WHERE] = (
            found.xy if to_ground is None else transform(to_ground, found.xy)
        ) * self.metres
        sightings[:, SCORE], sightings[:, MOVING] = found.score, found.moving
        self._pending.append(Moment(found.frame, seconds, to_ground))
        self._undecided.append((seconds, looks))
        self._count += 1
        self._associate(self._drafter.add(sightings, seconds))
        return self._finish(self._block) if len(self._pending) > self.lag else []

    def flush(self) -> list[Tracks]:
        if not self._pending:
            return []
        self._associate(self._drafter.flush())
        return self._finish(len(self._pending))

    def _associate(self, frames: list[Foreseen]) -> None:
        for frame in frames:
            seconds, looks = self._undecided.popleft()
            fewest = min(FEWEST_LATER_HITS, self._count - 1)
            self._trails.add(self._associator.step(frame, seconds, fewest, looks))

    def _finish(self, count: int) -> list[Tracks]:
        first, associator = self._count - len(self._pending), self._associator
        moments = [self._pending.popleft() for _ in range(count)]
        seconds = np.array([moment.seconds for moment in moments])
        trails = self._trails.finish(first, seconds, associator.tracks[:, TRACK_ID], associator.waiting_ids)
        unit = speed_unit(self.gsd, self.fps)[1] / self.metres / (1 if self.fps else self._rate)
        results = []
        for moment, trail in zip(moments, trails, strict=True):
            ground, (east, south) = trail.place / self.metres, trail.velocity.T
            xy = ground if moment.to_ground is None else transform(np.linalg.inv(moment.to_ground), ground)
            speed = np.hypot(east, south)
            heading = np.where(speed < LEAST_FOR_HEADING, np.nan, np.degrees(np.arctan2(east, -south)) % 360)
            time = moment.seconds if self.fps else None
            motion = ground, speed * unit, heading, trail.filled, trail.moving
            results.append(Tracks(moment.number, time, trail.ids, xy, trail.score, *motion))
        return results
