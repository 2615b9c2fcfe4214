"""F1 on simulated flights with their scale and rate stated, wrong or not stated; alarms on deserted ones."""

import argparse
import logging
from pathlib import Path

import numpy as np

from wamitrack import Detector
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.detection.model import DetectorModel
from wamitrack.evaluation.metrics.detections import DetectionCounts, match_detections
from wamitrack.evaluation.metrics.tables import usual_radius
from wamitrack.io.text_tables import format_table
from wamitrack.simulation import Flight, FlightPlan, Stills
from wamitrack.simulation.flight import RenderedFrame

# Metres per pixel, and frames a second.
BUSY = ((0.15, 2), (0.25, 2), (0.4, 2), (0.6, 2), (1.0, 1.25), (1.2, 1.25), (0.3, 15), (1.0, 10), (1.0, 30))
DESERTED = ((0.4, 2), (1.0, 1.25), (1.0, 30))
WIDTH_METRES = 140
# The least and the most.
WIDTHS_PX = (224, 640)
SECONDS = 1.7
FEWEST_FRAMES = 6
# With nothing to find, wider spacings are tried, so these flights must be long enough for them.
FEWEST_DESERTED_FRAMES = 30


def film(
    gsd: float, fps: float, traffic: bool, seed: list[int], stills: Stills | None
) -> list[RenderedFrame]:
    width = int(np.clip(WIDTH_METRES / gsd, *WIDTHS_PX))
    frames = max(round(SECONDS * fps), FEWEST_FRAMES if traffic else FEWEST_DESERTED_FRAMES)
    flight = Flight(FlightPlan(width, width * 3 // 4, frames, gsd, fps, 15, traffic=traffic), seed, stills)
    return [flight.render(index) for index in range(frames)]


def detect(detector: Detector, shots: list[RenderedFrame]) -> list[Detections]:
    return [found for shot in shots for found in detector.push(shot.image)] + detector.flush()


def score(detector: Detector, flights: list[list[RenderedFrame]], radius: float) -> DetectionCounts:
    counts = DetectionCounts()
    for shots in flights:
        for found, truth in zip(detect(detector, shots), (shot.vehicles for shot in shots), strict=True):
            counts += match_detections(
                found.xy, truth.xy[truth.moving], truth.xy[~truth.moving], radius
            ).counts
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--stills", type=Path, help="aerial pictures for the ground")
    parser.add_argument("--flights", type=int, default=3, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    logging.disable(logging.WARNING)  # simulated clouds leave frames that do not register
    model, stills = DetectorModel.load(options.model), options.stills and Stills([options.stills])
    for traffic, title, kinds in (
        (True, "F1", BUSY),
        (False, "False alarms a frame, with no traffic", DESERTED),
    ):
        rows = []
        for kind, (gsd, fps) in enumerate(kinds):
            seeds = ([options.seed, traffic, kind, n] for n in range(options.flights))
            flights = [film(gsd, fps, traffic, seed, stills) for seed in seeds]
            row: dict[str, object] = {"footage": f"{gsd} m, {fps} fps"}
            for name, hints in {
                "both stated": (gsd, fps),
                "gsd x 2/3": (gsd * 2 / 3, fps),
                "gsd x 4/3": (gsd * 4 / 3, fps),
                "gsd alone": (gsd, None),
                "neither": (None, None),
            }.items():
                detector = Detector(model, Resolution.of(*hints))
                counts = score(detector, flights, usual_radius(gsd))
                row[name] = counts.f1 if traffic else counts.false_alarms / sum(map(len, flights))
            rows.append(row)
        print(f"{title}\n{format_table(rows)}")


if __name__ == "__main__":
    main()
