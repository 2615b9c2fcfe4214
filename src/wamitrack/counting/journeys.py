"""A file of tracks, ours or anyone's, as each vehicle's journey over the ground."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.labels import PointTable, read_points
from wamitrack.labels.reading import read_extras
from wamitrack.tracking.results import KMH, SPEED_UNITS, speed_unit
from wamitrack.tracking.trails import VELOCITY_SECONDS
from wamitrack.vehicles import ASSUMED_GSD


@dataclass(frozen=True)
class Journeys:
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


def read_journeys(path: Path, gsd: float | None, fps: float | None) -> Journeys:
    table = read_points(path)
    if not table.has_tracks():
        raise InputError(
            f"{path}: has no ids that follow vehicles from frame to frame; `wamitrack track` makes them"
        )
    return journeys_of(table, track_columns(path), gsd, fps)


def track_columns(path: Path, *others: str) -> dict[str, Array]:
    return read_extras(
        path, "time", "ground_x", "ground_y", *others, *(f"speed_{unit}" for unit in SPEED_UNITS)
    )


def journeys_of(
    table: PointTable, columns: dict[str, Array], gsd: float | None, fps: float | None
) -> Journeys:
    """What the file states is used as it is. `gsd` and `fps` stand in for what it does not."""
    assert table.ids is not None
    rows = np.argsort(table.ids, kind="stable")
    stated = {name: column[rows] for name, column in columns.items() if np.isfinite(column).all()}
    ids, on_ground = table.ids[rows], {"ground_x", "ground_y"} <= set(stated)
    ground = np.stack([stated["ground_x"], stated["ground_y"]], axis=1) if on_ground else table.xy[rows]
    timed = "time" in stated or bool(fps)
    time = stated.get("time", (table.frame[rows] - 1) / fps if fps else table.frame[rows].astype(float))
    pixel_speed = _pixel_speeds(ids, ground, time, VELOCITY_SECONDS if timed else 0)
    own_unit = next((unit for unit in SPEED_UNITS if f"speed_{unit}" in stated), None)
    if (
        own_unit in ("kmh", "m_per_frame")
        and (fast := pixel_speed > np.median(pixel_speed if len(ids) else 0)).any()
    ):
        per_time = KMH if own_unit == "kmh" else 1 / (fps or 1)
        known_gsd: float | None = (
            float(np.median(stated[f"speed_{own_unit}"][fast] / pixel_speed[fast])) / per_time
        )
    else:
        known_gsd = gsd
    if own_unit == "m_per_frame" and fps:
        speed, unit = stated["speed_m_per_frame"] * fps * KMH, "kmh"
    elif own_unit == "kmh" or (own_unit and not gsd and not fps):
        speed, unit = stated[f"speed_{own_unit}"], own_unit
    else:
        unit, factor = speed_unit(gsd, timed or None)
        speed = pixel_speed * factor
    return Journeys(rows, ids, ground, time, "s" if timed else "frame", speed, unit, known_gsd or ASSUMED_GSD)


def _pixel_speeds(ids: Array, ground: Array, time: Array, reach: float) -> Array:
    """Measure over about `reach` each way, since a fast video's single steps are mostly noise."""
    steps = np.diff(time)[np.diff(ids) == 0]
    count = max(round(reach / max(float(np.median(steps)), 1e-6)), 1) if len(steps) else 1
    earlier = np.maximum(np.arange(len(ids)) - count, np.searchsorted(ids, ids))
    later = np.minimum(np.arange(len(ids)) + count, np.searchsorted(ids, ids, side="right") - 1)
    return np.asarray(
        np.hypot(*(ground[later] - ground[earlier]).T) / np.maximum(time[later] - time[earlier], 1e-9)
    )
