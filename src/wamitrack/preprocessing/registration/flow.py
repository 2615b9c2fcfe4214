"""Following points between two nearly aligned images, and fitting a homography to them."""

import cv2
import numpy as np

from wamitrack.arrays import Array

# The side of the window that is followed: more than a car, so that the ground around one outvotes it.
WINDOW_PX = 15
# Fewer pairs than this may agree by chance.
FEWEST_INLIERS = 8
# With fewer points, the perspective terms fit noise and throw the frame's corners off.
FEWEST_FOR_PERSPECTIVE = 40


def lucas_kanade(a: Array, b: Array, start: Array, levels: int) -> tuple[Array, Array]:
    """Return where (n, 2) points of `a` are in `b`, and which of them were found."""
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        a,
        b,
        start.astype(np.float32),
        np.empty(0, np.float32),
        winSize=(WINDOW_PX, WINDOW_PX),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01),
    )
    return end.reshape(-1, 2), found.ravel() == 1


def fit_homography(start: Array, end: Array, tolerance_px: float = 0.7) -> Array | None:
    """Return the homography that most of the pairs agree on, or None if too few do."""
    if len(start) < FEWEST_INLIERS:
        return None
    if len(start) >= FEWEST_FOR_PERSPECTIVE:
        # USAC drops a bad sample after a few points. Plain RANSAC takes ten times as long where few agree.
        homography, inliers = cv2.findHomography(start, end, cv2.USAC_DEFAULT, tolerance_px)
        if homography is not None and inliers.sum() >= FEWEST_FOR_PERSPECTIVE:
            return np.asarray(homography)
    similarity, inliers = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=tolerance_px)
    if similarity is None or inliers.sum() < FEWEST_INLIERS:
        return None
    return np.vstack([similarity, [0, 0, 1]])
