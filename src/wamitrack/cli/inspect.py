"""`wamitrack inspect`."""

import json
import logging
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.cli.options import add_data, check_output
from wamitrack.data.datasets import find_dataset
from wamitrack.errors import InputError
from wamitrack.evaluation.inspection.contact_sheet import save_sheet
from wamitrack.evaluation.inspection.leaks import find_leaks
from wamitrack.evaluation.inspection.stills_survey import survey_stills
from wamitrack.evaluation.inspection.survey import survey
from wamitrack.io.progress import with_progress
from wamitrack.io.text_tables import format_table

# A row each, spread over the data set; more would not fit a screen.
SEQUENCES_ON_SHEET = 8


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack inspect VISO/ --out viso.png"
    add_data(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the contact sheet, .png or .jpg (default: contact-sheet.png)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)

    dataset = find_dataset(options.data)
    recordings = dataset.recordings
    sheet = options.out or Path("contact-sheet.png")
    check_output(sheet, (".png", ".jpg"), None, options.data)
    # A picture among the frames could be taken for one.
    if options.data.is_dir() and sheet.resolve().is_relative_to(options.data.resolve()):
        if options.out:
            raise InputError(f"{sheet}: is inside the data folder, which is never written to")
        sheet = options.data.resolve().parent / sheet
    logging.getLogger("wamitrack.detection").setLevel(logging.ERROR)  # its warnings are listed as problems
    drawn = set(np.linspace(0, len(recordings) - 1, SEQUENCES_ON_SHEET).round().astype(int).tolist())
    looked = (survey(each, options.gsd, options.fps, n in drawn) for n, each in enumerate(recordings))
    try:
        surveys = list(with_progress(looked, "inspect", "sequence", len(recordings))) if recordings else []
    finally:
        logging.getLogger("wamitrack.detection").setLevel(logging.NOTSET)
    rows = {"sequences": [each.facts for each in surveys]}
    stills = survey_stills(dataset, options.gsd, SEQUENCES_ON_SHEET)
    rows["stills"] = [each.facts for each in stills]
    surveys += stills
    problems = [f"{each.name}: {problem}" for each in surveys for problem in each.problems]
    problems += find_leaks(surveys)
    if thumbnails := [thumbnail for each in surveys for thumbnail in each.thumbnails]:
        save_sheet(thumbnails, sheet)
    if options.json:
        print(json.dumps({**rows, "problems": problems, "sheet": str(sheet) if thumbnails else None}))
        return
    print("".join(f"{format_table(table)}\n\n" for table in rows.values() if table), end="")
    print("Problems:" if problems else "No problems found.")
    print("".join(f"- {problem}\n" for problem in problems), end="")
    if thumbnails:
        print(f"Contact sheet: {sheet}")
