"""`wamitrack demo`."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from wamitrack.cli import Parser, track
from wamitrack.data.labels import read_points
from wamitrack.data.results.detections import write_detections
from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.detection.detector import Detector
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.evaluation.metrics.tables import Rules, match_frame, score_detections, usual_radius
from wamitrack.evaluation.metrics.tracks import score_tracks, without_stationary
from wamitrack.following.follower import Follower
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.video_writer import video_writer
from wamitrack.report.marks import ReportInputs
from wamitrack.report.overlay import draw_followed
from wamitrack.report.pictures import draw_verdicts
from wamitrack.report.writing import write_report
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.chase import FPS, Chase
from wamitrack.simulation.writing import write_flight

PLAN = FlightPlan(width=560, height=400, frames=40, fps=2)
SEED = 0
RULES = Rules(usual_radius(PLAN.gsd))


def run(parser: ArgumentParser, arguments: list[str]) -> None:
    parser.epilog = "example:\n  wamitrack demo --out demo/"
    parser.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="where to write (default: demo)"
    )
    out = parser.parse_args(arguments).out
    with atomic_folder(out / "simulated-flight") as folder:
        write_flight(Flight(PLAN, SEED), folder)
    flight = open_frames(out / "simulated-flight")
    _detect(flight, out / "detections.csv", out / "detections.png")
    _follow(out / "followed.mp4")
    _track(flight, out / "tracks.csv", out / "report")


def _detect(flight: Sequence, results: Path, picture: Path) -> None:
    write_detections(Detector.load().detect(flight), results, flight.resolution)
    found = read_points(results)
    truth = read_points(flight.path / TRUTH_FILE)
    shown = PLAN.frames // 2
    title = f"Moving vehicles in frame {shown} of a simulated flight"
    draw_verdicts(flight.read(shown), match_frame(found, truth, shown, RULES), title, picture)
    print(f"Detections, on a simulated flight: {score_detections(found, truth, RULES)}\n  see {picture}")


def _follow(video: Path) -> None:
    chase = Chase(SEED)
    frames = [chase.read(index) for index in range(len(chase))]
    truth = chase.boxes()
    results = list(Follower.load(fps=FPS).follow(frames, truth[:1]))
    with video_writer(video, FPS) as add_frame:
        for image, targets in zip(frames, results, strict=True):
            add_frame(draw_followed(image, targets))
    score = score_boxes(np.array([targets[0].box for targets in results]), truth)
    print(f"One target, in a simulated chase: {score}\n  see {video}")


def _track(flight: Sequence, results: Path, report: Path) -> None:
    track.run(Parser("wamitrack track"), [str(flight.path.absolute()), f"--out={results}"])
    truth = flight.path / TRUTH_FILE
    score = score_tracks(*without_stationary(read_points(results), read_points(truth), RULES), RULES.radius)
    write_report(ReportInputs(flight, results, truth, RULES), report)
    print(f"Tracks, on the simulated flight: {score}\n  open {report / 'index.html'} in a browser")
