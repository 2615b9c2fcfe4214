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

    def metrics(self) -> dict[str, float]:
        return vars(self)


@dataclass(frozen=True)
class TrackMatches:
    """How each label fared."""

    partner: Array
    """The row of the result that CLEAR MOT matches it to, or -1."""
    switched: Array
    """That result has another id than its vehicle's last one."""
    identified: Array
    """The one track that IDF1 gives its vehicle is within the radius."""


def score_tracks(found: PointTable, truth: PointTable, radius: float) -> TrackScores:
    """Both tables have ids, each at most once in a frame."""
    found = found.outside(truth.ignored)
    matches = match_tracks(found, truth, radius)
    counts = np.array([len(truth), len(found)])
    switches = matches.switched.sum()
    idf1 = idf1_of(matches.identified.sum(), *counts)
    return TrackScores(
        float(idf1), float(mota_of((matches.partner >= 0).sum(), switches, *counts)), int(switches)
    )


def idf1_of(identified: Array, labels: Array, results: Array) -> Array:
    return np.asarray(2 * identified / np.maximum(labels + results, 1))


def mota_of(matches: Array, switches: Array, labels: Array, results: Array) -> Array:
    return np.asarray(1 - (labels + results - 2 * matches + switches) / np.maximum(labels, 1))


def match_tracks(found: PointTable, truth: PointTable, radius: float) -> TrackMatches:
    assert found.ids is not None and truth.ids is not None
    vehicle, track = (np.unique(ids, return_inverse=True)[1] for ids in (truth.ids, found.ids))
    partner, switched = np.full(len(truth), -1), np.zeros(len(truth), bool)
    last_track = np.full(vehicle.max(initial=0) + 1, -1)
    near = [np.empty((2, 0), int)]
    for number in np.unique(truth.frame).tolist():
        labels, results = truth.rows_in(number), found.rows_in(number)
        rows, columns, distances = near_pairs(truth.xy[labels], found.xy[results], radius)
        true_rows, found_rows = labels.start + rows, results.start + columns
        near.append(np.array([true_rows, found_rows]))
        # CLEAR MOT keeps a pairing for as long as it holds.
        held = np.flatnonzero(last_track[vehicle[true_rows]] == track[found_rows])
        held = held[np.argsort(rows[held], kind="stable")]
        held = held[take_greedily(columns[held, None])]
        partner[true_rows[held]] = found_rows[held]
        free = ~np.isin(rows, rows[held]) & ~np.isin(columns, columns[held])
        rows, columns = largest_pairing(rows[free], columns[free], distances[free], radius)
        true_rows, found_rows = labels.start + rows, results.start + columns
        before = last_track[vehicle[true_rows]]
        partner[true_rows], switched[true_rows] = found_rows, (before >= 0) & (before != track[found_rows])
        last_track[vehicle[true_rows]] = track[found_rows]
    true_rows, found_rows = np.hstack(near)
    identified = np.zeros(len(truth), bool)
    identified[true_rows[_of_assigned_tracks(vehicle[true_rows], track[found_rows])]] = True
    return TrackMatches(partner, switched, identified)


def _of_assigned_tracks(vehicles: Array, tracks: Array) -> Array:
    """Give each vehicle the one track that makes the most near pairs in all; return which pairs those are."""
    count = tracks.max(initial=0) + 1
    kinds, kind, frames = np.unique(vehicles * count + tracks, return_inverse=True, return_counts=True)
    return np.isin(kind, assign(kinds // count, kinds % count, frames))


def without_stationary(found: PointTable, truth: PointTable, rules: Rules) -> tuple[PointTable, PointTable]:
    """Take the vehicles that are not wanted out of the truth, and the results that lie on them."""
    found = found.outside(truth.ignored)
    wanted = truth[rules.wanted(truth)]
    neutral = truth[rules.neutral(truth)]
    kept = np.ones(len(found), bool)
    for number in np.unique(neutral.frame).tolist():
        rows: Array = np.arange(*found.rows_in(number).indices(len(found)))
        rows = np.delete(rows, match_points(found.xy[rows], wanted.in_frame(number).xy, rules.radius)[0])
        kept[rows[match_points(found.xy[rows], neutral.in_frame(number).xy, rules.radius)[0]]] = False
    return found[kept], wanted
