"""Success and precision of one followed target."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.boxes import centres, iou, present

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS_PX = np.arange(51)
NORMALISED_THRESHOLDS = np.linspace(0, 0.5, 51)


@dataclass(frozen=True)
class BoxCurves:
    """The share of frames that pass each threshold."""

    success: Array
    precision: Array
    normalised_precision: Array
    """LaSOT's: the centre's error is a share of the true box's size."""
    mean_overlap: float

    @staticmethod
    def mean(sequences: "list[BoxCurves]") -> "BoxCurves":
        """Sequences weigh the same, whatever their length."""
        columns = zip(*(vars(curves).values() for curves in sequences), strict=True)
        return BoxCurves(*(np.mean(column, axis=0) for column in columns))

    def __str__(self) -> str:
        return "success {:.4f}  precision at 20 px {:.4f}, at 50 px {:.4f}".format(*self.figures().values())

    def figures(self) -> dict[str, float]:
        return {
            "success": float(self.success.mean()),
            "precision_20": float(self.precision[20]),
            "precision_50": float(self.precision[50]),
        }


def score_boxes(found: Array, truth: Array) -> BoxCurves:
    """Score (frames, 4) boxes. The first is the one that was given; absent frames are left out."""
    visible = present(truth)
    found, truth = np.vstack([truth[:1], found[1:]])[visible], truth[visible]
    errors, overlap = centres(found) - centres(truth), np.nan_to_num(iou(found, truth))
    distances, shares = np.linalg.norm(errors, axis=1), np.linalg.norm(errors / truth[:, 2:], axis=1)
    return BoxCurves(
        (overlap[:, None] > OVERLAP_THRESHOLDS).mean(axis=0),
        (distances[:, None] <= DISTANCE_THRESHOLDS_PX).mean(axis=0),
        (shares[:, None] <= NORMALISED_THRESHOLDS).mean(axis=0),
        float(overlap.mean()),
    )
