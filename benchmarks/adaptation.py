"""The errors that `adapt` removes: on three unfamiliar simulated sensors, and on any labelled sequences."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sensors import SENSORS, film

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_truth
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tables import Rules, score_detections, usual_radius
from wamitrack.simulation import Stills

THRESHOLDS = np.arange(0.1, 0.61, 0.01)


def measure(footage: Path, gsd: float, radius: float, run: Path, model: str, options: list[str]) -> str:
    started = time.perf_counter()
    command = ["adapt", str(footage), f"--gsd={gsd}", f"--run={run}", f"--model={model}", *options]
    subprocess.run([sys.executable, "-m", "wamitrack", *command], check=True)
    minutes = (time.perf_counter() - started) / 60
    sequence, truth, rules = open_sequence(footage, gsd), read_truth(footage / TRUTH_FILE), Rules(radius)
    found = as_table(Detector.load(model, threshold=THRESHOLDS[0]).detect(sequence))
    best = min(
        (score_detections(found[found.score > least], truth, rules) for least in THRESHOLDS),
        key=lambda counts: counts.errors,
    )
    before, after = (
        score_detections(as_table(Detector.load(each).detect(sequence)), truth, rules)
        for each in (model, run)
    )
    verdict = "adapted" if json.loads((run / "outcome.json").read_bytes())["adapted"] else "kept"
    return (
        f"{footage.name:12} {verdict:7} in {minutes:.1f} min  F1 {before.f1:.3f} -> {after.f1:.3f}"
        f"  errors {best.errors} at the best threshold -> {after.errors}"
        f" ({after.errors / best.errors - 1:+.0%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `wamitrack adapt`.")
    parser.add_argument("--stills", type=Path, required=True, help="aerial pictures for the simulated ground")
    parser.add_argument("--sensors", nargs="*", choices=list(SENSORS), default=list(SENSORS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--on", nargs=3, action="append", default=[], metavar=("SEQUENCE", "GSD", "RADIUS"))
    parser.add_argument("--model", default="shipped")
    options, others = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        cases = [(Path(path), float(gsd), float(radius)) for path, gsd, radius in options.on]
        for name in options.sensors:
            film(name, Path(scratch, name), Stills([options.stills]), options.seed)
            cases.append((Path(scratch, name), 0.8, usual_radius(0.8)))
        for number, case in enumerate(cases):
            print(measure(*case, Path(scratch, f"run-{number}"), options.model, others), flush=True)


if __name__ == "__main__":
    main()
