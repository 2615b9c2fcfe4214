"""A camera's tilt, from the traffic under it.

On the true ground a vehicle holds its speed as it nears the camera, and far cars are as long as near ones.
So each pair of a far and a near sighting has one tilt at which the two agree. But traffic may speed up
towards the frame's foot, or have its vans there, so no tilt is believed until a second measure bears it out.

The horizon is taken to be level, and the lens to be the one that `camera` assumes: boxes are too rough to
measure that.
"""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.ground.camera import from_pixels, pitched
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.kalman import lengths
from wamitrack.tracking.projection import Projection, headings, is_on_plane

# The tangents of the tilts that are tried. Those below 0 let errors scatter both ways.
TANGENTS = np.tan(np.radians(np.arange(-45, 82, 3)))
# The two of a pair lie at least this many frame widths apart, up the frame.
LEAST_RISE = 0.05
# No more pairs than this are compared.
MOST_PAIRS = 400
# Fewer vehicles than this show nothing.
FEWEST_VEHICLES = 8
# A vehicle holds its speed if that changes by less than this factor.
SAME_SPEED = 1.15
# Headings are sorted into so many ways, to each of which its opposite belongs.
WAYS = 6
# Two vehicles are of one kind if length over width differs by less than this factor. A lorry is no near car.
SAME_SHAPE = 1.35
# A detector draws its boxes towards a usual size, so they give the tangent only to within this share.
BOX_ERROR = 0.2
# Neither speeds nor boxes give a tangent better than these. Tall vehicles lean outwards, and lanes differ.
LEAST_SPEED_ERROR = 0.03
LEAST_BOX_ERROR = 0.07
# A tilt must stand this many standard errors from none.
LEAST_SIGMAS = 3.0
# The measure that bears it out must stand this many, and give the same tangent to within this factor.
LEAST_SECOND_SIGMAS = 2.0
SAME_TANGENT = 1.65
# A normal distribution's standard deviation, over its median absolute deviation.
SIGMA_PER_MAD = 1.483


@dataclass
class Passages(ColumnTable):
    """Sightings of moving vehicles, in one view's pixels."""

    vehicle: Array
    xy: Array
    sizes: Array
    before: Array
    """Where it was a moment earlier."""
    after: Array
    seconds: Array
    """From `before` to `after`."""


@dataclass(frozen=True)
class Estimate:
    tangent: float = 0.0
    scatter: float = math.inf
    """The standard deviation among the vehicles."""
    vehicles: int = 1

    @property
    def noise(self) -> float:
        return math.hypot(self.scatter / math.sqrt(self.vehicles), LEAST_BOX_ERROR)

    def bears_out(self, other: "Estimate") -> bool:
        is_alike = other.tangent / SAME_TANGENT < self.tangent < other.tangent * SAME_TANGENT
        return is_alike and self.tangent > LEAST_SECOND_SIGMAS * self.noise


def measure_tilt(seen: Passages, frame_size: tuple[int, int]) -> float:
    """Return the tangent of the angle from straight down; or 0, unless the traffic proves one."""
    boxed = seen.where(~np.isnan(seen.sizes[:, 0]))
    own = _pairs(seen, seen.vehicle, frame_size)
    # Only vehicles that point the same way show the same sides.
    way = _ways(boxed.after - boxed.before)
    others = _pairs(boxed, way, frame_size)
    speeds, sizes = _by_held_speeds(own, frame_size), _by_sizes(others, frame_size)
    # Whatever its driver does, a vehicle does not grow, and lanes run side by side.
    if len(boxed):
        shapes = _by_sizes(_pairs(boxed, boxed.vehicle * WAYS + way, frame_size), frame_size)
    else:
        shapes = _by_lanes(own, frame_size)
    # Vehicles brake in the same places, so more of them do not make their speeds any surer.
    speed_error = math.hypot(speeds.scatter, LEAST_SPEED_ERROR)
    size_error = math.hypot(sizes.noise, BOX_ERROR * sizes.tangent)
    if speed_error < size_error:
        if speeds.tangent <= LEAST_SIGMAS * speed_error:
            return 0.0
        if shapes.bears_out(speeds):
            return speeds.tangent
    if sizes.tangent <= LEAST_SIGMAS * size_error:
        return 0.0
    # Traffic that only looks larger for being near looks as much faster. A lane of vans does not.
    is_borne_out = shapes.bears_out(sizes) or _by_speeds(others, frame_size).bears_out(sizes)
    return sizes.tangent if is_borne_out else 0.0


def _by_speeds(pairs: Passages, frame_size: tuple[int, int]) -> Estimate:
    gains = np.array([_speed_gains(pairs, each, frame_size) for each in TANGENTS])
    return _pooled(_roots(gains), pairs.vehicle[::2])


