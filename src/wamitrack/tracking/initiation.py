"""Track initiation: new tracklets, from the detections that none took.

A vehicle may move further in a frame than the gap to the next one, so no pair of detections can be
trusted. Every plausible tentative track is followed for a few frames, and the smoothest are confirmed.
"""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import take_greedily
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.kalman import KalmanFilter, KalmanStates
from wamitrack.tracking.measurements import Measurements

# A tentative track reaches back this many frames.
HISTORY_FRAMES = 8
# It ends after more misses in a row than this, and so does a tracklet.
MAX_MISSES = 2
# It is confirmed at this many hits.
SURE_HITS = 5
# Or at this many, if it can grow no more.
MIN_HITS = 3
# Its log odds against clutter must also be over this.
MIN_LOG_ODDS = 5.0
# This share of the cost of its last misses is forgiven: the vehicle may have left the frame, or stopped.
FORGIVEN_SHARE = 0.7
# Each detection ends at most this many of each length. In a jam they would multiply without end.
BEAM_WIDTH = 24
# The gate at the top speed is widened by this many standard deviations of a detection's position.
SPEED_GATE_SIGMAS = 4
# In dense traffic a wrong tracklet always finds some detection, but it fits them badly. Its misfit is the
# running mean of its normalised innovations squared (NIS), in which the newest has this weight.
MISFIT_RATE = 0.4
# A tentative track takes no detection that brings its misfit to this. By its number of hits alone, one that
# turns back from a vehicle on to an oncoming one would beat the true tracks of both.
MAX_TENTATIVE_MISFIT = 5.0
# In a tentative track's history: no detection in that frame.
MISSED = -1


@dataclass
class TentativeTracks(ColumnTable):
    states: KalmanStates
    log_odds: Array
    hits: Array
    misses: Array
    """In a row, up to the newest frame."""
    misfit: Array
    history: Array
    """(n, HISTORY_FRAMES): each one's row in each frame's measurements, from the newest back, or `MISSED`."""

    @staticmethod
    def at(position: Array, noise: Array, score: Array, rows: Array) -> "TentativeTracks":
        history = np.full((len(rows), HISTORY_FRAMES), MISSED, np.int32)
        history[:, 0] = rows
        # Scores are any detector's, and may not be probabilities, so they weigh little.
        log_odds = 2 * score.clip(0, 1) - 1
        hits, misses = np.ones(len(rows), np.int8), np.zeros(len(rows), np.int8)
        misfit = np.ones(len(rows))
        return TentativeTracks(KalmanStates.at(position, noise), log_odds, hits, misses, misfit, history)


def next_misfit(misfit: Array, squared_mahalanobis: Array) -> Array:
    """Return the misfits after one more detection each."""
    return np.asarray(misfit + MISFIT_RATE * (squared_mahalanobis - misfit))


class TrackInitiator:
    sure_hits = SURE_HITS

    def __init__(self, kalman: KalmanFilter) -> None:
        self.kalman = kalman
        self._log_missed = math.log(1 - kalman.config.detection_probability)
        self._tentative = TentativeTracks.at(np.empty((0, 2)), np.empty(0), np.empty(0), np.empty(0))

    def step(self, found: Measurements, free: Array, seconds: float) -> TentativeTracks | None:
        """Take a frame, `seconds` after the last, and its rows that are free. Return any now confirmed."""
        self._extend(
            TentativeTracks.at(found.position[free], found.noise[free], found.score[free], free), seconds
        )
        tentative = self._tentative
        spent = (tentative.misses > MAX_MISSES) | (tentative.history[:, -1] != MISSED)
        return self._confirm(spent | (tentative.hits >= self.sure_hits), spent, MIN_HITS)

    def flush(self, min_hits: int) -> TentativeTracks | None:
        every = np.ones(len(self._tentative), bool)
        return self._confirm(every, every, min_hits)

    def _extend(self, new: TentativeTracks, seconds: float) -> None:
        """Each track branches through every detection near enough, and through none."""
        old = self._tentative
        self.kalman.predict(old.states, seconds)
        old.history[:, 1:] = old.history[:, :-1]
        old.history[:, 0] = MISSED
        rows, columns, log_odds, misfit = self._best_branches(old, new, seconds)
        grown = old.take(rows)
        grown.states.update(new.states.position[columns], new.states.noise[columns])
        grown.log_odds, grown.misfit = log_odds, misfit
        grown.hits += 1
        grown.misses[:] = 0
        grown.history[:, 0] = new.history[columns, 0]
        old.log_odds += self._log_missed
        old.misses += 1
        self._tentative = TentativeTracks.concatenate([grown, old, new])

    def _best_branches(
        self, old: TentativeTracks, new: TentativeTracks, seconds: float
    ) -> tuple[Array, Array, Array, Array]:
        """Return the rows of `old` and of `new` to join, and each joined track's log odds and misfit."""
        if not len(old) or not len(new):
            return np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0)
        furthest = self.kalman.config.max_speed * seconds * (old.misses + 1)
        furthest += SPEED_GATE_SIGMAS * np.sqrt(old.states.noise)
        pairs = self.kalman.gate(old.states, new.states.position, furthest)
        log_odds = old.log_odds[pairs.rows] + pairs.log_odds + new.log_odds[pairs.columns]
        beams = pairs.columns * HISTORY_FRAMES + old.hits[pairs.rows]
        order = np.lexsort((-log_odds, beams))
        beams = beams[order]
        rank_in_beam = np.arange(len(order)) - np.searchsorted(beams, beams)
        best = order[rank_in_beam < BEAM_WIDTH]
        misfit = next_misfit(old.misfit[pairs.rows], pairs.squared_mahalanobis)
        best = best[misfit[best] < MAX_TENTATIVE_MISFIT]
        return pairs.rows[best], pairs.columns[best], log_odds[best], misfit[best]

    def _confirm(self, due: Array, spent: Array, min_hits: int) -> TentativeTracks | None:
        """Return the tracks that win, and drop those that are spent or share a detection with one."""
        tentative, confirmed = self._tentative, None
        if len(won := self._winners(due, min_hits)):
            confirmed = tentative.take(won)
            taken = np.zeros((HISTORY_FRAMES, tentative.history.max() + 2), bool)
            taken[np.arange(HISTORY_FRAMES), confirmed.history] = True
            taken[:, MISSED] = False
            spent = spent | taken[np.arange(HISTORY_FRAMES), tentative.history].any(axis=1)
        self._tentative = tentative.where(~spent)
        return confirmed

    def _winners(self, due: Array, min_hits: int) -> Array:
        """Return the tracks that are due, and that no better one shares a detection with."""
        tentative = self._tentative
        log_odds = tentative.log_odds - FORGIVEN_SHARE * self._log_missed * tentative.misses
        least = MIN_LOG_ODDS if min_hits >= MIN_HITS else 0
        rivals = np.flatnonzero((tentative.hits >= min_hits) & (log_odds > least))
        if not due[rivals].any():
            return rivals[:0]
        rivals = rivals[np.argsort(-log_odds[rivals], kind="stable")]
        history = tentative.history[rivals]
        # Each detection gets a number of its own, and so does each track's misses.
        own_misses = -1 - np.arange(len(rivals))[:, None]
        detections = np.where(
            history == MISSED, own_misses, history * HISTORY_FRAMES + np.arange(HISTORY_FRAMES)
        )
        won = rivals[take_greedily(detections)]
        return np.asarray(won[due[won]])
