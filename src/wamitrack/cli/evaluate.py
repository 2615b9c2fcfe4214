"""`wamitrack evaluate`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_selection
from wamitrack.errors import InputError
from wamitrack.metrics.tables import score_detections
from wamitrack.sequences import Selection
from wamitrack.sequences.opening import require_positive
from wamitrack.tables import read_points


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack evaluate found.csv --truth flight/truth.csv --radius 5"
    parser.add_argument("found", type=Path, metavar="FOUND", help="the results to score")
    parser.add_argument("--truth", type=Path, required=True, metavar="FILE", help="the labels")
    parser.add_argument(
        "--radius", type=float, default=10, metavar="PX", help="how near a match must be (default: 10)"
    )
    parser.add_argument("--all", action="store_true", help="score stationary vehicles too")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_selection(parser)
    options = parser.parse_args(arguments)

    require_positive("--radius", options.radius)
    selection = Selection.parse(options.frames, options.stride, options.area)
    found, truth = (read_points(path).selected(selection) for path in (options.found, options.truth))
    if selection != Selection() and not len(truth.frame) + len(found.frame):
        raise InputError(f"{options.truth}: has no labels in the frames and the area that were asked for")
    counts = score_detections(found, truth, options.radius, options.all)
    if options.json:
        print(json.dumps({name: round(value, 4) for name, value in counts.figures().items()}))
    else:
        print(counts)
