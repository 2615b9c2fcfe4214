"""Each frame's place on the ground, which is the first frame's pixel grid."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.registration import register
from wamitrack.preprocessing.shots import Shot

log = logging.getLogger(__name__)

# Errors add up at each change of reference, so one is kept while it still shows this share of the view.
LEAST_SHARED = 0.8
# But parallax grows with time, so no longer than this many steps of a clip.
LONGEST_KEPT = 4
# Far from the first frame, small errors of perspective would fold the plane over.
STRONGEST_PERSPECTIVE = 1.5


@dataclass(frozen=True)
class Placed:
    shot: Shot
    to_ground: Array
    """From its working pixels."""
    index: int


class Stabiliser:
    def __init__(self, spacing: int) -> None:
        self.spacing = spacing
        self._reference: Placed | None = None
        self._last: Placed | None = None

    def place(self, shot: Shot) -> Array:
        """Return the homography from the next frame's own pixels to the ground."""
        reference, last = self._reference, self._last
        if reference is None or last is None:
            self._reference = self._last = Placed(shot, shot.to_own, 0)
            return np.eye(3)
        motion = register(shot.frame, reference.shot.frame)
        if motion is None and last is not reference:
            motion = register(shot.frame, last.shot.frame)
            reference = reference if motion is None else last
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * shot.frame.size
        if motion is None:
            log.warning("frame %d does not register, so the camera is taken to have stood still", shot.number)
            to_ground, keep = last.to_ground @ np.linalg.inv(last.shot.to_own) @ shot.to_own, True
        else:
            to_ground = _flattened(reference.to_ground @ motion.homography, corners)
            moved = np.abs(motion.apply(corners) - corners) / shot.frame.size
            keep = (
                moved.max() < 1 - LEAST_SHARED
                and last.index + 1 - reference.index < LONGEST_KEPT * self.spacing
            )
        self._last = Placed(shot, to_ground, last.index + 1)
        self._reference = reference if keep else self._last
        return np.asarray(to_ground @ np.linalg.inv(shot.to_own))


def _flattened(homography: Array, corners: Array) -> Array:
    depths = corners @ homography[2, :2] + homography[2, 2]
    if depths.max() < STRONGEST_PERSPECTIVE * depths.min():
        return np.asarray(homography / depths[0])
    near_middle = (corners[:3] * 0.1 + corners[3] * 0.45).astype(np.float32)
    affine = cv2.getAffineTransform(near_middle, transform(homography, near_middle).astype(np.float32))
    return np.vstack([affine, [0, 0, 1]])
