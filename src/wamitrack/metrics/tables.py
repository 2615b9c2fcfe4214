"""Scoring a whole table of detections."""

import numpy as np

from wamitrack.metrics.detections import DetectionCounts, Verdicts, judge
from wamitrack.tables import PointTable


def judge_frame(
    found: PointTable, truth: PointTable, number: int, radius: float, score_all: bool = False
) -> Verdicts:
    """Unless `score_all`, a detection on a stationary vehicle is neither right nor wrong."""
    labels = truth.in_frame(number)
    wanted = labels.moving | score_all
    return judge(found.in_frame(number).xy, labels.xy[wanted], labels.xy[~wanted], radius)


def score_detections(
    found: PointTable, truth: PointTable, radius: float, score_all: bool = False
) -> DetectionCounts:
    """Pool the counts of every frame that either table has."""
    frames = np.union1d(found.frame, truth.frame)
    return sum((judge_frame(found, truth, n, radius, score_all).counts for n in frames), DetectionCounts())
