"""`wamitrack score`."""

import json
from argparse import ArgumentParser
from dataclasses import replace

from wamitrack.cli.options import add_data, add_radius, add_selection
from wamitrack.data.datasets import find_dataset
from wamitrack.data.sequences import Selection
from wamitrack.errors import require_positive
from wamitrack.evaluation.scoring.jobs import Settings
from wamitrack.evaluation.scoring.latex import latex_table
from wamitrack.evaluation.scoring.planning import choose_recordings, plan_jobs
from wamitrack.evaluation.scoring.rows import score_rows
from wamitrack.io.text_tables import format_table
from wamitrack.model_files.runners import choose_devices

EPILOG = """\
The labels say which model is run: the detector on traffic, and the tracker on one target.

examples:
  wamitrack score WPAFB/ --protocol wpafb --model runs/wpafb
  wamitrack score UAV123/ --model shipped --model runs/tracker --latex
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = EPILOG
    add_data(parser)
    add_radius(parser, "5 m, or else 10 px")
    parser.add_argument(
        "--model",
        action="append",
        metavar="RUN",
        help="a pipeline's run or a model folder; repeat it to compare several (default: shipped)",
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
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the rows as a JSON list")
    form.add_argument("--latex", action="store_true", help="print a booktabs tabular, in place of Markdown")
    options = parser.parse_args(arguments)

    if options.radius is not None:
        require_positive("--radius", options.radius)
    published = options.protocol == "wpafb"
    frames = Selection.parse(options.frames, options.stride)
    recordings, models = choose_recordings(find_dataset(options.data), options.split), options.model or [None]
    settings = Settings(None, options.gsd, options.fps, options.radius, options.all, published, frames)
    # All are planned first, so that a misspelt last model does not cost the others' hours.
    plans = {model: plan_jobs(recordings, replace(settings, model=model), options.area) for model in models}
    devices = choose_devices(options.device)
    rows = [
        {"model": model, **row} if len(plans) > 1 else row
        for model, jobs in plans.items()
        for row in score_rows(jobs, devices)
    ]
    rounded = [
        {key: round(cell, 4) if isinstance(cell, float) else cell for key, cell in row.items()}
        for row in rows
    ]
    print(json.dumps(rounded) if options.json else latex_table(rows) if options.latex else format_table(rows))
