"""What `pipeline detector --init` gains on unfamiliar sensors, and what it loses on other footage."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from sensors import PLAN, SENSORS, film

from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_truth
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Rules, score_detections, usual_radius
from wamitrack.model_files.outcome import Outcome
from wamitrack.simulation import Stills


def fine_tune(data: Path, run: Path, options: list[str]) -> str:
    command = ["pipeline", "detector", f"--data={data}", f"--run={run}", "--init=shipped", *options]
    subprocess.run([sys.executable, "-m", "wamitrack", *command], check=True)
    return str(Outcome.read(run))


def counts(model: Path | None, footage: Path, gsd: float, radius: float) -> DetectionCounts:
    found = as_table(Detector.load(model).detect(open_sequence(footage, gsd)))
    return score_detections(found, read_truth(footage / TRUTH_FILE), Rules(radius))


def row(name: str, before: DetectionCounts, after: DetectionCounts) -> str:
    return (
        f"  {name:14} F1 {before.f1:.3f} -> {after.f1:.3f}  errors {before.errors} -> {after.errors}"
        f" ({after.errors / before.errors - 1:+.0%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `wamitrack pipeline`.")
    parser.add_argument("--stills", type=Path, help="aerial pictures for the simulated ground")
    parser.add_argument("--sensors", nargs="*", choices=list(SENSORS), default=list(SENSORS))
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first flight; the others count on from it"
    )
    parser.add_argument("--flights", type=int, default=1, help="labelled flights to learn from")
    parser.add_argument("--others", type=int, default=3, help="flights to score")
    parser.add_argument("--data", type=Path, help="a data folder to fine-tune on too")
    parser.add_argument("--steps", type=int, nargs="+", default=[150, 1000], help="of each stage, on --data")
    parser.add_argument("--on", nargs=3, action="append", default=[], metavar=("SEQUENCE", "GSD", "RADIUS"))
    parser.add_argument("--work", type=Path, help="keep the runs here; finished ones are not repeated")
    options, others = parser.parse_known_args()
    real = [(Path(path), float(gsd), float(radius)) for path, gsd, radius in options.on]
    shipped = {case: counts(None, *case) for case in real}

    def show_real(run: Path) -> None:
        for case, before in shipped.items():
            print(row(case[0].name, before, counts(run, *case)), flush=True)

    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        for steps in options.steps if options.data else []:
            run = work / f"{steps}-steps"
            print(f"{steps} steps. {fine_tune(options.data, run, [f'--trainer.max_steps={steps}', *others])}")
            show_real(run)
        for name in options.sensors:
            folder, flights = work / f"{name}-{options.seed}", []
            for number in range(options.flights + options.others):
                split = "data/train" if number < options.flights else "others"
                flights.append(folder / split / f"flight-{options.seed + number}")
                if not flights[-1].is_dir():
                    film(
                        name, flights[-1], options.stills and Stills([options.stills]), options.seed + number
                    )
            print(f"{name}. {fine_tune(folder / 'data', folder / 'run', others)}")
            totals = [DetectionCounts()] * 2
            for flight in flights[options.flights :]:
                both = [
                    counts(each, flight, PLAN.gsd, usual_radius(PLAN.gsd)) for each in (None, folder / "run")
                ]
                totals = [total + each for total, each in zip(totals, both, strict=True)]
                print(row(flight.name, *both))
            print(row("together", *totals), flush=True)
            show_real(folder / "run")


if __name__ == "__main__":
    main()
