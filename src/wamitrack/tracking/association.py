"""Giving each frame's detections to vehicles: those that drive, those that wait, and new ones.

Each link is judged from both of its ends: the vehicle's past, and the detection's future.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign, near_pairs
from wamitrack.tracking.kalman import (
    COVARIANCE,
    GATE_SIGMAS,
    PLACE,
    PLACE_VARIANCE,
    STATE_COLUMNS,
    UNKNOWN_SPEED,
    VELOCITY,
    VELOCITY_VARIANCE,
    KalmanFilter,
    log_density,
)
from wamitrack.tracking.measurements import ID, STANDING, WHERE
from wamitrack.tracking.stationary import SAME_PLACE_METRES
from wamitrack.tracking.tracklets import LookAheadFrame

TRACK_ID, TRACKLET_ID, STOOD, SEEN_AT, HELD_AT, SEEN_SPEED = range(STATE_COLUMNS, STATE_COLUMNS + 6)
SEEN_PLACE, COURSE = slice(SEEN_SPEED + 1, SEEN_SPEED + 3), slice(SEEN_SPEED + 3, SEEN_SPEED + 5)
TRACK_COLUMNS = COURSE.stop

# A vehicle that drives is looked for this long after it was last seen, whichever is longer.
COAST_FRAMES, COAST_SECONDS = 4, 0.8
# Over that time, the odds that it is still in view fall by this much, as a logarithm.
LEAVING = 3.0
# On each square metre of road in a frame: vehicles that appear, and detections that lead nowhere.
BIRTH_DENSITY, FALSE_ALARM_DENSITY = 2e-6, 5e-5
SAME_TRACKLET = 0.5
# One that vanishes under this speed, in m/s, may have stopped: a detector of motion cannot see it.
STOPPING_SPEED = 7.0
# Longer than any red light.
LONGEST_WAIT_SECONDS = 150.0
WAITING_LOG_ODDS = -3.0
# How fast a vehicle comes to be thought of as parked, or stops being so.
STOOD_RATE = 0.3
# Where it is next seen, in metres along its course and across it: a queue creeps on unseen.
CREEP, CREEP_SIGMA, SIDEWAYS_SIGMA, FURTHEST_CREEP = 3.0, 3.5, 2.2, 20.0
# How fast it then is, in m/s along its course.
PULLING_AWAY, PULLING_AWAY_SIGMA = 3.0, 2.5
# A course is the direction of about this many metres of travel.
COURSE_METRES = 6.0


class AppearanceModel(Protocol):
    """What the frames show, where they are at hand."""

    def log_odds(self, ids: Array, detections: Array) -> Array:
        """Return how alike each pair of a vehicle and a detection of this frame looks."""

    def remember(self, ids: Array, detections: Array, alive: Array) -> None: ...
    def still_there(self, ids: Array, places: Array) -> Array:
        """Return 1 for each waiting vehicle that is seen in its place, -1 if it has gone, or else 0."""


@dataclass(frozen=True)
class FrameContext:
    """What is known of a frame besides its detections."""

    shows: Callable[[Array], Array] | None = None
    """Tells which places on the ground are in it."""
    looks: AppearanceModel | None = None


class Associator:
    def __init__(self, kalman: KalmanFilter, frame_seconds: float) -> None:
        self.kalman, self.frame_seconds = kalman, frame_seconds
        self.coast = max(COAST_FRAMES * frame_seconds, COAST_SECONDS) + frame_seconds / 2
        self.tracks, self._next_id, self._now = np.empty((0, TRACK_COLUMNS)), 0, math.nan

    @property
    def waiting_ids(self) -> Array:
        return self.tracks[self._may_wait() & (self._now - self.tracks[:, SEEN_AT] > self.coast), TRACK_ID]

    def step(self, frame: LookAheadFrame, now: float, fewest_later_hits: int, view: FrameContext) -> Array:
        """Return the measurements that are of a vehicle, with its id."""
        self.kalman.predict(self.tracks, now - self._now if len(self.tracks) else 0)
        self._now, looks = now, view.looks
        starts = (frame.later_hits >= fewest_later_hits) & (frame.measurements[:, ID] >= 0)
        starts |= frame.measurements[:, STANDING] > 0
        rows, columns = self._match(frame, starts, looks)
        starts[columns] = False
        if starts.any():
            born = np.flatnonzero(starts)
            rows = np.concatenate([rows, len(self.tracks) + np.arange(len(born))])
            self._begin(frame.states[born])
            columns = np.concatenate([columns, born])
        claimed = frame.measurements[columns]
        self.tracks[rows] = found = self._corrected(self.tracks[rows], claimed, frame.states[columns])
        claimed[:, ID] = found[:, TRACK_ID]
        self._retire(view)
        if looks:
            looks.remember(claimed[:, ID], columns, self.tracks[:, TRACK_ID])
        return claimed

    def _may_wait(self) -> Array:
        return np.asarray(self.tracks[:, SEEN_SPEED] < STOPPING_SPEED)

    def _match(
        self, frame: LookAheadFrame, starts: Array, looks: AppearanceModel | None
    ) -> tuple[Array, Array]:
        tracks, places = self.tracks, frame.states[:, PLACE]
        unseen = self._now - tracks[:, SEEN_AT]
        waits, drives = self._may_wait() & (unseen > self.coast / COAST_FRAMES), unseen < self.coast
        reach = GATE_SIGMAS * np.sqrt(tracks[:, PLACE_VARIANCE] + self.kalman.noise)
        centres = np.where(waits[:, None], tracks[:, SEEN_PLACE], tracks[:, PLACE])
        rows, columns, distances = near_pairs(centres, places, np.where(waits, FURTHEST_CREEP, reach))
        past, future = tracks[rows], frame.states[columns]
        gains = np.where(drives[rows], _drove_on(past, future) - LEAVING * unseen[rows] / self.coast, -np.inf)
        if len(waiting := np.flatnonzero(waits[rows])):
            gains[waiting] = np.logaddexp(gains[waiting], _waited(past[waiting], future[waiting]))
        gains -= np.where(starts[columns], math.log(BIRTH_DENSITY), math.log(FALSE_ALARM_DENSITY)) - math.log(
            math.tau * UNKNOWN_SPEED**2
        )
        tracklets = frame.measurements[columns, ID]
        gains += SAME_TRACKLET * ((past[:, TRACKLET_ID] == tracklets) & (tracklets >= 0))
        # A parked car does not hop into the next bay: it leaves its place only on a way that goes on.
        drives_off = starts & (frame.measurements[:, STANDING] == 0)
        gains[(past[:, STOOD] > 0.5) & ~drives_off[columns] & (distances > SAME_PLACE_METRES)] = 0
        if looks:
            gains += looks.log_odds(past[:, TRACK_ID], columns)
        chosen = assign(rows, columns, gains)
        return rows[chosen], columns[chosen]

    def _begin(self, states: Array) -> None:
        born = np.zeros((len(states), TRACK_COLUMNS))
        born[:, TRACK_ID], born[:, SEEN_AT] = self._next_id + np.arange(len(states)), -np.inf
        born[:, SEEN_PLACE] = states[:, PLACE] - states[:, VELOCITY]
        self.tracks, self._next_id = np.concatenate([self.tracks, born]), self._next_id + len(born)

    def _corrected(self, found: Array, claimed: Array, future: Array) -> Array:
        places, unseen = claimed[:, WHERE], self._now - found[:, SEEN_AT]
        self.kalman.update(found, places)
        # A new vehicle has no past, and that of one that has waited says nothing of its velocity.
        afresh = (unseen > self.coast) | ((found[:, SEEN_SPEED] < STOPPING_SPEED) & (unseen > self.coast / 2))
        if afresh.any():
            found[afresh, :STATE_COLUMNS] = future[afresh]
            found[afresh, COVARIANCE] = 0
            found[afresh, VELOCITY_VARIANCE] = np.minimum(
                2 * future[afresh, VELOCITY_VARIANCE], PULLING_AWAY_SIGMA**2 * 2
            )
        moved = found[:, PLACE] - found[:, SEEN_PLACE]
        found[:, COURSE] = found[:, COURSE] * np.exp(-np.hypot(*moved.T) / COURSE_METRES)[:, None] + moved
        found[:, SEEN_PLACE], found[:, SEEN_SPEED] = found[:, PLACE], np.hypot(*found[:, VELOCITY].T)
        found[:, TRACKLET_ID], found[:, SEEN_AT : HELD_AT + 1] = claimed[:, ID], self._now
        found[:, STOOD] += np.where(unseen < np.inf, STOOD_RATE, 1) * (claimed[:, STANDING] - found[:, STOOD])
        return found

    def _retire(self, view: FrameContext) -> None:
        tracks, now = self.tracks, self._now
        late = now - tracks[:, SEEN_AT] > self.coast
        if not late.any():
            return
        waiting = np.flatnonzero(late & self._may_wait())
        if view.shows:
            ahead = tracks[waiting, SEEN_PLACE] + _course(tracks[waiting]) * tracks[waiting, SEEN_SPEED, None]
            waiting = waiting[view.shows(ahead)]
        if view.looks and len(waiting):
            there = view.looks.still_there(tracks[waiting, TRACK_ID], tracks[waiting, SEEN_PLACE])
            tracks[waiting[there > 0], HELD_AT], tracks[waiting[there < 0], HELD_AT] = now, -np.inf
        late[waiting] = now - tracks[waiting, HELD_AT] > LONGEST_WAIT_SECONDS
        self.tracks = tracks[~late]


def _drove_on(past: Array, future: Array) -> Array:
    """Return the log density of the two estimates' difference, in place and in velocity."""
    errors = future[:, :4] - past[:, :4]
    a, b, c = (future[:, PLACE_VARIANCE:STATE_COLUMNS] + past[:, PLACE_VARIANCE:STATE_COLUMNS]).T
    place, velocity, determinant = errors[:, PLACE], errors[:, VELOCITY], a * c - b * b
    squared = (place * (c[:, None] * place - 2 * b[:, None] * velocity) + a[:, None] * velocity**2).sum(
        axis=1
    )
    return log_density(squared / determinant, determinant, 4)


