"""Telling which of two detectors is better, by the vehicles that either one's tracks confirm."""

import math
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.training.adaptation.confirming import SAME_PX, ModelLabels, apart_from, joined

THRESHOLDS = [round(0.16 + 0.02 * n, 2) for n in range(23)]
# One vehicle is seen in several frames, so its errors are not independent, and a gain must be well
# clear of chance: this many times the square root of the errors, and this share of them.
CLEAR_OF_CHANCE, LEAST_GAIN = 2.5, 0.1


@dataclass(frozen=True)
class Standing:
    """A detector at its best threshold."""

    threshold: float
    counts: DetectionCounts

    def clearly_beats(self, other: "Standing") -> bool:
        errors = other.counts.errors
        return errors - self.counts.errors > max(CLEAR_OF_CHANCE * math.sqrt(errors), LEAST_GAIN * errors)


def compare(
    ones: list[ModelLabels], others: list[ModelLabels], after_frames: list[int]
) -> tuple[Standing, Standing]:
    """Score two detectors' labels of the same excerpts, on the frames after the given ones."""
    truths = [_agreed(one, other) for one, other in zip(ones, others, strict=True)]
    truths = [truth[truth.frame > after] for truth, after in zip(truths, after_frames, strict=True)]

    def standing(labels: list[ModelLabels], threshold: float) -> Standing:
        counts = DetectionCounts()
        for each, truth, after in zip(labels, truths, after_frames, strict=True):
            found = each.proposed
            assert found.score is not None
            counts += score_detections(
                found[(found.frame > after) & (found.score > threshold)], truth, Rules(SAME_PX)
            )
        return Standing(threshold, counts)

    first, second = (
        max((standing(labels, threshold) for threshold in THRESHOLDS), key=lambda each: each.counts.f1)
        for labels in (ones, others)
    )
    return first, second


def _agreed(one: ModelLabels, other: ModelLabels) -> PointTable:
    """Return what either confirms; and what either doubts, marked stationary so that it is neutral."""
    wanted = joined(one.confirmed, apart_from(other.confirmed, one.confirmed))
    neutral = apart_from(joined(one.doubtful, apart_from(other.doubtful, one.doubtful)), wanted)
    return joined(wanted, replace(neutral, moving=np.zeros(len(neutral), bool)))
