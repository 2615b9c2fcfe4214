"""Where each detection goes next. In fast video, only every few frames are worth drafting."""

import math
from collections import deque

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign
from wamitrack.tracking.drafts import Drafter, Foreseen
from wamitrack.tracking.kinematics import PLACE, VELOCITY, Kinematics
from wamitrack.tracking.sightings import ID, MOVING, STANDING, WHERE
from wamitrack.tracking.standing import StandingFinder

# Drafted frames are at least this many seconds apart.
LEAST_STEP_SECONDS = 0.15


class Foresight:
    def __init__(self, kinematics: Kinematics, frame_seconds: float) -> None:
        self.kinematics, self._step = kinematics, math.ceil(LEAST_STEP_SECONDS / frame_seconds)
        self._standing, self._drafter = StandingFinder(frame_seconds * self._step), Drafter(kinematics)
        self.lag = (self._standing.lag + self._drafter.lag + 1) * self._step - 1
        self._waiting, self._count = deque[tuple[Array, float]](), 0

    @property
    def drafted(self) -> int:
        """How many frames have been drafted, or will be."""
        return math.ceil(self._count / self._step)

    def add(self, sightings: Array, seconds: float) -> list[Foreseen]:
        """Take the next frame, and return those that are now foreseen, in order."""
        is_drafted, self._count = not self._count % self._step, self._count + 1
        self._waiting.append((sightings, seconds))
        return self._release(self._draft(self._standing.add(sightings, seconds))) if is_drafted else []

    def flush(self) -> list[Foreseen]:
        released = self._release(self._draft(self._standing.flush()) + self._drafter.flush())
        return released + [self._unforeseen(self._waiting.popleft()[0]) for _ in range(len(self._waiting))]

    def _draft(self, frames: list[tuple[Array, float]]) -> list[Foreseen]:
        return [foreseen for frame in frames for foreseen in self._drafter.add(*frame)]

    def _release(self, drafted: list[Foreseen]) -> list[Foreseen]:
        released = []
        for later in drafted:
            between = []
            while (frame := self._waiting.popleft())[0] is not later.sightings:
                between.append(frame)
            released += [
                self._borrowed(sightings, later, frame[1] - seconds) for sightings, seconds in between
            ]
            released.append(later)
        return released

    def _unforeseen(self, sightings: Array) -> Foreseen:
        sightings[:, ID], sightings[:, STANDING] = -1, 1 - sightings[:, MOVING]
        return Foreseen(sightings, self.kinematics.start(sightings[:, WHERE]), np.zeros(len(sightings), int))

    def _borrowed(self, sightings: Array, later: Foreseen, seconds: float) -> Foreseen:
        """Give each detection the future of the one that it becomes in the next drafted frame."""
        frame, earlier = self._unforeseen(sightings), later.states.copy()
        earlier[:, PLACE] -= seconds * earlier[:, VELOCITY]
        pairs = self.kinematics.candidates(earlier, sightings[:, WHERE])
        chosen = assign(pairs.rows, pairs.columns, pairs.log_odds)
        rows, columns = pairs.rows[chosen], pairs.columns[chosen]
        frame.states[columns, VELOCITY.start :] = earlier[rows, VELOCITY.start :]
        frame.later_hits[columns] = later.later_hits[rows]
        sightings[columns, ID:] = later.sightings[rows, ID:]
        return frame
