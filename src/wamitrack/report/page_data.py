"""What the page's scripts read: the frames' places, the results as columns, and their verdicts."""

import base64
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.crossings import HYSTERESIS_METRES
from wamitrack.counting.speeds import corrections
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.vehicles import car_length_px
from wamitrack.evaluation.metrics.tables import Ranking
from wamitrack.evaluation.metrics.tracks import score_tracks, without_stationary
from wamitrack.report.frame_tiles import TILE_PX
from wamitrack.report.gallery import worst_errors, write_strips
from wamitrack.report.marks import Marks, ReportInputs
from wamitrack.report.shown_frames import ShownFrame
from wamitrack.report.traffic_maps import write_maps

# Points of the precision-recall curve, which is about as many as its chart has pixels.
CURVE_POINTS = 200
# A camera that has moved rows by fewer pixels than this is still, as far as a line can tell.
STILL_PX = 2.0
# These are compared with thresholds or with each other, and must give what `count` and `evaluate` do.
_EXACT_COLUMNS = ("id", "time", "score", "found_at", "plane_x", "plane_y", "hysteresis")

Columns = dict[str, Array | None]


def page_data(sources: ReportInputs, marks: Marks, frames: list[ShownFrame], folder: Path) -> dict[str, Any]:
    """Return it ready for JSON. The maps and the errors' strips that it names are written into `folder`."""
    file, footage = marks.results, sources.sequence.resolution
    resolution = corrections(file, footage).or_else(file.resolution).or_else(footage)
    data = _footage(sources, file, frames, resolution) | _results(sources, marks, frames, resolution, folder)
    if marks.truth is not None:
        data["truth"] = _judged(sources, marks, marks.truth, frames, resolution, folder)
    return data


def _footage(
    sources: ReportInputs, file: TracksFile, frames: list[ShownFrame], resolution: Resolution
) -> dict[str, Any]:
    return {
        "frames": [
            asdict(frame.tiles)
            | {
                "segment": frame.pose.segment,
                "to_plane": frame.pose.to_plane.ravel().tolist(),
                "reference": frame.reference,
                # Only then can `count` take a line in this frame's own pixels.
                "stored": file.ground is not None and frame.pose.registered,
            }
            for frame in frames
        ],
        "plane_to_ground": {
            frame.pose.segment: frame.pose.plane_to_ground.ravel().tolist() for frame in frames
        },
        "tile": TILE_PX,
        "gsd": resolution.known_gsd,
        "fps": sources.sequence.selected_fps,
        "length": car_length_px(resolution.gsd),
    }


def _results(
    sources: ReportInputs, marks: Marks, frames: list[ShownFrame], resolution: Resolution, folder: Path
) -> dict[str, Any]:
    file, table = marks.results, marks.results.table
    plane, segments = file.plane_xy, file.segment
    columns = _placed(table, sources.sequence.numbers) | {"score": table.score, "moving": table.moving}
    columns |= {name: table.extras[name] > 0 for name in ("filled", "lost") if name in table.extras}
    columns |= {"plane_x": plane[:, 0], "plane_y": plane[:, 1], "segment": segments}
    data: dict[str, Any] = {"followed": marks.followed, "maps": {}}
    if table.has_tracks() and len(table):
        trajectories = Trajectories.of(file, sources.sequence.resolution)
        columns |= _trajectory_columns(trajectories)
        data |= _counting(sources, file, trajectories)
    placed, speed = np.isfinite(plane[:, 0]), columns.get("speed")
    is_flat = file.ground is not None or not file.is_placed
    for segment in [] if marks.followed else np.unique(segments[placed]).tolist():
        rows = placed & (segments == segment)
        if showing := [frame for frame in frames if frame.pose.segment == segment]:
            speeds = None if speed is None else speed[rows]
            maps = write_maps(plane[rows], speeds, showing, resolution.gsd, is_flat, folder)
            data["maps"][segment] = {name: asdict(each) for name, each in maps.items()}
    return data | {"marks": _packed(columns)}


