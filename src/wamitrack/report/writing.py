"""Putting a report's folder together."""

import json
import shutil
from importlib import resources
from pathlib import Path

import jinja2

from wamitrack.errors import InputError
from wamitrack.io.atomic import whole_folder
from wamitrack.report.frame_tiles import write_tiles
from wamitrack.report.marks import Sources, read_marks
from wamitrack.report.page_data import page_data

PAGE = Path(str(resources.files("wamitrack.report"))) / "page"
DATA_FILE = "data.js"
DATA_START = "window.REPORT = "
_WRITTEN = {
    DATA_FILE,
    "tiles",
    "errors",
    "density.png",
    "speed.png",
    *(entry.name for entry in PAGE.iterdir()),
}
# A browser holds about this many rows in one script.
MOST_ROWS = 5_000_000


def write_report(sources: Sources, out: Path) -> None:
    _check_replaceable(out, sources)
    sequence, marks = sources.sequence, read_marks(sources.results, sources.sequence)
    truth = read_marks(sources.truth, sequence).table if sources.truth else None
    if len(marks.table) + len(truth or ()) > MOST_ROWS:
        raise InputError(
            f"{sources.results}: a report holds up to {MOST_ROWS:,} rows; give --frames or --area"
        )
    with whole_folder(out) as folder:
        shutil.copytree(PAGE, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        data = page_data(sources, marks, truth, write_tiles(sequence, folder / "tiles"), folder)
        (folder / DATA_FILE).write_text(f"{DATA_START}{json.dumps(data, allow_nan=False)};\n", "ascii")
        template = jinja2.Template((PAGE / "index.html").read_text("utf-8"), autoescape=True)
        names = {"footage": sequence.path.resolve().name, "results": sources.results.name}
        page = template.render(**names, truth=sources.truth and sources.truth.name)
        (folder / "index.html").write_text(page, "utf-8", "replace")


def _check_replaceable(out: Path, sources: Sources) -> None:
    names = {entry.name for entry in out.iterdir()} - {".DS_Store", "Thumbs.db"} if out.is_dir() else set()
    if out.is_file() or names - _WRITTEN or (names and not {DATA_FILE, "tiles", "leaflet"} <= names):
        raise InputError(f"{out}: holds something other than a report, so it is left alone")
    inputs = filter(None, (sources.results, sources.truth, sources.sequence.store.files[0]))
    if any(path.resolve().is_relative_to(out.resolve()) for path in inputs):
        raise InputError(f"{out}: holds part of the input, and would be overwritten")
