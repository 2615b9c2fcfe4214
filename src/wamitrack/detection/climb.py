"""Noticing that the camera's height changes, from the motions that a scan has measured anyway.

Their errors add up, so this only says whether the heights are worth measuring, which `heights.py` does.
"""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.clips import ClipBuilder

# Heights within this factor of the first all suit one scale.
STEADY_RATIO = 1.2


@dataclass(frozen=True)
class Climb:
    """What one clip shows, in logarithms of the height over the reference frame's."""

    per_frame: float = 0.0
    ahead: float = 0.0
    """At the clip's last frame."""

    @staticmethod
    def of(builder: ClipBuilder) -> "Climb":
        index = builder.views[builder.middle].index
        view = max(builder.views, key=lambda view: (bool(view.path), view.index))
        if not view.path:
            return Climb()
        change = sum(math.log(height_ratio(step.homography, view.frame.size)) for step in view.path)
        return Climb(change / (view.index - index), change if view.index > index else 0.0)


def height_ratio(homography: Array, size: tuple[int, int]) -> float:
    """Return the camera's height after a motion over its height before. Zooming out counts as climbing.

    A tilted camera that flies level sees the ground grow too, so the change in scale will not do. Between
    calibrated views the ratio is the determinant, once the middle singular value is 1. A level flight
    gives 1 at any focal length, so a usual one is assumed.
    """
    (width, height), focal = size, max(size)
    camera = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    largest, middle, least = np.linalg.svd(np.linalg.solve(camera, homography @ camera), compute_uv=False)
    return float(largest * least / middle**2)
