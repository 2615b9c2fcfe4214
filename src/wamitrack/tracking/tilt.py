"""A camera's tilt, from the traffic under it.

On the true ground a vehicle holds its speed as it nears the camera, and far cars are as long as near ones.
So each pair of a far and a near sighting has one tilt at which the two agree. The horizon is taken to be
level, and the lens to be the one that `camera` assumes: boxes are too rough to measure that.
"""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import FramePose
from wamitrack.preprocessing.ground.camera import pitched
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
# Boxes are compared if their headings round to the same multiple of this many degrees.
HEADING_STEP = 30
# Two vehicles are of one kind if length over width differs by less than this factor. A lorry is no near car.
SAME_SHAPE = 1.35
# A detector draws its boxes towards a usual size, so they give the tangent only to within this share.
BOX_ERROR = 0.2
# Neither speeds nor boxes give a tangent better than these. Tall vehicles lean outwards, and lanes differ.
LEAST_SPEED_ERROR = 0.03
LEAST_BOX_ERROR = 0.07
# A tilt must stand this many standard errors from none.
LEAST_SIGMAS = 3.0
# Boxes overrule speeds that give a tangent this many standard errors above theirs.
VETO_SIGMAS = 2.5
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


def measure_tilt(seen: Passages, frame_size: tuple[int, int]) -> float:
    """Return the tangent of the angle from straight down; or 0, unless the traffic proves one."""
    speeds, sizes = _by_speeds(seen, frame_size), _by_sizes(seen, frame_size)
    # Vehicles brake in the same places, so more of them do not make their speeds any surer.
    speed_error = math.hypot(speeds.scatter, LEAST_SPEED_ERROR)
    size_noise = math.hypot(sizes.scatter / math.sqrt(sizes.vehicles), LEAST_BOX_ERROR)
    size_error = math.hypot(size_noise, BOX_ERROR * sizes.tangent)
    # If all speed up towards the frame's foot, only their boxes tell that from a tilt.
    is_feigned = speeds.tangent - sizes.tangent > VETO_SIGMAS * math.hypot(
        size_noise, BOX_ERROR * speeds.tangent
    )
    by_speeds = speed_error < size_error and not is_feigned
    tangent, error = (speeds.tangent, speed_error) if by_speeds else (sizes.tangent, size_error)
    return tangent if tangent > LEAST_SIGMAS * error else 0.0


def _by_speeds(seen: Passages, frame_size: tuple[int, int]) -> Estimate:
    """Compare two sightings of each vehicle. It is no estimate unless they then do hold their speeds."""
    pairs = _pairs(seen, seen.vehicle, frame_size)
    if len(np.unique(pairs.vehicle)) < FEWEST_VEHICLES:
        return Estimate()

    def gains(tangent: float) -> Array:
        return _far_over_near(lengths(_steps(pairs, _view(tangent, frame_size))) / pairs.seconds)

    estimate = _pooled(_roots(np.array(list(map(gains, TANGENTS)))), pairs.vehicle[::2])
    is_steady = np.abs(gains(max(estimate.tangent, 0))) < math.log(SAME_SPEED)
    return estimate if is_steady.mean() > 0.5 else Estimate()


def _by_sizes(seen: Passages, frame_size: tuple[int, int]) -> Estimate:
    """Compare the boxes of vehicles that point the same way, and so show the same sides."""
    seen = seen.where(~np.isnan(seen.sizes[:, 0]))
    way = np.round(headings(seen.after - seen.before) / HEADING_STEP) % (180 / HEADING_STEP)
    pairs = _pairs(seen, way, frame_size)
    if len(np.unique(pairs.vehicle)) < FEWEST_VEHICLES:
        return Estimate()
    gains = [_far_over_near(_sizes_and_shapes(pairs, _view(each, frame_size))) for each in TANGENTS]
    sizes, shapes = np.transpose(gains, (2, 0, 1))
    tangents = _roots(sizes)
    at_root = (TANGENTS.searchsorted(tangents) - 1).clip(0), np.arange(len(tangents))
    alike = np.abs(shapes[at_root]) < math.log(SAME_SHAPE)
    return _pooled(tangents[alike], pairs.vehicle[::2][alike])


def _pairs(seen: Passages, group: Array, frame_size: tuple[int, int]) -> Passages:
    """Pair the further half of each group with its nearer half. Each pair's far row comes first."""
    order = np.lexsort((seen.xy[:, 1], group))
    first, stop = (group[order].searchsorted(group[order], side) for side in ("left", "right"))
    near = np.arange(len(seen)) + (stop - first + 1) // 2
    rows = np.column_stack([order[near < stop], order[near[near < stop]]])
    rows = rows[np.diff(seen.xy[rows, 1])[:, 0] > LEAST_RISE * max(frame_size)]
    return seen.take(rows[:: len(rows) // MOST_PAIRS + 1].ravel())


def _view(tangent: float, frame_size: tuple[int, int]) -> Projection:
    return Projection(1, FramePose(1, to_plane=pitched(tangent, frame_size)), None)


def _steps(seen: Passages, view: Projection) -> Array:
    """Return each one's way over the plane; NaN if it is too near the horizon."""
    before, after = (view.to_metres(xy, TrackerConfig())[0] for xy in (seen.before, seen.after))
    return np.where((is_on_plane(before) & is_on_plane(after))[:, None], after - before, np.nan)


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
