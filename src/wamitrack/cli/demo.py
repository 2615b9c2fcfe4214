"""`wamitrack demo`: a traffic survey of the simulated town, made with the commands that a user would type."""

import contextlib
import importlib
import io
import shlex
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.cli import Parser
from wamitrack.counting.survey import count_traffic
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.progress import progress_bar
from wamitrack.io.text_tables import format_table
from wamitrack.simulation.town import TownFlight, TownPlan
from wamitrack.simulation.writing import SITE_FILE, write_town

PLAN = TownPlan()
# Chosen for its picture. In most towns, more trees and strips of paving are taken for parked vehicles.
SEED = 5
# A detection is right within about a car's width of a vehicle, whether that moves or stands.
RULES = Rules(2 / PLAN.gsd, score_all=True)
# One vehicle is followed through the frames before it leaves, which hold its turn.
FOLLOWED_FRAMES = 40


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack demo --out demo/"
    parser.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="where to write (default: demo)"
    )
    out = parser.parse_args(arguments).out
    town, tracks, report = out / "simulated-town", out / "tracks.csv", out / "report"
    site, workbook, video = town / SITE_FILE, out / "survey.xlsx", out / "followed.mp4"

    print(f"Simulating {PLAN.frames / PLAN.fps:.0f} s of drone video over a town, in {town}", flush=True)
    with atomic_folder(town) as folder, progress_bar("simulate", "frame", PLAN.frames) as bar:
        write_town(TownFlight(PLAN, [SEED]), folder, bar.update)
    truth = read_points(town / TRUTH_FILE)
    _command("track", town, "--stationary", "--out", tracks)
    _command("count", tracks, "--site", site, "--out", workbook)
    _command(
        "report", town, "--results", tracks, "--site", site, "--title", "A simulated town", "--out", report
    )
    success = _follow(town, _turning_vehicle(truth), video)

    print("\nAgainst the simulator's truth, which is no measure of accuracy on real footage:")
    print(_crossings(tracks, town))
    print(f"All vehicles, parked ones too: {score_detections(read_points(tracks), truth, RULES)}")
    print(f"One followed vehicle: {success}")
    print(f"\nThe counts are in {workbook}, and the followed vehicle in {video}.")
    print(f"Open {report / 'index.html'} in a browser.")


def _command(name: str, *words: object) -> None:
    """Show a command and run it. Its progress shows too, but not its tables."""
    arguments = list(map(str, words))
    print(f"\n$ wamitrack {name} {shlex.join(arguments)}", flush=True)
    with contextlib.redirect_stdout(io.StringIO()):
        importlib.import_module(f"wamitrack.cli.{name}").run(Parser(f"wamitrack {name}"), arguments)


def _turning_vehicle(truth: PointTable) -> PointTable:
    """Return the last rows of the vehicle that turns the most in them."""
    assert truth.ids is not None
    endings = [truth[np.flatnonzero(truth.ids == each)[-FOLLOWED_FRAMES:]] for each in np.unique(truth.ids)]
    return max(endings, key=_turn)


def _turn(rows: PointTable) -> float:
    assert rows.sizes is not None
    return abs(np.sin(np.radians(rows.sizes[-1, 2] - rows.sizes[0, 2])))


def _follow(town: Path, target: PointTable, video: Path) -> str:
    boxes, results = target.boxes, video.with_suffix(".csv")
    frames, box = f"{target.frame[0]}:{target.frame[-1]}", ",".join(f"{side:.0f}" for side in boxes[0])
    _command("follow", town, "--frames", frames, f"--box={box}", "--out", results, "--video", video)
    return str(score_boxes(read_points(results).boxes, boxes))


def _crossings(tracks: Path, town: Path) -> str:
    """Return a table of what was counted at each line, beside what really crossed it."""
    counted, true = (
        count_traffic(path, town / SITE_FILE, gsd=PLAN.gsd, fps=PLAN.fps).tables["counts"]
        for path in (tracks, town / TRUTH_FILE)
    )
    rows = [
        {"line": row["line"], "direction": row["direction"], "counted": row["count"], "true": other["count"]}
        for row, other in zip(counted, true, strict=True)
    ]
    return format_table(rows)
