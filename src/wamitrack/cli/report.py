"""`wamitrack report`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.options import add_footage, add_gsd, add_radius, open_footage
from wamitrack.errors import require_positive
from wamitrack.evaluation.metrics.tables import Rules, usual_radius
from wamitrack.report.marks import ReportInputs
from wamitrack.report.writing import write_report


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack report flight/ --results tracks.csv --gsd 0.5 --out report/"
    add_footage(parser)
    parser.add_argument(
        "--results", type=Path, required=True, metavar="FILE", help="detections, tracks or followed boxes"
    )
    parser.add_argument("--truth", type=Path, metavar="FILE", help="labels to judge the results by")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier report"
    )
    add_gsd(parser)
    add_radius(parser, "5 m, or else 10 px")
    options = parser.parse_args(arguments)

    sequence = open_footage(options, options.gsd)
    radius = usual_radius(sequence.resolution.known_gsd) if options.radius is None else options.radius
    require_positive("--radius", radius)
    rules = Rules(radius, options.all)
    write_report(ReportInputs(sequence, options.results, options.truth, rules, options.frames), options.out)
    print(f"Open {options.out / 'index.html'} in a browser{sequence.lost.summary()}")
