"""A first, hasty pass over the detections, so that the second knows where each one goes next."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import assign
from wamitrack.tracking.births import DEPTH, FEWEST_HITS, Newborn, Nursery
from wamitrack.tracking.kinematics import COVARIANCE, PLACE, STATE_COLUMNS, VELOCITY, Kinematics
from wamitrack.tracking.sightings import ID, STANDING, WHERE

DRAFT_ID, MISSES, MISFIT = range(STATE_COLUMNS, STATE_COLUMNS + 3)
MOST_MISSES = 2
MISS_LOG_ODDS = -1.5
# In dense traffic a wrong draft always finds some detection, but it fits them badly. A draft's misfit
# is the running mean of its squared errors, in sigmas; it is given up above this.
MISFIT_RATE, WORST_MISFIT, MISFIT_LOG_ODDS = 0.4, 3.5, -1.0
# Over this, new chains may compete for its detections.
DOUBTED_MISFIT = 1.9
STANDING_SIGMA = 1.0  # m/s
# A detection's way ahead is taken from this many later frames.
STEPS_AHEAD = 4


@dataclass(frozen=True)
class Foreseen:
    """One frame's detections, each with what later frames say of it."""

    sightings: Array
    """Their ids are of drafts, and -1 where a detection is in none."""
    states: Array
    """Place and velocity, filtered backwards in time."""
    later_hits: Array


class Drafter:
    def __init__(self, kinematics: Kinematics) -> None:
        self.kinematics, self.nursery = kinematics, Nursery(kinematics)
        self.lag = max(DEPTH - 1, STEPS_AHEAD)
        self._drafts, self._next_id = np.empty((0, MISFIT + 1)), 0
        self._frames, self._count = deque[tuple[float, Array]](), 0

    def add(self, sightings: Array, now: float) -> list[Foreseen]:
        seconds, drafts = now - self._frames[-1][0] if self._frames else 0, self._drafts
        self._frames.append((now, sightings))
        self._count += 1
        self.kinematics.predict(drafts, seconds)
        pairs = self.kinematics.candidates(drafts, sightings[:, WHERE])
        gains = pairs.log_odds + MISS_LOG_ODDS * (drafts[pairs.rows, MISSES] - 1)
        # In a crawling queue a place recurs by chance, so a draft that drives and fits well may take it.
        drives = np.hypot(*drafts[pairs.rows, VELOCITY].T) > 2 * STANDING_SIGMA
        gains[
            (sightings[pairs.columns, STANDING] > 0) & ~(drives & (pairs.squared_sigmas < DOUBTED_MISFIT))
        ] = 0
        gains += MISFIT_LOG_ODDS * drafts[pairs.rows, MISFIT]
        chosen = assign(pairs.rows, pairs.columns, gains)
        rows, columns = pairs.rows[chosen], pairs.columns[chosen]
        found = drafts[rows]
        self.kinematics.correct(found, sightings[columns, WHERE])
        drafts[:, MISSES] += 1
        sightings[columns, STANDING] = 0
        found[:, MISFIT] += MISFIT_RATE * (pairs.squared_sigmas[chosen] - found[:, MISFIT])
        found[:, MISSES], sightings[:, ID] = 0, -1
        drafts[rows], sightings[columns, ID] = found, found[:, DRAFT_ID]
        self._drafts = drafts[(drafts[:, MISSES] <= MOST_MISSES) & (drafts[:, MISFIT] < WORST_MISFIT)]
        contested = (sightings[:, ID] < 0) & (sightings[:, STANDING] == 0)
        contested[columns] = found[:, MISFIT] > DOUBTED_MISFIT
        self._adopt(self.nursery.step(sightings, np.flatnonzero(contested), seconds))
        return [self._foresee()] if len(self._frames) > self.lag else []

    def flush(self) -> list[Foreseen]:
        self._adopt(self.nursery.flush(min(self._count, FEWEST_HITS)))
        return [self._foresee() for _ in range(len(self._frames))]

    def _adopt(self, newborn: Newborn | None) -> None:
        if newborn is None:
            return
        ids, ousted = self._next_id + np.arange(len(newborn.states)), []
        for (_, sightings), rows in zip(reversed(self._frames), newborn.rows.T, strict=False):
            ousted.append(sightings[rows[rows >= 0], ID])
            sightings[rows[rows >= 0], ID] = ids[rows >= 0]
        kept = self._drafts[~np.isin(self._drafts[:, DRAFT_ID], np.concatenate(ousted))]
        born = np.column_stack([newborn.states, ids, np.zeros(len(ids)), np.ones(len(ids))])
        self._drafts, self._next_id = np.concatenate([kept, born]), self._next_id + len(ids)

    def _foresee(self) -> Foreseen:
        now, sightings = self._frames.popleft()
        later = list(self._frames)[:STEPS_AHEAD]
        ids, kinematics = sightings[:, ID], self.kinematics
        states, hits = kinematics.unknown(sightings[:, WHERE]), np.zeros(len(ids), int)
        order = np.argsort(ids)
        order = order[ids[order] >= 0]
        after = later[-1][0] if later else now
        for then, others in reversed(later) if len(order) else ():
            kinematics.predict(states, after - then)
            rows = order[np.searchsorted(ids[order], others[:, ID]).clip(max=len(order) - 1)]
            same = ids[rows] == others[:, ID]
            seen, after = states[rows[same]], then
            kinematics.correct(seen, others[same, WHERE])
            states[rows[same]] = seen
            hits[rows[same]] += 1
        kinematics.predict(states, after - now)
        kinematics.correct(states, sightings[:, WHERE])
        states[:, VELOCITY] *= -1
        states[:, COVARIANCE] *= -1
        standing = sightings[:, STANDING] > 0
        states[standing, PLACE.stop :] = 0, 0, kinematics.noise, 0, STANDING_SIGMA**2
        return Foreseen(sightings, states, hits)
