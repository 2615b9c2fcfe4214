"""WPAFB 2009's truth: `id,LATITUDE,LONGITUDE,X,Y,TIME,FRAME_NUMBER,TYPE`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.columns import Table
from wamitrack.data.labels.points import PointTable, vehicle_ids
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.data.sequences.georeference import local_metres
from wamitrack.data.sequences.wpafb import FIRST_TEST_FRAME, USUAL_LEVEL
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window

HEADER = ("id", "latitude", "longitude", "x", "y", "frame_number")
# Zhou and Maskell's rule, in metres a frame.
SLOWEST_MOVING = 0.8
# Enough labels around an area to fix the local map between degrees and pixels.
NEIGHBOURS = 60


def level_of(path: Path) -> int | None:
    """Return the level in a name such as `20091021_truth_rset1_frames0100-0611.csv`."""
    match = re.search(r"(?:rset|[._-]r)(\d)(?!\d)", path.name, re.IGNORECASE)
    return int(match[1]) if match else None


def read_wpafb(table: Table) -> PointTable:
    columns = table.read(*HEADER)
    points = PointTable.of(
        columns["frame_number"],
        np.stack([columns["x"], columns["y"]], axis=1),
        ids=vehicle_ids(columns["id"]),
        lonlat=np.stack([columns["longitude"], columns["latitude"]], axis=1),
    )
    if points.ids is None or points.lonlat is None or not len(points):
        return points
    return replace(points, moving=_moving(points.frame, points.ids, points.lonlat))


def _moving(frame: Array, ids: Array, lonlat: Array) -> Array:
    """Go by the step into each frame; in a track's first frame, by the step out of it."""
    order = np.argsort(ids, kind="stable")
    metres = np.linalg.norm(np.diff(local_metres(lonlat[order], lonlat[0]), axis=0), axis=1)
    steps = np.where(np.diff(ids[order]) == 0, metres / np.maximum(np.diff(frame[order]), 1), np.nan)
    into, out_of = np.append(np.nan, steps), np.append(steps, np.nan)
    moving = np.empty(len(order), bool)
    moving[order] = ~(np.where(np.isnan(into), out_of, into) < SLOWEST_MOVING)
    return moving


def area_windows(area: NamedArea, truth: PointTable, path: Path) -> dict[int, Window]:
    """Place an area in each labelled frame, without the frames: the truth gives degrees and pixels."""
    first, level = truth.in_frame(FIRST_TEST_FRAME), level_of(path)
    level = USUAL_LEVEL if level is None else level
    if first.lonlat is None or len(first) < 3:
        raise InputError(f"{path}: --area {area} needs WPAFB's own truth file, with frame {FIRST_TEST_FRAME}")
    origin, windows = first.lonlat[0], {}
    place = _map_nearby(area.first_centre(level), first.xy, local_metres(first.lonlat, origin))
    for number in np.unique(truth.frame).tolist():
        rows = truth.in_frame(number)
        assert rows.lonlat is not None
        windows[number] = area.around(_map_nearby(place, local_metres(rows.lonlat, origin), rows.xy), level)
    return windows


def _map_nearby(point: Array, sources: Array, targets: Array) -> Array:
    """Map a point by the affine transform that fits the pairs nearest to it."""
    nearest = np.argsort(np.linalg.norm(sources - point, axis=1))[:NEIGHBOURS]
    design = np.column_stack([sources[nearest] - point, np.ones(len(nearest))])
    return np.asarray(np.linalg.lstsq(design, targets[nearest])[0][2])
