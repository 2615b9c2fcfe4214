"""Bundle adjustment of key frames' cameras, from the homographies between pairs of them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.preprocessing.ground.camera import (
    CAMERA_SIZE,
    LOG_FOCAL,
    LOG_SCALE,
    POSITION,
    TILT,
    YAW,
    homographies,
)

# A link stands for a homography by a grid of 3 by 3 points, in each of its two key frames.
LINK = np.dtype([("keys", np.int64, 2), ("points", float, (2, 9, 2)), ("noise", float)])

# A gimbal holds its tilt, a lens its focal length and a pilot the height, until one of them is changed.
# So each change between linked key frames has a Cauchy prior. These are its scales for the tangent of the
# tilt, and the logarithms of the focal length and of the height.
TILT_CHANGE = 1e-3
FOCAL_CHANGE = 1e-4
HEIGHT_CHANGE = 1e-3
# A Cauchy density's negative logarithm, as a chi-squared, is this many times log(1 + x squared).
CHANGE_WEIGHT = 2.0
# The priors for each camera alone are wide and normal: they decide only what the footage does not.
TILT_SPREAD = 3.0
LOG_FOCAL_SPREAD = 0.5
# A tilt is believed if it lowers the cost, a chi-squared, by this much: five standard deviations.
LEAST_EVIDENCE = 25.0
# A view that never moves by this share of the frame is only shaking.
LARGEST_SHAKE = 0.1
# Then a tilt must also explain all but this share of the misfit. A rolling shutter's wobble it cannot.
LARGEST_MISFIT_LEFT = 0.2
# A gimbal pitches from straight down towards the horizon, and never back by more than this tangent.
LARGEST_BACKWARD_TILT = 0.15
# A view that moves by this many frames always shows its tilt.
SURE_REACH = 2.0
# How far a local adjustment may take the oldest camera's tilt and focal length from what was known.
KNOWN_SPREAD = 0.02
MOST_ITERATIONS = 60
# The search ends when a step lowers the cost by less than this for each link.
CONVERGED_COST = 0.002
# The range of Levenberg's damping, as the weight of a prior against any change.
LEAST_DAMPING = 1.0
MOST_DAMPING = 1e10
# Below this many unknowns, a dense solver is the quicker.
MOST_DENSE = 200

_GRID = grid_points(*[np.array([-1, 0, 1]) * np.sqrt(1.5)] * 2)  # of unit variance
_FIXED = 1e-7  # as a prior's spread
_TOGETHER = np.array(
    [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
)  # a tilt's two numbers change as one
_NUDGE = 1e-7
_NUDGES = np.vstack([np.zeros(CAMERA_SIZE), _NUDGE * np.eye(CAMERA_SIZE)])[:, None]


@dataclass(frozen=True)
class Adjusted:
    cameras: Array
    misfit: float
    """The chi-squared of the links alone."""
    cost: float
    """With the priors."""


def summary_points(xy: Array) -> Array:
    """Return nine points with the mean and the covariance of many."""
    return np.asarray(xy.mean(axis=0) + _GRID @ np.linalg.cholesky(np.cov(xy.T) + 1e-9 * np.eye(2)).T)


def link(first: int, second: int, points: Array, to_second: Array, noise: float) -> Array:
    """Return a link, given summary points in the first key frame and its homography to the second."""
    return np.array(((first, second), (points, transform(to_second, points)), noise), LINK)


def travel(links: Array) -> float:
    """Return how far the view moves over some links, in frames."""
    return float(np.linalg.norm(np.diff(links["points"], axis=1), axis=-1).mean(axis=-1).sum())


def adjust(cameras: Array, links: Array, level: int) -> Array:
    """Return the cameras that best explain the links. The first keeps its position, scale and yaw.

    Unless the links prove a tilt, camera number `level` is taken to look straight down; or, if another
    would then look backwards, that one is.
    """
    if not len(links):
        return cameras
    untilted = cameras.copy()
    untilted[:, TILT] = untilted[:, LOG_FOCAL] = 0
    spreads = _spreads(len(cameras))
    tilted = _PoseGraph(links, untilted, spreads).minimise(cameras)
    reach = _reach(tilted.cameras, level)
    if reach > SURE_REACH:
        return tilted.cameras
    # One homography has two readings, and an early choice between them may have been wrong.
    if cameras[:, TILT].any():
        afresh = _PoseGraph(links, untilted, spreads).minimise(untilted)
        tilted = min(tilted, afresh, key=lambda each: each.cost)
    spreads[level, TILT] = _FIXED
    flat = _PoseGraph(links, untilted, spreads).minimise(untilted)
    steepest = flat.cameras[:, TILT][:, 1].argmin()
    if flat.cameras[steepest, TILT][1] < -LARGEST_BACKWARD_TILT:
        spreads[[level, steepest], TILT] = [TILT_SPREAD], [_FIXED]
        flat = _PoseGraph(links, untilted, spreads).minimise(untilted)
    if _reach(flat.cameras, level) > LARGEST_SHAKE:
        is_proved = flat.cost - tilted.cost > LEAST_EVIDENCE
    else:
        is_proved = tilted.misfit < min(flat.misfit - LEAST_EVIDENCE, LARGEST_MISFIT_LEFT * flat.misfit)
    return tilted.cameras if is_proved else flat.cameras


def adjust_locally(cameras: Array, links: Array) -> Array:
    """As `adjust`, for a part of a flight whose first camera is already known."""
    spreads = _spreads(len(cameras))
    spreads[0, TILT] = spreads[0, LOG_FOCAL] = KNOWN_SPREAD
    return _PoseGraph(links, cameras, spreads).minimise(cameras).cameras


def _spreads(count: int) -> Array:
    spreads = np.full((count, CAMERA_SIZE), np.inf)
    spreads[:, TILT], spreads[:, LOG_FOCAL] = TILT_SPREAD, LOG_FOCAL_SPREAD
    spreads[0, POSITION] = spreads[0, LOG_SCALE] = spreads[0, YAW] = _FIXED
    return spreads


def _reach(cameras: Array, start: int) -> float:
    """Return about how far, in frames, any part of the view gets from one camera's."""
    moved = cameras - cameras[start]
    shift = np.hypot(*moved[:, POSITION].T) / np.exp(cameras[start, LOG_SCALE])
    return float((shift + np.abs(np.expm1(moved[:, LOG_SCALE] + 1j * moved[:, YAW])) / 2).max())


