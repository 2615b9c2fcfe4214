"""What the page's scripts read: the frames' places, the results as columns, and their verdicts."""

import base64
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.crossings import HYSTERESIS_METRES
from wamitrack.counting.trajectories import trajectories_of
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import ASSUMED_GSD, Source
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import car_length_px
from wamitrack.evaluation.metrics.tables import Ranking
from wamitrack.evaluation.metrics.tracks import score_tracks, without_stationary
from wamitrack.geometry.pixels import transform
from wamitrack.report.frame_tiles import TILE_PX, TiledFrame
from wamitrack.report.gallery import worst_errors, write_strips
from wamitrack.report.marks import Marks, Sources
from wamitrack.report.traffic_maps import write_maps

# Points of the precision-recall curve, which is about as many as its chart has pixels.
CURVE_POINTS = 200


def page_data(
    sources: Sources, marks: Marks, truth: PointTable | None, frames: list[TiledFrame], folder: Path
) -> dict[str, Any]:
    """Return it ready for JSON. The maps and the errors' strips that it names are written into `folder`."""
    frames = _on_files_ground(frames, marks.table)
    data = _footage(sources.sequence, frames) | _results(sources, marks, frames, folder)
    return data if truth is None else data | {"truth": _judged(sources, marks, truth, frames, folder)}


def _on_files_ground(frames: list[TiledFrame], table: PointTable) -> list[TiledFrame]:
    """Tracks may have been made from an earlier first frame, and lines must mean the same as in `count`."""
    if "ground_x" not in table.extras or "ground_y" not in table.extras or len(table) < 8:
        return frames
    early = slice(max(table.rows_in(table.frame[0]).stop, 50))
    stated = np.stack([table.extras["ground_x"], table.extras["ground_y"]], axis=1)[early]
    ours = _ground(table[early], frames)
    if (
        np.median(np.hypot(*(stated - ours).T)) < 1
        or (shift := cv2.estimateAffinePartial2D(ours, stated)[0]) is None
    ):
        return frames
    return [replace(frame, to_ground=np.vstack([shift, [0, 0, 1]]) @ frame.to_ground) for frame in frames]


def _ground(table: PointTable, frames: list[TiledFrame]) -> Array:
    return np.concatenate(
        [transform(frame.to_ground, table.xy[table.rows_in(frame.number)]) for frame in frames]
    )


def _footage(sequence: Sequence, frames: list[TiledFrame]) -> dict[str, Any]:
    return {
        "frames": [asdict(frame) | {"to_ground": frame.to_ground.ravel().tolist()} for frame in frames],
        "tile": TILE_PX,
        "gsd": sequence.gsd,
        "fps": sequence.selected_fps,
        "length": car_length_px(sequence.gsd),
    }


def _results(sources: Sources, marks: Marks, frames: list[TiledFrame], folder: Path) -> dict[str, Any]:
    sequence, table, ground = sources.sequence, marks.table, _ground(marks.table, frames)
    columns = _placed(table, sequence.numbers) | {"score": table.score, "moving": table.moving}
    columns |= {name: table.extras.get(name) for name in ("filled", "lost")}
    data: dict[str, Any] = {"followed": marks.followed}
    speed = None
    if table.has_tracks() and len(table):
        stated = {"ground_x": ground[:, 0], "ground_y": ground[:, 1]} | table.extras
        # The footage's own scale and rate are needed only where the tracks were made without them.
        given = sources.given_gsd, sources.given_fps
        hints = given if "speed_kmh" in table.extras else (sequence.gsd, sequence.fps)
        if (
            sequence.resolution.fps_source is Source.FOOTAGE and "ground_x" in table.extras
        ):  # `track` has used it, or found it false
            hints = hints[0], None
        trajectories = trajectories_of(replace(table, extras=stated), *hints)
        back = np.argsort(trajectories.rows)
        ground, speed = trajectories.ground[back], trajectories.speed[back]
        columns |= {
            "id": table.ids,
            "time": trajectories.time[back],
            "speed": speed,
            "order": trajectories.rows,
        }
        options = [
            f"--{name}={value:.10g}" for name, value in zip(("gsd", "fps"), hints, strict=True) if value
        ]
        data |= {
            "units": {"time": trajectories.time_unit, "speed": trajectories.speed_unit},
            "hysteresis": HYSTERESIS_METRES / trajectories.gsd,
            "command": shlex.join(["wamitrack", "count", _as_argument(sources.results), *options]),
            "partial": len(sequence) < len(sequence.all_numbers) or sequence.area is not None,
            # `count` takes a file without ground columns to be of a still camera.
            "unplaced": "ground_x" not in table.extras and bool(np.abs(ground - table.xy).max() > 2),
        }
    columns |= {"ground_x": ground[:, 0], "ground_y": ground[:, 1]}
    maps = (
        {} if marks.followed else write_maps(ground, speed, len(frames), sequence.gsd or ASSUMED_GSD, folder)
    )
    return data | {"marks": _packed(columns), "maps": {name: asdict(each) for name, each in maps.items()}}


def _judged(
    sources: Sources, marks: Marks, truth: PointTable, frames: list[TiledFrame], folder: Path
) -> dict[str, Any]:
    sequence, rules = sources.sequence, sources.rules
    wanted, ranking = truth[rules.wanted(truth)], Ranking.of(marks.table, truth, rules)
    reach = max(4 * car_length_px(sequence.gsd), 1.5 * wanted.usual_length())
    errors = worst_errors(marks.table, wanted, ranking, sequence.numbers, reach)
    write_strips(errors, sequence, frames, reach, folder)
    tracked = marks.table.has_tracks() and truth.has_tracks() and not marks.followed
    curve = np.stack(ranking.curve(), axis=1)
    shown = np.unique(np.linspace(0, len(curve) - 1, min(CURVE_POINTS, len(curve))).astype(int))
    return {
        "marks": _packed(_placed(wanted, sequence.numbers) | {"found_at": ranking.found_at}),
        "verdict": _packed({"verdict": ranking.verdict})["verdict"],
        "curve": curve[shown].round(4).tolist(),
        "average_precision": ranking.average_precision(),
        "radius": rules.radius,
        "tracks": str(score_tracks(*without_stationary(marks.table, truth, rules), rules.radius))
        if tracked
        else "",
        "errors": list(map(asdict, errors)),
    }


def _placed(table: PointTable, numbers: range) -> dict[str, Array | None]:
    sizes = {} if table.size is None else {"width": table.size[:, 0], "height": table.size[:, 1]}
    starts = np.searchsorted(table.frame, [*numbers, numbers[-1] + 1])
    return {"starts": starts, "x": table.xy[:, 0], "y": table.xy[:, 1], **sizes}


def _packed(columns: dict[str, Array | None]) -> dict[str, list[str]]:
    """A page opened from disk cannot fetch, so columns go into a script, as typed arrays in base64."""
    packed = {}
    for name, column in columns.items():
        if column is not None:
            kind, dtype = _array_type(name, column)
            packed[name] = [kind, base64.b64encode(column.astype(dtype).tobytes()).decode()]
    return packed


def _array_type(name: str, column: Array) -> tuple[str, str]:
    """Return JavaScript's name for it, and NumPy's."""
    if name in ("id", "time", "score", "found_at"):
        return "Float64", "<f8"
    return ("Uint8", "u1") if column.dtype == bool else ("Float32", "<f4")


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
