"""A frame's detections on the ground plane, as the stages of tracking pass them along."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.oriented_boxes import unknown_sizes
from wamitrack.tracking.columns import ColumnTable

NO_TRACKLET = -1


@dataclass
class Measurements(ColumnTable):
    detected: Array
    """(n, 2): where each was detected, in metres."""
    position: Array
    """The same, until the look-ahead takes out an error that the whole frame shares."""
    noise: Array
    """The variance of a position on each axis, in square metres."""
    score: Array
    moving: Array
    """What the detector says."""
    stationary: Array
    """What the detector says, until the look-ahead adds what the frames around say."""
    tracklet: Array
    """The id of the tracklet that the look-ahead put each in, or `NO_TRACKLET`."""
    box: Array
    """(n, 3) apparent sizes, as `LocalViews` gives them; NaN for a point."""
    clipped: Array
    """True where the box reaches the edge of the view."""

    @property
    def has_boxes(self) -> bool:
        return not np.isnan(self.box[:, 0]).all()

    @staticmethod
    def of(position: Array, noise: Array, score: Array, moving: Array) -> "Measurements":
        moving = np.array(moving, bool)
        tracklet = np.full(len(position), NO_TRACKLET)
        unboxed = unknown_sizes(len(position)), np.zeros(len(position), bool)
        return Measurements(
            position, position, noise, np.array(score, float), moving, ~moving, tracklet, *unboxed
        )


@dataclass(frozen=True)
class MeasuredFrame:
    """The measurements of one frame, and its time."""

    seconds: float
    measurements: Measurements
