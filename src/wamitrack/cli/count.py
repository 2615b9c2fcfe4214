"""`wamitrack count`."""

import csv
import logging
import re
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from wamitrack.cli.options import check_output, parse_four
from wamitrack.counting.crossings import Crossings, find_crossings
from wamitrack.counting.lines import Line
from wamitrack.counting.tables import Intervals, count_rows, turning_rows
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.resolution import Resolution
from wamitrack.errors import InputError, require_positive
from wamitrack.io.atomic import atomic_file
from wamitrack.io.text_tables import Row, format_table

log = logging.getLogger(__name__)

EPILOG = """\
To find a line's ends, draw it in the page that `wamitrack report` writes: that shows this command.
With two lines or more, turning counts go beside FILE, as NAME-turns.csv.

A line counts only in the segment that it was drawn on, which is the first unless it ends in
  ,segment=N   in the pixels of that segment's first frame, as ground_x and ground_y are
  ,frame=N     in that frame's own pixels, as x and y are

examples:
  wamitrack count tracks.csv --line 120,40,180,95 --line 300,200,260,250 --out counts.csv
  wamitrack count tracks.csv --line 120,40,180,95,segment=2 --out after-the-cut.csv
"""
# About a terminal's height.
MOST_PRINTED_ROWS = 40
_LINE_PLACE = re.compile(r",\s*(segment|frame)\s*=\s*(\d{1,9})\s*$")


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument(
        "tracks", type=Path, metavar="TRACKS", help="what `track` wrote, or any labels with ids"
    )
    parser.add_argument(
        "--line",
        action="append",
        required=True,
        metavar="X1,Y1,X2,Y2",
        help="in the first frame's pixels, or see below; repeat it for more",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the CSV file to write")
    parser.add_argument(
        "--interval",
        type=float,
        metavar="SECONDS",
        help="or frames, if the rate is unknown (default: 60 s, or all frames)",
    )
    parser.add_argument(
        "--gsd", type=float, metavar="METRES", help="metres per pixel (default: as TRACKS was made)"
    )
    parser.add_argument(
        "--fps", type=float, metavar="N", help="frames a second (default: as TRACKS was made)"
    )
    options = parser.parse_args(arguments)

    for name in ("interval", "gsd", "fps"):
        if (value := getattr(options, name)) is not None:
            require_positive(f"--{name}", value)
    lines = list(map(_parse_line, options.line))
    turns = options.out.with_name(f"{options.out.stem}-turns.csv")
    outputs = [options.out, turns][: len(lines)]
    if turns not in outputs and turns.exists():
        log.warning("%s: is left from an earlier count, and is not of this line", turns)
    for path in outputs:
        check_output(path, (".csv",), None, options.tracks)
    file = _read_tracks(options.tracks)
    placed = [_on_plane(text, line, file) for text, line in zip(options.line, lines, strict=True)]
    trajectories = Trajectories.of(file, Resolution.of(options.gsd, options.fps))
    crossings = [find_crossings(trajectories, line) for line in placed]
    for text, line, crossed in zip(options.line, placed, crossings, strict=True):
        if remark := _remark(file, line.segment, crossed):
            log.warning("--line %s: %s", text.strip(), remark)
    if uncounted := len(np.setdiff1d(trajectories.segment, [line.segment for line in placed])):
        log.warning(
            "%s: has %d more segment%s with no line; to count in one, end a --line in ,segment=N",
            file.path,
            uncounted,
            "s" * (uncounted > 1),
        )
    intervals = Intervals(trajectories, options.interval)
    tables = {options.out: count_rows(lines, crossings, intervals, trajectories.speed_unit)}
    if turns in outputs:
        tables[turns] = turning_rows(crossings, intervals)
    _write(tables)
    for path, rows in tables.items():
        more = f"\n... and {len(rows) - MOST_PRINTED_ROWS} more rows" * (len(rows) > MOST_PRINTED_ROWS)
        print(f"{path}\n{format_table(rows[:MOST_PRINTED_ROWS], decimals=1)}{more}")


def _parse_line(text: str) -> Line:
    place = _LINE_PLACE.search(text)
    ends = parse_four("--line", text[: place.start()] if place else text, "X1,Y1,X2,Y2")
    start, end = np.reshape(ends, (2, 2))
    line = Line(start, end, **({place[1]: int(place[2])} if place else {}))
    if not 0 < line.length < np.inf:
        raise InputError(f"--line {text.strip()}: its two ends must be different, finite points")
    if line.segment < 1:
        raise InputError(f"--line {text.strip()}: segments count from 1")
    return line


def _read_tracks(path: Path) -> TracksFile:
    file = TracksFile.read(path)
    if not file.table.has_tracks():
        raise InputError(
            f"{path}: has no ids that follow vehicles from frame to frame; `wamitrack track` makes them"
        )
    if not file.is_placed:
        log.warning("%s: has no ground positions, so the camera is taken to be still", path)
    elif unplaced := int(np.isnan(file.plane_xy[:, 0]).sum()):
        log.warning("%s: rows with no place on the ground cross no line (%d of them)", path, unplaced)
    return file


def _on_plane(text: str, line: Line, file: TracksFile) -> Line:
    try:
        return line.on_plane(file.ground)
    except InputError as error:
        raise InputError(f"--line {text.strip()}: {error}") from None


def _remark(file: TracksFile, segment: int, crossed: Crossings) -> str | None:
    """Say why a line has fewer crossings than the user may expect."""
    table = file.table
    if crossed.guessed:
        return (
            f"crossings in gaps where the vehicle may have changed are left out ({crossed.guessed} of them)"
        )
    if len(crossed.ids) or not len(table):
        return None
    xy = file.ground.on_ground(table.frame, table.xy) if file.ground else file.plane_xy
    xy = xy[(file.segment == segment) & np.isfinite(xy[:, 0] + file.plane_xy[:, 0])]
    if not len(xy):
        return f"no vehicle crosses it; segment {segment} has no tracks on its ground"
    (left, top), (right, bottom) = xy.min(axis=0), xy.max(axis=0)
    frame = "the first frame's" if segment == 1 else f"segment {segment}'s first frame's"
    return (
        f"no vehicle crosses it; the tracks lie from {left:.0f},{top:.0f} to {right:.0f},{bottom:.0f}"
        f" in {frame} pixels"
    )


def _write(tables: dict[Path, list[Row]]) -> None:
    """Neither file appears until both are whole."""
    with ExitStack() as stack:
        for path, rows in tables.items():
            with stack.enter_context(atomic_file(path)).open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
