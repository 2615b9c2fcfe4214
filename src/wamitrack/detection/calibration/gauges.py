"""How large a detected thing is and how far it moves, from a clip's pixels and with no network."""

import cv2
import numpy as np

from wamitrack.arrays import Array

# Motorway traffic moves this far in a second at the working scale.
LONGEST_STEP_PX = 28
# A car and a little of its road lie within this reach of its centre.
CAR_REACH_PX = 4
# A lorry does within this one.
LORRY_REACH_PX = 16
# The clips that are measured have the detection at this pixel, in their middle.
CENTRE = LONGEST_STEP_PX + CAR_REACH_PX
CLIP_PX = 2 * CENTRE + 1
# A thing's outline is where its contrast falls to this share of its peak.
OUTLINE_SHARE = 0.4
# That peak lies this near to its centre.
PEAK_REACH_PX = 2
# The area within a car's outline, shadow included.
CAR_SQUARE_METRES = 7.35
# What blur adds to the area of anything.
BLUR_SQUARE_PX = 4.3


def outline_area(clip: Array) -> float:
    """Return how many pixels the thing in the middle of a (frames, CLIP_PX, CLIP_PX) clip covers."""
    near, middle = _around(clip, LORRY_REACH_PX), len(clip) // 2
    ground = np.median(np.delete(near, middle, axis=0), axis=0)
    contrast = cv2.GaussianBlur(np.abs(near[middle] - ground), (3, 3), 0.6)
    core = _around(contrast, PEAK_REACH_PX)
    _, blobs = cv2.connectedComponents((contrast >= OUTLINE_SHARE * core.max()).view(np.uint8))
    return float((blobs == _around(blobs, PEAK_REACH_PX).flat[core.argmax()]).sum())


def gsd_of_cars(area_px: float) -> float:
    """Return the metres per pixel at which a car's outline covers so many pixels."""
    return float(np.sqrt(CAR_SQUARE_METRES / max(area_px - BLUR_SQUARE_PX, 1)))


def step(clip: Array) -> tuple[float, float]:
    """Return how many pixels the thing moves from frame to frame, and how steadily, from -1 to 1.

    The difference of two frames holds no still ground, and travels with a vehicle however slow it is.
    It must be found as far back in one pair as ahead in another, which a neighbour in the lane seldom is.
    """
    middle = len(clip) // 2
    earlier, now, later = np.diff(clip[middle - 2 : middle + 2], axis=0)
    back, ahead = (
        cv2.matchTemplate(change, _around(now, CAR_REACH_PX), cv2.TM_CCOEFF_NORMED)
        for change in (earlier, later)
    )
    _, steadiness, _, best = cv2.minMaxLoc((back[::-1, ::-1] + ahead) / 2)
    return float(np.hypot(*np.subtract(best, LONGEST_STEP_PX))), steadiness


def _around(pixels: Array, reach: int) -> Array:
    centre = pixels.shape[-1] // 2
    return pixels[..., centre - reach : centre + reach + 1, centre - reach : centre + reach + 1]
