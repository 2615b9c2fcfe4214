"""Choosing a detector's threshold, and the better of two detectors, with nothing but their own labels."""

from dataclasses import dataclass, replace

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, Gain, LabelledFrames, pooled_counts
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.training.adaptation.confirming import (
    SAME_PX,
    TRACKED_SCORE,
    ModelLabels,
    confirm,
    joined,
    merged,
)
from wamitrack.training.adaptation.registered import RegisteredExcerpt

# Errors are fewest at the score where half of the proposals are false. Only about half of those can be
# refuted, since the rest lie on roads.
BREAK_EVEN_REFUTED = 0.25
# A threshold that rises by less than this factor has settled.
SETTLED_RISE = 1.05
# Thresholds are tried in steps of this size.
THRESHOLD_STEP = 0.005
# Model labels overstate a gain, so it must close this share of the gap to a perfect score.
LEAST_MODEL_LABELLED_GAIN = 0.1


@dataclass(frozen=True)
class LabelComparison:
    """Two detectors, each at its best threshold."""

    gain: Gain
    before: DetectionCounts
    after: DetectionCounts
    threshold: float
    """The second one's."""

    def __str__(self) -> str:
        return (
            f"on held-back frames, against {self.after.hits + self.after.misses} model-labelled points,"
            f" errors went from {self.before.errors} to {self.after.errors}"
        )


def choose_threshold(labels: list[ModelLabels], labelled_at: float) -> float:
    """Return the score down to which proposals are more often right than wrong.

    It goes by the refuted ones. The share that is confirmed would mislead: faint vehicles seldom are.
    Nothing refutes clutter that stands still, so where parked vehicles are sought it is never lowered.
    """
    score = np.concatenate([np.asarray(each.proposed.score) for each in labels])
    refuted = np.concatenate([each.refuted for each in labels])
    all_move = all(each.proposed.moving.all() for each in labels)
    candidates = np.arange(labelled_at * (TRACKED_SCORE if all_move else 1), 1, THRESHOLD_STEP).round(3)
    worth = np.array([(BREAK_EVEN_REFUTED - refuted[score > least]).sum() for least in candidates])
    best = candidates[np.isclose(worth, worth.max())]
    # Where no score lies between the vehicles' and the clutter's, nothing speaks for a change.
    return float(best[np.abs(best - labelled_at).argmin()])


def settled(
    labels: list[ModelLabels], excerpts: list[RegisteredExcerpt], labelled_at: float
) -> tuple[list[ModelLabels], float]:
    """Return the labels and the threshold, once labelling at that threshold no longer raises it much.

    Under too low a one, dense clutter makes tracks by chance, and nothing near those is refuted.
    """
    stationary = not all(each.proposed.moving.all() for each in labels)
    while (threshold := choose_threshold(labels, labelled_at)) > SETTLED_RISE * labelled_at:
        labelled_at = threshold
        labels = [
            confirm(each.proposed, threshold, excerpt, stationary)
            for each, excerpt in zip(labels, excerpts, strict=True)
        ]
    return labels, threshold


def compare(
    ones: list[ModelLabels],
    others: list[ModelLabels],
    excerpts: list[RegisteredExcerpt],
    frames: list[range],
    labelled_at: float,
) -> LabelComparison:
    """Score two detectors' labels of the same excerpts, on some frames of each."""
    (ones, first), (others, second) = (settled(each, excerpts, labelled_at) for each in (ones, others))
    parts = []
    for one, other, excerpt, numbers in zip(ones, others, excerpts, frames, strict=True):
        same_px = SAME_PX / excerpt.scale
        truth = _agreed(one, other, same_px)
        parts.append(LabelledFrames(truth, np.array(numbers), excerpt.sequence.size(1), Rules(same_px)))
    before, after = (
        pooled_counts(parts, [each.proposed for each in labels], threshold)
        for labels, threshold in ((ones, first), (others, second))
    )
    was, now = (DetectionCounts(*counts.sum(axis=0).astype(int).tolist()) for counts in (before, after))
    return LabelComparison(Gain.of(before, after, F1, LEAST_MODEL_LABELLED_GAIN), was, now, second)


def _agreed(one: ModelLabels, other: ModelLabels, same_px: float) -> PointTable:
    """Return what either confirms; and what either doubts, marked stationary so that it is neutral.

    Only its own score speaks for a parked vehicle, so the second model gains nothing by finding new ones.
    """
    wanted = merged(one.confirmed, other.confirmed[other.confirmed.moving], same_px)
    neutral = merged(one.doubtful, joined(other.confirmed, other.doubtful), same_px)
    wanted = replace(wanted, moving=np.ones(len(wanted), bool))
    return merged(wanted, replace(neutral, moving=np.zeros(len(neutral), bool)), same_px)