def _trajectory_columns(trajectories: Trajectories) -> Columns:
    """Return them in the table's order, with `order` to go through it by vehicle."""
    by_vehicle = {
        "id": trajectories.ids,
        "time": trajectories.time,
        "speed": trajectories.speed,
        "guessed": trajectories.guessed,
        "hysteresis": HYSTERESIS_METRES / trajectories.gsd,
    }
    back = np.argsort(trajectories.rows)
    return {"order": trajectories.rows, **{name: column[back] for name, column in by_vehicle.items()}}


def _counting(sources: ReportInputs, file: TracksFile, trajectories: Trajectories) -> dict[str, Any]:
    sequence = sources.sequence
    given = corrections(file, sources.sequence.resolution)
    stated = {"gsd": given.known_gsd, "fps": given.known_fps}
    options = [f"--{name}={value!r}".removesuffix(".0") for name, value in stated.items() if value]
    moved = np.abs(file.plane_xy - file.table.xy).max(axis=1) > STILL_PX
    return {
        "units": {"time": trajectories.time_unit, "speed": trajectories.speed_unit},
        "command": shlex.join(["wamitrack", "count", _as_argument(sources.results), *options]),
        "partial": len(sequence) < len(sequence.all_numbers) or sequence.area is not None,
        # `count` takes a file without ground positions to be of a still camera.
        "unplaced": not file.is_placed and bool(moved.any() or (file.segment != 1).any()),
    }


def _judged(
    sources: ReportInputs,
    marks: Marks,
    truth: PointTable,
    frames: list[ShownFrame],
    resolution: Resolution,
    folder: Path,
) -> dict[str, Any]:
    sequence = sources.sequence
    rules = sources.rules
    found = marks.results.table
    wanted = truth[rules.wanted(truth)]
    ranking = Ranking.of(found, truth, rules)
    reach = max(4 * car_length_px(resolution.gsd), 1.5 * wanted.usual_length())
    errors = worst_errors(found, wanted, ranking, sequence.numbers, reach)
    write_strips(errors, sequence, frames, reach, folder)
    tracked = found.has_tracks() and truth.has_tracks() and not marks.followed
    curve = np.stack(ranking.curve(), axis=1)
    shown = np.unique(np.linspace(0, len(curve) - 1, min(CURVE_POINTS, len(curve))).astype(int))
    ignored = truth.ignored[np.isin(truth.ignored.frame, sequence.numbers)]
    boxes: Columns = dict(zip(("left", "top", "width", "height"), ignored.boxes.T, strict=True))
    return {
        "marks": _packed(_placed(wanted, sequence.numbers) | {"found_at": ranking.found_at}),
        "ignored": _packed(boxes | {"starts": _starts(ignored.frame, sequence.numbers)}),
        "verdict": _packed({"verdict": ranking.verdict})["verdict"],
        "curve": curve[shown].round(4).tolist(),
        "average_precision": ranking.average_precision(),
        "radius": rules.radius,
        "tracks": str(score_tracks(*without_stationary(found, truth, rules), rules.radius))
        if tracked
        else "",
        "errors": list(map(asdict, errors)),
    }


def _placed(table: PointTable, numbers: range) -> Columns:
    sizes = {} if table.size is None else {"width": table.size[:, 0], "height": table.size[:, 1]}
    return {"starts": _starts(table.frame, numbers), "x": table.xy[:, 0], "y": table.xy[:, 1], **sizes}


def _starts(frames: Array, numbers: range) -> Array:
    """Return each frame's first row, and then the number of rows."""
    return np.searchsorted(frames, [*numbers, numbers[-1] + 1])


def _packed(columns: Columns) -> dict[str, tuple[str, str, int]]:
    """A page opened from disk cannot fetch, so columns go into a script, as typed arrays in base64.

    Each is its type, its values and its length. A column that has one value throughout gives it once.
    """
    packed = {}
    for name, column in columns.items():
        if column is not None:
            kind, dtype = _array_type(name, column)
            values = column[:1] if (column == column[:1]).all() else column
            packed[name] = kind, base64.b64encode(values.astype(dtype).tobytes()).decode(), len(column)
    return packed


def _array_type(name: str, column: Array) -> tuple[str, str]:
    """Return JavaScript's name for it, and NumPy's."""
    if name in _EXACT_COLUMNS:
        return "Float64", "<f8"
    return ("Uint8", "u1") if column.dtype == bool else ("Float32", "<f4")


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
