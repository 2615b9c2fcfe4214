"""The camera's motion between two frames, cheaply enough to ask of any frame."""

import functools

import cv2
import numpy as np

from wamitrack.arrays import Array

# Width and height in pixels: enough to place a shift within a search field.
THUMBNAIL = (128, 72)
# Under this, the correlation's peak is no better than one between unrelated frames.
LEAST_RESPONSE = 0.08


def thumbnail(image: Array) -> Array:
    return cv2.resize(image, THUMBNAIL, interpolation=cv2.INTER_LINEAR)


def camera_shift(before: Array, after: Array, frame_size: Array) -> Array | None:
    """Return how far the scene moved between two thumbnails, in frame pixels, if it can be told."""
    greys = (
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image for image in (before, after)
    )
    a, b = (cv2.blur(grey.astype(np.float32), (2, 2)) - np.float32(grey.mean()) for grey in greys)
    shift, response = cv2.phaseCorrelate(a, b, _window())
    return np.array(shift) * frame_size / THUMBNAIL if response > LEAST_RESPONSE else None


@functools.cache
def _window() -> Array:
    return np.sqrt(cv2.createHanningWindow(THUMBNAIL, cv2.CV_32F).clip(0))
