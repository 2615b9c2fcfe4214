"""What the page needs to count as `count` does. Whatever depends on no line or zone is worked out here."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.counting.crossings import HYSTERESIS_METRES
from wamitrack.counting.intervals import Clock, Intervals
from wamitrack.counting.speeds import corrections
from wamitrack.counting.trajectories import Trajectories
from wamitrack.counting.views import frames_shown
from wamitrack.data.results.ground import Ground
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.errors import InputError
from wamitrack.report.marks import Marks, ReportInputs
from wamitrack.report.packing import Columns

# The intervals that a reader can choose, in seconds, if they cut the recording into 2 to 1,000.
OFFERED_SECONDS = (5, 10, 30, 60, 300, 900, 1800, 3600)
MOST_OFFERED_INTERVALS = 1000
# The page keeps a few numbers for each place and second; or frame, if the rate is unknown.
MOST_MOMENTS = 5_000_000


def trajectory_columns(trajectories: Trajectories) -> Columns:
    """Return them in the table's order, with `order` to go through it by vehicle."""
    by_vehicle = {
        "id": trajectories.ids,
        "plane_x": trajectories.xy[:, 0],
        "plane_y": trajectories.xy[:, 1],
        "time": trajectories.time,
        "until": trajectories.until,
        "speed": trajectories.speed,
        "guessed": trajectories.guessed,
        "stopped": trajectories.stopped,
        "metres": trajectories.length,
        "hysteresis": HYSTERESIS_METRES / trajectories.gsd,
    }
    back = np.argsort(trajectories.rows)
    return {"order": trajectories.rows, **{name: column[back] for name, column in by_vehicle.items()}}


def survey_data(sources: ReportInputs, marks: Marks, trajectories: Trajectories) -> dict[str, Any]:
    clock, numbers, ground = sources.clock, sources.sequence.numbers, marks.results.ground
    counted = trajectories
    if ground:  # intervals cover the frames that the page has, and not all that were tracked
        is_counted = (ground.frames >= numbers.start) & (ground.frames < numbers.stop)
        counted = replace(trajectories, frame_time=trajectories.frame_time[is_counted])
    chosen = Intervals(counted, sources.interval, clock)
    if len(chosen.seconds) > MOST_MOMENTS:
        raise InputError(f"{sources.results}: a report spans up to {MOST_MOMENTS:,} s; check --fps")
    offered = [
        Intervals(counted, length, clock)
        for length in OFFERED_SECONDS
        if chosen.unit == "s"
        and length != chosen.length
        and 1 < (chosen.last - chosen.first) / length <= MOST_OFFERED_INTERVALS
    ]
    return {
        "units": {"time": trajectories.time_unit, "speed": trajectories.speed_unit},
        "plane_gsd": trajectories.known_gsd,
        "car_metres": CAR_LENGTH_METRES,
        "interval": chosen.length,
        "intervals": [_intervals(each) for each in sorted([chosen, *offered], key=lambda each: each.length)],
        "moments": _moments(numbers, ground, trajectories, chosen),
        "clock": clock and _clock(clock),
        "command": _command(sources, marks),
        "caveat_on_queues": trajectories.caveat_on_queues,
        "notes": list(_notes(marks)),
    }


def _intervals(intervals: Intervals) -> dict[str, Any]:
    clock_bounds = [
        {name: cell if isinstance(cell, int) else str(cell) for name, cell in cells.items()}
        for cells in intervals.clock_bounds
    ]
    edges = intervals.edges.tolist()
    return {
        "length": intervals.length,
        "edges": edges,
        "bounds": intervals.bounds,
        "clock_bounds": clock_bounds,
    }


def _moments(
    numbers: range, ground: Ground | None, trajectories: Trajectories, intervals: Intervals
) -> dict[str, Any]:
    """`frames` has the index of the report's frame at each whole second, or -1 if it has none."""
    moments: dict[str, Any] = {"first": intervals.seconds.start, "count": len(intervals.seconds)}
    filmed = frames_shown(ground, trajectories, intervals)
    if ground is None or filmed is None:
        return moments
    number = ground.frames[filmed]
    is_shown = (filmed >= 0) & (number >= numbers.start) & (number < numbers.stop)
    return moments | {"frames": np.where(is_shown, (number - numbers.start) // numbers.step, -1).tolist()}


def _clock(clock: Clock) -> dict[str, Any]:
    """The page adds seconds to the start as if it were in UTC, and writes the zone after the sum."""
    zone = clock.start.replace(microsecond=0).timetz().isoformat()[len("00:00:00") :]
    start_ms = clock.start.replace(tzinfo=UTC).timestamp() * 1000
    return {"start_ms": round(start_ms), "has_date": clock.has_date, "zone": zone}


def _command(sources: ReportInputs, marks: Marks) -> str:
    """The page adds the places and the interval."""
    given = corrections(marks.results, sources.sequence.resolution)
    stated = {"gsd": given.known_gsd, "fps": given.known_fps}
    options = [f"--{name}={value!r}".removesuffix(".0") for name, value in stated.items() if value]
    if clock := sources.clock:
        options.append(
            f"--start-time={(clock.start if clock.has_date else clock.start.timetz()).isoformat()}"
        )
    return shlex.join(["wamitrack", "count", _as_argument(sources.results), *options])


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _notes(marks: Marks) -> Iterator[str]:
    file = marks.results
    if marks.is_partial:
        yield "The command counts the whole file, and this page a part of it."
    if file.registered:
        yield "The tracks have no ground positions, so the command will not allow for the camera's motion."
    if left_out := file.table.left_out:
        yield f"Classes that are no vehicles are left out: {', '.join(sorted(left_out))}."
    if file.table.score is not None:
        yield "Counts and maps are of all tracks, whatever the least score."
