"""The look-ahead: where each detection goes next. In fast video, tracklets link only key frames."""

import math
from collections import deque

import numpy as np

from wamitrack.geometry.assignment import assign
from wamitrack.tracking.kalman import KalmanFilter, KalmanStates
from wamitrack.tracking.measurements import MeasuredFrame
from wamitrack.tracking.stationary import StationaryFinder
from wamitrack.tracking.tracklets import LookAheadFrame, TrackletBuilder

# Key frames are at least this far apart. Over less time, a vehicle's step is mostly noise.
KEY_FRAME_SECONDS = 0.15


class LookAhead:
    def __init__(self, kalman: KalmanFilter, frame_seconds: float) -> None:
        self.kalman = kalman
        self._step = math.ceil(KEY_FRAME_SECONDS / frame_seconds)
        self._stationary = StationaryFinder(frame_seconds * self._step)
        self._builder = TrackletBuilder(kalman)
        self.lag = (self._stationary.lag + self._builder.lag + 1) * self._step - 1
        self._between = deque[MeasuredFrame]()
        self._count = 0

    @property
    def key_frames(self) -> int:
        """How many there have been."""
        return math.ceil(self._count / self._step)

    def add(self, frame: MeasuredFrame) -> list[LookAheadFrame]:
        """Take the next frame, and return those whose way ahead is now known, in order."""
        is_key = self._count % self._step == 0
        self._count += 1
        if is_key:
            return self._with_those_between(self._build(self._stationary.add(frame)))
        self._between.append(frame)
        return []

    def flush(self) -> list[LookAheadFrame]:
        released = self._with_those_between(self._build(self._stationary.flush()) + self._builder.flush())
        return released + [_without_future(self._between.popleft()) for _ in range(len(self._between))]

    def _build(self, frames: list[MeasuredFrame]) -> list[LookAheadFrame]:
        return [released for frame in frames for released in self._builder.add(frame)]

    def _with_those_between(self, keys: list[LookAheadFrame]) -> list[LookAheadFrame]:
        released = []
        for key in keys:
            while self._between and self._between[0].seconds < key.seconds:
                released.append(self._borrow_future(self._between.popleft(), key))
            released.append(key)
        return released

    def _borrow_future(self, frame: MeasuredFrame, key: LookAheadFrame) -> LookAheadFrame:
        """Give each detection the future of the one that it becomes in the next key frame."""
        found, result = frame.measurements, _without_future(frame)
        earlier = KalmanStates(key.states.matrix.copy())
        earlier.position[:] -= (key.seconds - frame.seconds) * earlier.velocity
        pairs = self.kalman.gate(earlier, found.position)
        chosen = assign(pairs.rows, pairs.columns, pairs.log_odds)
        rows, columns = pairs.rows[chosen], pairs.columns[chosen]
        result.states[columns] = earlier.take(rows)
        result.states.position[:] = found.position
        result.later_hits[columns] = key.later_hits[rows]
        found.tracklet[columns] = key.measurements.tracklet[rows]
        found.stationary[columns] = key.measurements.stationary[rows]
        return result


def _without_future(frame: MeasuredFrame) -> LookAheadFrame:
    found = frame.measurements
    states = KalmanStates.at(found.position, found.noise)
    return LookAheadFrame(frame.seconds, found, states, np.zeros(len(found), int))
