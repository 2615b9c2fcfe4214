"""The times and speeds of a tracks file's rows.

`track` computes speeds once. They are only rescaled here, if the user corrects the scale or the rate.
Rows are measured only where a file has no speeds at all.
"""

import logging
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.tracks_file import METRIC_UNITS, TIMED_UNITS, TracksFile
from wamitrack.data.resolution import KMH, Resolution, Source
from wamitrack.tracking.config import TrackerConfig

log = logging.getLogger(__name__)

# Velocity is measured over this many seconds each way, since a fast video's single steps are mostly noise.
VELOCITY_SECONDS = TrackerConfig.velocity_seconds
# Files and many containers round times to a millisecond, so an interval may be off by two.
TIME_ROUNDING_SECONDS = 0.002
# An interval that differs from the usual one by more than this share is no jitter: the rate varies.
JITTER_SHARE = 0.25
# Speeds are of one scale if the quartiles of their metres a pixel differ by less than this share.
ONE_SCALE_SHARE = 0.1
# A scale that is worked out from the rows is good to about this share.
SCALE_ERROR_SHARE = 0.01


def corrections(file: TracksFile, resolution: Resolution) -> Resolution:
    """Return what applies to a file: all that the user gave, and the footage's where the file has none."""
    has_gsd = file.speed_unit in METRIC_UNITS or file.resolution.known_gsd
    has_fps = file.clock is not None or file.resolution.known_fps
    # `track` has seen a video's own rate: it has used it, or found it false.
    has_fps = has_fps or (file.is_placed and resolution.fps_source is Source.FOOTAGE)
    return Resolution.of(
        resolution.known_gsd if resolution.gsd_source is Source.USER or not has_gsd else None,
        resolution.known_fps if resolution.fps_source is Source.USER or not has_fps else None,
    )


@dataclass(frozen=True)
class Timing:
    time: Array
    """Of each row of the table, in `unit`."""
    frame_time: Array
    """Of each frame that the ground file lists."""
    unit: str
    """`s`, or `frame` where the rate is unknown."""
    speed_factor: float = 1.0
    """What a corrected rate does to the speeds that the file states."""

    @staticmethod
    def of(file: TracksFile, given: Resolution) -> "Timing":
        clock, fps, made = file.clock, given.known_fps, file.resolution.known_fps
        frames = np.append(file.table.frame, file.ground.frames) if file.ground else file.table.frame
        if clock and (not fps or file.is_placed):
            factor = _rate_factor(file, *clock, fps) if fps else 1.0
            times, unit = np.interp(frames, *clock) / factor, "s"
        elif rate := fps or made:
            times, unit, factor = (frames - frames.min(initial=1)) / rate, "s", rate / (made or rate)
        else:
            times, unit, factor = frames.astype(float), "frame", 1.0
        return Timing(times[: len(file.table)], times[len(file.table) :], unit, factor)


def _rate_factor(file: TracksFile, frames: Array, seconds: Array, fps: float) -> float:
    """Return how much faster `fps` is than the rate of a file's times; 1 if those must be kept."""
    made = file.resolution.known_fps
    if made == fps or len(frames) < 2 or seconds[-1] <= seconds[0]:
        return fps / (made or fps)
    steps, intervals = np.diff(frames), np.diff(seconds)
    usual = 1 / made if made else np.median(intervals / steps)
    if (np.abs(intervals / steps - usual) > JITTER_SHARE * usual + TIME_ROUNDING_SECONDS).any():
        log.warning("%s: its frame rate varies, so its own times are kept and --fps is not used", file.path)
        return 1.0
    if made:
        return fps / made
    stated, corrected = float(intervals.sum()), float(steps.sum() / fps)
    return 1.0 if abs(stated - corrected) <= TIME_ROUNDING_SECONDS else stated / corrected


def measure_velocity(tracklets: Array, xy: Array, seconds: Array) -> Array:
    """Return central differences, for rows in order of their tracklet and time. NaN for a lone row."""
    steps = np.diff(seconds)[np.diff(tracklets) == 0]
    usual = float(np.median(steps)) if len(steps) else 0
    reach = max(round(VELOCITY_SECONDS / usual), 1) if usual > 0 else 1
    rows = np.arange(len(xy))
    earlier = np.maximum(rows - reach, np.searchsorted(tracklets, tracklets))
    later = np.minimum(rows + reach, np.searchsorted(tracklets, tracklets, side="right") - 1)
    elapsed = seconds[later] - seconds[earlier]
    return np.asarray((xy[later] - xy[earlier]) / np.where(elapsed > 0, elapsed, np.nan)[:, None])


