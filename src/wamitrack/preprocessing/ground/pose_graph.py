"""The pose graph: key frames' cameras, the homographies that link them, and its least-squares solution."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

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
# Levenberg's steps, if the cost has not converged before.
MOST_ITERATIONS = 100
# The search ends when a step lowers the cost by less than this for each link.
CONVERGED_COST = 0.002
# Levenberg's damping starts at this, as the weight of a prior against any step.
LEAST_DAMPING = 1.0
# Derivatives take ten times the memory of what is kept of them, so links are taken a few at a time.
LINKS_AT_ONCE = 64
# The step of the numerical derivatives.
DIFFERENCE_STEP = 1e-7

_UNIT_VARIANCE_GRID = grid_points(*[np.array([-1, 0, 1]) * np.sqrt(1.5)] * 2)
_PERTURBATIONS = np.vstack([np.zeros(CAMERA_SIZE), DIFFERENCE_STEP * np.eye(CAMERA_SIZE)])[:, None]
# Which of the three priors each of a camera's four settings falls under: the tilt is two numbers.
_PRIOR_OF_SETTING = np.eye(3)[[0, 0, 1, 2]]


def summary_points(xy: Array) -> Array:
    """Return nine points with the mean and the covariance of many."""
    spread = np.linalg.cholesky(np.cov(xy.T) + 1e-9 * np.eye(2))
    return np.asarray(xy.mean(axis=0) + _UNIT_VARIANCE_GRID @ spread.T)


def new_link(first: int, second: int, points: Array, to_second: Array, noise: float) -> Array:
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
    sigmas: Array
    """And these the standard deviations."""
    slack: float = 1.0
    """What the scales of the priors on changes are multiplied by."""

    def roughly(self, cameras: Array) -> tuple[Array, Array]:
        """Return cameras to start from; and the links, with more noise in those that no cameras explain."""
        links = self.links.copy()
        for _ in range(ROUGH_PASSES):
            cameras = replace(self, links=links, slack=ROUGH_SLACK).minimise(cameras).cameras
            excess = np.maximum(self._chi_squared(cameras) / USUAL_MISFIT, 1)
            links["noise"] = self.links["noise"] * np.sqrt(excess)
        return cameras, links

    def minimise(self, cameras: Array) -> Solution:
        """Levenberg's method, with the Cauchy priors reweighted at each step."""
        best, damping = self._evaluated(cameras), 0.0
        for _ in range(MOST_ITERATIONS):
            tried = self._stepped(best.cameras, damping)
            gain = best.cost - tried.cost
            if gain > -CONVERGED_COST:
                best, damping = tried, damping / 10 if damping > LEAST_DAMPING else 0.0
                if gain < CONVERGED_COST * len(self.links):
                    break
            else:
                damping = max(10 * damping, LEAST_DAMPING)
        return best

    def _evaluated(self, cameras: Array) -> Solution:
        before, after = self._settings(cameras)[self.links["keys"].T]
        changes = CHANGE_WEIGHT * np.log1p((after - before) ** 2 @ _PRIOR_OF_SETTING).sum()
        priors = (((cameras - self.expected) / self.sigmas) ** 2).sum()
        misfit = self._chi_squared(cameras).sum()
        return Solution(cameras, float(misfit), float(misfit + changes + priors))

    def _chi_squared(self, cameras: Array) -> Array:
        first, second = homographies(cameras)[self.links["keys"].T]
        return np.asarray((_transfer_errors(self.links, first, np.linalg.inv(second)) ** 2).sum(axis=1))

    def _settings(self, cameras: Array) -> Array:
        """Return what a flight mostly holds, in units of the priors' scales: tilt, focal length, height."""
        tilt, focal = cameras[..., TILT], cameras[..., LOG_FOCAL, None]
        height = cameras[..., LOG_SCALE, None] + focal - np.log1p((tilt**2).sum(axis=-1, keepdims=True)) / 2
        settings = [tilt / TILT_CHANGE, focal / FOCAL_CHANGE, height / HEIGHT_CHANGE]
        return np.asarray(np.concatenate(settings, axis=-1) / self.slack)

    def _linearised(self, links: Array, cameras: Array) -> tuple[Array, Array]:
        """Return some links' residuals, and their derivatives by the first camera and by the second."""
        perturbed = cameras[links["keys"].T][:, None] + _PERTURBATIONS
        (first, second), (before, after) = homographies(perturbed), self._settings(perturbed)
        back = np.linalg.inv(second)
        sizes = (after[0] - before[0]) ** 2 @ _PRIOR_OF_SETTING @ _PRIOR_OF_SETTING.T
        weights = np.sqrt(CHANGE_WEIGHT / (1 + sizes))
        by_first = np.concatenate(
            [_transfer_errors(links, first, back[0]), weights * (after[0] - before)], axis=-1
        )
        by_second = np.concatenate(
            [_transfer_errors(links, first[0], back), weights * (after - before[0])], axis=-1
        )
        residuals = by_first[0]
        changes = np.stack([by_first[1:], by_second[1:]]) - residuals
        return residuals, changes.swapaxes(1, 2) / DIFFERENCE_STEP

    def _normal_equations(self, cameras: Array, damping: float) -> tuple[sparse.bsr_array, Array]:
        """Return the matrix, which has a block for each camera and two for each link, and the gradient."""
        count, (first, second) = len(cameras), self.links["keys"].T
        rows = np.r_[:count, first, second]
        columns = np.r_[:count, second, first]
        order = np.argsort(rows, kind="stable")
        own, above, below = np.split(np.argsort(order), [count, count + len(first)])
        blocks = np.empty((len(rows), CAMERA_SIZE, CAMERA_SIZE))
        blocks[own] = np.eye(CAMERA_SIZE) * (self.sigmas**-2 + damping)[:, None]
        gradient = (cameras - self.expected) / self.sigmas**2
        for start in range(0, len(self.links), LINKS_AT_ONCE):
            part = slice(start, start + LINKS_AT_ONCE)
            keys = self.links["keys"][part].T
            residuals, jacobians = self._linearised(self.links[part], cameras)
            np.add.at(gradient, keys, (jacobians @ residuals[..., None])[..., 0])
            np.add.at(blocks, own[keys], jacobians @ jacobians.swapaxes(2, 3))
            blocks[above[part]] = jacobians[0] @ jacobians[1].swapaxes(1, 2)
            blocks[below[part]] = blocks[above[part]].swapaxes(1, 2)
        starts = np.searchsorted(rows[order], np.arange(count + 1))
        return sparse.bsr_array((blocks, columns[order].astype(np.int32), starts.astype(np.int32))), gradient

    def _stepped(self, cameras: Array, damping: float) -> Solution:
        """A wild step has no finite cost."""
        try:
            with np.errstate(all="ignore"):
                normal, gradient = self._normal_equations(cameras, damping)
                normal = normal.tocsr().T  # it is symmetric, and this is the solver's layout
                factors = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1)
                return self._evaluated(cameras - factors.solve(gradient.ravel()).reshape(cameras.shape))
        except (np.linalg.LinAlgError, RuntimeError):  # a singular matrix
            return Solution(cameras, np.inf, np.inf)


def _transfer_errors(links: Array, first_to_plane: Array, plane_to_second: Array) -> Array:
    """Return the links' transfer errors, in units of their noise."""
    between, (start, end) = plane_to_second @ first_to_plane, links["points"].transpose(1, 0, 3, 2)
    mapped = between[..., :2] @ start + between[..., 2:]
    misses = mapped[..., :2, :] / mapped[..., 2:, :] - end
    return np.asarray(misses.reshape(*misses.shape[:-2], -1) / links["noise"][:, None])
