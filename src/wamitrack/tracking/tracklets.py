"""A first, hasty pass over the detections, so that the second knows where each one goes next."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign
from wamitrack.tracking.initiation import DEPTH, FEWEST_HITS, Confirmed, TrackInitiator
from wamitrack.tracking.kalman import COVARIANCE, PLACE, STATE_COLUMNS, VELOCITY, KalmanFilter
from wamitrack.tracking.measurements import ID, STANDING, WHERE

TRACKLET_ID, MISSES, MISFIT = range(STATE_COLUMNS, STATE_COLUMNS + 3)
MOST_MISSES = 2
MISS_LOG_ODDS = -1.5
# In dense traffic a wrong tracklet always finds some detection, but it fits them badly. A tracklet's misfit
# is the running mean of its squared errors, in sigmas; it is given up above this.
MISFIT_RATE, WORST_MISFIT, MISFIT_LOG_ODDS = 0.4, 3.5, -1.0
# Over this, new chains may compete for its detections.
DOUBTED_MISFIT = 1.9
STANDING_SIGMA = 1.0  # m/s
# A detection's way ahead is taken from this many later frames.
STEPS_AHEAD = 4


@dataclass(frozen=True)
class LookAheadFrame:
    """One frame's detections, each with what later frames say of it."""

    measurements: Array
    """Their ids are of tracklets, and -1 where a detection is in none."""
    states: Array
    """Place and velocity, filtered backwards in time."""
    later_hits: Array


class TrackletBuilder:
    def __init__(self, kalman: KalmanFilter) -> None:
        self.kalman, self.initiator = kalman, TrackInitiator(kalman)
        self.lag = max(DEPTH - 1, STEPS_AHEAD)
        self._tracklets, self._next_id = np.empty((0, MISFIT + 1)), 0
        self._frames, self._count = deque[tuple[float, Array]](), 0

    def add(self, measurements: Array, now: float) -> list[LookAheadFrame]:
        seconds, tracklets = now - self._frames[-1][0] if self._frames else 0, self._tracklets
        self._frames.append((now, measurements))
        self._count += 1
        self.kalman.predict(tracklets, seconds)
        pairs = self.kalman.candidates(tracklets, measurements[:, WHERE])
        gains = pairs.log_odds + MISS_LOG_ODDS * (tracklets[pairs.rows, MISSES] - 1)
        # In a crawling queue a place recurs by chance, so a tracklet that drives and fits well may take it.
        drives = np.hypot(*tracklets[pairs.rows, VELOCITY].T) > 2 * STANDING_SIGMA
        gains[
            (measurements[pairs.columns, STANDING] > 0) & ~(drives & (pairs.squared_sigmas < DOUBTED_MISFIT))
        ] = 0
        gains += MISFIT_LOG_ODDS * tracklets[pairs.rows, MISFIT]
        chosen = assign(pairs.rows, pairs.columns, gains)
        rows, columns = pairs.rows[chosen], pairs.columns[chosen]
        found = tracklets[rows]
        self.kalman.update(found, measurements[columns, WHERE])
        tracklets[:, MISSES] += 1
        measurements[columns, STANDING] = 0
        found[:, MISFIT] += MISFIT_RATE * (pairs.squared_sigmas[chosen] - found[:, MISFIT])
        found[:, MISSES], measurements[:, ID] = 0, -1
        tracklets[rows], measurements[columns, ID] = found, found[:, TRACKLET_ID]
        self._tracklets = tracklets[
            (tracklets[:, MISSES] <= MOST_MISSES) & (tracklets[:, MISFIT] < WORST_MISFIT)
        ]
        contested = (measurements[:, ID] < 0) & (measurements[:, STANDING] == 0)
        contested[columns] = found[:, MISFIT] > DOUBTED_MISFIT
        self._adopt(self.initiator.step(measurements, np.flatnonzero(contested), seconds))
        return [self._foresee()] if len(self._frames) > self.lag else []

    def flush(self) -> list[LookAheadFrame]:
        self._adopt(self.initiator.flush(min(self._count, FEWEST_HITS)))
        return [self._foresee() for _ in range(len(self._frames))]

    def _adopt(self, confirmed: Confirmed | None) -> None:
        if confirmed is None:
            return
        ids, ousted = self._next_id + np.arange(len(confirmed.states)), []
        for (_, measurements), rows in zip(reversed(self._frames), confirmed.rows.T, strict=False):
            ousted.append(measurements[rows[rows >= 0], ID])
            measurements[rows[rows >= 0], ID] = ids[rows >= 0]
        kept = self._tracklets[~np.isin(self._tracklets[:, TRACKLET_ID], np.concatenate(ousted))]
        born = np.column_stack([confirmed.states, ids, np.zeros(len(ids)), np.ones(len(ids))])
        self._tracklets, self._next_id = np.concatenate([kept, born]), self._next_id + len(ids)

    def _foresee(self) -> LookAheadFrame:
        now, measurements = self._frames.popleft()
        later = list(self._frames)[:STEPS_AHEAD]
        ids, kalman = measurements[:, ID], self.kalman
        states, hits = kalman.unknown(measurements[:, WHERE]), np.zeros(len(ids), int)
        order = np.argsort(ids)
        order = order[ids[order] >= 0]
        after = later[-1][0] if later else now
        for then, others in reversed(later) if len(order) else ():
            kalman.predict(states, after - then)
            rows = order[np.searchsorted(ids[order], others[:, ID]).clip(max=len(order) - 1)]
            same = ids[rows] == others[:, ID]
            seen, after = states[rows[same]], then
            kalman.update(seen, others[same, WHERE])
            states[rows[same]] = seen
            hits[rows[same]] += 1
        kalman.predict(states, after - now)
        kalman.update(states, measurements[:, WHERE])
        states[:, VELOCITY] *= -1
        states[:, COVARIANCE] *= -1
        standing = measurements[:, STANDING] > 0
        states[standing, PLACE.stop :] = 0, 0, kalman.noise, 0, STANDING_SIGMA**2
        return LookAheadFrame(measurements, states, hits)
