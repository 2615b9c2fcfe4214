"""New vehicles, from the detections that no track took.

A vehicle may move further in a frame than the gap to the next one, so no pair of detections can be
trusted. Every plausible chain is followed for a few frames, and the smoothest ones win.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.pairing import take_greedily
from wamitrack.tracking.kinematics import FASTEST, LOG_MISSED, PLACE, STATE_COLUMNS, Kinematics
from wamitrack.tracking.sightings import SCORE, WHERE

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
class Newborn:
    states: Array
    rows: Array
    """(count, DEPTH): each one's detection in each frame from the newest back, or -1."""


class Nursery:
    def __init__(self, kinematics: Kinematics) -> None:
        self.kinematics, self.chains = kinematics, np.empty((0, LINKS.stop))
        self._recent: deque[Array] = deque(maxlen=DEPTH)
        self._count = 0

    def step(self, frame: Array, free: Array, seconds: float) -> Newborn | None:
        """Take a frame's sightings, `seconds` after the last, and which of them are unclaimed."""
        sightings = frame[free]
        first, places, old = self._count, sightings[:, WHERE], self.chains
        self._recent.append(free)
        self._count += len(sightings)
        self.kinematics.predict(old, seconds)
        old[:, LINKS.start + 1 :], old[:, LINKS.start] = old[:, LINKS.start : -1], -1
        new = self.kinematics.start(places, LINKS.stop)
        new[:, LINKS], new[:, HITS], new[:, LOG_ODDS] = -1, 1, _trust(sightings[:, SCORE])
        new[:, LINKS.start] = np.arange(first, self._count)
        grown = self._grown(old, new, seconds) if len(old) and len(new) else old[:0]
        old[:, LOG_ODDS] += LOG_MISSED
        old[:, MISSES] += 1
        self.chains = chains = np.concatenate([grown, old, new])
        spent = (chains[:, MISSES] > MOST_MISSES) | (chains[:, -1] >= 0)
        return self._confirm(spent | (chains[:, HITS] >= SURE_HITS), spent, FEWEST_HITS)

    def flush(self, fewest_hits: int) -> Newborn | None:
        every = np.ones(len(self.chains), bool)
        return self._confirm(every, every, fewest_hits)

    def _grown(self, old: Array, new: Array, seconds: float) -> Array:
        furthest = FASTEST * seconds * (old[:, MISSES] + 1) + 4 * self.kinematics.noise**0.5
        pairs = self.kinematics.candidates(old, new[:, PLACE], furthest)
        log_odds = old[pairs.rows, LOG_ODDS] + pairs.log_odds + new[pairs.columns, LOG_ODDS]
        groups = pairs.columns * DEPTH + old[pairs.rows, HITS]
        order = np.lexsort((-log_odds, groups))
        best = order[
            np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < CHAINS_PER_DETECTION
        ]
        grown, taken = old[pairs.rows[best]], new[pairs.columns[best]]
        self.kinematics.correct(grown, taken[:, PLACE])
        grown[:, LOG_ODDS], grown[:, MISSES], grown[:, LINKS.start] = log_odds[best], 0, taken[:, LINKS.start]
        grown[:, HITS] += 1
        return grown

    def _confirm(self, due: Array, spent: Array, fewest_hits: int) -> Newborn | None:
        """Of the chains that are due, confirm those that no better chain shares a detection with."""
        chains = self.chains
        # A vehicle may have left the frame, or stopped, so misses at a chain's end count for little.
        log_odds = chains[:, LOG_ODDS] - 0.7 * LOG_MISSED * chains[:, MISSES]
        least = LEAST_LOG_ODDS if fewest_hits >= FEWEST_HITS else 0
        rivals = np.flatnonzero((chains[:, HITS] >= fewest_hits) & (log_odds > least))
        self.chains = chains[~spent]
        if not due[rivals].any():
            return None
        rivals = rivals[np.argsort(-log_odds[rivals], kind="stable")]
        links = chains[rivals, LINKS].astype(int)
        distinct = np.where(links < 0, -1 - np.arange(len(links))[:, None], links)
        won = take_greedily(distinct)
        won = won[due[rivals[won]]]
        if not len(won):
            return None
        links = links[won]
        self.chains = self.chains[~np.isin(self.chains[:, LINKS], links[links >= 0]).any(axis=1)]
        links[links >= 0] = np.concatenate(self._recent)[links[links >= 0] - self._count]
        return Newborn(chains[rivals[won], :STATE_COLUMNS], links)


def _trust(scores: Array) -> Array:
    """Scores are any detector's, and may not be probabilities, so they weigh little."""
    return np.asarray(2 * scores.clip(0, 1) - 1)
