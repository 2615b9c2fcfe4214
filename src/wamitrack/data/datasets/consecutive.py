"""Telling a sequence's frames from a set of stills, since YOLO, COCO and CVAT label both alike."""

import itertools
import re
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.images import read_image
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window

SAMPLED_PAIRS = 7
# This much of a huge raster tells as much as the whole.
LARGEST_PART = Window(0, 0, 8192, 8192)
# Frames that were cut to a registered area may differ in size by this share.
SIZE_TOLERANCE = 0.05
# So small that the parallax and the turn between two frames hardly show.
THUMBNAIL_PX = 128
# The peak of a phase correlation, in standard deviations. Chance gives about 6, and real frames over 25.
LEAST_PEAK = 15


def are_stills(folders: list[list[Path]]) -> bool:
    """Whether most of the pictures, which are in order, do not follow on from the one before."""
    pairs = [pair for pictures in folders for pair in itertools.pairwise(pictures)]
    places = np.unique(np.linspace(0, len(pairs) - 1, min(SAMPLED_PAIRS, len(pairs))).round().astype(int))
    verdicts = [_follows(*pairs[place]) for place in places]
    return verdicts.count(False) > verdicts.count(True)


def _follows(first: Path, second: Path) -> bool | None:
    """Return None if one is unreadable or blank."""
    if re.sub(r"\d+", "#", first.stem.casefold()) != re.sub(r"\d+", "#", second.stem.casefold()):
        return False
    try:
        images = [read_image(path, LARGEST_PART) for path in (first, second)]
    except InputError:
        return None
    if not np.allclose(*(image.shape[:2] for image in images), rtol=SIZE_TOLERANCE):
        return False
    before, after = map(_thumbnail, images)
    return correlation_peak(before, after) >= LEAST_PEAK if before.any() and after.any() else None


def correlation_peak(before: Array, after: Array) -> float:
    spectrum = np.fft.rfft2(before) * np.fft.rfft2(after).conj()
    surface = np.fft.irfft2(np.exp(1j * np.angle(spectrum)))
    return float(surface.max() / surface.std())


def _thumbnail(image: Array) -> Array:
    size = (THUMBNAIL_PX, THUMBNAIL_PX)
    image = image if image.dtype in (np.uint8, np.uint16) else np.nan_to_num(image.astype(np.float32))
    grey = np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_AREA)).mean(axis=2)
    return np.asarray((grey - grey.mean()) * np.outer(*map(np.hanning, size)))
