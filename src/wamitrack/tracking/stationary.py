"""Detections that recur in one place. Chains would hop along a row of parked cars, so they take no part."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import near_pairs
from wamitrack.tracking.measurements import MOVING, STANDING, WHERE

SAME_PLACE_METRES = 1.3
# A place is looked at this many times before and after, about so many seconds apart.
LOOKS_EACH_WAY, STEP_SECONDS = 3, 0.4
# In slow footage another car is often there by chance, but seldom this many times.
FEWEST_RECURRENCES = 3


@dataclass
class _Frame:
    seconds: float
    measurements: Array
    recurrences: Array
    looks: int = 0


class StationaryFinder:
    def __init__(self, frame_seconds: float) -> None:
        self._step = max(round(STEP_SECONDS / frame_seconds), 1)
        self.lag, self._frames = LOOKS_EACH_WAY * self._step, deque[_Frame]()

    def add(self, measurements: Array, seconds: float) -> list[tuple[Array, float]]:
        """Return the frames whose `STANDING` column is now filled in."""
        new = _Frame(seconds, measurements, np.zeros(len(measurements)))
        for old in (self._frames[-back] for back in range(self._step, len(self._frames) + 1, self._step)):
            rows, columns, _ = near_pairs(
                old.measurements[:, WHERE], measurements[:, WHERE], SAME_PLACE_METRES
            )
            for frame, recurring in ((old, rows), (new, columns)):
                frame.recurrences[recurring] += 1
                frame.looks += 1
        self._frames.append(new)
        return [self._settle()] if len(self._frames) > self.lag else []

    def flush(self) -> list[tuple[Array, float]]:
        return [self._settle() for _ in range(len(self._frames))]

    def _settle(self) -> tuple[Array, float]:
        frame = self._frames.popleft()
        recurs = frame.recurrences >= (FEWEST_RECURRENCES if frame.looks > FEWEST_RECURRENCES else 2)
        frame.measurements[:, STANDING] = recurs | (frame.measurements[:, MOVING] == 0)
        return frame.measurements, frame.seconds
