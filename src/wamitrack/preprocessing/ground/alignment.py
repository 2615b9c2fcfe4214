"""Direct alignment of a frame to a key frame: inverse compositional Lucas-Kanade on sparse patches.

The frame is sampled through the homography, so turning and zooming bias nothing. Only the patches are
read, so a frame whose motion was well predicted costs about a millisecond.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform, translation
from wamitrack.preprocessing.ground.pyramid import Pyramid

PATCH_RADIUS_PX = 5
# A picture is cut into about this many cells, and each gives one corner.
PATCH_COUNT = 240
# Coarser levels only have to bring the finest within reach.
COARSE_PATCH_COUNT = 80
SMALLEST_CELL_PX = 8
# A corner this far from its cell's middle must be eight times as strong as one there, and further ones more.
CORNER_REACH_PX = 5
# Noise of about three grey levels makes corners this strong. Any stronger one is preferred, wherever it lies.
NOISE_STRENGTH = 2.0
# Grey levels. A patch with a lower standard deviation shows only rounding.
LEAST_CONTRAST = 0.3
# Patches have unit length, so the squared difference of two is 2 - 2 * their correlation.
# Beyond this they show different things.
LARGEST_MISMATCH = 0.5
# No patch is trusted as if it matched better than this, or a few would decide alone.
SMALLEST_MISMATCH = 0.02
# A patch that lies further off is on a vehicle or a roof.
LARGEST_SHIFT_PX = 0.8
# The robust weights never narrow to less than this.
SMALLEST_SHIFT_PX = 0.15
# Gauss-Newton steps on one level of the pyramid.
MOST_ITERATIONS = 6
# The search ends when a step moves no patch by more than this.
CONVERGED_PX = 0.1
# An alignment on which fewer patches agree has failed.
FEWEST_INLIERS = 10
# Unrelated pictures match in a few patches in a hundred.
LEAST_SUPPORT = 0.12
# Stretch and perspective are held back as by this many patches, so that a few in one corner cannot bend all.
STIFFNESS = 0.05

_OFFSETS = grid_points(*[np.arange(-PATCH_RADIUS_PX, PATCH_RADIUS_PX + 1)] * 2)
# A small homography is the identity plus a sum of these: a similarity's four, two of stretch, two of tilt.
_GENERATORS = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 0]],
        [[0, -1, 0], [1, 0, 0], [0, 0, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],
    ],
    float,
)
_DAMPING = np.diag([1e-6] * 4 + [STIFFNESS] * 4)


@dataclass(frozen=True)
class PatchAlignment:
    """Everything is in the frames' own pixels."""

    to_key: Array
    """The homography from the frame to the key frame."""
    inliers: Array
    """(n, 2): the places in the key frame that agree with it."""
    support: float
    """Their share of the patches in view."""
    noise_px: float
    """How far a typical inlier lies off."""


