"""`wamitrack score`."""

import json
import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from wamitrack.cli.options import add_data, add_radius, add_selection
from wamitrack.data.datasets import find_dataset
from wamitrack.data.sequences import Selection
from wamitrack.errors import InputError, require_positive
from wamitrack.evaluation.scoring.jobs import ScoringOptions
from wamitrack.evaluation.scoring.latex import latex_table
from wamitrack.evaluation.scoring.planning import choose_recordings, held_out, plan_jobs, warn_if_trained_on
from wamitrack.evaluation.scoring.printing import choose_columns, for_reading
from wamitrack.evaluation.scoring.rows import Scores, over_seeds, score_rows
from wamitrack.evaluation.scoring.workers import run_jobs
from wamitrack.io.text_tables import Row, format_table
from wamitrack.model_files.folder import SHIPPED
from wamitrack.model_files.runners import choose_devices

EPILOG = """\
The labels say which model is run: the detector on traffic, and the tracker on one target.
Where traffic has ids, the detections are linked and scored as tracks too.

examples:
  wamitrack score WPAFB/ --protocol wpafb --model runs/wpafb
  wamitrack score UAV123/ --model shipped --model runs/tracker --latex --plots plots/
  wamitrack score data/ --seeds runs/seed-0 runs/seed-1 runs/seed-2 --columns f1,hota
"""


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    _add_options(parser)
    options = parser.parse_args(arguments)
    if options.json and options.columns:
        parser.error("--columns is for tables, and --json gives every column")

    columns = choose_columns(options.columns)
    groups = _seed_groups(options.seeds)
    compared = options.model or ([] if groups else [SHIPPED])
    models = _score_models([*compared, *(model for group in groups.values() for model in group)], options)
    summaries = {
        name: [over_seeds(list(seeds)) for seeds in zip(*(models[model] for model in group), strict=True)]
        for name, group in groups.items()
    }
    shown = {model: models[model] for model in compared} | summaries
    if options.json:
        print(json.dumps([_rounded(row) for row in _rows(models | summaries)]))
    else:
        table = for_reading(_rows(shown), columns)
        print(latex_table(table) if options.latex else format_table(table))
    if options.plots:
        from wamitrack.evaluation.scoring.plots import save_plots  # Matplotlib is slow to import

        print(f"Plots: {', '.join(map(str, save_plots(shown, options.plots)))}", file=sys.stderr)


def _add_options(parser: ArgumentParser) -> None:
    parser.epilog = EPILOG
    add_data(parser)
    add_radius(parser, "5 m, or else 10 px")
    parser.add_argument(
        "--model",
        action="append",
        metavar="RUN",
        help="a pipeline's run or a model folder; repeat it to compare several (default: shipped)",
    )
    parser.add_argument(
        "--seeds",
        action="append",
        nargs="+",
        default=[],
        metavar="RUN",
        help="models that differ only in their seed, for their mean and spread; repeat it for each design",
    )
    parser.add_argument("--protocol", choices=["wpafb"], help="the six areas, scored as they are published")
    parser.add_argument(
        "--split",
        choices=["train", "val", "test"],
        help="(default: the first of test, val and train with labels)",
    )
    parser.add_argument(
        "--held-out", action="store_true", help="leave out the sequences that any model was trained on"
    )
    add_selection(parser)
    parser.add_argument("--passes", type=int, metavar="N", help="mirrored reads of each tile, as in detect")
    parser.add_argument(
        "--no-tracks", action="store_true", help="score the detections alone, which is quicker"
    )
    parser.add_argument(
        "--device",
        default="auto",
        help="a list such as cuda:0,cuda:1, which share the sequences (default: all GPUs)",
    )
    parser.add_argument("--columns", metavar="A,B", help="the table's columns, such as f1,f1_ci,hota")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="write curves there, as PDF and as CSV")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the rows as a JSON list")
    form.add_argument("--latex", action="store_true", help="print a booktabs tabular, in place of Markdown")


def _score_models(models: list[str], options: Namespace) -> dict[str, list[Scores]]:
    scoring = ScoringOptions(
        gsd=options.gsd,
        fps=options.fps,
        radius=None if options.radius is None else require_positive("--radius", options.radius),
        score_all=options.all,
        published=options.protocol == "wpafb",
        frames=Selection.parse(options.frames, options.stride),
        passes=options.passes,
        tracks=not options.no_tracks,
    )
    recordings = choose_recordings(find_dataset(options.data), options.split)
    if options.held_out:
        recordings = held_out(recordings, models)
    # All is checked first, so that a misspelt last model or folder does not cost the others' hours.
    seen = {model: warn_if_trained_on(recordings, model) for model in models}
    plans = {model: plan_jobs(recordings, replace(scoring, model=model), options.area) for model in models}
    devices = choose_devices(options.device)
    if options.plots:
        _check_plots_folder(options.plots, options.data)
    scores = {}
    for model, jobs in plans.items():
        results = dict(zip((job.name for job in jobs), run_jobs(jobs, devices), strict=True))
        trained_on = [job.name for job in jobs if job.recording in seen[model]]
        scores[model] = score_rows(results, scoring.published, trained_on)
    return scores


def _seed_groups(groups: list[list[str]]) -> dict[str, list[str]]:
    """Name each group as a glob would: `runs/seed-*`."""
    named: dict[str, list[str]] = {}
    for group in groups:
        if len(group) < 2 or len({Path(model).resolve() for model in group}) < len(group):
            raise InputError(f"--seeds {' '.join(group)}: a spread needs two or more models, each named once")
        start = os.path.commonprefix(group)  # noqa: RUF071
        end = os.path.commonprefix([model[len(start) :][::-1] for model in group])[::-1]  # noqa: RUF071
        name = f"{start}*{end}"
        named[name if (start or end) and name not in named else " + ".join(group)] = group
    return named


def _check_plots_folder(folder: Path, data: Path) -> None:
    if data.is_dir() and folder.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{folder}: is inside the data folder, which is never written to")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot be a folder for the plots ({error.strerror})") from error


def _rows(models: dict[str, list[Scores]]) -> list[Row]:
    return [
        {"model": model, **scores.row} if len(models) > 1 or scores.spread else scores.row
        for model, rows in models.items()
        for scores in rows
    ]


def _rounded(row: Row) -> Row:
    return {column: round(cell, 4) if isinstance(cell, float) else cell for column, cell in row.items()}
