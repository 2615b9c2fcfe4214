"""Tracklets: a first, hasty pass over the detections, so that the second knows where each one goes next."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.initiation import (
    HISTORY_FRAMES,
    MAX_MISSES,
    MIN_HITS,
    MISSED,
    TentativeTracks,
    TrackInitiator,
    next_misfit,
)
from wamitrack.tracking.kalman import UNINFORMED_VARIANCE, KalmanFilter, KalmanStates, lengths
from wamitrack.tracking.measurements import NO_TRACKLET, MeasuredFrame, Measurements

# What each miss in a row adds to the log odds of a tracklet's next link.
MISS_LOG_ODDS = -1.5
# What each unit of a tracklet's misfit adds to the log odds of its next link.
MISFIT_LOG_ODDS = -1.0
# Over this misfit, tentative tracks may compete for its detections.
DOUBTED_MISFIT = 1.9
# At this misfit it ends.
MAX_MISFIT = 3.5
# The velocity of a stationary detection, as a standard deviation in m/s.
STATIONARY_SPEED_SIGMA = 1.0
# A frame that is badly registered shifts all its detections alike. It takes this many tracklets to tell.
MIN_JOLT_TRACKLETS = 8
# Their mean error is such a jolt over this many squared sigmas, which chance gives in 1 frame of 20.
JOLT_GATE = 6.0
# This share of a jolt is taken out. The filters learn from the rest, in case all vehicles did turn.
JOLT_SHARE = 0.8
# A detection's way ahead is taken from this many later frames.
STEPS_AHEAD = 4
# Traced back, that way must lead within this many squared sigmas of it, as it does 99 times in 100. A
# tracklet's first link has no velocity to agree with, so it may come from a vehicle that was passing.
TRACED_BACK_GATE = 9.2


@dataclass(frozen=True)
class LookAheadFrame(MeasuredFrame):
    """A frame's measurements, each with what later frames say of it."""

    states: KalmanStates
    """Filtered backwards in time, along its tracklet."""
    later_hits: Array
    """In how many of the frames ahead its tracklet has a detection; 0 if they do not lead back to it."""


@dataclass
class Tracklets(ColumnTable):
    states: KalmanStates
    ids: Array
    misses: Array
    misfit: Array

    @staticmethod
    def of(states: KalmanStates, first_id: int) -> "Tracklets":
        count = len(states)
        return Tracklets(states, first_id + np.arange(count), np.zeros(count, int), np.ones(count))


