"""Each command, and the streaming API, on a small input and a large one: seconds and peak memory."""

import argparse
import sys
import tempfile
from pathlib import Path

from detector_speed import timed

PUSH = """
import sys, wamitrack
sequence, stream = wamitrack.open_sequence(sys.argv[2]), getattr(wamitrack, sys.argv[1]).load(gsd=1, fps=1.25)
for number in sequence.numbers:
    stream.push(sequence.read(number))
stream.flush()
"""


def commands(footage: Path, scratch: Path) -> dict[str, list[object]]:
    hints, truth = ["--gsd=1", "--fps=1.25"], footage / "truth.csv"
    found, tracks = scratch / "found.csv", scratch / "tracks.csv"
    words: dict[str, list[object]] = {
        "detect": [footage, *hints, "--out", found],
        "track": [footage, *hints, "--out", tracks],
        "track --detections": [found, *hints, "--out", scratch / "other.csv"],
        "evaluate": [tracks, "--truth", truth],
        "count": [tracks, "--line=0,0,9000,9000", "--out", scratch / "counts.csv"],
        "report": [footage, *hints, "--results", tracks, "--truth", truth, "--out", scratch / "report"],
        "follow": [footage, "--box=100,100,20,20", "--out", scratch / "followed.csv"],
        "inspect": [footage, *hints, "--out", scratch / "sheet.png"],
        "prepare": [footage, *hints, "--cache", scratch / "cache"],
        "score": [footage, *hints],
    }
    api = {f"{name}.push": ["-c", PUSH, name, footage] for name in ("Detector", "Tracker")}
    return {name: ["-m", "wamitrack", *name.split(), *rest] for name, rest in words.items()} | api


def cell(words: list[object]) -> str:
    return "{0:.2f} s, {2:.0f} MB".format(*timed([sys.executable, *map(str, words)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path, nargs="+", help="with truth.csv, at 1 m and 1.25 fps")
    parser.add_argument(
        "--detect", type=Path, nargs="*", default=[], help="more sequences, for `detect` alone"
    )
    options = parser.parse_args()

    table: dict[str, list[str]] = {}
    for footage in options.sequences:
        with tempfile.TemporaryDirectory() as scratch:
            for name, words in commands(footage, Path(scratch)).items():
                table.setdefault(name, []).append(cell(words))
    print(f"{'':20}", *(f"{footage.name:20}" for footage in options.sequences))
    for name, cells in table.items():
        print(f"{name:20}", *(f"{text:20}" for text in cells))
    print()
    with tempfile.TemporaryDirectory() as scratch:
        for footage in options.detect:
            print(f"detect {footage.name:20}", cell(commands(footage, Path(scratch))["detect"]))
        for name in ("simulate", "export shipped"):
            print(f"{name:27}", cell(["-m", "wamitrack", *name.split(), "--out", Path(scratch, name)]))


if __name__ == "__main__":
    main()
