"""The pose graph: key frames' cameras, the homographies that link them, and its least-squares solution."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.preprocessing.ground.camera import CAMERA_SIZE, LOG_FOCAL, LOG_SCALE, TILT, homographies

# A link stands for a homography by a grid of 3 by 3 points, in each of its two key frames.
LINK = np.dtype([("keys", np.int64, 2), ("points", float, (2, 9, 2)), ("noise", float)])

# A gimbal holds its tilt, a lens its focal length and a pilot the height, until one of them is changed.
# So each change between linked key frames has a Cauchy prior. These are its scales, for the tangent of the
# tilt and for the logarithms of the other two.
TILT_CHANGE = 3e-4
FOCAL_CHANGE = 1e-4
HEIGHT_CHANGE = 2e-4
# As a chi-squared, a change of x scales costs this many times log(1 + x squared).
CHANGE_WEIGHT = 1.0
# Those priors have local minima, which a first pass with scales this many times wider steps over.
ROUGH_SLACK = 1000.0
ROUGH_PASSES = 2
# A homography has two more degrees of freedom than a camera, so a sound link's chi-squared is about this.
USUAL_MISFIT = 2.0
MOST_ITERATIONS = 60
# The search ends when a step lowers the cost by less than this for each link.
CONVERGED_COST = 0.002
# The range of Levenberg's damping, as the weight of a prior against any step.
LEAST_DAMPING = 1.0
MOST_DAMPING = 1e10
# Up to this many unknowns, a dense solver is the quicker.
MOST_DENSE = 200
# The step of the numerical derivatives.
NUDGE = 1e-7

_UNIT_VARIANCE_GRID = grid_points(*[np.array([-1, 0, 1]) * np.sqrt(1.5)] * 2)
_NUDGES = np.vstack([np.zeros(CAMERA_SIZE), NUDGE * np.eye(CAMERA_SIZE)])[:, None]
# Which of the three priors each of a camera's four settings falls under: the tilt is two numbers.
_PRIOR_OF_SETTING = np.eye(3)[[0, 0, 1, 2]]


def summary_points(xy: Array) -> Array:
    """Return nine points with the mean and the covariance of many."""
    spread = np.linalg.cholesky(np.cov(xy.T) + 1e-9 * np.eye(2))
    return np.asarray(xy.mean(axis=0) + _UNIT_VARIANCE_GRID @ spread.T)


def link(first: int, second: int, points: Array, to_second: Array, noise: float) -> Array:
    """Return a link, given summary points in the first key frame and its homography to the second."""
    return np.array(((first, second), (points, transform(to_second, points)), noise), LINK)


@dataclass(frozen=True)
class Solution:
    cameras: Array
    misfit: float
    """The chi-squared of the links alone."""
    cost: float
    """With the priors."""


@dataclass(frozen=True)
class PoseGraph:
    links: Array
    expected: Array
    """Each number of each camera has a normal prior. These are the means."""
    spreads: Array
    """And these the standard deviations."""
    slack: float = 1.0
    """What the scales of the priors on changes are multiplied by."""

    def roughly(self, cameras: Array) -> tuple[Array, Array]:
        """Return cameras to start from; and the links, with more noise in those that no cameras explain."""
        links, (first, second) = self.links.copy(), self.links["keys"].T
        for _ in range(ROUGH_PASSES):
            cameras = replace(self, links=links, slack=ROUGH_SLACK).minimise(cameras).cameras
            to_plane = homographies(cameras)
            misfits = (self._misses(to_plane[first], np.linalg.inv(to_plane)[second]) ** 2).sum(axis=1)
            links["noise"] = self.links["noise"] * np.sqrt(np.maximum(misfits / USUAL_MISFIT, 1))
        return cameras, links

    def minimise(self, cameras: Array) -> Solution:
        """Levenberg's method, with the Cauchy priors reweighted at each step."""
        best, damping = self._judged(cameras), 0.0
        for _ in range(MOST_ITERATIONS):
            blocks, gradient = self._linearised(best.cameras)
            while (
                not (tried := self._stepped(best.cameras, blocks, gradient, damping)).cost
                < best.cost + CONVERGED_COST
            ):
                damping = max(10 * damping, LEAST_DAMPING)
                if damping > MOST_DAMPING:
                    return best
            gain, best = best.cost - tried.cost, tried
            if gain < CONVERGED_COST * len(self.links):
                break
            damping = damping / 10 if damping > LEAST_DAMPING else 0.0
        return best

    @cached_property
    def _unknowns(self) -> Array:
        """For each link, where its two cameras' numbers lie among all."""
        places = self.links["keys"][..., None] * CAMERA_SIZE + np.arange(CAMERA_SIZE)
        return np.asarray(places.reshape(len(self.links), -1))

    @cached_property
    def _starts(self) -> Array:
        """Each link's points in its first key frame, as homogeneous columns."""
        return np.pad(self.links["points"][:, 0], [(0, 0), (0, 0), (0, 1)], constant_values=1).swapaxes(1, 2)

    def _judged(self, cameras: Array) -> Solution:
        first, second = self.links["keys"].T
        to_plane, settings = homographies(cameras), self._settings(cameras)
        misfit = (self._misses(to_plane[first], np.linalg.inv(to_plane)[second]) ** 2).sum()
        changes = (
            CHANGE_WEIGHT * np.log1p((settings[second] - settings[first]) ** 2 @ _PRIOR_OF_SETTING).sum()
        )
        priors = (((cameras - self.expected) / self.spreads) ** 2).sum()
        return Solution(cameras, float(misfit), float(misfit + changes + priors))

    def _misses(self, first_to_plane: Array, plane_to_second: Array) -> Array:
        """Return the links' transfer errors, in units of their noise."""
        mapped = plane_to_second @ first_to_plane @ self._starts
        misses = mapped[..., :2, :] / mapped[..., 2:, :] - self.links["points"][:, 1].swapaxes(1, 2)
        return np.asarray(misses.reshape(*misses.shape[:-2], -1) / self.links["noise"][:, None])

    def _settings(self, cameras: Array) -> Array:
        """Return what a flight mostly holds, in units of the priors' scales: tilt, focal length, height."""
        tilt, focal = cameras[..., TILT], cameras[..., LOG_FOCAL, None]
        height = cameras[..., LOG_SCALE, None] + focal - np.log1p((tilt**2).sum(axis=-1, keepdims=True)) / 2
        settings = [tilt / TILT_CHANGE, focal / FOCAL_CHANGE, height / HEIGHT_CHANGE]
        return np.asarray(np.concatenate(settings, axis=-1) / self.slack)

    def _linearised(self, cameras: Array) -> tuple[Array, Array]:
        """Return each link's block of the normal equations, and the whole gradient."""
        nudged, (first, second) = cameras + _NUDGES, self.links["keys"].T
        to_plane, settings = homographies(nudged), self._settings(nudged)
        there, back = to_plane[:, first], np.linalg.inv(to_plane)[:, second]
        before, after = settings[:, first], settings[:, second]
        sizes = (after[0] - before[0]) ** 2 @ _PRIOR_OF_SETTING @ _PRIOR_OF_SETTING.T
        weights = np.sqrt(CHANGE_WEIGHT / (1 + sizes))
        by_first = np.concatenate([self._misses(there, back[0]), weights * (after[0] - before)], axis=-1)
        by_second = np.concatenate([self._misses(there[0], back), weights * (after - before[0])], axis=-1)
        residuals = by_first[0]
        jacobian = (np.concatenate([by_first[1:], by_second[1:]]) - residuals).swapaxes(0, 1) / NUDGE
        gradient = ((cameras - self.expected) / self.spreads**2).ravel()
        np.add.at(gradient, self._unknowns, (jacobian @ residuals[..., None])[..., 0])
        return jacobian @ jacobian.swapaxes(1, 2), gradient

    def _stepped(self, cameras: Array, blocks: Array, gradient: Array, damping: float) -> Solution:
        size, diagonal = len(gradient), self.spreads.ravel() ** -2 + damping
        rows, columns = np.broadcast_arrays(self._unknowns[:, :, None], self._unknowns[:, None, :])
        try:
            if size <= MOST_DENSE:
                normal = np.bincount((rows * size + columns).ravel(), blocks.ravel(), size**2)
                step = np.linalg.solve(normal.reshape(size, size) + np.diag(diagonal), gradient)
            else:
                normal = sparse.csc_array((blocks.ravel(), (rows.ravel(), columns.ravel())), (size, size))
                step = spsolve(normal + sparse.diags_array(diagonal), gradient)
            with np.errstate(all="ignore"):  # a wild step has no finite cost, and is not taken
                return self._judged(cameras - step.reshape(cameras.shape))
        except np.linalg.LinAlgError:
            return Solution(cameras, np.inf, np.inf)
