"""What a surveyor would bring to the town's footage: lines and zones to count at, and points on the map."""

from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.simulation.storage import CRS, to_map
from wamitrack.simulation.town.flight import TownFlight
from wamitrack.simulation.town.junction import (
    ARMS,
    AVENUE,
    LANE_METRES,
    TAPER_METRES,
    TURNING_LANE_METRES,
    Arm,
)

# A line lies so far past the stop line, which puts it on the zebra crossing, where nobody waits.
LINE_METRES = 3.5
# The length of a zone, back from the stop line.
ZONE_METRES = 55.0


def site(town: TownFlight) -> dict[str, Any]:
    """Return a site file's content: a line across each arm, and a zone over each approach on the avenue."""

    def place(name: str, arm: Arm, points: Array) -> dict[str, Any]:
        pixels = transform(town.pose(0) @ town.to_canvas, arm.in_town(points))
        return {"name": name, "points": pixels.round().astype(int).tolist()}

    lines, zones = [], []
    for arm in ARMS:
        stop, kerb = arm.stop_line, arm.road.kerb
        lines.append(
            place(arm.name, arm, grid_points(np.array([stop - LINE_METRES]), np.array([-kerb, kerb])))
        )
        if arm.road is AVENUE:
            zones.append(place(f"{arm.name} queue", arm, _approach(arm)))
    return {"version": 1, "lines": lines, "zones": zones}


def _approach(arm: Arm) -> Array:
    """Return the outline of the lanes that lead to the stop line, which narrows with the turning lane."""
    half, edge = LANE_METRES / 2, arm.road.edge
    taper = (TURNING_LANE_METRES, half), (TURNING_LANE_METRES + TAPER_METRES, -half)
    outline = np.array([(0, -edge), (0, half), *taper, (ZONE_METRES, -half), (ZONE_METRES, -edge)])
    return outline + np.array([arm.stop_line, 0])


def control_points(town: TownFlight) -> str:
    """Return a table for `--control-points`: the first frame's middle, and a point near each corner."""
    from rasterio import warp  # slow to import

    shares = np.array([(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.5, 0.5)])
    pixels = (shares * (town.plan.width, town.plan.height)).round()
    degrees = warp.transform(CRS, "EPSG:4326", *transform(to_map(town.pose(0), town.px_per_metre), pixels).T)
    rows = [
        f"1,{x:g},{y:g},{east:.7f},{north:.7f}\n"
        for (x, y), east, north in zip(pixels, *degrees, strict=True)
    ]
    return "".join(["frame,x,y,longitude,latitude\n", *rows])
