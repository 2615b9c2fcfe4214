"""`wamitrack evaluate`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_radius, add_selection
from wamitrack.data.labels import holds_one_target
from wamitrack.data.sequences import Selection
from wamitrack.errors import require_positive
from wamitrack.evaluation.metrics.tables import USUAL_RADIUS_PX, Rules
from wamitrack.evaluation.scoring.result_files import find_truth, read_selected, score_box_file, score_points

EPILOG = """\
The truth says what is scored: one target's boxes, or points. Where both files have ids,
the points are scored as tracks too, and where both have boxes, the mean IoU of the matched ones is given.
Nothing is scored inside the boxes of an ignore.csv beside the truth.

examples:
  wamitrack evaluate found.csv --truth flight/truth.csv --radius 5
  wamitrack evaluate car.txt --truth drone/groundtruth.txt
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument("found", type=Path, metavar="FOUND", help="the results to score")
    parser.add_argument(
        "--truth",
        type=Path,
        required=True,
        metavar="FILE",
        help="the labels, in any format; or their sequence's folder",
    )
    parser.add_argument(
        "--protocol", choices=["wpafb"], help="as published: closest pairs first, and no stationary vehicles"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_radius(parser, f"{USUAL_RADIUS_PX:g}")
    add_selection(parser)
    options = parser.parse_args(arguments)

    radius = USUAL_RADIUS_PX if options.radius is None else options.radius
    require_positive("--radius", radius)
    truth_path, sequence = find_truth(options.truth)
    selection = Selection.parse(options.frames, options.stride, options.area)
    if holds_one_target(truth_path):
        curves = score_box_file(options.found, truth_path, selection)
        figures, lines = curves.metrics(), [str(curves)]
    else:
        found, truth = read_selected(options.found, truth_path, selection, sequence)
        figures, lines = score_points(found, truth, Rules(radius, options.all, bool(options.protocol)))
    rounded = {name: round(value, 4) for name, value in figures.items()}
    print(json.dumps(rounded) if options.json else "\n".join(lines))
