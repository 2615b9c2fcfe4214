"""`wamitrack score`."""

import json
from argparse import ArgumentParser

from wamitrack.cli.options import add_data, add_radius, add_selection
from wamitrack.datasets import find_dataset
from wamitrack.metrics.boxes import BoxCurves
from wamitrack.models.runners import choose_devices
from wamitrack.scoring.jobs import Settings, TrafficResult, run_jobs
from wamitrack.scoring.planning import choose_recordings, plan_jobs
from wamitrack.scoring.rows import target_rows, traffic_rows
from wamitrack.sequences import Selection
from wamitrack.sequences.opening import require_positive
from wamitrack.text_tables import format_table

EPILOG = """\
The labels say which model is run: the detector on traffic, and the tracker on one target.

examples:
  wamitrack score WPAFB/ --protocol wpafb --model runs/wpafb
  wamitrack score UAV123/
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_data(parser)
    add_radius(parser, "5 m, or else 10 px")
    parser.add_argument(
        "--model", metavar="RUN", help="a pipeline's run or a model folder (default: shipped)"
    )
    parser.add_argument("--protocol", choices=["wpafb"], help="the six areas, scored as they are published")
    parser.add_argument(
        "--split",
        choices=["train", "val", "test"],
        help="(default: the first of test, val and train with labels)",
    )
    add_selection(parser)
    parser.add_argument(
        "--device",
        default="auto",
        help="a list such as cuda:0,cuda:1, which share the sequences (default: all GPUs)",
    )
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")
    options = parser.parse_args(arguments)

    if options.radius is not None:
        require_positive("--radius", options.radius)
    published = options.protocol == "wpafb"
    frames = Selection.parse(options.frames, options.stride)
    settings = Settings(
        options.model, options.gsd, options.fps, options.radius, options.all, published, frames
    )
    recordings = choose_recordings(find_dataset(options.data), options.split)
    jobs = plan_jobs(recordings, settings, options.area)
    names = [job.name for job in jobs]
    results = list(zip(names, run_jobs(jobs, choose_devices(options.device)), strict=True))
    rows = target_rows({name: result for name, result in results if isinstance(result, BoxCurves)})
    rows += traffic_rows(
        {name: result for name, result in results if isinstance(result, TrafficResult)}, published
    )
    rounded = [
        {key: round(cell, 4) if isinstance(cell, float) else cell for key, cell in row.items()}
        for row in rows
    ]
    print(json.dumps(rounded) if options.json else format_table(rows))
