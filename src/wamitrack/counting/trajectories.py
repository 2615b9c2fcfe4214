"""Each vehicle's trajectory over the ground: where it stood, and which stretches were only guessed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.classes import vehicle_classes
from wamitrack.counting.id_faults import resumptions, shares_its_id
from wamitrack.counting.speeds import Speeds, Timing, corrections, measure_velocity
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import KMH, Resolution
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.tracking.config import TrackerConfig

# A gap is short if the vehicle was missed for no more than so many seconds, or so many frames.
# `track` bridges such gaps only where place, time and speed agree.
SHORT_GAP_SECONDS = TrackerConfig.occlusion_seconds
SHORT_GAP_FRAMES = 3
# Seen again within so many metres, a vehicle has waited there: a car's length and the space before it.
WAITING_METRES = 7.0
# A hidden vehicle has kept its pace if its velocity before and after is within this share of that between.
PACE_SHARE = 0.5
# Under a brisk walk a vehicle has stopped, so one that creeps forward is still in its queue. For a car this
# is half its size in a second, which is where the labels of drone footage part moving from stationary.
STOPPED_KMH = 6.5
# A step of over so many usual ones has skipped a frame, even if its times are rounded.
SKIPPING_STEPS = 1.5


@dataclass(frozen=True)
class Trajectories:
    """Rows in order of vehicle, and then of time."""

    file: TracksFile
    rows: Array
    """Where each is in the file's table."""
    ids: Array
    segment: Array
    xy: Array
    """On the segment's plane; NaN where that is not known."""
    gsd: Array
    """Metres in a unit of the plane. Good enough for a tolerance, and for nothing that is reported."""
    known_gsd: float | None
    """The same, if lengths may be reported in metres."""
    time: Array
    until: Array
    """A row holds up to this time: its vehicle's next placed row, if that is surely it, or the next frame."""
    time_unit: str
    """`s`, or `frame` where the rate is unknown."""
    frame_time: Array
    """Of each frame that the ground file lists, whether or not it has rows."""
    step: float
    """The usual time between frames."""
    longest_short_gap: float
    speed: Array
    """NaN where it is not known."""
    speed_unit: str
    guessed: Array
    """True where the step to this row is in a gap, across which the vehicle may not be the same one."""
    stopped: Array
    class_names: list[str]
    """Sorted, and empty if the file has no classes."""
    class_index: Array
    """Into `class_names`, and 0 if there are none."""
    caveat_on_queues: str | None
    """Why the vehicles that stand may be other than `stopped` says."""

    @cached_property
    def length(self) -> Array:
        """The vehicle's, in metres; a car's where it has no box."""
        return np.nan_to_num(self.file.plane_length[self.rows] * self.gsd, nan=CAR_LENGTH_METRES)

    @property
    def classes(self) -> Array | None:
        return np.array(self.class_names, object)[self.class_index] if self.class_names else None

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
        xy = np.where(shares_its_id(file, rows)[:, None], np.nan, file.plane_xy[rows])
        time = timing.time[rows]
        resolution = given.or_else(file.resolution)
        units_a_second = 1 if timing.unit == "s" else resolution.fps
        seconds, placed = time / units_a_second, np.isfinite(xy[:, 0])
        track = np.cumsum(_changes(ids) | _changes(segment))
        moments = np.unique(time)
        step = float(np.median(np.diff(moments))) if len(moments) > 1 else 0
        longest_short_gap = _longest_short_gap(step / units_a_second)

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

        # Where a vehicle has no rows for a while, its last one before that stands for them.
        held, following = _sure_steps(np.flatnonzero(placed), track, guessed)
        until = _next_frames(time, moments, step)
        until[held] = time[following]
        kmh = speed.copy() if speeds.unit == "kmh" else np.hypot(*velocity.T) * gsd * KMH
        long = seconds[following] - seconds[held] > longest_short_gap
        kmh[held[long]] = _kmh_between(held[long], following[long], xy, seconds, gsd)
        if timing.unit != "s" and speeds.unit != "kmh":
            # Without a rate, only what would be slow even in video has stopped.
            kmh *= resolution.as_video().fps / resolution.fps
        # The detector's own `moving` is a guess from a few frames, which a track's speed overrules.
        stopped = (kmh < STOPPED_KMH) | (~file.table.moving[rows] & (np.isnan(kmh) | (not file.is_placed)))

        # So just one of two tracks crosses a line on which their vehicle stood when its id broke.
        first_rows, last_rows = resumptions(track, segment, xy, gsd, seconds, stopped)
        xy[first_rows] = xy[last_rows]

        class_names, class_index = vehicle_classes(file, rows)
        return Trajectories(
            file=file,
            rows=rows,
            ids=ids,
            segment=segment,
            xy=xy,
            gsd=gsd,
            known_gsd=speeds.known_gsd,
            time=time,
            until=until,
            time_unit=timing.unit,
            frame_time=timing.frame_time,
            step=step,
            longest_short_gap=longest_short_gap * units_a_second,
            speed=speed,
            speed_unit=speeds.unit,
            guessed=guessed,
            stopped=stopped,
            class_names=class_names,
            class_index=class_index,
            caveat_on_queues=_caveat_on_queues(file, speeds.unit, stopped),
        )


def _sure_steps(rows: Array, track: Array, guessed: Array) -> tuple[Array, Array]:
    """Return those of `rows` that are surely of the vehicle that the next is of, and those next ones."""
    before, after = rows[:-1], rows[1:]
    sure = (track[before] == track[after]) & ~guessed[after]
    return before[sure], after[sure]


def _kmh_between(before: Array, after: Array, xy: Array, seconds: Array, gsd: Array) -> Array:
    metres = np.hypot(*(xy[after] - xy[before]).T) * gsd[before]
    return metres / (seconds[after] - seconds[before]) * KMH


def _next_frames(time: Array, moments: Array, step: float) -> Array:
    """Return when each row's frame ends. `moments` are the times of the frames that have rows."""
    following = np.append(moments[1:], np.inf)
    ends = np.where(following - moments <= SKIPPING_STEPS * step, following, (moments + (step or 1)).round(6))
    return ends[np.searchsorted(moments, time)]


def _caveat_on_queues(file: TracksFile, speed_unit: str, stopped: Array) -> str | None:
    stationary = file.ground.stationary if file.ground else None
    if stationary is False:
        return (
            "These tracks were made without --stationary, so they cannot show queues: a vehicle is in them"
            " only around the times that it moves. Times and queues in zones are lower bounds; run"
            " `wamitrack track` again with --stationary."
        )
    if stationary is None and file.is_placed and not stopped.any():
        return "No vehicle in these tracks stands. Tracks made without --stationary cannot show queues."
    if speed_unit != "kmh":
        return (
            "These tracks lack a scale or a rate, so which vehicles have stopped is only estimated."
            " Give --gsd and --fps."
        )
    return None


def _changes(values: Array) -> Array:
    return np.diff(values, prepend=values[:1]) != 0


def _longest_short_gap(interval: float) -> float:
    """Return the most seconds between the two detections on either side of a short gap."""
    # One more interval reaches the next detection, and half of one allows for rounded times.
    return max(SHORT_GAP_SECONDS, SHORT_GAP_FRAMES * interval) + SKIPPING_STEPS * interval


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
