"""Each vehicle's trajectory over the ground, and which stretches of it were only guessed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.speeds import Speeds, Timing, corrections, measure_velocity
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.tracking.config import TrackerConfig

# A gap is short if the vehicle was missed for no more than so many seconds, or so many frames.
# `track` bridges such gaps only where place, time and speed agree.
SHORT_GAP_SECONDS = TrackerConfig.occlusion_seconds
SHORT_GAP_FRAMES = 3
# Seen again within so many metres, a vehicle has waited there: a car's length and the space before it.
WAITING_METRES = 7.0
# A hidden vehicle has kept its pace if its velocity before and after is within this share of that between.
PACE_SHARE = 0.5


@dataclass(frozen=True)
class Trajectories:
    """Rows in order of vehicle, and then of time."""

    rows: Array
    """Where each is in the table that it came from."""
    ids: Array
    segment: Array
    xy: Array
    """On the segment's plane; NaN where that is not known."""
    gsd: Array
    """Metres in a unit of the plane. Good enough for a tolerance, and for nothing that is reported."""
    time: Array
    time_unit: str
    """`s`, or `frame` where the rate is unknown."""
    speed: Array
    """NaN where it is not known."""
    speed_unit: str
    guessed: Array
    """True where the step to this row is in a gap, across which the vehicle may not be the same one."""

    @staticmethod
    def of(tracks: TracksFile | PointTable, resolution: Resolution) -> "Trajectories":
        """What the user gave in `resolution` corrects the file; what the footage states only completes it."""
        file = tracks if isinstance(tracks, TracksFile) else TracksFile(Path("tracks"), tracks)
        assert file.table.ids is not None
        given, segments = corrections(file, resolution), file.segment
        timing = Timing.of(file, given)
        rows = np.lexsort((segments, file.table.ids))
        ids = file.table.ids[rows]
        segment = segments[rows]
        xy = file.plane_xy[rows]
        time = timing.time[rows]
        units_a_second = 1 if timing.unit == "s" else given.or_else(file.resolution).fps
        seconds, placed = time / units_a_second, np.isfinite(xy[:, 0])
        track = np.cumsum(_changes(ids) | _changes(segment))
        longest_short_gap = _longest_short_gap(seconds)

        velocity = np.full_like(xy, np.nan, float)
        velocity[placed] = _velocity(track[placed], xy[placed], seconds[placed], longest_short_gap)
        measured = np.empty(len(rows))
        measured[rows] = np.hypot(*velocity.T) / units_a_second
        speeds = Speeds.of(file, given, timing, measured)
        gsd = speeds.gsd[rows]
        seen = np.flatnonzero(placed & ~file.filled[rows])

        # Each row is reached by the step that ends at the next row in which a vehicle was seen.
        sure = _surely_same(track[seen], xy[seen], seconds[seen], gsd[seen], longest_short_gap)
        guessed = ~np.append(sure, False)[np.searchsorted(seen, np.arange(len(rows)))]
        speed = speeds.speed[rows]
        return Trajectories(rows, ids, segment, xy, gsd, time, timing.unit, speed, speeds.unit, guessed)


def _changes(values: Array) -> Array:
    return np.diff(values, prepend=values[:1]) != 0


def _longest_short_gap(seconds: Array) -> float:
    """Return the most seconds between the two detections on either side of a short gap."""
    intervals = np.diff(np.unique(seconds))
    interval = float(np.median(intervals)) if len(intervals) else 0
    # One more interval reaches the next detection, and half of one allows for rounded times.
    return max(SHORT_GAP_SECONDS, SHORT_GAP_FRAMES * interval) + 1.5 * interval


def _velocity(track: Array, xy: Array, seconds: Array, longest_short_gap: float) -> Array:
    """Measure within tracklets, so that a long wait does not slow the rows beside it."""
    after_long_gap = np.diff(seconds, prepend=seconds[:1]) > longest_short_gap
    return measure_velocity(np.cumsum(_changes(track) | after_long_gap), xy, seconds)


def _surely_same(track: Array, xy: Array, seconds: Array, gsd: Array, longest_short_gap: float) -> Array:
    """Return which detections are surely of the vehicle that the one before them is of."""
    sure = ~_changes(track)
    sure[:1] = False
    after = np.flatnonzero(sure & (np.diff(seconds, prepend=seconds[:1]) > longest_short_gap))
    if not len(after):
        return sure
    elapsed = seconds[after] - seconds[after - 1]
    moved = xy[after] - xy[after - 1]
    waited = np.hypot(*moved.T) * gsd[after] <= WAITING_METRES
    velocity = _velocity(track, xy, seconds, longest_short_gap)
    kept_pace = np.ones(len(after), bool)
    for end in (after - 1, after):
        predicted = velocity[end] * elapsed[:, None]
        kept_pace &= np.hypot(*(moved - predicted).T) <= PACE_SHARE * np.hypot(*predicted.T)
    sure[after] = waited | kept_pace
    return sure
