"""The whole `detect` command beside a peer's, in turns: time, peak memory and F1."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.io.text_tables import format_table
from wamitrack.model_files.folder import INT8_SUFFIX, SHIPPED, ModelFolder


def timed(command: list[str]) -> tuple[float, float, float]:
    """Return a command's seconds, its CPU seconds, and its peak memory in MB."""
    began = time.perf_counter()
    _, status, usage = os.wait4(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
    )
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(sequence: Path, options: argparse.Namespace) -> list[dict[str, Any]]:
    """Return a row for the default 8-bit networks, one for the exact ones, and one for the peer."""
    with tempfile.TemporaryDirectory() as scratch:
        out, exact = Path(scratch, "found.csv"), Path(scratch, "exact")
        shipped = ModelFolder.open(SHIPPED, "detector").path
        shutil.copytree(shipped, exact, ignore=shutil.ignore_patterns(f"*{INT8_SUFFIX}"))
        # A sequence that states its own scale keeps it.
        scale = [] if (sequence / "sequence.json").exists() else ["--gsd", options.gsd]
        detect = ["-m", "wamitrack", "detect", sequence, *scale, "--out", out]
        commands = {
            "8 bits": detect,
            "exact": [*detect, "--model", exact],
            "peer": [options.peer, sequence / "frames", out],
        }
        runs, found = {name: list[tuple[float, ...]]() for name in commands}, {}
        for _ in range(options.repeats):
            for name, command in commands.items():
                runs[name].append(timed([sys.executable, *map(str, command)]))
                found[name] = read_points(out)
    truth = read_points(sequence / TRUTH_FILE) if (sequence / TRUTH_FILE).exists() else None
    medians = {name: [*map(statistics.median, zip(*each, strict=True))] for name, each in runs.items()}
    return [
        {
            "sequence": sequence.name,
            "detector": name,
            "s": seconds,
            "speed over the peer's": medians["peer"][0] / seconds,
            "CPU s": cpu_seconds,
            "MB": round(megabytes),
            "detections": len(found[name]),
            "F1": None if truth is None else score_detections(found[name], truth, Rules(options.radius)).f1,
        }
        for name, (seconds, cpu_seconds, megabytes) in medians.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path, nargs="+", help="folders with frames/, and perhaps truth.csv")
    parser.add_argument("--peer", required=True, help="a Python script that takes FRAME_FOLDER OUT.csv")
    parser.add_argument("--gsd", required=True, help="for the sequences that have no sequence.json")
    parser.add_argument("--radius", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--avx2-only", action="store_true", help="hide AVX-512 and VNNI from both commands")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        if options.avx2_only:
            source, library = Path(__file__).with_name("avx2_only.c"), f"{scratch}/avx2_only.so"
            subprocess.check_call(["cc", "-O2", "-shared", "-fPIC", source, "-o", library])
            os.environ["LD_PRELOAD"] = library
        print(format_table([row for sequence in options.sequences for row in compare(sequence, options)]))


if __name__ == "__main__":
    main()
