"""Changing how a sample's crops look: colour, exposure, blur and compression."""

import cv2
import numpy as np

from wamitrack.arrays import Array

from .pair_scenes import RECENT, TargetCrop

# Blue's, green's and red's parts in grey.
GREY_WEIGHTS = (0.114, 0.587, 0.299)
# Contrast is changed about this grey level.
PIVOT = 110.0


def restyled(
    views: list[TargetCrop], target_px: float, rng: np.random.Generator, blurred_share: float
) -> list[TargetCrop]:
    """Give all the views one change of colour, and each a small one of its own.

    It is one matrix for each crop: albumentations' transforms took as long as the network's step.
    """
    shuffled, grey, dimmed, inverted = rng.random(4) < (0.25, 0.12, 0.5, 0.03)
    blurred, compressed, mirrored, transposed = rng.random(4) < (blurred_share, 0.2, 0.5, 0.2)
    colours = np.tile(GREY_WEIGHTS, (3, 1)) if grey else np.eye(3)[rng.permutation(3) if shuffled else ...]
    contrast = (rng.uniform(0.4, 1.25) if dimmed else 1) * (-1 if inverted else 1)
    level = PIVOT * abs(contrast) + rng.uniform(-20, 50) if dimmed else PIVOT
    # A target of few pixels is blurred when it is enlarged, and it may grow or shrink between views.
    blur = blurred * rng.uniform(0.3, 2.0) * target_px / 32
    result = []
    for role, view in enumerate(views):
        noise = rng.normal(size=6) * (0.4 if role == RECENT else 1) * rng.random()
        gains = contrast * np.exp(0.2 * noise[0] + (0 if grey else 0.04) * noise[1:4])
        matrix = np.column_stack([colours * gains[:, None], level + 18 * noise[4] - PIVOT * gains])
        crop, box = cv2.transform(view.crop, matrix), view.box
        if sigma := blur * np.exp(noise[5] * (0.25 if role else 0.7)):
            crop = cv2.GaussianBlur(crop, (2 * int(2 * sigma + 1) + 1,) * 2, sigma)
        if role != RECENT and rng.random() < 0.06:
            crop = cv2.blur(crop, rng.permutation([1, rng.choice([3, 5, 7])]).tolist())
        if role != RECENT and compressed:
            crop = _compressed(crop, max(1.5 * sigma, 1), int(rng.integers(35, 90)))
        if mirrored:
            crop, box = cv2.flip(crop, 1), np.array([len(crop) - box[0] - box[2], *box[1:]])
        if transposed:  # people stand upright and cars lie flat, but targets may do either
            crop, box = cv2.transpose(crop), box[[1, 0, 3, 2]]
        result.append(TargetCrop(crop, box))
    return result


def _compressed(crop: Array, enlargement: float, quality: int) -> Array:
    """Add the artefacts of footage that was compressed before it was enlarged."""
    small = cv2.resize(crop, (round(len(crop) / enlargement),) * 2)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), crop.shape[:2])