def _course(tracks: Array) -> Array:
    """Return unit vectors; shorter ones for vehicles that have hardly moved."""
    return np.asarray(
        tracks[:, COURSE] / np.maximum(np.hypot(*tracks[:, COURSE].T), COURSE_METRES / 3)[:, None]
    )


def _waited(past: Array, future: Array) -> Array:
    course = _course(past)
    moved = future[:, PLACE] - past[:, SEEN_PLACE]
    along = (moved * course).sum(axis=1)
    across = np.hypot(*(moved - along[:, None] * course).T)
    along_variance = np.where(along > CREEP, CREEP_SIGMA * 1.5, CREEP_SIGMA / 1.5) ** 2
    across_variance = SIDEWAYS_SIGMA**2 + (0.2 * along) ** 2
    speed_variance = PULLING_AWAY_SIGMA**2 + future[:, VELOCITY_VARIANCE]
    squared = (along - CREEP) ** 2 / along_variance + across**2 / across_variance
    squared += ((future[:, VELOCITY] - PULLING_AWAY * course) ** 2).sum(axis=1) / speed_variance
    spread = CREEP_SIGMA * np.sqrt(across_variance) * speed_variance
    # One that seems to come back is another, which enters the view where this one left it.
    turned = (future[:, VELOCITY] * course).sum(axis=1) < -PULLING_AWAY
    return np.where(turned, -np.inf, log_density(squared, spread, 4) + WAITING_LOG_ODDS)
