"""IDF1 from frames, with and without the Siamese embeddings, on labelled sequences and simulated ones."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from wamitrack import Tracker, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tracks import score_tracks
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight


def measure(name: str, flights: list[tuple[Path, float, float]]) -> None:
    for appearance in (None, "shipped"):
        tracker, figures, began = Tracker.load(appearance=appearance), [], time.process_time()
        for folder, gsd, fps in flights:
            tracks, truth = (
                as_table(tracker.track(open_sequence(folder, gsd, fps))),
                read_points(folder / TRUTH_FILE),
            )
            figures.append(list(score_tracks(tracks, truth[truth.moving], 5 / gsd).metrics().values()))
        idf1, mota, switches = np.mean(figures, axis=0)
        print(
            f"{name:22} looks {'on ' if appearance else 'off'}  IDF1 {idf1:.4f}  MOTA {mota:.4f}"
            f"  {switches * len(flights):.0f} switches  {time.process_time() - began:.1f} CPU s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", nargs=3, action="append", default=[], metavar=("SEQUENCE", "GSD", "FPS"))
    parser.add_argument("--simulated", type=int, default=4, help="flights at each rate")
    options = parser.parse_args()

    for folder, gsd, fps in options.on:
        measure(Path(folder).name, [(Path(folder), float(gsd), float(fps))])
    for plan in (FlightPlan(320, 320, 40, 0.5, 1.25), FlightPlan(200, 200, 150, 0.9, 15)):
        with tempfile.TemporaryDirectory() as scratch:
            flights = [(Path(scratch, str(seed)), plan.gsd, plan.fps) for seed in range(options.simulated)]
            for seed, (folder, _, _) in enumerate(flights):
                write_flight(Flight(plan, seed), folder)
            measure(f"simulated, {plan.fps} fps", flights)


if __name__ == "__main__":
    main()