class TrackletBuilder:
    lag = max(HISTORY_FRAMES - 1, STEPS_AHEAD)

    def __init__(self, kalman: KalmanFilter) -> None:
        self.kalman = kalman
        self._initiator = TrackInitiator(kalman)
        self._tracklets = Tracklets.of(KalmanStates.empty(), 0)
        self._next_id = 0
        self._frames = deque[MeasuredFrame]()
        self._count = 0

    def add(self, frame: MeasuredFrame) -> list[LookAheadFrame]:
        self._link(frame)
        return [self._release()] if len(self._frames) > self.lag else []

    def _link(self, frame: MeasuredFrame) -> None:
        seconds = frame.seconds - self._frames[-1].seconds if self._frames else 0
        self._frames.append(frame)
        self._count += 1
        self.kalman.predict(self._tracklets.states, seconds)
        free = self._extend(frame.measurements)
        self._adopt(self._initiator.step(frame.measurements, free, seconds))

    def flush(self) -> list[LookAheadFrame]:
        self._adopt(self._initiator.flush(min(self._count, MIN_HITS)))
        return [self._release() for _ in range(len(self._frames))]

    def _extend(self, found: Measurements) -> Array:
        """Give the tracklets their detections, and return the rows that may start new ones."""
        tracklets = self._tracklets
        rows, columns, squared_mahalanobis = self._match(found)
        if (jolt := _jolt(tracklets.states, rows, found.position.take(columns, 0))) is not None:
            found.position = found.position - JOLT_SHARE * jolt
            rows, columns, squared_mahalanobis = self._match(found)

        states = tracklets.states.take(rows)
        states.update(found.position.take(columns, 0), found.noise[columns])
        tracklets.states[rows] = states
        tracklets.misses += 1
        tracklets.misses[rows] = 0
        tracklets.misfit[rows] = next_misfit(tracklets.misfit[rows], squared_mahalanobis)
        self._tracklets = tracklets.where((tracklets.misses <= MAX_MISSES) & (tracklets.misfit < MAX_MISFIT))

        found.stationary[columns] = False
        found.tracklet[columns] = tracklets.ids[rows]
        free = ~found.stationary
        free[columns] = tracklets.misfit[rows] > DOUBTED_MISFIT
        return free.nonzero()[0]

    def _match(self, found: Measurements) -> tuple[Array, Array, Array]:
        """Return the rows of the tracklets and of their detections, and the squared errors in sigmas."""
        tracklets = self._tracklets
        pairs = self.kalman.gate(tracklets.states, found.position)
        gains = pairs.log_odds + MISS_LOG_ODDS * (tracklets.misses[pairs.rows] - 1)
        gains += MISFIT_LOG_ODDS * tracklets.misfit[pairs.rows]
        # In a crawling queue a place recurs by chance, so a tracklet that drives and fits well may take it.
        drives = tracklets.states.speed[pairs.rows] > 2 * STATIONARY_SPEED_SIGMA
        fits = pairs.squared_mahalanobis < DOUBTED_MISFIT
        gains[found.stationary[pairs.columns] & ~(drives & fits)] = 0
        chosen = assign(pairs.rows, pairs.columns, gains)
        return pairs.rows[chosen], pairs.columns[chosen], pairs.squared_mahalanobis[chosen]

    def _adopt(self, confirmed: TentativeTracks | None) -> None:
        """Make tracklets of these, and end those that they took a detection from."""
        if confirmed is None:
            return
        born, ousted = Tracklets.of(confirmed.states, self._next_id), []
        self._next_id += len(born)
        for frame, rows in zip(reversed(self._frames), confirmed.history.T, strict=False):
            hit = rows != MISSED
            ousted.append(frame.measurements.tracklet[rows[hit]])
            frame.measurements.tracklet[rows[hit]] = born.ids[hit]
        if (ended := np.concatenate(ousted)).max() != NO_TRACKLET:
            self._tracklets = self._tracklets.where(~np.isin(self._tracklets.ids, ended))
        self._tracklets = Tracklets.concatenate([self._tracklets, born])

    def _release(self) -> LookAheadFrame:
        """Filter each tracklet backwards through the frames ahead, to the oldest one."""
        frame = self._frames.popleft()
        found = frame.measurements
        states = KalmanStates.at(found.position, found.noise)
        hits = np.zeros(len(found), int)
        states.position_variance[:] = UNINFORMED_VARIANCE
        order = np.argsort(found.tracklet)
        order = order[found.tracklet[order] != NO_TRACKLET]
        ids = found.tracklet[order]
        ahead = list(self._frames)[:STEPS_AHEAD] if len(ids) else []
        now = ahead[-1].seconds if ahead else frame.seconds
        for later in reversed(ahead):
            self.kalman.predict(states, now - later.seconds)
            now, others = later.seconds, later.measurements
            slots = np.minimum(ids.searchsorted(others.tracklet), len(ids) - 1)
            columns = (ids[slots] == others.tracklet).nonzero()[0]
            rows = order[slots[columns]]
            seen = states.take(rows)
            seen.update(others.position.take(columns, 0), others.noise[columns])
            states[rows] = seen
            hits[rows] += 1
        self.kalman.predict(states, now - frame.seconds)
        misplaced = lengths(found.position - states.position) ** 2 / (states.position_variance + found.noise)
        hits[misplaced > TRACED_BACK_GATE] = 0
        states.update(found.position, found.noise)
        states.reverse_time()
        if len(rows := found.stationary.nonzero()[0]):
            states[rows] = KalmanStates.at(states.position[rows], found.noise[rows], STATIONARY_SPEED_SIGMA)
        return LookAheadFrame(frame.seconds, found, states, hits)


def _jolt(states: KalmanStates, rows: Array, detected: Array) -> Array | None:
    """Return the error that these rows' predictions share, in metres, if it is more than chance."""
    if len(rows) < MIN_JOLT_TRACKLETS:
        return None
    weights = 1 / (states.position_variance[rows] + states.noise[rows])
    total = weights.sum()
    mean: Array = weights @ (detected - states.position[rows]) / total
    return mean if total * (mean @ mean) > JOLT_GATE else None