class _PoseGraph:
    """Links, and a normal prior on each number of each camera. Levenberg-Marquardt finds the cameras."""

    def __init__(self, links: Array, expected: Array, spreads: Array) -> None:
        self.first, self.second = links["keys"].T
        points = links["points"].swapaxes(-1, -2)
        self.start = np.concatenate([points[:, 0], np.ones_like(points[:, 0, :1])], axis=1)
        self.end, self.noise = points[:, 1], links["noise"][:, None, None]
        self.expected, self.stiffness = expected, spreads**-2.0
        self.unknowns = (links["keys"][..., None] * CAMERA_SIZE + np.arange(CAMERA_SIZE)).reshape(
            len(links), -1
        )

    def minimise(self, cameras: Array) -> Adjusted:
        best, damping = self._judged(cameras), 0.0
        for _ in range(MOST_ITERATIONS):
            blocks, gradient = self._linearised(best.cameras)
            while True:
                with np.errstate(all="ignore"):  # a wild step has no finite cost, and is not taken
                    tried = self._judged(best.cameras - self._solved(blocks, gradient, damping))
                if tried.cost < best.cost + CONVERGED_COST:
                    break
                damping = max(10 * damping, LEAST_DAMPING)
                if damping > MOST_DAMPING:
                    return best
            gain, best = best.cost - tried.cost, tried
            if gain < CONVERGED_COST * len(self.first):
                break
            damping = damping / 10 if damping > LEAST_DAMPING else 0.0
        return best

    def _judged(self, cameras: Array) -> Adjusted:
        try:
            to_plane = homographies(cameras)
            misfit = (self._misses(to_plane[self.first], np.linalg.inv(to_plane)[self.second]) ** 2).sum()
        except np.linalg.LinAlgError:
            return Adjusted(cameras, np.inf, np.inf)
        settings = _settings(cameras)
        changes = CHANGE_WEIGHT * np.log1p((settings[self.second] - settings[self.first]) ** 2 @ _TOGETHER)
        priors = (changes / _TOGETHER.sum(axis=0)).sum() + (
            self.stiffness * (cameras - self.expected) ** 2
        ).sum()
        return Adjusted(cameras, float(misfit), float(misfit + priors))

    def _misses(self, first_to_plane: Array, plane_to_second: Array) -> Array:
        mapped = plane_to_second @ first_to_plane @ self.start
        misses = (mapped[..., :2, :] / mapped[..., 2:, :] - self.end) / self.noise
        return np.asarray(misses.reshape(*misses.shape[:-2], -1))

    def _linearised(self, cameras: Array) -> tuple[Array, Array]:
        """Return each link's block of the normal equations, and the whole gradient."""
        nudged = cameras + _NUDGES
        to_plane, settings = homographies(nudged), _settings(nudged)
        first, second = to_plane[:, self.first], np.linalg.inv(to_plane)[:, self.second]
        before, after = settings[:, self.first], settings[:, self.second]
        weights = np.sqrt(CHANGE_WEIGHT / (1 + (after[0] - before[0]) ** 2 @ _TOGETHER))
        by_first = np.concatenate([self._misses(first, second[0]), weights * (after[0] - before)], axis=-1)
        by_second = np.concatenate([self._misses(first[0], second), weights * (after - before[0])], axis=-1)
        residuals = by_first[0]
        jacobian = (np.concatenate([by_first[1:], by_second[1:]]) - residuals).swapaxes(0, 1) / _NUDGE
        gradient = (self.stiffness * (cameras - self.expected)).ravel()
        np.add.at(gradient, self.unknowns, (jacobian @ residuals[..., None])[..., 0])
        return jacobian @ jacobian.swapaxes(1, 2), gradient

    def _solved(self, blocks: Array, gradient: Array, damping: float) -> Array:
        size = len(gradient)
        rows, columns = np.broadcast_arrays(self.unknowns[:, :, None], self.unknowns[:, None, :])
        diagonal = self.stiffness.ravel() + damping
        if size <= MOST_DENSE:
            normal = np.bincount((rows * size + columns).ravel(), blocks.ravel(), size**2).reshape(size, size)
            step = np.linalg.solve(normal + np.diag(diagonal), gradient)
        else:
            normal = sparse.csc_array((blocks.ravel(), (rows.ravel(), columns.ravel())), (size, size))
            step = spsolve(normal + sparse.diags_array(diagonal), gradient)
        return np.asarray(step.reshape(-1, CAMERA_SIZE))


def _settings(cameras: Array) -> Array:
    """Return what a flight mostly holds, each in units of its prior's scale: tilt, focal length, height."""
    tilt, focal = cameras[..., TILT], cameras[..., LOG_FOCAL, None]
    height = cameras[..., LOG_SCALE, None] + focal - np.log1p((tilt**2).sum(axis=-1, keepdims=True)) / 2
    return np.concatenate([tilt / TILT_CHANGE, focal / FOCAL_CHANGE, height / HEIGHT_CHANGE], axis=-1)
