"""HOTA (Luiten and others, 2021), on point distance."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.geometry.assignment import assign, near_pairs

# HOTA is the mean over these least similarities of a match.
ALPHAS = np.arange(1, 20) / 20
# Similarity falls to 0 at this many radii, so that it is 0.5 at the radius, as in TrackEval's MOT15 3D.
ZERO_SIMILARITY_RADII = 2


@dataclass(frozen=True)
class HotaMatches:
    """(labels, alphas) arrays, which add up over labels and over sequences."""

    true_positive: Array
    association: Array
    """Of a true positive, the share of its label's track and its result's track that are matched together."""


def match_hota(found: PointTable, truth: PointTable, radius: float) -> HotaMatches:
    """Both tables have ids."""
    assert found.ids is not None and truth.ids is not None
    rows, columns, similarity = _similar_pairs(truth, found, ZERO_SIMILARITY_RADII * radius)
    _, true_track, true_length = np.unique(truth.ids, return_inverse=True, return_counts=True)
    _, found_track, found_length = np.unique(found.ids, return_inverse=True, return_counts=True)
    lengths = true_length[true_track[rows]] + found_length[found_track[columns]]
    track_pair = np.unique(true_track[rows] * len(found_length) + found_track[columns], return_inverse=True)[
        1
    ]

    # Each frame is matched once, in favour of the pairs of tracks that align best over the whole sequence.
    rivalry = np.bincount(rows, similarity)[rows] + np.bincount(columns, similarity)[columns] - similarity
    shared = np.bincount(track_pair, similarity / rivalry)[track_pair]
    chosen = assign(rows, columns, shared / (lengths - shared) * similarity)

    shape = len(truth), len(ALPHAS)
    matches = HotaMatches(np.zeros(shape, bool), np.zeros(shape))
    for column, alpha in enumerate(ALPHAS):
        kept = chosen[similarity[chosen] >= alpha - np.finfo(float).eps]
        together = np.bincount(track_pair[kept])[track_pair[kept]]
        matches.true_positive[rows[kept], column] = True
        matches.association[rows[kept], column] = together / (lengths[kept] - together)
    return matches


def hota_metrics(true_positives: Array, association: Array, points: Array) -> dict[str, Array]:
    """Take the (..., alphas) sums of `HotaMatches`, and the (...) number of labels and results together."""
    detection_accuracy = true_positives / np.maximum(points[..., None] - true_positives, 1)
    association_accuracy = association / np.maximum(true_positives, 1)
    return {
        "hota": np.sqrt(detection_accuracy * association_accuracy).mean(axis=-1),
        "deta": detection_accuracy.mean(axis=-1),
        "assa": association_accuracy.mean(axis=-1),
    }


def score_hota(found: PointTable, truth: PointTable, radius: float) -> dict[str, float]:
    """Return HOTA, and its detection and association accuracies."""
    found = found.outside(truth.ignored)
    matches = match_hota(found, truth, radius)
    points = np.array(len(found) + len(truth))
    figures = hota_metrics(matches.true_positive.sum(axis=0), matches.association.sum(axis=0), points)
    return {name: float(value) for name, value in figures.items()}


def _similar_pairs(truth: PointTable, found: PointTable, reach: float) -> tuple[Array, Array, Array]:
    """Return the rows of both tables that are in one frame and within reach, and their similarity."""
    parts = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for number in np.intersect1d(truth.frame, found.frame).tolist():
        labels, results = truth.rows_in(number), found.rows_in(number)
        rows, columns, distances = near_pairs(truth.xy[labels], found.xy[results], reach)
        near = distances < reach
        parts.append((labels.start + rows[near], results.start + columns[near], 1 - distances[near] / reach))
    rows, columns, similarity = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, similarity
