"""`wamitrack demo`."""

from argparse import ArgumentParser
from pathlib import Path

from wamitrack.atomic import whole_folder
from wamitrack.detection.detector import Detector
from wamitrack.detection.results import write_detections
from wamitrack.metrics.tables import judge_frame, score_detections
from wamitrack.pictures import draw_verdicts
from wamitrack.sequences import open_sequence
from wamitrack.sequences.sequence import TRUTH_FILE
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight
from wamitrack.tables import read_points

PLAN, SEED = FlightPlan(width=560, height=340, frames=12), 0
RADIUS_PX = 7  # 5 m, as in the paper


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack demo --out demo/"
    parser.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="where to write (default: demo)"
    )
    out = parser.parse_args(arguments).out

    footage, results, picture = (out / "simulated-flight", out / "detections.csv", out / "detections.png")
    with whole_folder(footage) as folder:
        write_flight(Flight(PLAN, SEED), folder)
    sequence = open_sequence(footage)
    write_detections(Detector.load().detect(sequence), results)
    found, truth, shown = read_points(results), read_points(footage / TRUTH_FILE), PLAN.frames // 2
    title = f"Moving vehicles in frame {shown} of a simulated flight"
    draw_verdicts(sequence.read(shown), judge_frame(found, truth, shown, RADIUS_PX), title, picture)
    print(f"Detector, on a simulated flight: {score_detections(found, truth, RADIUS_PX)}\nSee {picture}")