def _by_held_speeds(own: Passages, frame_size: tuple[int, int]) -> Estimate:
    """Compare two sightings of each vehicle. It is no estimate unless they then do hold their speeds."""
    estimate = _by_speeds(own, frame_size)
    is_steady = np.abs(_speed_gains(own, max(estimate.tangent, 0), frame_size)) < math.log(SAME_SPEED)
    return estimate if 2 * is_steady.sum() > len(is_steady) else Estimate()


def _by_sizes(pairs: Passages, frame_size: tuple[int, int]) -> Estimate:
    gains = [_far_over_near(_sizes_and_shapes(pairs, _view(each, frame_size))) for each in TANGENTS]
    sizes, shapes = np.transpose(gains, (2, 0, 1))
    tangents = _roots(sizes)
    at_root = (TANGENTS.searchsorted(tangents) - 1).clip(0), np.arange(len(tangents))
    alike = np.abs(shapes[at_root]) < math.log(SAME_SHAPE)
    return _pooled(tangents[alike], pairs.vehicle[::2][alike])


def _by_lanes(own: Passages, frame_size: tuple[int, int]) -> Estimate:
    """Compare the paths on the left of each road with those on its right. They meet at the horizon."""
    xy = transform(from_pixels(frame_size), own.xy)
    far, path = xy[::2], xy[1::2] - xy[::2]
    slope = path[:, 0] / path[:, 1]
    middle_x = far[:, 0] - slope * far[:, 1]
    rows = _halves(middle_x, _ways(path))
    rows = rows[np.diff(middle_x[rows])[:, 0] > 0]
    return _pooled((np.diff(slope[rows]) / np.diff(middle_x[rows]))[:, 0], own.vehicle[::2][rows[:, 0]])


def _ways(steps: Array) -> Array:
    return np.round(headings(steps) / 180 * WAYS) % WAYS


def _halves(rank: Array, group: Array) -> Array:
    """Return (n, 2) rows, which pair the lower half of each group with its higher half."""
    order = np.lexsort((rank, group))
    first, stop = (group[order].searchsorted(group[order], side) for side in ("left", "right"))
    higher = np.arange(len(rank)) + (stop - first + 1) // 2
    return np.column_stack([order[higher < stop], order[higher[higher < stop]]])


def _pairs(seen: Passages, group: Array, frame_size: tuple[int, int]) -> Passages:
    """Pair the further half of each group with its nearer half. Each pair's far row comes first."""
    rows = _halves(seen.xy[:, 1], group)
    rows = rows[np.diff(seen.xy[rows, 1])[:, 0] > LEAST_RISE * max(frame_size)]
    return seen.take(rows[:: len(rows) // MOST_PAIRS + 1].ravel())


def _view(tangent: float, frame_size: tuple[int, int]) -> Projection:
    return Projection(1, FramePose(1, to_plane=pitched(tangent, frame_size)), None)


def _steps(seen: Passages, view: Projection) -> Array:
    """Return each one's way over the plane; NaN if it is too near the horizon."""
    before, after = (view.to_metres(xy, TrackerConfig())[0] for xy in (seen.before, seen.after))
    return np.where((is_on_plane(before) & is_on_plane(after))[:, None], after - before, np.nan)


def _speed_gains(pairs: Passages, tangent: float, frame_size: tuple[int, int]) -> Array:
    return _far_over_near(lengths(_steps(pairs, _view(tangent, frame_size))) / pairs.seconds)


def _sizes_and_shapes(seen: Passages, view: Projection) -> Array:
    steps, local = _steps(seen, view), view.views(seen.xy)
    length, width = local.footprints(seen.sizes, steps)[0].T
    return np.column_stack([local.car_lengths(seen.sizes, steps), length / width])


def _far_over_near(values: Array) -> Array:
    """Return the logarithm of each pair's ratio."""
    return np.asarray(np.log(values[::2] / values[1::2]))


def _roots(gains: Array) -> Array:
    """Return the tangent at which each pair agrees, given a row of their ratios for each of `TANGENTS`."""
    # The steeper the tilt, the more the far one gains, until it passes the horizon.
    gains = np.where(np.isnan(gains), np.sign(TANGENTS)[:, None], gains)
    return np.array([np.interp(0, np.sort(each), TANGENTS) for each in gains.T])


def _pooled(tangents: Array, vehicle: Array) -> Estimate:
    """Each vehicle has one vote."""
    votes = np.array([np.median(tangents[vehicle == each]) for each in np.unique(vehicle)])
    if len(votes) < FEWEST_VEHICLES:
        return Estimate()
    usual = float(np.median(votes))
    return Estimate(usual, SIGMA_PER_MAD * float(np.median(np.abs(votes - usual))), len(votes))
