"""`wamitrack evaluate`."""

import contextlib
import json
from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_radius, add_selection
from wamitrack.data.datasets.finding import recording_of
from wamitrack.data.labels import PointTable, holds_one_target
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.errors import InputError, require_positive
from wamitrack.evaluation.metrics.hota import score_hota
from wamitrack.evaluation.metrics.tables import USUAL_RADIUS_PX, Rules, score_detections
from wamitrack.evaluation.metrics.tracks import score_tracks, without_stationary
from wamitrack.evaluation.scoring.result_files import read_selected, score_box_file

EPILOG = """\
The truth says what is scored: one target's boxes, or points. Where both files have ids,
the points are scored as tracks too. Nothing is scored inside the boxes of an ignore.csv beside the truth.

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
    add_radius(parser, "10")
    add_selection(parser)
    options = parser.parse_args(arguments)

    radius = USUAL_RADIUS_PX if options.radius is None else options.radius
    require_positive("--radius", radius)
    truth_path, sequence = _find_truth(options.truth)
    selection = Selection.parse(options.frames, options.stride, options.area)
    if holds_one_target(truth_path):
        curves = score_box_file(options.found, truth_path, selection)
        figures, lines = curves.metrics(), [str(curves)]
    else:
        found, truth = read_selected(options.found, truth_path, selection, sequence)
        figures, lines = _score_points(found, truth, Rules(radius, options.all, bool(options.protocol)))
    rounded = {name: round(value, 4) for name, value in figures.items()}
    print(json.dumps(rounded) if options.json else "\n".join(lines))


def _score_points(found: PointTable, truth: PointTable, rules: Rules) -> tuple[dict[str, float], list[str]]:
    """Return the figures for a program, and the lines for a person."""
    counts = score_detections(found, truth, rules)
    figures, lines = counts.metrics(), [str(counts)]
    if found.has_tracks() and truth.has_tracks():
        scored = [("", "", (found, truth))]
        if not rules.wanted(truth).all():
            scored.append(
                ("moving_", ", of the moving vehicles alone", without_stationary(found, truth, rules))
            )
        for prefix, remark, tables in scored:
            tracks = score_tracks(*tables, rules.radius)
            hota = score_hota(*tables, rules.radius)
            figures |= {prefix + name: value for name, value in (tracks.metrics() | hota).items()}
            lines.append(f"{tracks}  HOTA {hota['hota']:.4f}{remark}")
    return figures, lines


def _find_truth(path: Path) -> tuple[Path, Sequence | None]:
    """Labels that go by images' names need the frames, to tell which number each name has."""
    recording = recording_of(path) if path.is_dir() or path.suffix.lower() in (".json", ".xml") else None
    if recording is None or recording.labels is None:
        return path, None
    with contextlib.suppress(InputError):  # labels may have come without their frames
        return recording.labels.path, recording.open()
    return recording.labels.path, None
