"""A shot as the stabiliser sees it."""

import math

from wamitrack.data.resolution import Resolution

# Metres per pixel. Frames are placed to a small part of a pixel, so finer ones gain nothing.
FINEST_USEFUL_GSD = 0.4
# A frame is not shrunk to fewer pixels than this, so that enough of them lie on the ground between vehicles.
FEWEST_PIXELS = 120_000
# Nor does it keep more than this, which bounds the time and the memory.
MOST_PIXELS = 2_200_000


def ground_scale(resolution: Resolution, size: tuple[int, int]) -> float:
    """Return the working scale for the stabiliser's shots, given the width and height of the part read."""
    pixels = size[0] * size[1]
    wanted = min(FINEST_USEFUL_GSD / resolution.gsd, math.sqrt(pixels / FEWEST_PIXELS))
    return 1 / max(math.floor(wanted), math.ceil(math.sqrt(pixels / MOST_PIXELS)), 1)
