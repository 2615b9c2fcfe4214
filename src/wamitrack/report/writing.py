"""Putting a report's folder together."""

import errno
import hashlib
import json
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_folder
from wamitrack.report.frame_tiles import write_tiles
from wamitrack.report.marks import Marks, ReportInputs, read_marks
from wamitrack.report.page_data import page_data
from wamitrack.report.poses import PoseFinder
from wamitrack.report.shown_frames import shown_frames
from wamitrack.report.traffic_maps import MAPS_FOLDER

PAGE = Path(str(resources.files("wamitrack.report"))) / "page"
DATA_FILE = "data.js"
DATA_START = "window.REPORT = "
COLUMNS_FOLDER = "columns"
# In the order that they are loaded, after Leaflet and the data.
SCRIPTS = (
    *("dom", "homography", "columns", "state", "times", "tables", "charts", "pen"),
    *("tiles", "viewer", "marks", "legend", "traffic_maps", "vehicle", "transport", "keyboard"),
    *("overview", "accuracy", "gallery"),
    *("site_file", "places", "editing", "storage", "sketching", "handles", "place_marks", "site_panel"),
    *("control_points", "crossings", "queues", "views", "survey", "survey_view", "main"),
)
_WRITTEN = {DATA_FILE, COLUMNS_FOLDER, "tiles", MAPS_FOLDER, *(entry.name for entry in PAGE.iterdir())}
_WRITTEN_BY_EARLIER_RELEASES = {
    *("errors", "density.png", "speed.png"),
    *(f"{name}.js" for name in ("model", "tiles", "viewer", "charts", "crossings", "counting", "panel")),
}
# A browser holds about this many rows.
MOST_ROWS = 5_000_000
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_report(sources: ReportInputs, out: Path) -> None:
    _check_replaceable(out, sources)
    marks = read_marks(sources)
    if len(marks.results.table) + len(marks.truth or ()) > MOST_ROWS:
        raise InputError(
            f"{sources.results}: a report holds up to {MOST_ROWS:,} rows; give --frames or --area"
        )
    try:
        with atomic_folder(out) as folder:
            _fill(folder, sources, marks, _report_id(sources, marks, out))
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        # The error names a scratch file, or nothing.
        advice = "a report on part of the footage, with --frames, --stride or --area, needs less room"
        raise OSError(error.errno, f"{error.strerror}; {advice}", str(out)) from error


def _fill(folder: Path, sources: ReportInputs, marks: Marks, report_id: str) -> None:
    _copy_page(folder)
    sequence = sources.sequence
    finder = PoseFinder(marks.results, sources.sequence)
    tiled = write_tiles(sequence, folder / "tiles", finder.add)
    frames = shown_frames(tiled, finder.finish())
    marks = replace(marks, results=replace(marks.results, registered=finder.registered))
    data_scripts = _write_data(page_data(sources, marks, frames, folder) | {"id": report_id}, folder)
    template = jinja2.Template((PAGE / "index.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        title=sources.title or sequence.path.resolve().name,
        results=sources.results.name,
        is_partial=marks.is_partial,
        truth=sources.truth and sources.truth.name,
        scripts=["leaflet/leaflet.js", *data_scripts, *(f"scripts/{name}.js" for name in SCRIPTS)],
    )
    (folder / "index.html").write_text(page, "utf-8", "replace")


def _write_data(data: dict[str, Any], folder: Path) -> list[str]:
    """Return the scripts' names. Each column of the results has its own, as no script may pass 512 MB."""
    scripts: dict[str, tuple[str, object]] = {DATA_FILE: (DATA_START, data | {"marks": {}})}
    for name, column in data["marks"].items():
        scripts[f"{COLUMNS_FOLDER}/{name}.js"] = f"REPORT.marks.{name} = ", column
    (folder / COLUMNS_FOLDER).mkdir()
    for name, (start, content) in scripts.items():
        (folder / name).write_text(f"{start}{json.dumps(content, allow_nan=False)};\n", "ascii")
    return list(scripts)


def _report_id(sources: ReportInputs, marks: Marks, out: Path) -> str:
    """Return the name under which a browser keeps the user's work.

    A report that is written again keeps it, as long as places are given in the same frame's pixels.
    """
    sequence, ground = sources.sequence, marks.results.ground
    first = int(ground.frames[0]) if ground and not ground.is_still else sequence.numbers[0]
    return hashlib.sha256(ascii((out.resolve(), sequence.path.resolve(), first)).encode()).hexdigest()[:16]


def _copy_page(folder: Path) -> None:
    """`shutil.copytree` would go on after an error, and copy an installed package's permissions."""
    for source in PAGE.rglob("*"):
        if source.is_file():
            target = folder / source.relative_to(PAGE)
            target.parent.mkdir(exist_ok=True)
            target.write_bytes(source.read_bytes())


def _check_replaceable(out: Path, sources: ReportInputs) -> None:
    names = {entry.name for entry in out.iterdir()} - {".DS_Store", "Thumbs.db"} if out.is_dir() else set()
    others = names - _WRITTEN - _WRITTEN_BY_EARLIER_RELEASES
    if out.is_file() or others or (names and not {DATA_FILE, "tiles", "leaflet"} <= names):
        such_as = f", such as {min(others)}" if others else ""
        raise InputError(f"{out}: holds something other than a report{such_as}, so it is left alone")
    inputs = filter(None, (sources.results, sources.truth, *sources.sequence.store.files))
    if names and any(path.resolve().is_relative_to(out.resolve()) for path in inputs):
        raise InputError(f"{out}: holds part of the input, and would be overwritten")
