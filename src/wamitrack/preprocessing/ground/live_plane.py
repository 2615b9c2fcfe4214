"""Poses for a live stream, which must not jump when the key frames' cameras are corrected."""

import math
from dataclasses import dataclass, field

import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.ground.camera import LOG_SCALE, nearest_cameras, similarities

# A correction of tilt or scale is eased in over about this time, so that it looks like no sudden motion.
EASING_SECONDS = 1.0


@dataclass
class LivePlane:
    """The live pose is `shift @ best pose @ bend`."""

    shift: Array = field(default_factory=lambda: np.eye(3))
    """A turn and a translation of the plane. It changes no length, so it can stay for good."""
    bend: Array = field(default_factory=lambda: np.eye(3))
    """The rest of the correction that is still held back."""

    def pose(self, best: Array) -> Array:
        return np.asarray(self.shift @ best @ self.bend)

    def absorb(self, before: Array, after: Array) -> None:
        """Keep the live pose as it is, though the best pose of the same frame has changed."""
        live = self.pose(before)
        cameras = nearest_cameras(np.stack([live, after]))
        cameras[:, LOG_SCALE] = 0
        old, new = similarities(cameras)
        self.shift = old @ np.linalg.inv(new)
        bend = np.linalg.inv(self.shift @ after) @ live
        self.bend = bend / bend[2, 2]

    def ease(self, seconds: float) -> None:
        self.bend = np.eye(3) + (self.bend - np.eye(3)) * math.exp(-seconds / EASING_SECONDS)
