"""`wamitrack evaluate`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_radius, add_selection
from wamitrack.labels import holds_one_target
from wamitrack.metrics.boxes import BoxCurves
from wamitrack.metrics.detections import DetectionCounts
from wamitrack.metrics.files import read_selected, score_box_file
from wamitrack.metrics.tables import USUAL_RADIUS_PX, Rules, score_detections
from wamitrack.metrics.tracks import TrackScores, score_tracks, without_stationary
from wamitrack.sequences import Selection
from wamitrack.sequences.opening import require_positive

EPILOG = """\
The truth says what is scored: one target's boxes, or points. Where both files have ids,
the points are scored as tracks too.

examples:
  wamitrack evaluate found.csv --truth flight/truth.csv --radius 5
  wamitrack evaluate car.txt --truth drone/groundtruth.txt
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    parser.add_argument("found", type=Path, metavar="FOUND", help="the results to score")
    parser.add_argument("--truth", type=Path, required=True, metavar="FILE", help="the labels, in any format")
    parser.add_argument(
        "--protocol", choices=["wpafb"], help="as published: closest pairs first, and no stationary vehicles"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_radius(parser, "10")
    add_selection(parser)
    options = parser.parse_args(arguments)

    radius = USUAL_RADIUS_PX if options.radius is None else options.radius
    require_positive("--radius", radius)
    files = options.found, options.truth, Selection.parse(options.frames, options.stride, options.area)
    scores: list[BoxCurves | DetectionCounts | TrackScores]
    if holds_one_target(options.truth):
        scores = [score_box_file(*files)]
    else:
        (found, truth), rules = (
            read_selected(*files),
            Rules(radius, options.all, bool(options.protocol)),
        )
        scores = [score_detections(found, truth, rules)]
        if found.has_tracks() and truth.has_tracks():
            scores.append(score_tracks(*without_stationary(found, truth, rules), rules.radius))
    figures = {name: round(value, 4) for score in scores for name, value in score.figures().items()}
    print(json.dumps(figures) if options.json else "\n".join(map(str, scores)))
