"""A frame as the detector sees it: grey, at the working scale, with robust statistics."""

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window

# Enough pixels to fix a percentile, and few enough to cost nothing on a city-sized frame.
STATISTICS_SAMPLE = 20_000
# Resampling softens a frame, so it is not done for a gain smaller than this.
LEAST_USEFUL_SHRINK = 0.9
# A frame with more pixels than this, such as 1920 x 1080, takes long to shrink.
HALVED_FIRST_PX = 2_000_000
# A frame is halved so many rows at a time, which spares a second copy of a city.
STRIP_ROWS = 1024
# Footage is worked with its detail up to this many times the detail's own scale: 0.45 m, for 0.3 m.
COARSEST_DETAIL = 1.5
# Detail has twice the working resolution and is never enlarged, so it needs a frame shrunk this far.
DETAIL_SCALE = 0.5
# A frame with a shorter side than this, at the working scale, is refused.
SMALLEST_SIDE_PX = 16
# What signed and float rasters usually hold where they have no data, even if they do not say so.
NO_DATA_VALUES = (-9999, -32768)
# With fewer grey levels than this in a sample, their spacing cannot be told.
FEWEST_LEVELS = 16
# A codec changes a repeated frame by less than this share of its contrast, and a car that moves by more.
REPEAT_TOLERANCE = 0.02
# Where the darkest ground is this near to 0, as a share of the contrast, blacks have been clipped.
CLIPPED_BLACK = 0.015


def to_grey(image: Array) -> Array:
    """Return a grey, BGR or BGRA image as one band of uint8, uint16 or finite float32."""
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (3, 4))):
        raise InputError(f"an image must be grey or BGR, (height, width[, 3]); got shape {image.shape}")
    if image.dtype not in (np.uint8, np.uint16):
        image = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
    if image.dtype == np.float32 and image.min() <= max(NO_DATA_VALUES):
        image[np.isin(image, NO_DATA_VALUES) | (image < -1e30)] = 0
    if image.dtype != np.uint8:
        image = _restore_8_bits(image)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _restore_8_bits(image: Array) -> Array:
    """Bring 8-bit footage that was saved deeper back to 8 bits, so that it gives the very same results."""
    stride = math.ceil(math.sqrt(image.size / STATISTICS_SAMPLE))
    levels = np.unique(image[::stride, ::stride]).astype(float)
    if not FEWEST_LEVELS <= len(levels) <= 256 or levels[0] < 0:
        return image
    step = levels[-1] / round(levels[-1] / np.diff(levels).min())
    is_even = np.abs(levels / step - np.rint(levels / step)).max() < 0.01
    return cv2.convertScaleAbs(image, alpha=1 / step) if is_even and image.max() < 255.5 * step else image


def stretched(image: Array) -> Array:
    """Return an image of any depth as uint8 that spans the whole range. No data stays 0."""
    if image.dtype.kind not in "iu":
        image = np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
    step = math.ceil(math.sqrt(image.size / (10 * STATISTICS_SAMPLE)))
    sample = image[::step, ::step]
    low, high = np.percentile(sample[sample != 0] if sample.any() else sample, [0.1, 99.9]).tolist()
    gain = 255 / (high - low or 1)
    source = image if image.dtype in (np.uint8, np.uint16, np.float32) else image.astype(np.float32)
    picture = cv2.addWeighted(source, gain, source, 0, -low * gain, dtype=cv2.CV_8U)
    return np.asarray(picture * (image != 0) if low < 0 else picture)


def working_scale(gsd: float | None, working_gsd: float | None, detail_gsd: float | None = None) -> float:
    """Return the factor that brings footage to the scale a model likes. It never enlarges.

    A model with a `detail_gsd` works fine footage at half the resolution that it reads detail at.
    """
    if gsd and detail_gsd and round(gsd / detail_gsd, 6) <= COARSEST_DETAIL:
        return DETAIL_SCALE * min(gsd / detail_gsd, 1)
    scale = gsd / working_gsd if gsd and working_gsd else 1.0
    return scale if scale < LEAST_USEFUL_SHRINK else 1.0


def has_detail(scale: float) -> bool:
    """Whether footage that is shrunk by this still has pixels to give at twice the working scale."""
    return scale <= DETAIL_SCALE


