"""IDF1, MOTA and id switches, on point distance."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.matching import largest_pairing, match_points
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.geometry.assignment import assign, near_pairs, take_greedily


@dataclass(frozen=True)
class TrackScores:
    idf1: float
    mota: float
    switches: int

    def __str__(self) -> str:
        return f"IDF1 {self.idf1:.4f}  MOTA {self.mota:.4f}  ({self.switches} id switches)"

    def figures(self) -> dict[str, float]:
        return vars(self)


def score_tracks(found: PointTable, truth: PointTable, radius: float) -> TrackScores:
    """Both tables have ids, each at most once in a frame."""
    found = found.outside(truth.ignored)
    assert found.ids is not None and truth.ids is not None
    true_ids, found_ids = (np.unique(ids, return_inverse=True)[1] for ids in (truth.ids, found.ids))
    count = found_ids.max(initial=0) + 1
    last, together, hits, switches = np.full(true_ids.max(initial=0) + 1, -1), [np.empty(0, int)], 0, 0
    for number in np.unique(truth.frame).tolist():
        labels, results = truth.rows_in(number), found.rows_in(number)
        rows, columns, distances = near_pairs(truth.xy[labels], found.xy[results], radius)
        true_here, found_here = true_ids[labels], found_ids[results]
        together.append(true_here[rows] * count + found_here[columns])
        # CLEAR MOT keeps a pairing for as long as it holds.
        held = np.flatnonzero(last[true_here[rows]] == found_here[columns])
        held = held[np.argsort(rows[held], kind="stable")]
        held = held[take_greedily(columns[held, None])]
        free = ~np.isin(rows, rows[held]) & ~np.isin(columns, columns[held])
        new_rows, new_columns = largest_pairing(rows[free], columns[free], distances[free], radius)
        before = last[true_here[new_rows]]
        switches += int(((before >= 0) & (before != found_here[new_columns])).sum())
        last[true_here[new_rows]], hits = found_here[new_columns], hits + len(held) + len(new_rows)
    pairs, frames = np.unique(np.concatenate(together), return_counts=True)
    shared, points = frames[assign(pairs // count, pairs % count, frames)].sum(), len(truth) + len(found)
    errors = points - 2 * hits + switches
    return TrackScores(float(2 * shared / max(points, 1)), 1 - errors / max(len(truth), 1), switches)


def without_stationary(found: PointTable, truth: PointTable, rules: Rules) -> tuple[PointTable, PointTable]:
    """Take the vehicles that are not wanted out of the truth, and the results that lie on them."""
    found = found.outside(truth.ignored)
    wanted, neutral, kept = truth[rules.wanted(truth)], truth[rules.neutral(truth)], np.ones(len(found), bool)
    for number in np.unique(neutral.frame).tolist():
        rows: Array = np.arange(*found.rows_in(number).indices(len(found)))
        rows = np.delete(rows, match_points(found.xy[rows], wanted.in_frame(number).xy, rules.radius)[0])
        kept[rows[match_points(found.xy[rows], neutral.in_frame(number).xy, rules.radius)[0]]] = False
    return found[kept], wanted