@dataclass(frozen=True)
class Speeds:
    """Each array has a row for every row of the file's table."""

    speed: Array
    unit: str
    gsd: Array
    """Metres in a unit of the plane. Good enough for a tolerance, and for nothing that is reported."""
    known_gsd: float | None
    """The same, if one value is good enough to report lengths by."""

    @staticmethod
    def of(file: TracksFile, given: Resolution, timing: Timing, measured: Array) -> "Speeds":
        """`measured` is each row's speed on the plane, in its units for each of `timing.unit`."""
        resolution = given.or_else(file.resolution)
        if file.speed is None or file.speed_unit is None:
            speed, metric, timed = measured, False, timing.unit == "s"
        else:
            metric = file.speed_unit in METRIC_UNITS
            timed = file.speed_unit in TIMED_UNITS
            speed = file.speed / (KMH if metric and timed else 1) * (timing.speed_factor if timed else 1)
        if not timed and resolution.known_fps:
            speed, timed = speed * resolution.fps, True
        # Boxes tell how large a vehicle is, which is the scale that tolerances need.
        gsd = np.full(len(speed), resolution.estimated_gsd or file.table.measured_resolution().gsd)
        known_gsd = resolution.known_gsd
        if not metric:
            speed = speed * (resolution.known_gsd or 1)
            metric = bool(resolution.known_gsd)
        elif made := file.resolution.known_gsd:
            speed = speed * (resolution.gsd / made)
        elif given.known_gsd and not file.is_placed:
            log.warning("%s: states its own speeds, and --gsd does not change them", file.path)
        elif timed == (timing.unit == "s"):
            factor, gsd = _scale_from_rows(file, given, speed, measured)
            speed = speed * factor
            known_gsd = _one_scale(gsd) if ((speed > 0) & (measured > 0)).any() else known_gsd
        if metric and timed:
            return Speeds(speed * KMH, "kmh", gsd, known_gsd)
        return Speeds(speed, f"{'m' if metric else 'px'}_per_{'s' if timed else 'frame'}", gsd, known_gsd)


def _one_scale(gsd: Array) -> float | None:
    low, usual, high = np.percentile(gsd, [25, 50, 75])
    return float(usual) if high / low <= 1 + ONE_SCALE_SHARE else None


def _scale_from_rows(
    file: TracksFile, given: Resolution, metres: Array, measured: Array
) -> tuple[float, Array]:
    """Without the ground file, compare speeds in metres with how far their rows move.

    Return what a corrected scale does to those speeds, and each row's metres a pixel of the first frame.
    """
    moves = (metres > 0) & (measured > 0)
    if not moves.any():
        return 1.0, np.full(len(metres), given.gsd)
    fast = moves & (metres >= metres[moves].mean() / 2)
    factor = 1.0
    if given.known_gsd:
        # A file without segments has its speeds from the first frame's pixels, whatever the height.
        zoom = _zoom(file)[fast] if "segment" in file.table.extras else np.ones(1)
        factor = _scale_factor(file, metres[fast] / measured[fast], zoom, given.gsd)
    # Under a tilted camera the first frame's pixels differ in size, so each vehicle gets its own.
    assert file.table.ids is not None
    ids, vehicle = np.unique(file.table.ids[fast], return_inverse=True)
    gsd = np.bincount(vehicle, metres[fast]) / np.bincount(vehicle, measured[fast])
    return factor, np.interp(file.table.ids, ids, gsd) * factor


def _scale_factor(file: TracksFile, ground_gsd: Array, zoom: Array, gsd: float) -> float:
    """Return how much coarser `gsd` is than the scale of a file's speeds; 1 if those must be kept."""
    low, usual, high = np.percentile(ground_gsd / zoom, [25, 50, 75])
    if low * (1 - SCALE_ERROR_SHARE) <= gsd <= high * (1 + SCALE_ERROR_SHARE):
        return 1.0
    if max(high / low, np.percentile(zoom, 75) / np.percentile(zoom, 25)) > 1 + ONE_SCALE_SHARE:
        log.warning(
            "%s: its scale varies and its ground file is missing, so its speeds are kept and --gsd is not"
            " used; give it to `wamitrack track`",
            file.path,
        )
        return 1.0
    return gsd / float(f"{usual:.3g}")  # as people give scales, so that twice the scale is just twice


def _zoom(file: TracksFile) -> Array:
    """Return how many of its own frame's pixels one of the first frame's spans, for each row."""
    plane = file.plane_xy
    placed = np.isfinite(plane[:, 0])
    frames, frame, counts = np.unique(file.table.frame[placed], return_inverse=True, return_counts=True)

    def variance(xy: Array) -> Array:
        offsets = (side - (np.bincount(frame, side) / counts)[frame] for side in xy[placed].T)
        return np.bincount(frame, sum(offset**2 for offset in offsets))

    own, on_ground = variance(file.table.xy), variance(plane)
    spread = on_ground > 1
    if not spread.any():
        return np.ones(len(plane))
    return np.asarray(np.interp(file.table.frame, frames[spread], np.sqrt(own[spread] / on_ground[spread])))
