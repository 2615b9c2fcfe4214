"""The whole `detect` command beside a peer's, in turns: time, peak memory and F1."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tables import Rules, score_detections


def timed(command: list[str]) -> tuple[float, float]:
    """Return a command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    _, status, usage = os.wait4(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
    )
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a sequence folder with frames/ and truth.csv")
    parser.add_argument("--peer", required=True, help="a Python script that takes FRAME_FOLDER OUT.csv")
    parser.add_argument("--gsd", required=True)
    parser.add_argument("--radius", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "found.csv")
        commands = {
            "wamitrack": [
                "-m",
                "wamitrack",
                "detect",
                str(options.sequence),
                "--gsd",
                options.gsd,
                "--out",
                str(out),
            ],
            "peer": [options.peer, str(options.sequence / "frames"), str(out)],
        }
        runs, scores = {name: list[tuple[float, float]]() for name in commands}, {}
        for _ in range(options.repeats):
            for name, command in commands.items():
                runs[name].append(timed([sys.executable, *command]))
                scores[name] = score_detections(
                    read_points(out), read_points(options.sequence / TRUTH_FILE), Rules(options.radius)
                )
    for name, figures in runs.items():
        seconds, megabytes = (statistics.median(column) for column in zip(*figures, strict=True))
        print(f"{name:10} {seconds:6.2f} s  {megabytes:6.0f} MB  {scores[name]}")


if __name__ == "__main__":
    main()
