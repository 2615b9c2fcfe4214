"""Scoring a whole table of detections."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.detections import (
    ON_NEUTRAL,
    UNMATCHED,
    DetectionCounts,
    Verdicts,
    judge_detections,
    match_detections,
)
from wamitrack.evaluation.metrics.matching import (
    PointMatcher,
    match_by_score,
    match_closest_first,
    match_points,
)
from wamitrack.geometry.boxes import iou

# The detector paper's radius.
RADIUS_METRES = 5.0
# The same in the paper's pixels, for footage of an unknown scale.
USUAL_RADIUS_PX = 10.0
# What a detection is judged to be. An excused one is on a stationary vehicle, or in an ignored region.
HIT = 1
FALSE_ALARM = 0
EXCUSED = -1


def usual_radius(gsd: float | None) -> float:
    return RADIUS_METRES / gsd if gsd else USUAL_RADIUS_PX


@dataclass(frozen=True)
class Rules:
    radius: float
    score_all: bool = False
    """Stationary vehicles are wanted too. Otherwise a detection on one is neither right nor wrong."""
    published: bool = False
    """As WPAFB's tables are made: closest pairs first, and stationary vehicles removed from the truth."""

    @property
    def match(self) -> PointMatcher:
        return match_closest_first if self.published else match_points

    def wanted(self, truth: PointTable) -> Array:
        return np.asarray(truth.moving | self.score_all)

    def neutral(self, truth: PointTable) -> Array:
        return np.asarray(~self.wanted(truth) & (not self.published))


def match_frame(found: PointTable, truth: PointTable, number: int, rules: Rules) -> Verdicts:
    labels = truth.in_frame(number)
    wanted = labels.xy[rules.wanted(labels)]
    neutral = labels.xy[rules.neutral(labels)]
    xy = found.in_frame(number).xy
    return match_detections(xy[~truth.ignored.covers(number, xy)], wanted, neutral, rules.radius, rules.match)


@dataclass(frozen=True)
class Pairing:
    """A table of detections, matched frame by frame to the wanted vehicles."""

    found: PointTable
    wanted: PointTable
    partner: Array
    """Each detection's row of `wanted`; or UNMATCHED; or ON_NEUTRAL, as also in an ignored region."""

    @staticmethod
    def of(found: PointTable, truth: PointTable, rules: Rules) -> "Pairing":
        wanted, neutral = truth[rules.wanted(truth)], truth[rules.neutral(truth)]
        partner, scored = np.full(len(found), ON_NEUTRAL), ~found.covered_by(truth.ignored)
        for number in np.unique(found.frame).tolist():
            here, labels = found.rows_in(number), wanted.rows_in(number)
            rows = here.start + np.flatnonzero(scored[here])
            standing = neutral.xy[neutral.rows_in(number)]
            judged = judge_detections(found.xy[rows], wanted.xy[labels], standing, rules.radius, rules.match)
            partner[rows] = np.where(judged < 0, judged, labels.start + judged)
        return Pairing(found, wanted, partner)

    @property
    def counts(self) -> DetectionCounts:
        hits = int((self.partner >= 0).sum())
        return DetectionCounts(hits, int((self.partner == UNMATCHED).sum()), len(self.wanted) - hits)

    def overlaps(self) -> Array:
        """Return the IoU of the upright boxes around each wanted vehicle and its detection.

        It is NaN where the vehicle was missed, or where either has no box.
        """
        overlaps, hit = np.full(len(self.wanted), np.nan), self.partner >= 0
        overlaps[self.partner[hit]] = iou(self.found.boxes[hit], self.wanted.boxes[self.partner[hit]])
        return overlaps


def score_detections(found: PointTable, truth: PointTable, rules: Rules) -> DetectionCounts:
    """Pool the counts of every frame that either table has."""
    return Pairing.of(found, truth, rules).counts


@dataclass(frozen=True)
class Ranking:
    """Detections matched so that the verdicts hold at every threshold."""

    score: Array
    verdict: Array
    """HIT, FALSE_ALARM or EXCUSED, for each detection."""
    found_at: Array
    """For each wanted vehicle, the score of the detection that took it; -inf if none did."""

    @staticmethod
    def of(found: PointTable, truth: PointTable, rules: Rules) -> "Ranking":
        score = np.ones(len(found)) if found.score is None else found.score
        verdict = np.full(len(found), FALSE_ALARM)
        wanted = truth[rules.wanted(truth)]
        found_at = np.full(len(wanted), -np.inf)
        neutral = truth[rules.neutral(truth)]
        verdict[found.covered_by(truth.ignored)] = EXCUSED
        for number in np.unique(found.frame).tolist():
            here, labels = found.rows_in(number), wanted.rows_in(number)
            rows = here.start + np.flatnonzero(verdict[here] != EXCUSED)
            hits, seen = match_by_score(found.xy[rows], score[rows], wanted.xy[labels], rules.radius)
            verdict[rows[hits]], found_at[labels][seen] = HIT, score[rows[hits]]
            rest = np.delete(rows, hits)
            excused, _ = match_by_score(
                found.xy[rest], score[rest], neutral.in_frame(number).xy, rules.radius
            )
            verdict[rest[excused]] = EXCUSED
        return Ranking(score, verdict, found_at)

    @staticmethod
    def joined(parts: "list[Ranking]") -> "Ranking":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Ranking(*map(np.concatenate, columns))

    def curve(self) -> tuple[Array, Array, Array]:
        """Return each distinct score from the highest down, with the precision and recall at it."""
        counted = self.verdict != EXCUSED
        scores, group = np.unique(-self.score[counted], return_inverse=True)
        hits = np.cumsum(np.bincount(group, self.verdict[counted] == HIT))
        return -scores, hits / np.cumsum(np.bincount(group)), hits / max(len(self.found_at), 1)

    def average_precision(self) -> float:
        return float(area_under(*self.curve()[1:]))

    def precision_at(self, recalls: Array) -> Array:
        """Return the interpolated precision, which is 0 at a recall that is never reached."""
        _, precision, recall = self.curve()
        return np.append(_interpolated(precision), 0)[np.searchsorted(recall, recalls)]


def area_under(precision: Array, recall: Array) -> Array:
    """Return the average precision of (..., thresholds) curves, whose recall rises."""
    return np.asarray((_interpolated(precision) * np.diff(recall, prepend=0)).sum(axis=-1))


def _interpolated(precision: Array) -> Array:
    """Raise each precision to the best at any higher recall."""
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
