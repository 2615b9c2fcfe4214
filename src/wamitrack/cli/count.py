"""`wamitrack count`."""

import io
import re
import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.cli.options import check_output, parse_four
from wamitrack.counting.places import Line
from wamitrack.counting.site import Site
from wamitrack.counting.survey import SUFFIXES, count_traffic, table_files
from wamitrack.errors import InputError, require_positive
from wamitrack.io.atomic import check_writable
from wamitrack.io.text_tables import format_table

EPILOG = """\
To make a site file, draw lines and zones in the page that `wamitrack report` writes, or type one:
  {"lines": [{"name": "North", "points": [[120, 40], [180, 95]]}],
   "zones": [{"name": "Queue", "points": [[100, 0], [160, 0], [180, 90], [120, 40]]}]}

A workbook holds all the tables. As CSV, the first is FILE, and the others go beside it: NAME-turns.csv
and NAME-origins.csv with two lines or more, NAME-crossings.csv, NAME-zones.csv and NAME-queues.csv.

A line counts only in the segment that it was drawn on, which is the first unless it ends in
  ,segment=N   in the pixels of that segment's first frame, as ground_x and ground_y are
  ,frame=N     in that frame's own pixels, as x and y are

examples:
  wamitrack count tracks.csv --site site.json --start-time 07:58:30 --interval 900 --out survey.xlsx
  wamitrack count tracks.csv --line 120,40,180,95 --line 300,200,260,250 --out counts.csv
  wamitrack count tracks.csv --line 120,40,180,95,segment=2 --out after-the-cut.csv
"""
# About a terminal's height.
MOST_PRINTED_ROWS = 40
# Two of these are too long to read in a terminal, and at one junction the origins repeat the turns.
UNPRINTED_TABLES = ("origins", "crossings", "queues")
_LINE_PLACE = re.compile(r",\s*(segment|frame)\s*=\s*(\d{1,9})\s*$")


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument(
        "tracks", type=Path, metavar="TRACKS", help="what `track` wrote, or any labels with ids"
    )
    parser.add_argument("--site", type=Path, metavar="FILE", help="named lines and zones; see below")
    parser.add_argument(
        "--line",
        action="append",
        default=[],
        metavar="X1,Y1,X2,Y2",
        help="in the first frame's pixels, or see below; repeat it for more",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .csv or an .xlsx to write")
    add_intervals(parser)
    parser.add_argument(
        "--gsd", type=float, metavar="METRES", help="metres per pixel (default: as TRACKS was made)"
    )
    parser.add_argument(
        "--fps", type=float, metavar="N", help="frames a second (default: as TRACKS was made)"
    )
    options = parser.parse_args(arguments)

    if not options.site and not options.line:
        parser.error("give --site or --line")
    numbers = {name: getattr(options, name) for name in ("interval", "gsd", "fps")}
    for name, value in numbers.items():
        if value is not None:
            require_positive(f"--{name}", value)
    site = _site(options.site, options.line)
    files = table_files(options.out, site)
    for path in files.values():
        check_output(path, SUFFIXES, None, options.tracks, options.site)
        check_writable(path)
    survey = count_traffic(options.tracks, site, start_time=options.start_time, **numbers)
    survey.write(options.out)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console may lack the letters of a name
    for name, rows in survey.tables.items():
        print(f"{files[name]}: {name}, {len(rows):,} row{'s' * (len(rows) != 1)}")
        if name not in UNPRINTED_TABLES:
            more = f"\n... and {len(rows) - MOST_PRINTED_ROWS} more rows" * (len(rows) > MOST_PRINTED_ROWS)
            print(f"{format_table(rows[:MOST_PRINTED_ROWS], decimals=1)}{more}")


def add_intervals(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--interval",
        type=float,
        metavar="SECONDS",
        help="or frames, if the rate is unknown (default: 60 s, or all frames)",
    )
    parser.add_argument(
        "--start-time",
        metavar="TIME",
        help="the clock at the footage's first frame: 16:45:30, or 2025-05-14T16:45:30",
    )


def _site(path: Path | None, typed_lines: list[str]) -> Site:
    """Lines from the command line come after the file's, and are named by their numbers."""
    site = Site.read(path) if path else Site()
    lines = [_parse_line(text, number) for number, text in enumerate(typed_lines, len(site.lines) + 1)]
    if not (lines or site.lines or site.zones):
        raise InputError(f"{path}: has no line and no zone to count at")
    return Site([*site.lines, *lines], site.zones)


def _parse_line(text: str, number: int) -> Line:
    place = _LINE_PLACE.search(text)
    ends = parse_four("--line", text[: place.start()] if place else text, "X1,Y1,X2,Y2")
    where = {place[1]: int(place[2])} if place else {}
    origin = f"--line {text.strip()}"
    return Line(np.reshape(ends, (2, 2)), str(number), where.get("segment", 1), where.get("frame"), origin)
