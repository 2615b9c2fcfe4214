"""Augmenting a clip: one geometry for all its frames, masks and points."""

import math
from dataclasses import dataclass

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
# This share of recorded clips is zoomed and turned. The rest keep their own pixels.
RESAMPLED_SHARE = 0.6
# Their turn, in degrees, at most. Quarter turns give the other angles.
MOST_TURN = 45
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
# Noise in a resampled clip's frames, likewise.
MOST_NOISE = 0.012
# The symmetries of a square. The first two keep up as up, and the first four keep rows as rows.
_FLIPS = np.array([np.diag([x, y]) for y in (1, -1) for x in (1, -1)], float)
_SYMMETRIES = np.concatenate([_FLIPS, _FLIPS[:, ::-1]])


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
        self.resample = resample and not gentle
        self.gentle = gentle
        self.log_gains = GENTLE_LOG_GAINS if gentle else LOG_GAINS
        self.input_size = round(size * ROOM_TO_TURN / 2) * 2 if self.resample else size
        self.noise = MOST_NOISE if self.resample else 0

    def __call__(self, clip: LabelledClip, rng: np.random.Generator) -> LabelledClip:
        affine = self._geometry(clip.detail is not None, rng)
        frames = _warped(clip.frames.astype(np.float32, copy=False), affine, self.size, cv2.INTER_LINEAR)
        masks = _warped(clip.masks.view(np.uint8), affine, self.size, cv2.INTER_NEAREST).view(bool)
        # A clip's contrast depends on what else its frame shows, which a crop knows nothing of.
        gain = math.exp(rng.uniform(*self.log_gains))
        offset = rng.normal(0, 0.1)
        if self.noise:
            frames += rng.standard_normal(frames.shape, np.float32) * rng.uniform(0, self.noise)
        detail = None
        if clip.detail is not None:
            matrix = (scaling(2) @ affine @ scaling(0.5))[:2]
            detail = cv2.warpAffine(clip.detail, matrix, (2 * self.size,) * 2, borderValue=math.nan)
            if not self.gentle:
                frames, detail = _as_by_another_camera(frames, detail, rng)
            detail = detail * gain + offset
        vehicles = clip.vehicles.mapped(affine)
        return LabelledClip(frames * gain + offset, masks, vehicles, clip.frame_of, detail=detail)

    def _geometry(self, has_detail: bool, rng: np.random.Generator) -> Array:
        """Draw the affine map from the clip as it was cut to the clip as it is shown."""
        is_upright = self.resample and has_detail and rng.random() < UPRIGHT_SHARE
        linear = _SYMMETRIES[rng.integers(2 if is_upright else 4 if self.gentle else 8)]
        if is_upright or (self.resample and rng.random() < RESAMPLED_SHARE):
            zoom = rng.uniform(*(DETAIL_ZOOMS if has_detail else ZOOMS))
            degrees = rng.uniform(-1, 1) * (UPRIGHT_TURN if is_upright else MOST_TURN)
            linear = cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2] @ linear
        affine = np.eye(3)
        affine[:2, :2] = linear
        affine[:2, 2] = (self.size - 1) / 2 - linear.sum(axis=1) * (self.input_size - 1) / 2
        return affine


def _warped(images: Array, affine: Array, size: int, kernel: int) -> Array:
    """albumentations takes several times as long as these warps to set one up."""
    warped = np.empty((len(images), size, size), images.dtype)
    for image, out in zip(images, warped, strict=True):
        cv2.warpAffine(image, affine[:2], (size, size), out, kernel)
    return warped


def _as_by_another_camera(frames: Array, detail: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Change the focus and the noise of the detail, and the tone curve of both."""
    if rng.random() < REFOCUSED_SHARE:
        known = np.nan_to_num(detail)
        softened = cv2.GaussianBlur(known, (0, 0), rng.uniform(0.6, 1.2))
        detail = detail + (softened - known) * rng.uniform(-1, 1)
    detail = detail + rng.standard_normal(detail.shape, np.float32) * (MOST_DETAIL_NOISE * rng.random() ** 2)
    bend = rng.uniform(-0.7, 0.7)
    return frames + bend * frames * np.tanh(frames), detail + bend * detail * np.tanh(detail)
