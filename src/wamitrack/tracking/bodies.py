"""Each vehicle's one size and class, from all of its detections so far."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from wamitrack.arrays import Array
from wamitrack.tracking.columns import ColumnTable

# Where every box was cut off, the vehicle is as large as this quantile of them.
CLIPPED_QUANTILE = 0.9


class Evidence(IntEnum):
    """How well a box tells its vehicle's size. A track goes by the best kind that it has."""

    CLIPPED = 0
    """It reaches the edge of the view."""
    BOUND = 1
    """It is upright, and the way that its vehicle points is not known."""
    WHOLE = 2


@dataclass
class Footprints(ColumnTable):
    track: Array
    size: Array
    """(n, 2) length and width, in metres."""
    evidence: Array
    boxes: Array
    """How many it is made from."""


@dataclass
class Votes(ColumnTable):
    track: Array
    name: Array
    count: Array


class Bodies:
    """It holds a few rows for each track, however long that lasts."""

    def __init__(self) -> None:
        none = np.empty(0, int)
        self._footprints = Footprints(none, np.empty((0, 2)), none, none)
        self._new_footprints = list[Footprints]()
        self._votes = [Votes(none, np.empty(0, str), none)]

    def add_sizes(self, track: Array, size: Array, evidence: Array) -> None:
        footprints = Footprints(track, size, evidence, np.ones(len(track), int))
        self._new_footprints.append(footprints.where(np.isfinite(size[:, 0])))

    def add_classes(self, track: Array, names: Array) -> None:
        self._votes.append(Votes(track, names, np.ones(len(track), int)).where(names != ""))

    def of(self, track: Array) -> tuple[Array, Array]:
        """Return these tracks' sizes, or NaN, and their commonest classes, or empty strings."""
        if self._new_footprints:
            recent = _typical(Footprints.concatenate(self._new_footprints))
            self._footprints = _pooled(Footprints.concatenate([self._footprints, recent]))
            self._new_footprints = []
        if len(self._votes) > 1:
            self._votes = [_tallied(Votes.concatenate(self._votes))]
        sizes, votes = self._footprints, self._votes[0]
        size = np.vstack([sizes.size, [np.nan, np.nan]]).take(_first_rows(sizes.track, track), 0)
        return size, np.append(votes.name, "")[_first_rows(votes.track, track)]

    def keep(self, track: Array) -> None:
        """Forget every other track."""
        if len(self._footprints):
            self._footprints = self._footprints.where(np.isin(self._footprints.track, track))
        self._votes = [votes.where(np.isin(votes.track, track)) for votes in self._votes]


def _best(footprints: Footprints) -> tuple[Footprints, Array]:
    """Return each track's rows of its best evidence, in order of the tracks, and where each track's begin."""
    footprints = footprints.take(np.lexsort((-footprints.evidence, footprints.track)))
    first = footprints.track.searchsorted(footprints.track)
    best = footprints.where(footprints.evidence == footprints.evidence[first])
    return best, np.diff(best.track, prepend=-1).nonzero()[0]


def _typical(footprints: Footprints) -> Footprints:
    """Return a row for each track, with its median."""
    best, first = _best(footprints)
    typical = best.take(first)
    typical.boxes = np.diff(first, append=len(best))
    quantile = np.where(typical.evidence == Evidence.CLIPPED, CLIPPED_QUANTILE, 0.5)
    rows = first + np.round(quantile * (typical.boxes - 1)).astype(int)
    typical.size = np.column_stack([side[np.lexsort((side, best.track))[rows]] for side in best.size.T])
    return typical


def _pooled(footprints: Footprints) -> Footprints:
    """Return a row for each track, with the mean of its medians; or the largest, if all were cut off."""
    best, first = _best(footprints)
    pooled = best.take(first)
    pooled.boxes = np.add.reduceat(best.boxes, first)
    mean = np.add.reduceat(best.size * best.boxes[:, None], first) / pooled.boxes[:, None]
    clipped = pooled.evidence[:, None] == Evidence.CLIPPED
    pooled.size = np.where(clipped, np.maximum.reduceat(best.size, first), mean)
    return pooled


def _tallied(votes: Votes) -> Votes:
    """Return a row for each track and class, in order of the tracks, and the commonest class first."""
    names, codes = np.unique(votes.name, return_inverse=True)
    _, first, kind = np.unique(votes.track * len(names) + codes, return_index=True, return_inverse=True)
    tally = votes.take(first)
    tally.count = np.bincount(kind, votes.count).astype(int)
    return tally.take(np.lexsort((-tally.count, tally.track)))


def _first_rows(rising: Array, wanted: Array) -> Array:
    """Return where each wanted value first stands, or -1."""
    rows = rising.searchsorted(wanted)
    return np.where(np.append(rising, -1)[rows] == wanted, rows, -1)
