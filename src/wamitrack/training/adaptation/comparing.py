"""Telling which of two detectors is better, by the vehicles that either one's tracks confirm."""

from dataclasses import dataclass, replace

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, Gain, LabelledFrames, best_threshold, pooled_counts
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.training.adaptation.confirming import SAME_PX, ModelLabels, apart_from, joined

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
    ones: list[ModelLabels], others: list[ModelLabels], frames: list[range], sizes: list[tuple[int, int]]
) -> LabelComparison:
    """Score two detectors' labels of the same excerpts, on some frames of each."""
    parts = [
        LabelledFrames(_agreed(one, other), np.array(numbers), size, Rules(SAME_PX))
        for one, other, numbers, size in zip(ones, others, frames, sizes, strict=True)
    ]
    first, second = ([each.proposed for each in labels] for labels in (ones, others))
    threshold = best_threshold(parts, second)
    before = pooled_counts(parts, first, best_threshold(parts, first))
    after = pooled_counts(parts, second, threshold)
    was, now = (DetectionCounts(*counts.sum(axis=0).astype(int).tolist()) for counts in (before, after))
    return LabelComparison(Gain.of(before, after, F1, LEAST_MODEL_LABELLED_GAIN), was, now, threshold)


def _agreed(one: ModelLabels, other: ModelLabels) -> PointTable:
    """Return what either confirms; and what either doubts, marked stationary so that it is neutral."""
    wanted = joined(one.confirmed, apart_from(other.confirmed, one.confirmed))
    neutral = apart_from(joined(one.doubtful, apart_from(other.doubtful, one.doubtful)), wanted)
    return joined(wanted, replace(neutral, moving=np.zeros(len(neutral), bool)))
