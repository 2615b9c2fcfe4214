"""Detections that recur in one place. Tracklets would hop along a row of parked cars, so these start none."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import near_pairs
from wamitrack.tracking.measurements import MeasuredFrame

# Two detections this near are in one place: half the width of a parking bay.
SAME_PLACE_METRES = 1.3
# Under this speed, in m/s, a vehicle is at a standstill, and its heading is noise.
STANDSTILL_SPEED = 0.5
# A place is compared with this many frames before it, and as many after.
COMPARISONS_EACH_WAY = 3
# Those frames are about this far apart, in which a moving car leaves its place.
STEP_SECONDS = 0.4
# In slow footage another car is often there by chance, but seldom this many times.
MIN_RECURRENCES = 3


@dataclass
class Recurrences:
    frame: MeasuredFrame
    counts: Array
    comparisons: int = 0


class StationaryFinder:
    def __init__(self, frame_seconds: float) -> None:
        self._step = max(round(STEP_SECONDS / frame_seconds), 1)
        self.lag = COMPARISONS_EACH_WAY * self._step
        self._frames = deque[Recurrences]()

    def add(self, frame: MeasuredFrame) -> list[MeasuredFrame]:
        """Return the frames whose stationary measurements are now marked."""
        new = Recurrences(frame, np.zeros(len(frame.measurements), int))
        for back in range(self._step, len(self._frames) + 1, self._step):
            old = self._frames[-back]
            rows, columns, _ = near_pairs(
                old.frame.measurements.position, frame.measurements.position, SAME_PLACE_METRES
            )
            for side, recurring in ((old, rows), (new, columns)):
                side.counts[recurring] += 1
                side.comparisons += 1
        self._frames.append(new)
        return [self._release()] if len(self._frames) > self.lag else []

    def flush(self) -> list[MeasuredFrame]:
        return [self._release() for _ in range(len(self._frames))]

    def _release(self) -> MeasuredFrame:
        oldest = self._frames.popleft()
        # At either end of a stream there is less to compare with.
        needed = MIN_RECURRENCES if oldest.comparisons > MIN_RECURRENCES else MIN_RECURRENCES - 1
        oldest.frame.measurements.stationary |= oldest.counts >= needed
        return oldest.frame
