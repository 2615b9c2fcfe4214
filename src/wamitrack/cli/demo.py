"""`wamitrack demo`."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.atomic import whole_folder
from wamitrack.detection.detector import Detector
from wamitrack.detection.results import write_detections
from wamitrack.following.follower import Follower
from wamitrack.labels import read_points
from wamitrack.metrics.boxes import score_boxes
from wamitrack.metrics.tables import RADIUS_METRES, Rules, judge_frame, score_detections
from wamitrack.overlay import draw_followed, video_writer
from wamitrack.pictures import draw_verdicts
from wamitrack.sequences import open_sequence
from wamitrack.sequences.sequence import TRUTH_FILE
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.chase import FPS, Chase
from wamitrack.simulation.writing import write_flight

PLAN, SEED = FlightPlan(width=560, height=340, frames=12), 0


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack demo --out demo/"
    parser.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="where to write (default: demo)"
    )
    out = parser.parse_args(arguments).out
    _detect(out / "simulated-flight", out / "detections.csv", out / "detections.png")
    _follow(out / "followed.mp4")


def _detect(footage: Path, results: Path, picture: Path) -> None:
    with whole_folder(footage) as folder:
        write_flight(Flight(PLAN, SEED), folder)
    sequence, rules, shown = open_sequence(footage), Rules(RADIUS_METRES / PLAN.gsd), PLAN.frames // 2
    write_detections(Detector.load().detect(sequence), results)
    found, truth = read_points(results), read_points(footage / TRUTH_FILE)
    title = f"Moving vehicles in frame {shown} of a simulated flight"
    draw_verdicts(sequence.read(shown), judge_frame(found, truth, shown, rules), title, picture)
    print(f"Detector, on a simulated flight: {score_detections(found, truth, rules)}\n  see {picture}")


def _follow(video: Path) -> None:
    chase = Chase(SEED)
    frames, truth = [chase.read(index) for index in range(len(chase))], chase.boxes()
    results = list(Follower.load(fps=FPS).follow(frames, truth[:1]))
    with video_writer(video, FPS) as add_frame:
        for image, targets in zip(frames, results, strict=True):
            add_frame(draw_followed(image, targets))
    score = score_boxes(np.array([targets[0].box for targets in results]), truth)
    print(f"Tracker, on a simulated chase: {score}\n  see {video}")
