"""Where each detection goes next. In fast video, only every few frames are worth drafting."""

import math
from collections import deque

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign
from wamitrack.tracking.kalman import PLACE, VELOCITY, KalmanFilter
from wamitrack.tracking.measurements import ID, MOVING, STANDING, WHERE
from wamitrack.tracking.stationary import StationaryFinder
from wamitrack.tracking.tracklets import LookAheadFrame, TrackletBuilder

# Drafted frames are at least this many seconds apart.
LEAST_STEP_SECONDS = 0.15


class LookAhead:
    def __init__(self, kalman: KalmanFilter, frame_seconds: float) -> None:
        self.kalman, self._step = kalman, math.ceil(LEAST_STEP_SECONDS / frame_seconds)
        self._standing, self._builder = StationaryFinder(frame_seconds * self._step), TrackletBuilder(kalman)
        self.lag = (self._standing.lag + self._builder.lag + 1) * self._step - 1
        self._waiting, self._count = deque[tuple[Array, float]](), 0

    @property
    def drafted(self) -> int:
        """How many frames have been drafted, or will be."""
        return math.ceil(self._count / self._step)

    def add(self, measurements: Array, seconds: float) -> list[LookAheadFrame]:
        """Take the next frame, and return those that are now foreseen, in order."""
        is_drafted, self._count = not self._count % self._step, self._count + 1
        self._waiting.append((measurements, seconds))
        return self._release(self._draft(self._standing.add(measurements, seconds))) if is_drafted else []

    def flush(self) -> list[LookAheadFrame]:
        released = self._release(self._draft(self._standing.flush()) + self._builder.flush())
        return released + [self._unforeseen(self._waiting.popleft()[0]) for _ in range(len(self._waiting))]

    def _draft(self, frames: list[tuple[Array, float]]) -> list[LookAheadFrame]:
        return [foreseen for frame in frames for foreseen in self._builder.add(*frame)]

    def _release(self, drafted: list[LookAheadFrame]) -> list[LookAheadFrame]:
        released = []
        for later in drafted:
            between = []
            while (frame := self._waiting.popleft())[0] is not later.measurements:
                between.append(frame)
            released += [
                self._borrowed(measurements, later, frame[1] - seconds) for measurements, seconds in between
            ]
            released.append(later)
        return released

    def _unforeseen(self, measurements: Array) -> LookAheadFrame:
        measurements[:, ID], measurements[:, STANDING] = -1, 1 - measurements[:, MOVING]
        return LookAheadFrame(
            measurements, self.kalman.start(measurements[:, WHERE]), np.zeros(len(measurements), int)
        )

    def _borrowed(self, measurements: Array, later: LookAheadFrame, seconds: float) -> LookAheadFrame:
        """Give each detection the future of the one that it becomes in the next drafted frame."""
        frame, earlier = self._unforeseen(measurements), later.states.copy()
        earlier[:, PLACE] -= seconds * earlier[:, VELOCITY]
        pairs = self.kalman.candidates(earlier, measurements[:, WHERE])
        chosen = assign(pairs.rows, pairs.columns, pairs.log_odds)
        rows, columns = pairs.rows[chosen], pairs.columns[chosen]
        frame.states[columns, VELOCITY.start :] = earlier[rows, VELOCITY.start :]
        frame.later_hits[columns] = later.later_hits[rows]
        measurements[columns, ID:] = later.measurements[rows, ID:]
        return frame
