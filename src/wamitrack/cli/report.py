"""`wamitrack report`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.cli.count import add_intervals
from wamitrack.cli.options import add_footage, add_gsd, add_radius, open_footage
from wamitrack.counting.intervals import Clock
from wamitrack.counting.site import Site
from wamitrack.errors import require_positive
from wamitrack.evaluation.metrics.tables import USUAL_RADIUS_PX, Rules
from wamitrack.evaluation.scoring.result_files import find_truth
from wamitrack.report.marks import ReportInputs
from wamitrack.report.writing import write_report

EPILOG = """\
Draw lines and zones in the page, and save them there as a site file. A report that is written with
--site shows them, and their tables, to whoever opens it.

examples:
  wamitrack report flight/ --results tracks.csv --out report/
  wamitrack report flight/ --results tracks.csv --site site.json --start-time 07:58 --out report/
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_footage(parser)
    parser.add_argument(
        "--results", type=Path, required=True, metavar="FILE", help="detections, tracks or followed boxes"
    )
    parser.add_argument(
        "--truth",
        type=Path,
        metavar="FILE",
        help="labels to judge the results by, or their sequence's folder",
    )
    parser.add_argument("--site", type=Path, metavar="FILE", help="named lines and zones, as for `count`")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder, or an earlier report"
    )
    parser.add_argument("--title", metavar="TEXT", help="the page's heading (default: the footage's name)")
    add_intervals(parser)
    add_gsd(parser)
    add_radius(parser, f"{USUAL_RADIUS_PX:g}, as for `evaluate`")
    options = parser.parse_args(arguments)

    radius = USUAL_RADIUS_PX if options.radius is None else require_positive("--radius", options.radius)
    sources = ReportInputs(
        site=Site.read(options.site) if options.site else Site(),
        interval=None if options.interval is None else require_positive("--interval", options.interval),
        clock=None if options.start_time is None else Clock.of(options.start_time),
        sequence=open_footage(options, options.gsd),
        results=options.results,
        truth=find_truth(options.truth)[0] if options.truth else None,
        rules=Rules(radius, options.all),
        frames=options.frames,
        title=options.title,
    )
    write_report(sources, options.out)
    print(f"Open {options.out / 'index.html'} in a browser{sources.sequence.lost.summary()}")
