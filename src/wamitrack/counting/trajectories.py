"""A file of tracks, ours or anyone's, as each vehicle's trajectory over the ground."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.resolution import ASSUMED_GSD, KMH, SPEED_UNITS
from wamitrack.data.results.tracks import speed_unit
from wamitrack.errors import InputError

log = logging.getLogger(__name__)

# Speed is measured over this many seconds each way, since a fast video's single steps are mostly noise.
VELOCITY_SECONDS = 0.6


@dataclass(frozen=True)
class Trajectories:
    """Rows in order of vehicle, and then of time."""

    rows: Array
    """Where each is in the table that it came from."""
    ids: Array
    ground: Array
    time: Array
    time_unit: str
    """`s`, or `frame` where the rate is unknown."""
    speed: Array
    speed_unit: str
    gsd: float
    """Good enough for a tolerance, and for nothing that is reported."""


def read_trajectories(path: Path, gsd: float | None, fps: float | None) -> Trajectories:
    table = read_points(path, extras=track_columns)
    if not table.has_tracks():
        raise InputError(
            f"{path}: has no ids that follow vehicles from frame to frame; `wamitrack track` makes them"
        )
    if "ground_x" not in table.extras:
        log.warning("%s: has no ground positions, so the camera is taken to be still", path)
    return trajectories_of(table, gsd, fps)


def track_columns(names: Collection[str]) -> list[str]:
    """Choose our own among a file's columns. Another program's `time` may be in any unit."""
    speeds = [name for unit in SPEED_UNITS if (name := f"speed_{unit}") in names]
    return [name for name in ("ground_x", "ground_y", *speeds, *["time"] * bool(speeds)) if name in names]


def trajectories_of(table: PointTable, gsd: float | None, fps: float | None) -> Trajectories:
    """`gsd` and `fps` win over what the file states."""
    assert table.ids is not None
    rows = np.argsort(table.ids, kind="stable")
    stated = {name: column[rows] for name, column in table.extras.items() if np.isfinite(column).all()}
    ids, frames, on_ground = table.ids[rows], table.frame[rows], {"ground_x", "ground_y"} <= set(stated)
    ground = np.stack([stated["ground_x"], stated["ground_y"]], axis=1) if on_ground else table.xy[rows]
    own_time, timed = stated.get("time", frames.astype(float)), "time" in stated
    speed = _pixel_speeds(ids, ground, own_time, VELOCITY_SECONDS * (1 if timed else fps or 0))
    own_unit, own_gsd = next((unit for unit in SPEED_UNITS if f"speed_{unit}" in stated), None), None
    if (
        own_unit in ("kmh", "m_per_frame")
        and (fast := speed >= max(speed.mean() if len(ids) else 0, 1e-9)).any()
    ):
        own_gsd = float(np.median(stated[f"speed_{own_unit}"][fast] / speed[fast])) / (KMH if timed else 1)
    time = (frames - frames.min(initial=1)) / fps if fps else own_time
    if own_unit and not gsd and not fps:
        speed, unit = stated[f"speed_{own_unit}"], own_unit
    else:
        unit, factor = speed_unit(gsd or own_gsd, fps or timed or None)
        speed = factor * (_pixel_speeds(ids, ground, time, VELOCITY_SECONDS) if fps else speed)
    time_unit = "s" if fps or timed else "frame"
    return Trajectories(rows, ids, ground, time, time_unit, speed, unit, gsd or own_gsd or ASSUMED_GSD)


def _pixel_speeds(ids: Array, ground: Array, time: Array, reach: float) -> Array:
    """Measure over about `reach` each way, since a fast video's single steps are mostly noise."""
    steps = np.diff(time)[np.diff(ids) == 0]
    count = max(round(reach / max(float(np.median(steps)), 1e-6)), 1) if len(steps) else 1
    earlier = np.maximum(np.arange(len(ids)) - count, np.searchsorted(ids, ids))
    later = np.minimum(np.arange(len(ids)) + count, np.searchsorted(ids, ids, side="right") - 1)
    return np.asarray(
        np.hypot(*(ground[later] - ground[earlier]).T) / np.maximum(time[later] - time[earlier], 1e-9)
    )
