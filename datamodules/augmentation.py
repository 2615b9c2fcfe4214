"""Augmenting a clip: one geometry for all its frames, masks and points."""

from dataclasses import dataclass, replace

import albumentations
import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.objectives.batches import ClipOrigin

# A clip that will be turned and shrunk is cut this many times larger, so that its corners are seldom empty.
ROOM_TO_TURN = 1.75
# The least and the most that a clip is magnified: the error of a scale that was only measured.
ZOOMS = (0.68, 1.4)
# Logarithms of the least and the most by which the contrast is multiplied. Other cameras are mostly duller.
LOG_GAINS = (-0.9, 0.35)
# One camera's contrast varies only with the scene.
GENTLE_LOG_GAINS = (-0.4, 0.4)


@dataclass(frozen=True)
class LabelledClip:
    frames: Array
    """(frames, size, size)."""
    masks: Array
    """(answered frames + 1, size, size): where each is valid, then where all is labelled."""
    vehicles: Vehicles
    frame_of: Array
    """Which answered frame each vehicle is in."""
    origin: ClipOrigin | None = None
    ignored: Array | None = None
    """(answered frames, size, size): pixels that would be valid, but for an ignored region."""


class ClipAugmenter:
    """Flips and quarter turns; with `resample`, any angle and zoom too. Then contrast and noise.

    A `gentle` one only flips, and changes the contrast a little, which leaves a sensor's faults as they are.
    """

    def __init__(self, size: int, resample: bool, gentle: bool = False) -> None:
        self.size = size
        resample = resample and not gentle
        self.log_gains = GENTLE_LOG_GAINS if gentle else LOG_GAINS
        self.input_size = round(size * ROOM_TO_TURN / 2) * 2 if resample else size
        steps = [_flips() if gentle else albumentations.D4(p=1)]
        if resample:
            turn = albumentations.Affine(
                ZOOMS, rotate=(-45, 45), keep_ratio=True, interpolation=cv2.INTER_LINEAR, p=0.6
            )
            steps += [turn, albumentations.CenterCrop(size, size)]
        self.geometry = albumentations.Compose(
            steps, keypoint_params=albumentations.KeypointParams("xy", remove_invisible=False)
        )
        self.noise = 0.012 if resample else 0

    def __call__(self, clip: LabelledClip, rng: np.random.Generator) -> LabelledClip:
        self.geometry.set_random_seed(int(rng.integers(2**31)))
        # Frames travel as channels. Two extra points, a pixel apart, measure the zoom.
        result = self.geometry(
            image=np.ascontiguousarray(clip.frames.transpose(1, 2, 0)),
            mask=np.ascontiguousarray(clip.masks.transpose(1, 2, 0), np.uint8),
            keypoints=np.vstack([clip.vehicles.xy, [[0, 0], [1, 0]]]).astype(np.float32),
        )
        points = np.asarray(result["keypoints"], float)
        zoom = np.linalg.norm(points[-1] - points[-2])
        vehicles = replace(clip.vehicles, xy=points[:-2], length_px=clip.vehicles.length_px * zoom)
        # A clip's contrast depends on what else its frame shows, which a crop knows nothing of.
        frames = result["image"].transpose(2, 0, 1)
        gain = np.float32(np.exp(rng.uniform(*self.log_gains)))
        offset = np.float32(rng.normal(0, 0.1))
        if self.noise:  # albumentations would add the same noise to every frame
            noise = rng.standard_normal(frames.shape, np.float32)
            frames = frames + noise * np.float32(rng.uniform(0, self.noise))
        frames = frames * gain + offset
        return LabelledClip(frames, result["mask"].transpose(2, 0, 1) > 0, vehicles, clip.frame_of)


def _flips() -> albumentations.OneOf:
    """Every step of a `Compose` gets the same seed, so two flips in a row would always go together."""
    flips = [albumentations.HorizontalFlip(p=1), albumentations.VerticalFlip(p=1)]
    return albumentations.OneOf([*flips, albumentations.Sequential(flips, p=1)], p=0.75)
