"""Footage of flat ground, from cameras whose every pose is known."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from wamitrack.geometry.pixels import translation

SIZE = (160, 120)


@cache
def land(seed):
    rng = np.random.default_rng(seed)
    octaves = [rng.standard_normal((side, side), np.float32) for side in (50, 170, 400)]
    return 128 + 20 * sum(
        cv2.resize(octave, (1200, 1200), interpolation=cv2.INTER_CUBIC) for octave in octaves
    )


def camera(x=0.0, y=0.0, height=1.0, yaw=0.0, pitch=0.0, roll=0.0, focal=1.0, size=SIZE):
    """From the land's pixels to the frame's. At height 1 they are of one size."""
    lens = translation((size[0] - 1) / 2, (size[1] - 1) / 2) * (focal * size[0], focal * size[0], 1)
    turn = Rotation.from_euler("zxy", [yaw, -pitch, roll], degrees=True).as_matrix()
    return lens @ turn @ [[1, 0, -600 - x], [0, 1, -600 - y], [0, 0, height * SIZE[0]]]


def film(views, seed=0, size=SIZE):
    rng = np.random.default_rng(1)
    images = (cv2.warpPerspective(land(seed), view, size, borderMode=cv2.BORDER_WRAP) for view in views)
    return [(image + rng.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8) for image in images]


def shaking(count, **pose):
    return [
        camera(3 * np.sin(n * 0.9), 3 * np.cos(n * 0.7), yaw=0.6 * np.sin(n), **pose) for n in range(count)
    ]
