"""`wamitrack count`."""

import csv
import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from wamitrack.cli.options import check_output, parse_four
from wamitrack.counting.crossings import Line, find_crossings
from wamitrack.counting.tables import Intervals, count_rows, turning_rows
from wamitrack.counting.trajectories import read_trajectories
from wamitrack.errors import InputError, require_positive
from wamitrack.io.atomic import whole_file
from wamitrack.io.text_tables import format_table

EPILOG = """\
To find a line's ends, draw it in the page that `wamitrack report` writes: that shows this command.
With two lines or more, turning counts go beside FILE, as NAME-turns.csv.

example:
  wamitrack count tracks.csv --line 120,40,180,95 --line 300,200,260,250 --out counts.csv
"""
# About a terminal's height.
MOST_PRINTED_ROWS = 40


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
        help="in the first frame's pixels; repeat it for more",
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
        print(f"{turns}: is left from an earlier count, and is not of this line", file=sys.stderr)
    for path in outputs:
        check_output(path, (".csv",), None, options.tracks)
    trajectories = read_trajectories(options.tracks, options.gsd, options.fps)
    crossings = [find_crossings(trajectories, line) for line in lines]
    for text, crossed in zip(options.line, crossings, strict=True):
        if len(trajectories.ids) and not len(crossed.ids):
            (left, top), (right, bottom) = trajectories.ground.min(axis=0), trajectories.ground.max(axis=0)
            print(
                f"--line {text.strip()}: no vehicle crosses it; the tracks lie from {left:.0f},{top:.0f} to"
                f" {right:.0f},{bottom:.0f} in the first frame's pixels",
                file=sys.stderr,
            )
    intervals = Intervals(trajectories, options.interval)
    tables = (
        count_rows(lines, crossings, intervals, trajectories.speed_unit),
        turning_rows(crossings, intervals),
    )
    with ExitStack() as stack:
        for path, rows in zip(outputs, tables, strict=False):
            with stack.enter_context(whole_file(path)).open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
    for path, rows in zip(outputs, tables, strict=False):
        more = f"\n... and {len(rows) - MOST_PRINTED_ROWS} more rows" * (len(rows) > MOST_PRINTED_ROWS)
        print(f"{path}\n{format_table(rows[:MOST_PRINTED_ROWS], decimals=1)}{more}")


def _parse_line(text: str) -> Line:
    line = Line(*np.reshape(parse_four("--line", text, "X1,Y1,X2,Y2"), (2, 2)))
    if not 0 < line.length < np.inf:
        raise InputError(f"--line {text.strip()}: its two ends must be different, finite points")
    return line
