"""A shot as the stabiliser sees it."""

import math
from functools import cached_property

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.geometry.pixels import scaling, transform
from wamitrack.preprocessing.frames import SMALLEST_SIDE_PX, Frame
from wamitrack.preprocessing.shots import Shot

# Metres per pixel. Frames are placed to a small part of a pixel, so finer ones gain nothing.
FINEST_USEFUL_GSD = 0.4
# A frame is not shrunk to fewer pixels than this, so that enough of them lie on the ground between vehicles.
FEWEST_PIXELS = 120_000
# Nor does it keep more than this, which bounds the time and the memory.
MOST_PIXELS = 2_200_000
# The coarsest level keeps at least this many pixels on its shorter side.
COARSEST_SIDE_PX = 48
# Smoothing makes the picture nearly linear over a pixel, which alignment by gradients assumes.
SMOOTHING_PX = 1.0
# Deeper footage is held as 8 bits, with its 1st to 99th percentile over this many grey levels.
CONTRAST_LEVELS = 200


def ground_scale(resolution: Resolution, size: tuple[int, int]) -> float:
    """Return the working scale for the stabiliser's shots, given the width and height of the part read."""
    pixels = size[0] * size[1]
    wanted = min(FINEST_USEFUL_GSD / resolution.gsd, math.sqrt(pixels / FEWEST_PIXELS))
    reduction = max(math.floor(wanted), math.ceil(math.sqrt(pixels / MOST_PIXELS)))
    return 1 / max(min(reduction, min(size) // SMALLEST_SIDE_PX), 1)


class Pyramid:
    """An 8-bit picture, and smoothed copies that are made when needed. Each level halves the one before."""

    def __init__(self, pixels: Array, to_own: Array) -> None:
        """`to_own` is the homography from these pixels to the whole frame's own."""
        self.pixels = pixels
        self.to_own = to_own
        self.depth = 1 + max(int(math.log2(min(pixels.shape) / COARSEST_SIDE_PX)), 0)
        self._levels: list[Array] = []

    @staticmethod
    def of(shot: Shot) -> "Pyramid":
        frame, reduction = shot.frame, 1
        while frame.pixels.size > MOST_PIXELS * reduction**2:
            reduction *= 2
        pixels = frame.reduced(reduction)
        if pixels.dtype == np.uint8:
            pixels = pixels.copy()  # a live stream may fill the same buffer again
        else:
            gain = CONTRAST_LEVELS / frame.spread
            offset = (255 - CONTRAST_LEVELS) / 2 - gain * frame.percentiles[0]
            pixels = cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=cv2.CV_8U)
        return Pyramid(pixels, shot.to_own @ scaling(reduction))

    @property
    def is_blank(self) -> bool:
        darkest, brightest, *_ = cv2.minMaxLoc(self.pixels)
        return darkest == brightest

    @property
    def pixel_size(self) -> float:
        """In the frame's own pixels."""
        return float(self.to_own[0, 0])

    @cached_property
    def bounds(self) -> Array:
        """The top-left and the bottom-right pixel, in the frame's own."""
        return transform(self.to_own, np.array([(0, 0), np.subtract(self.pixels.shape[::-1], 1)]))

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.pixels)

    def level(self, index: int) -> Array:
        if not self._levels:
            self._levels.append(cv2.GaussianBlur(self.pixels.astype(np.float32), (5, 5), SMOOTHING_PX))
        while len(self._levels) <= index:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[index]

    def level_to_own(self, index: int) -> Array:
        return np.asarray(self.to_own * (2**index, 2**index, 1))
