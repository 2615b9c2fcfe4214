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

# Where the pairs are taken, as shares of the way through, in the order that they are tried.
SAMPLED_AT = (0.5, 0, 1, 0.25, 0.75, 0.125, 0.875)
# One verdict leads the other by this many pairs, and no more are decoded.
CLEAR_LEAD = 2
# This much of a huge raster tells as much as the whole.
LARGEST_PART = Window(0, 0, 8192, 8192)
# Frames that were cut to a registered area may differ in size by this share.
SIZE_TOLERANCE = 0.05
# The longer side. So small that the parallax between two frames hardly shows.
THUMBNAIL_PX = 400
# The strongest corners of a busy road are on its traffic, so weak ones are needed too.
MOST_CORNERS = 2000
# Two frames differ little in scale.
ZOOM_LEVELS = 2
# Up to about ten agree on one motion by chance.
FEWEST_AGREEING = 20


def are_stills(folders: list[list[Path]]) -> bool:
    """Whether most of the pictures, which are in order, do not follow on from the one before."""
    pairs = [pair for pictures in folders for pair in itertools.pairwise(pictures)]
    lead = 0
    for place in dict.fromkeys(round(share * (len(pairs) - 1)) for share in SAMPLED_AT if pairs):
        lead += {False: 1, None: 0, True: -1}[_follows(*pairs[place])]
        if abs(lead) == CLEAR_LEAD:
            break
    return lead > 0


def _follows(first: Path, second: Path) -> bool | None:
    """Return None if one is unreadable or featureless."""
    if re.sub(r"\d+", "#", first.stem.casefold()) != re.sub(r"\d+", "#", second.stem.casefold()):
        return False
    try:
        before, after = (read_image(path, LARGEST_PART) for path in (first, second))
    except InputError:
        return None
    if not np.allclose(before.shape[:2], after.shape[:2], rtol=SIZE_TOLERANCE):
        return False
    agreeing = _agreeing_corners(_thumbnail(before), _thumbnail(after))
    return None if agreeing is None else agreeing >= FEWEST_AGREEING


def _agreeing_corners(before: Array, after: Array) -> int | None:
    """Count the matched corners that one shift, turn and zoom explain."""
    orb = cv2.ORB.create(MOST_CORNERS, nlevels=ZOOM_LEVELS)
    (sources, known), (targets, sought) = (orb.detectAndCompute(image, None) for image in (before, after))
    if min(len(sources), len(targets)) < 2 * FEWEST_AGREEING:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(known, sought)
    if len(matches) < FEWEST_AGREEING:
        return 0
    points = np.array([(sources[match.queryIdx].pt, targets[match.trainIdx].pt) for match in matches])
    return int(cv2.estimateAffinePartial2D(points[:, 0].copy(), points[:, 1].copy())[1].sum())


def _thumbnail(image: Array) -> Array:
    image = image if image.dtype in (np.uint8, np.uint16) else np.nan_to_num(image.astype(np.float32))
    size = [max(side * THUMBNAIL_PX // max(image.shape), 1) for side in image.shape[1::-1]]
    grey = np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_AREA)).mean(axis=2)
    # By rank, so that dark, hazy and 16-bit frames all have corners.
    ranks = np.searchsorted(np.sort(grey, axis=None), grey)
    return np.asarray(ranks * 256 // grey.size, np.uint8)
