"""`wamitrack evaluate`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_selection
from wamitrack.metrics.files import score_box_file, score_point_file
from wamitrack.sequences import Selection
from wamitrack.sequences.opening import require_positive

EPILOG = """\
A truth file that ends in .txt holds one target's boxes; any other, points.

examples:
  wamitrack evaluate found.csv --truth flight/truth.csv --radius 5
  wamitrack evaluate car.txt --truth drone/groundtruth.txt
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument("found", type=Path, metavar="FOUND", help="the results to score")
    parser.add_argument("--truth", type=Path, required=True, metavar="FILE", help="the labels")
    parser.add_argument(
        "--radius", type=float, default=10, metavar="PX", help="how near a point must be (default: 10)"
    )
    parser.add_argument("--all", action="store_true", help="score stationary vehicles too")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_selection(parser)
    options = parser.parse_args(arguments)

    require_positive("--radius", options.radius)
    files = options.found, options.truth, Selection.parse(options.frames, options.stride, options.area)
    is_boxes = options.truth.suffix.lower() == ".txt"
    score = score_box_file(*files) if is_boxes else score_point_file(*files, options.radius, options.all)
    print(
        json.dumps({name: round(value, 4) for name, value in score.figures().items()})
        if options.json
        else score
    )