class Patches:
    """The patches of one level of a key frame."""

    def __init__(self, key: Pyramid, level: int) -> None:
        self.level = level
        self.to_own = key.level_to_own(level)
        image = key.level(level)
        centres = _corners(image, COARSE_PATCH_COUNT if level else PATCH_COUNT)
        pixels = centres[:, None] + _OFFSETS
        x, y = pixels[..., 0], pixels[..., 1]
        values, lengths = _normalised(image[y, x])
        slopes = np.stack([image[y, x + 1] - image[y, x - 1], image[y + 1, x] - image[y - 1, x]], axis=1)
        # Brightness and contrast are free, so the part of a slope that they could mimic tells nothing.
        slopes -= slopes.mean(axis=2, keepdims=True) + (slopes @ values[..., None]) * values[:, None]
        slopes /= 2 * lengths[..., None]
        usable = lengths[:, 0] > LEAST_CONTRAST * math.sqrt(len(_OFFSETS))
        self.centres = centres[usable]
        self.values = values[usable]
        self.slopes = slopes[usable]
        self.pixels = pixels[usable].astype(np.float32)
        self.structure = self.slopes @ self.slopes.swapaxes(1, 2) + 1e-4 * np.eye(2)
        self.inverse_structure = np.linalg.inv(self.structure)
        half = max(image.shape) / 2
        from_unit = translation(image.shape[1] / 2, image.shape[0] / 2) * (half, half, 1)
        self.generators = from_unit @ _GENERATORS @ np.linalg.inv(from_unit) / half
        moved = self.generators[..., :2] @ self.centres.T + self.generators[..., 2:]
        self.jacobian = (moved[:, :2] - moved[:, 2:] * self.centres.T).transpose(2, 1, 0).copy()
        self.information = (self.jacobian.swapaxes(1, 2) @ self.structure @ self.jacobian).reshape(-1, 64)

    def align(self, frame: Pyramid, guess: Array) -> PatchAlignment | None:
        """Refine a homography to the key frame that is good to a pixel or two of this level."""
        if len(self.centres) < FEWEST_INLIERS:
            return None
        level = min(self.level, frame.depth - 1)
        image, frame_to_own = frame.level(level), frame.level_to_own(level)
        warp = np.linalg.inv(guess @ frame_to_own) @ self.to_own
        for _ in range(MOST_ITERATIONS):
            in_view, pull, shift, mismatch = self._compare(image, warp)
            alike = in_view & (mismatch < LARGEST_MISMATCH)
            if alike.sum() < FEWEST_INLIERS:
                return None
            step, off = self._fit(pull, shift, alike / (mismatch + SMALLEST_MISMATCH))
            warp = warp @ np.linalg.inv(np.eye(3) + (step @ self.generators.reshape(8, 9)).reshape(3, 3))
            if np.abs(self._moves(step)[alike]).max() < CONVERGED_PX:
                break
        inliers = alike & (off < LARGEST_SHIFT_PX)
        support = inliers.sum() / in_view.sum()
        if inliers.sum() < FEWEST_INLIERS or support < LEAST_SUPPORT:
            return None
        return PatchAlignment(
            self.to_own @ np.linalg.inv(frame_to_own @ warp),
            transform(self.to_own, self.centres[inliers]),
            float(support),
            _median(off[inliers]) * float(self.to_own[0, 0]),
        )

    def _moves(self, step: Array) -> Array:
        """Return how far a step moves each patch, by one product of matrices."""
        return np.asarray(self.jacobian.reshape(-1, 8) @ step).reshape(-1, 2)

    def _compare(self, image: Array, warp: Array) -> tuple[Array, Array, Array, Array]:
        """Return for each patch: if it is in view, its gradient, its shift, and its mismatch once shifted."""
        places = cv2.perspectiveTransform(self.pixels, warp)
        ends = places[:, [0, 2 * PATCH_RADIUS_PX, -1 - 2 * PATCH_RADIUS_PX, -1]]
        in_view: Array = np.all((ends >= 1) & (ends <= np.subtract(image.shape[::-1], 2)), axis=(1, 2))
        sampled = cv2.remap(image, places, None, cv2.INTER_LINEAR)
        error = _normalised(sampled)[0] - self.values
        pull = self.slopes @ error[..., None]
        shift = (self.inverse_structure @ pull)[..., 0]
        mismatch = np.einsum("ij,ij->i", error, error) - (shift * pull[..., 0]).sum(axis=1)
        return in_view, pull, shift, np.maximum(mismatch, 0)

    def _fit(self, pull: Array, shift: Array, trust: Array) -> tuple[Array, Array]:
        """Return the step that best explains the shifts, and how far each patch then lies off."""
        gradients = self.jacobian[:, 0] * pull[:, 0] + self.jacobian[:, 1] * pull[:, 1]
        used = trust > 0
        trust = trust / trust[used].mean()
        off = np.hypot(*shift.T)
        for _ in range(2):
            scale = max(2 * _median(off[used]), SMALLEST_SHIFT_PX)
            weights = trust / (1 + (off / scale) ** 2) ** 2  # Geman and McClure's
            hessian = (weights @ self.information).reshape(8, 8)
            step = np.linalg.solve(hessian + _DAMPING * hessian[0, 0] / used.sum(), weights @ gradients)
            off = np.hypot(*(shift - self._moves(step)).T)
        return step, off


def _median(values: Array) -> float:
    """On a few hundred values, several times quicker than `np.median`."""
    ranked = np.sort(values)
    return float(ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2


def _normalised(patches: Array) -> tuple[Array, Array]:
    """Return rows of zero mean and unit length, and the lengths that they had."""
    centred = patches - patches.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None] + np.float32(1e-3)
    return centred / lengths, lengths


def _corners(image: Array, count: int) -> Array:
    """Return a corner near the middle of each cell of a grid, so that what is in view has its say by area.

    In heavy traffic, most cells' strongest corner is a vehicle's, and the ground would drive off with them.
    """
    margin = PATCH_RADIUS_PX + 2
    strength = cv2.cornerMinEigenVal(image, PATCH_RADIUS_PX + 2)[margin:-margin, margin:-margin]
    cell = max(math.sqrt(strength.size / count), SMALLEST_CELL_PX)
    rows, columns = (max(round(side / cell), 1) for side in strength.shape)
    height, width = strength.shape[0] // rows, strength.shape[1] // columns
    if not height * width:
        return np.empty((0, 2), int)
    cells = strength[: rows * height, : columns * width].reshape(rows, height, columns, width)
    excess = cells.swapaxes(1, 2).reshape(rows * columns, -1) - NOISE_STRENGTH
    offsets = grid_points(np.arange(width), np.arange(height)) - (width / 2, height / 2)
    nearness = (1 + (offsets**2).sum(axis=1, dtype=np.float32) / CORNER_REACH_PX**2) ** -3
    y, x = np.divmod(np.where(excess > 0, excess * nearness, excess).argmax(axis=1), width)
    starts = grid_points(np.arange(columns) * width, np.arange(rows) * height)
    return np.asarray(starts + np.stack([x, y], axis=1) + margin)
