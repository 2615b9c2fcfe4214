"""Choosing the better of two detectors, with nothing but their own labels."""

from dataclasses import dataclass, replace

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, Gain, LabelledFrames, pooled_counts
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.training.adaptation.confirming import SAME_PX, ModelLabels, choose_threshold, joined, merged
from wamitrack.training.adaptation.registered import RegisteredExcerpt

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


def compare(
    ones: list[ModelLabels],
    others: list[ModelLabels],
    excerpts: list[RegisteredExcerpt],
    frames: list[range],
    in_use: float,
) -> LabelComparison:
    """Score two detectors' labels of the same excerpts, on some frames of each.

    The second must beat the first both at its best threshold and at the one `in_use`.
    """
    parts = []
    for one, other, excerpt, numbers in zip(ones, others, excerpts, frames, strict=True):
        same_px = SAME_PX / excerpt.scale
        truth = _agreed(one, other, same_px)
        parts.append(LabelledFrames(truth, np.array(numbers), excerpt.sequence.size(1), Rules(same_px)))
    found = [each.proposed for each in ones]
    before = min(
        (pooled_counts(parts, found, each) for each in (in_use, choose_threshold(ones))),
        key=lambda counts: F1.cost(counts.sum(axis=0)).item(),
    )
    threshold = choose_threshold(others)
    after = pooled_counts(parts, [each.proposed for each in others], threshold)
    was, now = (DetectionCounts(*counts.sum(axis=0).astype(int).tolist()) for counts in (before, after))
    return LabelComparison(Gain.of(before, after, F1, LEAST_MODEL_LABELLED_GAIN), was, now, threshold)


def _agreed(one: ModelLabels, other: ModelLabels, same_px: float) -> PointTable:
    """Return what either confirms; and what either doubts, marked stationary so that it is neutral.

    Only its own score speaks for a parked vehicle, so the second model gains nothing by finding new ones.
    """
    wanted = merged(one.confirmed, other.confirmed[other.confirmed.moving], same_px)
    neutral = merged(one.doubtful, joined(other.confirmed, other.doubtful), same_px)
    wanted = replace(wanted, moving=np.ones(len(wanted), bool))
    return merged(wanted, replace(neutral, moving=np.zeros(len(neutral), bool)), same_px)
