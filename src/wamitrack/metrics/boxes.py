"""Success and precision of one followed target."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import centres, overlaps, present

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS_PX = np.arange(51)


@dataclass(frozen=True)
class BoxCurves:
    """The share of frames that pass each threshold."""

    success: Array
    precision: Array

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
    distances = np.linalg.norm(centres(found) - centres(truth), axis=1)
    return BoxCurves(
        (overlaps(found, truth)[:, None] > OVERLAP_THRESHOLDS).mean(axis=0),
        (distances[:, None] <= DISTANCE_THRESHOLDS_PX).mean(axis=0),
    )
