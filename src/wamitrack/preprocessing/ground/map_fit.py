"""The homography between the map and a plane, fitted to control points, and which of them disagree."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial.distance import pdist

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.ground.camera import LOG_FOCAL, TILT, homographies, jacobians, nearest_cameras

# Standard deviations of a carefully made point: in the frame, and on the map.
NOISE_PX = 0.5
NOISE_METRES = 0.25
# The lens, uneven ground and drift add this share of the points' extent.
NOISE_SHARE = 0.001
# A point disagrees beyond this many of those deviations, which leaves room for careless points.
TOLERANCE = 8.0
# As a chi-squared, what one more parameter must explain: Akaike's criterion.
PARAMETER_COST = 2.0
# And in the search for a wrong point, where a rich model would excuse any of them.
BLAMING_COST = 5.0
# Explanations whose costs differ by less than this cannot be told apart: the odds are under 20 to 1.
CLEARLY_BETTER = 6.0
# Of many points, only this many with the largest residuals are tried as the one at fault.
MOST_SUSPECTS = 12
GAUSS_NEWTON_STEPS = 5
# In frame widths. This lens sees 118 degrees across.
SHORTEST_FOCAL_LENGTH = 0.3
# The step of the numerical derivatives, in standard deviations.
DIFFERENCE_STEP = 1e-3

# A homography is `_CORNER` and a weighted sum of these. The first four shift, zoom and turn, the next two
# stretch and shear, and the last two tilt.
_BASIS = np.array(
    [
        [0, 0, 1, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 1, 0, 0, 0],
        [1, 0, 0, 0, 1, 0, 0, 0, 0],
        [0, -1, 0, 1, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, -1, 0, 0, 0, 0],
        [0, 1, 0, 1, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 1, 0],
    ]
).reshape(-1, 3, 3)
_CORNER = np.diag([0.0, 0, 1])


class Model(IntEnum):
    """Each is numbered by its parameters."""

    SIMILARITY = 4
    """Registration has found the tilt and the lens, or the camera looks straight down."""
    AFFINE = 6
    """It has found the tilt alone, as on a straight flight."""
    PROJECTIVE = 8


@dataclass(frozen=True)
class Correspondences:
    """Each array has a row for every point."""

    metres: Array
    """East and south, so that the map is no mirror image of a frame."""
    plane: Array
    weights: Array
    """(n, 2, 2): from an error on the plane to one in standard deviations."""

    @staticmethod
    def of(metres: Array, xy: Array, to_plane: Array) -> "Correspondences":
        """`to_plane` has the homography of each point's frame."""
        around = to_plane @ translations(xy)
        plane, pixel = around[:, :2, 2] / around[:, 2:, 2], jacobians(around)
        pixel_size, apart = np.sqrt(np.abs(np.linalg.det(pixel))), pdist(plane)
        # One wild point in four spoils half of the pairs, and must not widen its own tolerance.
        units_a_metre = np.quantile(apart[pdist(metres) > 0] / pdist(metres)[pdist(metres) > 0], 0.6)
        on_plane = np.hypot(NOISE_METRES * units_a_metre, NOISE_SHARE * apart.max())
        noise_px = np.hypot(NOISE_PX, on_plane / pixel_size)
        return Correspondences(metres, plane, np.linalg.inv(pixel) / noise_px[:, None, None])

    def __len__(self) -> int:
        return len(self.plane)

    def without(self, row: int) -> "Correspondences":
        return Correspondences(*(np.delete(column, row, axis=0) for column in vars(self).values()))


