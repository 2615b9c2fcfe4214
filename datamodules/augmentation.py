"""Augmenting a clip: one geometry for all its frames, masks and points."""

import math
from dataclasses import dataclass

import albumentations
import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry.pixels import scaling
from wamitrack.objectives.batches import ClipOrigin

# A clip that will be turned and shrunk is cut this many times larger, so that its corners are seldom empty.
ROOM_TO_TURN = 1.75
# The least and the most that a clip is magnified: the error of a scale that was only measured.
ZOOMS = (0.68, 1.4)
# Logarithms of the least and the most by which the contrast is multiplied. Other cameras are mostly duller.
LOG_GAINS = (-0.9, 0.35)
# One camera's contrast varies only with the scene.
GENTLE_LOG_GAINS = (-0.4, 0.4)
# A tilted camera shows its near vehicles at twice their size, and only a clip's detail has to cope with that.
DETAIL_ZOOMS = (0.65, 1.9)
# This share of recorded clips with detail stays the right way up, as a tilted camera's view always is.
UPRIGHT_SHARE = 0.5
# Their turn, in degrees, at most.
UPRIGHT_TURN = 12
# This share of clips has its detail softened, or sharpened, as by another lens or codec.
REFOCUSED_SHARE = 0.5
# Noise in the detail, as a share of the contrast, at most.
MOST_DETAIL_NOISE = 0.03
# Three points that tell which affine map was applied.
_PROBES = np.array([[0, 0], [64, 0], [0, 64]], np.float32)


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
    detail: Array | None = None
    """(2 * size, 2 * size): the reference frame at twice the resolution, and NaN beyond its edges."""
    paths: Array | None = None
    """(frames, vehicles, 2): where the reference frame's vehicles are in each frame, or NaN."""


class ClipAugmenter:
    """Flips and quarter turns; with `resample`, any angle and zoom too. Then contrast and noise.

    A `gentle` one only flips, and changes the contrast a little, which leaves a sensor's faults as they are.
    """

    def __init__(self, size: int, resample: bool, gentle: bool = False) -> None:
        self.size = size
        resample = resample and not gentle
        self.log_gains = GENTLE_LOG_GAINS if gentle else LOG_GAINS
        self.input_size = round(size * ROOM_TO_TURN / 2) * 2 if resample else size
        flips = _flips() if gentle else albumentations.D4(p=1)
        self.geometry = self.detail_geometry = self.upright = _compose([flips])
        if resample:
            self.geometry = _compose([flips, *_zoom_and_turn(size, ZOOMS, 45)])
            self.detail_geometry = _compose([flips, *_zoom_and_turn(size, DETAIL_ZOOMS, 45)])
            mirror = albumentations.HorizontalFlip(p=0.5)
            self.upright = _compose([mirror, *_zoom_and_turn(size, DETAIL_ZOOMS, UPRIGHT_TURN, share=1)])
        self.noise = 0.012 if resample else 0
        self.gentle = gentle

    def __call__(self, clip: LabelledClip, rng: np.random.Generator) -> LabelledClip:
        geometry = self.geometry
        if clip.detail is not None:
            geometry = self.upright if rng.random() < UPRIGHT_SHARE else self.detail_geometry
        geometry.set_random_seed(int(rng.integers(2**31)))
        # Frames travel as channels.
        result = geometry(
            image=np.ascontiguousarray(clip.frames.transpose(1, 2, 0)),
            mask=np.ascontiguousarray(clip.masks.transpose(1, 2, 0), np.uint8),
            keypoints=_PROBES,
        )
        probes = np.asarray(result["keypoints"], np.float32)
        affine = np.vstack([cv2.getAffineTransform(_PROBES, probes), [0, 0, 1]])
        # A clip's contrast depends on what else its frame shows, which a crop knows nothing of.
        frames = result["image"].transpose(2, 0, 1)
        gain = np.float32(np.exp(rng.uniform(*self.log_gains)))
        offset = np.float32(rng.normal(0, 0.1))
        if self.noise:  # albumentations would add the same noise to every frame
            noise = rng.standard_normal(frames.shape, np.float32)
            frames = frames + noise * np.float32(rng.uniform(0, self.noise))
        detail = None
        if clip.detail is not None:
            matrix = (scaling(2) @ affine @ scaling(0.5))[:2]
            detail = cv2.warpAffine(clip.detail, matrix, (2 * self.size,) * 2, borderValue=math.nan)
            if not self.gentle:
                frames, detail = _as_by_another_camera(frames, detail, rng)
            detail = detail * gain + offset
        masks = result["mask"].transpose(2, 0, 1) > 0
        vehicles = clip.vehicles.mapped(affine)
        return LabelledClip(frames * gain + offset, masks, vehicles, clip.frame_of, detail=detail)


def _compose(steps: list[albumentations.BasicTransform]) -> albumentations.Compose:
    keypoints = albumentations.KeypointParams("xy", remove_invisible=False)
    return albumentations.Compose(steps, keypoint_params=keypoints)


def _zoom_and_turn(
    size: int, zooms: tuple[float, float], degrees: float, share: float = 0.6
) -> list[albumentations.BasicTransform]:
    turn = albumentations.Affine(
        zooms, rotate=(-degrees, degrees), keep_ratio=True, interpolation=cv2.INTER_LINEAR, p=share
    )
    return [turn, albumentations.CenterCrop(size, size)]


def _as_by_another_camera(frames: Array, detail: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Change the focus and the noise of the detail, and the tone curve of both."""
    if rng.random() < REFOCUSED_SHARE:
        known = np.nan_to_num(detail)
        softened = cv2.GaussianBlur(known, (0, 0), rng.uniform(0.6, 1.2))
        detail = detail + (softened - known) * rng.uniform(-1, 1)
    detail = detail + rng.standard_normal(detail.shape, np.float32) * (MOST_DETAIL_NOISE * rng.random() ** 2)
    bend = rng.uniform(-0.7, 0.7)
    return frames + bend * frames * np.tanh(frames), detail + bend * detail * np.tanh(detail)


def _flips() -> albumentations.OneOf:
    """Every step of a `Compose` gets the same seed, so two flips in a row would always go together."""
    flips = [albumentations.HorizontalFlip(p=1), albumentations.VerticalFlip(p=1)]
    return albumentations.OneOf([*flips, albumentations.Sequential(flips, p=1)], p=0.75)
