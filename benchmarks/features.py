"""Each command and Python call, on small inputs and large ones: CPU seconds and peak memory, with start-up.

The commands that train have benchmarks of their own. No peak reads under this program's own size, which
is what the row of `--help` shows.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import counts
import feature_calls
import numpy as np
from detector_speed import timed

from wamitrack import open_sequence

WAMITRACK = ["-m", "wamitrack"]
# On the equator, where the control points lie.
METRES_A_DEGREE = 111_000

Jobs = dict[str, list[object]]
"""Each row's name, and the interpreter's arguments. A job may read what an earlier one wrote."""


def commands(words: Jobs) -> Jobs:
    """A row's name starts with its command."""
    return {name: [*WAMITRACK, name.split()[0], *rest] for name, rest in words.items()}


def in_child(work: Callable[..., None], *arguments: object) -> None:
    """A command's peak memory counts that of the process that started it, so this one stays small."""
    with ProcessPoolExecutor(1) as child:
        child.submit(work, *arguments).result()


def write_survey(folder: Path, footage: Path, gsd: float) -> None:
    """Write a site of four lines around a zone, and control points at its corners."""
    corners = np.array([[1, 1], [3, 1], [3, 3], [1, 3]]) * open_sequence(footage).size(1) // 4
    lines = [{"points": np.roll(corners, n, axis=0)[:2].tolist()} for n in range(4)]
    (folder / "site.json").write_text(json.dumps({"lines": lines, "zones": [{"points": corners.tolist()}]}))
    rows = np.column_stack([np.ones(4), corners, corners * (gsd, -gsd) / METRES_A_DEGREE + (10, 1)])
    np.savetxt(folder / "points.csv", rows, "%.10g", ",", header="frame,x,y,longitude,latitude", comments="")


def on_footage(footage: Path, gsd: float, fps: float, out: Path) -> Jobs:
    in_child(write_survey, out, footage, gsd)
    given, tracks = [footage, f"--gsd={gsd}", f"--fps={fps}"], out / "tracks.csv"
    on_map = ["--control-points", out / "points.csv", "--paths", out / "paths.geojson"]
    linked = [*given, "--detections", out / "found.csv", "--out", out / "linked.csv"]
    shown = [*given, "--results", tracks, "--out", out / "report"]
    followed = [footage, f"--fps={fps}", "--box=100,100,20,20", "--out", out / "followed.csv"]
    words: Jobs = {
        "detect": [*given, "--out", out / "found.csv"],
        "track": [*given, "--out", tracks],
        "track --detections --paths": [*linked, *on_map],
        "track --detections --video": [*linked, "--video", out / "tracks.mp4"],
        "report --truth": [*shown, "--truth", footage],
        "report --site": [*shown, "--site", out / "site.json"],
        "follow": followed,
        "follow --video": [*followed, "--video", out / "followed.mp4"],
        "inspect": [*given, "--out", out / "sheet.png"],
        "prepare": [*given, "--cache", out / "cache"],
        "score": given,
        "label": [*given, "--out", out / "labelled"],
    }
    calls = {name: [feature_calls.__file__, name, footage, gsd, fps] for name in feature_calls.ON_FOOTAGE}
    return commands(words) | calls | on_tracks(tracks, footage / "truth.csv", gsd, fps)


def on_many_rows(rows: int, out: Path) -> Jobs:
    in_child(counts.write_traffic, tracks := out / "tracks.csv", rows)
    (out / "site.json").write_text(json.dumps(counts.SITE))
    return on_tracks(tracks, tracks, counts.GSD, counts.FPS)


def on_tracks(tracks: Path, truth: Path, gsd: float, fps: float) -> Jobs:
    out, hints = tracks.parent, [f"--gsd={gsd}", f"--fps={fps}"]
    words: Jobs = {
        "track --detections, alone": ["--detections", tracks, *hints, "--out", out / "alone.csv"],
        "evaluate": [tracks, "--truth", truth],
        "count --line": [tracks, "--line=0,0,9000,9000", "--out", out / "counts.csv"],
        "count --site, a workbook": [tracks, "--site", out / "site.json", "--out", out / "survey.xlsx"],
    }
    calls = {name: [feature_calls.__file__, name, tracks, gsd, fps] for name in feature_calls.ON_TRACKS}
    return commands(words) | calls


def without_input(out: Path) -> Jobs:
    words: Jobs = {
        "--help": [],
        "fit --help": ["--help"],
        "simulate": ["--out", out / "flight"],
        "simulate --chase": ["--chase", "--out", out / "chase"],
        "simulate --town": ["--town", "--out", out / "town"],
        "demo": ["--out", out / "demo"],
        "export shipped": ["shipped", "--out", out / "model"],
    }
    return commands(words)


def print_costs(title: str, jobs: Jobs) -> None:
    print(title)
    for name, words in jobs.items():
        _, seconds, megabytes = timed([sys.executable, *map(str, words)])
        print(f"  {name:28} {seconds:6.2f} s {megabytes:5.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--on",
        nargs=3,
        action="append",
        default=[],
        metavar=("SEQUENCE", "GSD", "FPS"),
        help="with truth.csv",
    )
    parser.add_argument("--rows", type=int, nargs="*", default=[], help="of generated tracks files")
    parser.add_argument("--without-input", action="store_true", help="also the commands that read nothing")
    options = parser.parse_args()

    for footage, gsd, fps in options.on:
        with tempfile.TemporaryDirectory() as out:
            print_costs(footage, on_footage(Path(footage), float(gsd), float(fps), Path(out)))
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as out:
            print_costs(f"{rows:,} rows of tracks", on_many_rows(rows, Path(out)))
    if options.without_input:
        with tempfile.TemporaryDirectory() as out:
            print_costs("Without input", without_input(Path(out)))


if __name__ == "__main__":
    main()