class MapFit:
    """One model, fitted by least squares to the errors in the frames."""

    def __init__(self, points: Correspondences, model: Model) -> None:
        self.points, self.model = points, model
        self._from_map, self._from_plane = _normalising(points.metres), _normalising(points.plane)
        source = np.c_[transform(self._from_map, points.metres), np.ones(len(points))]
        target = transform(self._from_plane, points.plane)
        weights = points.weights / self._from_plane[0, 0]
        changes = np.einsum("kij,nj->nik", _BASIS[:model], source)
        # The first step is the direct linear transform, which is already the answer unless the model tilts.
        self._parameters, expected, depth, errors = np.zeros(model), target, source[:, 2], target
        for _ in range(GAUSS_NEWTON_STEPS if model is Model.PROJECTIVE else 1):
            moves = (changes[:, :2] - expected[..., None] * changes[:, 2:]) / depth[:, None, None]
            self._design = (weights @ moves).reshape(-1, model)
            self._parameters += np.linalg.lstsq(self._design, (weights @ errors[..., None]).ravel())[0]
            mapped = source @ self._homography(self._parameters).T
            depth = np.where(mapped[:, 2] == 0, -1, mapped[:, 2])
            expected = mapped[:, :2] / depth[:, None]
            errors = target - expected
        self._errors = weights @ errors[..., None]
        self._is_below_horizon = bool((depth > 0).all())
        self.misfit = float((self._errors**2).sum())
        """The chi-squared."""

    @property
    def redundancy(self) -> int:
        return 2 * len(self.points) - self.model

    @property
    def variance(self) -> float:
        """The points' scatter, against that of careful ones. The fewer are spare, the nearer it is to 1."""
        return (self.misfit + 1) / (self.redundancy + 1)

    @property
    def studentised(self) -> Array:
        """Each point's residual in standard deviations, allowing for how far it pulls the fit its way."""
        rows = np.linalg.qr(self._design)[0].reshape(-1, 2, self.model)
        spread = np.linalg.pinv(np.eye(2) - rows @ rows.mT + 1e-6 * np.eye(2))
        return np.sqrt(self._errors.mT @ spread @ self._errors).ravel()

    @property
    def agrees(self) -> bool:
        return self._is_below_horizon and bool(self.studentised.max() <= TOLERANCE)

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self._homography(self._parameters)) < 0)

    @property
    def to_map(self) -> Array:
        """The homography from the plane to metres east and south."""
        return self._to_map(self._parameters)

    def residuals(self, points: Correspondences) -> Array:
        """Return how many metres these points lie from where the fit puts them."""
        return np.asarray(np.hypot(*(transform(self.to_map, points.plane) - points.metres).T))

    def uncertainty(self, plane: Array) -> tuple[Array, Array]:
        """At these places, return the standard error of a position in metres, and of a length as a share."""
        _, singular, directions = np.linalg.svd(self._design, full_matrices=False)
        steps = DIFFERENCE_STEP * directions / singular[:, None]
        to_map = np.array([self._to_map(self._parameters + step) for step in (0, *steps)])
        around = to_map[:, None] @ translations(plane)
        places, local = around[..., :2, 2] / around[..., 2:, 2], jacobians(around)
        strain = (local[1:] - local[0]) @ np.linalg.inv(local[0])
        of_place = ((places[1:] - places[0]) ** 2).sum(axis=(0, 2))
        of_length = (((strain + strain.mT) / 2) ** 2).sum(axis=(0, 2, 3)) / 2
        metres, share = np.sqrt(self.variance * np.array([of_place, of_length])) / DIFFERENCE_STEP
        return metres, share

    def fits_a_camera(self, to_view: Array) -> bool:
        """Whether a pinhole camera sees the points so. It has seven unknowns, so four points test it.

        `to_view` takes the plane to frame widths from the middle of a frame.
        """
        from scipy.optimize import least_squares  # slow, and needed only for exactly four points

        source, from_view = transform(self._from_map, self.points.metres), np.linalg.inv(to_view)

        def errors(camera: Array) -> Array:
            expected = transform(from_view @ np.linalg.inv(homographies(camera)), source)
            return np.asarray(self.points.weights @ (expected - self.points.plane)[..., None]).ravel()

        exact = self._from_map @ self.to_map @ from_view
        _, (along, across), (foreshortened, _) = np.linalg.svd(jacobians(exact))
        nearing = exact[2, :2] / exact[2, 2]
        start = nearest_cameras(exact)
        lowest = np.full_like(start, -np.inf)
        lowest[LOG_FOCAL] = np.log(SHORTEST_FOCAL_LENGTH)
        stretched = np.copysign(np.sqrt((along / across) ** 2 - 1), foreshortened @ nearing) * foreshortened
        for tilt in (stretched, nearing):
            start[TILT] = tilt
            if np.linalg.norm(least_squares(errors, start, bounds=(lowest, np.inf)).fun) <= TOLERANCE:
                return True
        return False

    def _homography(self, parameters: Array) -> Array:
        return np.asarray(_CORNER + np.tensordot(parameters, _BASIS[: self.model], 1))

    def _to_map(self, parameters: Array) -> Array:
        return np.asarray(np.linalg.inv(self._homography(parameters) @ self._from_map) @ self._from_plane)


def simplest_fit(points: Correspondences, richest: Model) -> MapFit:
    """Return the simplest model that explains the points, since that one reaches furthest beyond them."""
    fits = [MapFit(points, model) for model in Model if model <= richest]
    agreeing, variance = [fit for fit in fits if fit.agrees] or fits[-1:], fits[-1].variance
    return min(agreeing, key=lambda fit: fit.misfit / variance + PARAMETER_COST * fit.model)


def suspects(failed: MapFit) -> dict[int, MapFit]:
    """Return the rows without which the others agree, each with their fit. One of those is at fault."""
    models = [model for model in Model if model <= min(failed.model, 2 * (len(failed.points) - 1))]

    def cost(fit: MapFit) -> float:
        return fit.misfit + BLAMING_COST * fit.model

    fits = {}
    for row in sorted(np.argsort(-failed.studentised)[:MOST_SUSPECTS].tolist()):
        others = failed.points.without(row)
        if agreeing := [fit for model in models if (fit := MapFit(others, model)).agrees]:
            fits[row] = min(agreeing, key=cost)
    least = min(map(cost, fits.values()), default=0)
    return {row: fit for row, fit in fits.items() if cost(fit) < least + CLEARLY_BETTER}


def translations(xy: Array) -> Array:
    matrices = np.tile(np.eye(3), (len(xy), 1, 1))
    matrices[:, :2, 2] = xy
    return matrices


def _normalising(xy: Array) -> Array:
    """Return the homography that gives points a mean of 0 and a spread of 1."""
    (x, y), spread = xy.mean(axis=0), np.sqrt(xy.var(axis=0).sum()) or 1
    return np.asarray(np.array([[1, 0, -x], [0, 1, -y], [0, 0, spread]]) / spread)
