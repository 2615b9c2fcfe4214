"""Precision, recall and F1 of detections."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.matching import PointMatcher, match_points

# In place of a label's row, for a detection that is no hit.
UNMATCHED = -1
ON_NEUTRAL = -2


@dataclass(frozen=True)
class DetectionCounts:
    """Counts that add up over frames, sequences and ranks."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    def __add__(self, other: "DetectionCounts") -> "DetectionCounts":
        return DetectionCounts(
            self.hits + other.hits, self.false_alarms + other.false_alarms, self.misses + other.misses
        )

    def __str__(self) -> str:
        return (
            f"precision {self.precision:.4f}  recall {self.recall:.4f}  F1 {self.f1:.4f}"
            f"  ({self.hits} hits, {self.false_alarms} false alarms, {self.misses} misses)"
        )

    @property
    def errors(self) -> int:
        return self.false_alarms + self.misses

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)

    def metrics(self) -> dict[str, float]:
        return {"f1": self.f1, "precision": self.precision, "recall": self.recall}


def f1_of(counts: Array) -> Array:
    """Return the F1 of (..., 3) hits, false alarms and misses."""
    return np.asarray(2 * counts[..., 0] / np.maximum(counts[..., 0] + counts.sum(axis=-1), 1))


@dataclass(frozen=True)
class Verdicts:
    """One frame's points, sorted by how they were judged."""

    hits: Array
    false_alarms: Array
    misses: Array

    @property
    def counts(self) -> DetectionCounts:
        return DetectionCounts(len(self.hits), len(self.false_alarms), len(self.misses))


def judge_detections(
    found: Array, wanted: Array, neutral: Array, radius: float, match: PointMatcher = match_points
) -> Array:
    """Return for each of (n, 2) detections the row of `wanted` that it hits, or UNMATCHED or ON_NEUTRAL."""
    partner = np.full(len(found), UNMATCHED)
    hits, seen = match(found, wanted, radius)
    partner[hits] = seen
    rest = np.flatnonzero(partner == UNMATCHED)
    partner[rest[match(found[rest], neutral, radius)[0]]] = ON_NEUTRAL
    return partner


def match_detections(
    found: Array, wanted: Array, neutral: Array, radius: float, match: PointMatcher = match_points
) -> Verdicts:
    """Match (n, 2) detections to the wanted vehicles; those left on a neutral one do not count."""
    partner = judge_detections(found, wanted, neutral, radius, match)
    hit = partner >= 0
    return Verdicts(found[hit], found[partner == UNMATCHED], np.delete(wanted, partner[hit], axis=0))
