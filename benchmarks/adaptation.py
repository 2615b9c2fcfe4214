"""The errors that `adapt` removes: on three unfamiliar simulated sensors, and on any labelled sequences."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sensors import PLAN, SENSORS, film

from wamitrack import Detector, open_sequence
from wamitrack.arrays import Array
from wamitrack.data.labels import read_truth
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tables import Rules, score_detections, usual_radius
from wamitrack.simulation import Stills

THRESHOLDS = np.arange(0.1, 0.61, 0.01)


def cpu_minutes() -> float:
    spent = os.times()
    return (spent.children_user + spent.children_system) / 60


def measure(footage: Path, gsd: float, radius: float, run: Path, model: str, options: list[str]) -> Array:
    """Print a row, and return the change in errors: from the model's own threshold, and from its best."""
    started = cpu_minutes()
    command = ["adapt", str(footage), f"--gsd={gsd}", f"--run={run}", f"--model={model}", *options]
    subprocess.run([sys.executable, "-m", "wamitrack", *command], check=True)
    minutes = cpu_minutes() - started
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
    change = after.errors / np.maximum([before.errors, best.errors], 1) - 1
    print(
        f"{footage.name:12} {verdict:7} in {minutes:.1f} CPU min  F1 {before.f1:.3f} -> {after.f1:.3f}"
        f"  errors {before.errors} -> {after.errors} ({change[0]:+.0%});"
        f" {best.errors} at the best threshold ({change[1]:+.0%})",
        flush=True,
    )
    return np.asarray(change)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `wamitrack adapt`.")
    parser.add_argument("--stills", type=Path, required=True, help="aerial pictures for the simulated ground")
    parser.add_argument("--sensors", nargs="*", choices=list(SENSORS), default=list(SENSORS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--on", nargs=3, action="append", default=[], metavar=("SEQUENCE", "GSD", "RADIUS"))
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--work", type=Path, help="keep the runs here; finished ones are not repeated")
    options, others = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)) / f"seed-{options.seed}"
        cases = [(Path(path), float(gsd), float(radius)) for path, gsd, radius in options.on]
        for name in options.sensors:
            if not (work / name).is_dir():
                film(name, work / name, Stills([options.stills]), options.seed)
            cases.append((work / name, PLAN.gsd, usual_radius(PLAN.gsd)))
        changes = [measure(*case, work / f"run-{case[0].name}", options.model, others) for case in cases]
    own, best = np.mean(changes, axis=0)
    print(f"on average {own:+.0%}, and {best:+.0%} from the best threshold")


if __name__ == "__main__":
    main()