def shrunk(pixels: Array, scale: float) -> Array:
    if scale == 1:
        return pixels
    # Only halving is vectorised, so a large frame shrinks in a third of the time if it is halved first.
    if scale <= 1 / 4 and pixels.size > HALVED_FIRST_PX and not any(side % 2 for side in pixels.shape[:2]):
        return shrunk(shrunk(pixels, 1 / 2), 2 * scale)
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _halved(pixels: Array) -> Array:
    """Smooth them first, since averaging alone aliases: still ground would flicker as the camera moves."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    even, halved = pixels[: 2 * height, : 2 * width], np.empty((height, width), pixels.dtype)
    for top in range(0, height, STRIP_ROWS):
        strip, above = halved[top : top + STRIP_ROWS], min(top, 1)
        smooth = cv2.GaussianBlur(even[2 * top - above : 2 * (top + len(strip)) + 1], (3, 3), 0)
        cv2.resize(smooth[above:][: 2 * len(strip)], strip.shape[::-1], strip, interpolation=cv2.INTER_AREA)
    return halved


class Frame:
    """Grey pixels in their own depth. `(pixels - centre) / spread` is the same at any depth."""

    detail: Array | None = None
    """The pixels at twice the working scale, if they were asked for and the footage has them."""

    def __init__(self, image: Array, scale: float = 1.0, detailed: bool = False) -> None:
        self._shrink(to_grey(image), scale, detailed)

    @staticmethod
    def copied(image: Array) -> "Frame":
        """Return one at full size that shares no memory with the image, whose buffer a camera may reuse."""
        image = np.asarray(image)
        grey = to_grey(image)
        frame = Frame.__new__(Frame)
        frame._shrink(grey.copy() if np.may_share_memory(grey, image) else grey, 1, False)
        return frame

    def shrunk_to(self, scale: float, detailed: bool = False) -> "Frame":
        """Return what `Frame(image, ...)` gives. This frame must be at that scale already, or at 1."""
        if scale == self.scale:
            return self
        frame = Frame.__new__(Frame)
        frame._shrink(self.pixels, scale, detailed)
        return frame

    def cropped(self, window: Window) -> "Frame":
        """Return a part, in this frame's pixels, as a frame of its own."""
        frame = Frame.__new__(Frame)
        frame._hold(window.cut(self.pixels), self.scale)
        if self.detail is not None:
            frame.detail = Window(*(2 * each for each in astuple(window))).cut(self.detail)
        return frame

    def _shrink(self, pixels: Array, scale: float, detailed: bool) -> None:
        if min(pixels.shape) * scale < SMALLEST_SIDE_PX:
            raise InputError(
                f"a frame of {pixels.shape[1]}x{pixels.shape[0]} px is too small"
                + (f" once shrunk to {scale:.2g} of its size for its gsd" if scale < 1 else "")
                + f"; {SMALLEST_SIDE_PX} px a side are needed"
            )
        if detailed and has_detail(scale):
            self.detail = shrunk(pixels, scale / DETAIL_SCALE)
            self._hold(shrunk(self.detail, DETAIL_SCALE), scale)
        else:
            self._hold(shrunk(pixels, scale), scale)

    def _hold(self, pixels: Array, scale: float) -> None:
        self.pixels = pixels
        self.scale = scale
        self._reduced = {1: pixels}
        self._derived: dict[tuple[Callable[[Array], Array], int], Array] = {}

    @cached_property
    def detail_frame(self) -> "Frame":
        """The detail as a frame of its own. There must be some."""
        assert self.detail is not None
        return Frame(self.detail)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def centre(self) -> float:
        return self.percentiles[1]

    @property
    def spread(self) -> float:
        return self.percentiles[2] - self.percentiles[0] or 1.0

    @property
    def zero_is_no_data(self) -> bool:
        """False for footage so dark that its ground reaches 0 too."""
        return not 0 <= self.percentiles[0] < CLIPPED_BLACK * self.spread

    @property
    def is_blank(self) -> bool:
        """Whether it is of one shade, and no picture of anything."""
        return self.percentiles[0] == self.percentiles[2]

    def repeats(self, other: "Frame") -> bool:
        """Whether this is the same picture again, as a stalled camera or a change of rate gives."""
        if self.pixels.shape != other.pixels.shape or self.pixels.dtype != other.pixels.dtype:
            return False
        if self.is_blank:
            return False
        tolerance = REPEAT_TOLERANCE * self.spread
        step = math.ceil(max(self.size) / 48)
        # Nearly all frames differ on this sample, which spares a large one from being read whole.
        if cv2.absdiff(self.pixels[::step, ::step], other.pixels[::step, ::step]).max() > 3 * tolerance:
            return False
        return cv2.norm(self.reduced(2), other.reduced(2), cv2.NORM_INF) <= tolerance

    def reduced(self, reduction: int) -> Array:
        """Return the pixels smoothed and shrunk by `reduction`, a power of two."""
        if reduction not in self._reduced:
            self._reduced[reduction] = _halved(self.reduced(reduction // 2))
        return self._reduced[reduction]

    def derived(self, derive: Callable[[Array], Array], reduction: int) -> Array:
        """Return `derive` of the reduced and normalised pixels, computed once."""
        if (derive, reduction) not in self._derived:
            normalised = (self.reduced(reduction).astype(np.float32) - self.centre) / self.spread
            self._derived[derive, reduction] = derive(normalised)
        return self._derived[derive, reduction]

    @cached_property
    def percentiles(self) -> list[float]:
        """The 1st, the 50th and the 99th."""
        step = math.ceil(math.sqrt(self.pixels.size / STATISTICS_SAMPLE))
        sample = self.pixels[::step, ::step].ravel()
        # Exact zeros are the border around a stabilised or mosaicked frame.
        ground = np.sort(sample[sample != 0] if sample.any() else sample)
        return [float(ground[int(share * len(ground))]) for share in (0.01, 0.5, 0.99)]
