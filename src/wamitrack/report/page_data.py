"""What the page's scripts read: the frames' places, and the results as columns."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.classes import MOST_CLASSES, UNKNOWN_CLASS
from wamitrack.counting.speeds import corrections
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable
from wamitrack.data.results.ground import FramePose
from wamitrack.data.vehicles import car_length_px
from wamitrack.report.frame_tiles import TILE_PX
from wamitrack.report.marks import Marks, ReportInputs
from wamitrack.report.packing import Columns, drawn_columns, packed
from wamitrack.report.shown_frames import ShownFrame
from wamitrack.report.survey_data import survey_data, trajectory_columns
from wamitrack.report.traffic_maps import write_maps
from wamitrack.report.verdicts import slider_steps, verdict_data


def page_data(sources: ReportInputs, marks: Marks, frames: list[ShownFrame], folder: Path) -> dict[str, Any]:
    """Return it ready for JSON. The maps that it names are written into `folder`."""
    file, table, footage = marks.results, marks.results.table, sources.sequence.resolution
    resolution = corrections(file, footage).or_else(file.resolution).or_else(footage)
    data = _places(sources, file, frames) | {
        "tile": TILE_PX,
        "gsd": resolution.known_gsd,
        "plane_gsd": resolution.known_gsd,
        "fps": sources.sequence.selected_fps,
        "length": car_length_px(resolution.gsd),
        "followed": marks.followed,
        "scores": _slider(slider_steps(table.score)),
    }
    columns = _columns(file, sources.sequence.numbers)
    trajectories = Trajectories.of(file, footage) if table.has_tracks() and len(table) else None
    if trajectories:
        columns |= trajectory_columns(trajectories)
        data |= survey_data(sources, marks, trajectories)
    names, classes = _classes(table, trajectories)
    data |= {"classes": names, "class_ranks": _ranks(classes), "marks": packed(columns | {"class": classes})}
    data["maps"] = {} if marks.followed else _maps(file, columns.get("speed"), frames, resolution.gsd, folder)
    if marks.truth is not None:
        data["truth"] = verdict_data(sources, marks, marks.truth, resolution.gsd)
    return data


def _places(sources: ReportInputs, file: TracksFile, frames: list[ShownFrame]) -> dict[str, Any]:
    ground, site = file.ground, sources.site
    segments = dict(enumerate(ground.plane_to_ground, 1)) if ground else {}
    segments |= {frame.pose.segment: frame.pose.plane_to_ground for frame in frames}
    named = {place.frame for place in [*site.lines, *site.zones]}
    return {
        "frames": [
            asdict(frame.tiles)
            | _pose(frame.pose)
            # Only if it is `stored` can `count` take a place in this frame's own pixels.
            | {"to_view": frame.to_view.ravel().tolist(), "stored": bool(ground) and frame.pose.registered}
            for frame in frames
        ],
        "plane_to_ground": {segment: each.ravel().tolist() for segment, each in segments.items()},
        "site": site.as_json(),
        "site_poses": {
            number: _pose(ground.pose(number)) for number in named if ground and number is not None
        },
    }


def _pose(pose: FramePose) -> dict[str, Any]:
    return {"segment": pose.segment, "to_plane": pose.to_plane.ravel().tolist()}


def _slider(steps: Array) -> dict[str, float] | None:
    if len(steps) < 2:
        return None
    return {"min": float(steps[0]), "max": float(steps[-1]), "step": round(float(steps[1] - steps[0]), 2)}


def _columns(file: TracksFile, numbers: range) -> Columns:
    table, plane = file.table, file.plane_xy
    columns = drawn_columns(table, numbers) | {"score": table.score, "moving": table.moving}
    columns |= {name: table.extras[name] > 0 for name in ("filled", "lost") if name in table.extras}
    # A vehicle's own size, on the plane, where `track` states it beside the box in each frame.
    columns |= {f"own_{name}": table.extras.get(name) for name in ("length", "width")}
    return columns | {"plane_x": plane[:, 0], "plane_y": plane[:, 1], "segment": file.segment}


def _classes(table: PointTable, trajectories: Trajectories | None) -> tuple[list[str], Array | None]:
    """Return the names, and an index into them for each row. A track has one class throughout."""
    if trajectories:
        index = trajectories.class_index[np.argsort(trajectories.rows)]
        return trajectories.class_names, index if trajectories.class_names else None
    if table.classes is None or len(set(table.classes)) > MOST_CLASSES:
        return [], None
    names, index = np.unique(np.where(table.classes == "", UNKNOWN_CLASS, table.classes), return_inverse=True)
    return names.tolist(), index


def _ranks(classes: Array | None) -> list[int]:
    """Return each class's place among them, from the commonest."""
    return [] if classes is None else np.argsort(np.argsort(-np.bincount(classes), kind="stable")).tolist()


def _maps(
    file: TracksFile, speed: Array | None, frames: list[ShownFrame], gsd: float, folder: Path
) -> dict[int, Any]:
    plane, segments, maps = file.plane_xy, file.segment, {}
    placed = np.isfinite(plane[:, 0]) & np.isin(file.table.frame, [frame.tiles.number for frame in frames])
    is_flat = file.ground is not None or not file.is_placed
    for segment in np.unique(segments[placed]).tolist():
        rows = placed & (segments == segment)
        if showing := [frame for frame in frames if frame.pose.segment == segment]:
            written = write_maps(
                plane[rows], None if speed is None else speed[rows], showing, gsd, is_flat, folder
            )
            maps[segment] = {name: asdict(each) for name, each in written.items()}
    return maps
