"""Success and precision of one followed target."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.boxes import centres, iou, present

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS_PX = np.arange(51)
NORMALISED_THRESHOLDS = np.linspace(0, 0.5, 51)
# The usual radius of precision, and the tracker paper's.
PRECISION_PX = 20
WIDE_PRECISION_PX = 50


@dataclass(frozen=True)
class BoxCurves:
    """The share of frames that pass each threshold; or from `passed_thresholds`, whether each frame does."""

    success: Array
    precision: Array
    normalised_precision: Array
    """The centre's error is a share of the true box's size."""

    @staticmethod
    def mean(sequences: "list[BoxCurves]") -> "BoxCurves":
        """Sequences weigh the same, whatever their length."""
        columns = zip(*(vars(curves).values() for curves in sequences), strict=True)
        return BoxCurves(*(np.mean(column, axis=0) for column in columns))

    def __str__(self) -> str:
        return "success {:.4f}  precision at 20 px {:.4f}, at 50 px {:.4f}".format(*self.metrics().values())

    def metrics(self) -> dict[str, float]:
        return {
            "success": float(self.success.mean()),
            "precision_20": float(self.precision[PRECISION_PX]),
            "precision_50": float(self.precision[WIDE_PRECISION_PX]),
        }


def passed_thresholds(found: Array, truth: Array) -> BoxCurves:
    """Judge (frames, 4) boxes, of which the first is the one that was given. An absent target passes none."""
    found = np.vstack([truth[:1], found[1:]])
    truth = np.where(present(truth)[:, None], truth, np.nan)
    errors = centres(found) - centres(truth)
    distances = np.linalg.norm(errors, axis=1)
    shares = np.linalg.norm(errors / truth[:, 2:], axis=1)
    return BoxCurves(
        iou(found, truth)[:, None] > OVERLAP_THRESHOLDS,
        distances[:, None] <= DISTANCE_THRESHOLDS_PX,
        shares[:, None] <= NORMALISED_THRESHOLDS,
    )


def score_boxes(found: Array, truth: Array) -> BoxCurves:
    """Score (frames, 4) boxes. The first is the one that was given; absent frames are left out."""
    visible = present(truth)
    return BoxCurves(
        *(passed[visible].mean(axis=0) for passed in vars(passed_thresholds(found, truth)).values())
    )
