"""New vehicles, from the detections that no track took.

A vehicle may move further in a frame than the gap to the next one, so no pair of detections can be
trusted. Every plausible chain is followed for a few frames, and the smoothest ones win.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import take_greedily
from wamitrack.tracking.kalman import FASTEST, LOG_MISSED, PLACE, STATE_COLUMNS, KalmanFilter
from wamitrack.tracking.measurements import SCORE, WHERE

# A chain may go back this many frames, and miss this many in a row.
DEPTH, MOST_MISSES = 8, 2
# It becomes a track at SURE_HITS; or at FEWEST_HITS, if it can grow no more.
SURE_HITS, FEWEST_HITS = 5, 3
LEAST_LOG_ODDS = 5.0
# In a jam the chains would multiply without end, so each detection ends only the best few of each length.
CHAINS_PER_DETECTION = 24

LOG_ODDS, HITS, MISSES = range(STATE_COLUMNS, STATE_COLUMNS + 3)
# The serial numbers of its detections, from the newest frame back; -1 where it missed.
LINKS = slice(MISSES + 1, MISSES + 1 + DEPTH)


@dataclass(frozen=True)
class Confirmed:
    states: Array
    rows: Array
    """(count, DEPTH): each one's detection in each frame from the newest back, or -1."""


class TrackInitiator:
    def __init__(self, kalman: KalmanFilter) -> None:
        self.kalman, self.chains = kalman, np.empty((0, LINKS.stop))
        self._recent: deque[Array] = deque(maxlen=DEPTH)
        self._count = 0

    def step(self, frame: Array, free: Array, seconds: float) -> Confirmed | None:
        """Take a frame's measurements, `seconds` after the last, and which of them are unclaimed."""
        self._extend(frame[free], seconds)
        self._recent.append(free)
        chains = self.chains
        spent = (chains[:, MISSES] > MOST_MISSES) | (chains[:, -1] >= 0)
        return self._confirm(spent | (chains[:, HITS] >= SURE_HITS), spent, FEWEST_HITS)

    def flush(self, fewest_hits: int) -> Confirmed | None:
        every = np.ones(len(self.chains), bool)
        return self._confirm(every, every, fewest_hits)

    def _extend(self, measurements: Array, seconds: float) -> None:
        """Each chain goes on through every detection near enough, and through none; and each starts one."""
        old, new = self.chains, self.kalman.start(measurements[:, WHERE], LINKS.stop)
        new[:, LINKS], new[:, HITS], new[:, LOG_ODDS] = -1, 1, _trust(measurements[:, SCORE])
        new[:, LINKS.start] = self._count + np.arange(len(new))
        self._count += len(new)
        self.kalman.predict(old, seconds)
        old[:, LINKS.start + 1 :], old[:, LINKS.start] = old[:, LINKS.start : -1], -1
        rows, columns, log_odds = self._best_links(old, new, seconds)
        # At a stream's start a city has millions of chains, so they are written straight into one matrix.
        self.chains = np.empty((len(rows) + len(old) + len(new), LINKS.stop))
        grown, missed = self.chains[: len(rows)], self.chains[len(rows) : len(rows) + len(old)]
        np.take(old, rows, axis=0, out=grown, mode="clip")  # the default mode makes a copy first
        missed[:], self.chains[len(rows) + len(old) :] = old, new
        del old
        missed[:, LOG_ODDS] += LOG_MISSED
        missed[:, MISSES] += 1
        self.kalman.update(grown, new[columns, PLACE])
        grown[:, LOG_ODDS], grown[:, MISSES], grown[:, LINKS.start] = log_odds, 0, new[columns, LINKS.start]
        grown[:, HITS] += 1

    def _best_links(self, old: Array, new: Array, seconds: float) -> tuple[Array, Array, Array]:
        """Return the rows of the chains and the detections to join, and the log odds of the joined chains."""
        if not len(old) or not len(new):
            return np.empty(0, int), np.empty(0, int), np.empty(0)
        furthest = FASTEST * seconds * (old[:, MISSES] + 1) + 4 * self.kalman.noise**0.5
        pairs = self.kalman.candidates(old, new[:, PLACE], furthest)
        log_odds = old[pairs.rows, LOG_ODDS] + pairs.log_odds + new[pairs.columns, LOG_ODDS]
        groups = pairs.columns * DEPTH + old[pairs.rows, HITS]
        order = np.lexsort((-log_odds, groups))
        best = order[
            np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < CHAINS_PER_DETECTION
        ]
        return pairs.rows[best], pairs.columns[best], log_odds[best]

    def _confirm(self, due: Array, spent: Array, fewest_hits: int) -> Confirmed | None:
        """Make tracks of the chains that win, and drop those that are spent or share a detection with one."""
        chains, won = self.chains, self._winners(due, fewest_hits)
        if not len(won):
            self.chains = chains[~spent]
            return None
        links = chains[won, LINKS].astype(int)
        taken = links[links >= 0]
        for serials in chains[:, LINKS].T:
            spent = spent | np.isin(serials.astype(int), taken)  # of floats, it would sort them all
        self.chains = chains[~spent]
        links[links >= 0] = np.concatenate(self._recent)[taken - self._count]
        return Confirmed(chains[won, :STATE_COLUMNS], links)

    def _winners(self, due: Array, fewest_hits: int) -> Array:
        """Return the chains that are due, and that no better chain shares a detection with."""
        chains = self.chains
        # A vehicle may have left the frame, or stopped, so misses at a chain's end count for little.
        log_odds = chains[:, LOG_ODDS] - 0.7 * LOG_MISSED * chains[:, MISSES]
        least = LEAST_LOG_ODDS if fewest_hits >= FEWEST_HITS else 0
        rivals = np.flatnonzero((chains[:, HITS] >= fewest_hits) & (log_odds > least))
        if not due[rivals].any():
            return rivals[:0]
        rivals = rivals[np.argsort(-log_odds[rivals], kind="stable")]
        links = chains[rivals, LINKS].astype(int)
        won = rivals[take_greedily(np.where(links < 0, -1 - np.arange(len(links))[:, None], links))]
        return won[due[won]]


def _trust(scores: Array) -> Array:
    """Scores are any detector's, and may not be probabilities, so they weigh little."""
    return np.asarray(2 * scores.clip(0, 1) - 1)
