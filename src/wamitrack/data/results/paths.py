"""Each vehicle's path as one line on the map, for a GIS."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.results.writers import DEGREE_DECIMALS, feature_collection, georeferenced
from wamitrack.data.sequences import Sequence
from wamitrack.io.atomic import atomic_file

# A line gets a point each time that its vehicle has gone this far, so waiting adds none.
STEP_METRES = 1.0
# Of latitude, and of longitude at the equator. It only spaces the points, so a sphere will do.
METRES_PER_DEGREE = 111_195


@dataclass
class _Path:
    label: str
    first: tuple[int, float | None]
    """The frame and the time of its first row."""
    last: tuple[int, float | None]
    points: list[list[float]] = field(default_factory=list)
    speed_sum: float = 0.0
    speed_count: int = 0
    has_moved: bool = False

    def add(self, place: list[float], speed: float, moving: bool) -> None:
        self.has_moved |= moving
        if not math.isnan(speed):
            self.speed_sum += speed
            self.speed_count += 1
        if not math.isnan(place[0]) and (not self.points or _metres(self.points[-1], place) >= STEP_METRES):
            self.points.append(place)

    def feature(self, vehicle: int, speed_unit: str) -> dict[str, Any]:
        start, end = (None if time is None else round(time, 3) for _, time in (self.first, self.last))
        speed = round(self.speed_sum / self.speed_count, 2) if self.speed_count else None
        properties: dict[str, object] = {"id": vehicle, "class": self.label or None}
        properties |= {
            "first_frame": self.first[0],
            "last_frame": self.last[0],
            "start_s": start,
            "end_s": end,
        }
        # A line that crosses the antimeridian goes on past 180 degrees, and not back around the world.
        points = np.unwrap(self.points, period=360, axis=0).round(DEGREE_DECIMALS).tolist()
        return {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": points},
            "properties": properties | {f"mean_speed_{speed_unit}": speed},
        }


def write_paths(results: Iterable[Tracks], path: Path, ground: Ground, sequence: Sequence | None) -> None:
    """Write GeoJSON with a line for each vehicle that moves."""
    paths = dict[int, _Path]()
    for tracks in filter(len, results):
        lonlat = (
            georeferenced(tracks.xy, tracks.frame, sequence, path) if tracks.lonlat is None else tracks.lonlat
        )
        columns = tracks.ids, tracks.classes, lonlat, tracks.speed, tracks.moving
        now = tracks.frame, tracks.time
        for vehicle, label, *row in zip(*(column.tolist() for column in columns), strict=True):
            if vehicle not in paths:
                paths[vehicle] = _Path(label, now, now)
            paths[vehicle].last = now
            paths[vehicle].add(*row)
    features = (
        each.feature(vehicle, ground.resolution.speed_unit)
        for vehicle, each in sorted(paths.items())
        if each.has_moved and len(each.points) > 1
    )
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(feature_collection(features))


def _metres(start: list[float], end: list[float]) -> float:
    east = math.remainder(end[0] - start[0], 360) * math.cos(math.radians(end[1]))
    return math.hypot(east, end[1] - start[1]) * METRES_PER_DEGREE
