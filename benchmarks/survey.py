"""A traffic survey of labelled video against its labels: ids, line counts, classes and a queue."""

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from wamitrack import open_sequence
from wamitrack.cli import main as wamitrack
from wamitrack.counting.crossings import find_crossings
from wamitrack.counting.places import Line, Zone
from wamitrack.counting.survey import count_traffic
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable, read_points, read_truth
from wamitrack.data.labels.classes import may_be_car
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tracks import match_tracks, score_tracks
from wamitrack.tracking.classes import HEAVY

# Lines lie right across the first frame, this far apart each way.
LINE_SPACING_PX = 100


def count_error(found: PointTable, truth: PointTable, ground: Ground) -> str:
    """Sum the errors of each line and direction. The labels are laid on the tracks' own ground."""
    assert ground.frame_size is not None
    width, height = ground.frame_size
    ends = [[[x, 0], [x, height]] for x in range(LINE_SPACING_PX, width, LINE_SPACING_PX)]
    ends += [[[0, y], [width, y]] for y in range(LINE_SPACING_PX, height, LINE_SPACING_PX)]
    lines = [Line(np.array(each, float)).on_plane(ground) for each in ends]

    def counts(table: PointTable) -> np.ndarray:
        trajectories = Trajectories.of(TracksFile(Path("tracks"), table, ground), ground.resolution)
        return np.array(
            [np.bincount(find_crossings(trajectories, line).direction, minlength=2) for line in lines]
        )

    true = counts(truth)
    errors = np.abs(counts(found) - true).sum()
    return f"line counts off by {errors} of {true.sum()}, or {errors / true.sum():.1%}"


def called_heavy(found: PointTable, truth: PointTable, radius: float) -> str:
    """A labelled vehicle has the class that most of its matched rows have."""
    if found.classes is None or truth.classes is None or truth.ids is None:
        return "no classes"
    partner = match_tracks(found, truth, radius).partner
    is_car, tally = truth.of_class(may_be_car), Counter[tuple[bool, bool]]()
    for vehicle in np.unique(truth.ids):
        rows = truth.ids == vehicle
        called = found.classes[partner[rows & (partner >= 0)]]
        tally[bool(is_car[rows][0]), 2 * int((called == HEAVY).sum()) > len(called)] += 1
    heavy, cars = (
        f"{tally[kind, True]} of {tally[kind, True] + tally[kind, False]}" for kind in (False, True)
    )
    return f"called heavy: {heavy} buses and trucks, and {cars} cars"


def queue_error(tracks: Path, truth: PointTable, ground: Ground, corners: np.ndarray) -> str:
    """Compare the vehicles that `count` finds standing each second with the labels that do not move."""
    queues = count_traffic(tracks, {"zones": [{"points": corners.tolist()}]}).tables["queues"]
    stands = ~truth.moving & Zone(corners).contains(ground.on_ground(truth.frame, truth.xy))
    counted = np.array([row["standing"] or 0 for row in queues])
    frames = ground.frames[np.searchsorted(ground.seconds, [row["time_s"] - 1e-6 for row in queues])]
    true = np.array([stands[truth.rows_in(frame)].sum() for frame in frames])
    return f"standing in the zone: off by {np.abs(counted - true).mean():.2f}, of {true.mean():.1f} a second"


def write_boxes(truth: PointTable, path: Path) -> Path:
    """As a detector of boxes would give them: with no ids, and no word on which vehicles move."""
    header = "frame,left,top,width,height"
    np.savetxt(path, np.column_stack([truth.frame, truth.boxes]), "%g", ",", header=header, comments="")
    return path


def report(name: str, tracks: Path, truth: PointTable, radius: float, zone: np.ndarray | None) -> None:
    file = TracksFile.read(tracks)
    found = file.table.outside(truth.ignored)
    figures = [str(score_tracks(found, truth, radius)), called_heavy(found, truth, radius)]
    if file.ground and not file.ground.is_still:
        figures.append(count_error(found, truth, file.ground))
        figures += [] if zone is None else [queue_error(tracks, truth, file.ground, zone)]
    print(name, *figures, sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a folder whose truth.csv has boxes, ids and classes")
    parser.add_argument("--radius", type=float, required=True, metavar="PX")
    parser.add_argument("--zone", metavar="X1,Y1,X2,Y2,...", help="over waiting lanes, in the first frame")
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--only-frames", action="store_true", help="leave out the runs on the labelled boxes")
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    footage, labels = str(options.sequence), options.sequence / TRUTH_FILE
    zone = np.array(options.zone.split(","), float).reshape(-1, 2) if options.zone else None
    truth = read_truth(labels)
    with tempfile.TemporaryDirectory() as scratch:
        tracks = Path(scratch, "tracks.csv")

        def measure(name: str, *words: str) -> None:
            wamitrack(["track", *words, "--stationary", "--out", str(tracks)])
            report(f"{options.sequence.name}, from {name}", tracks, truth, options.radius, zone)

        measure("the frames", footage, "--model", options.model)
        if not options.only_frames:
            boxes = "--detections", str(write_boxes(read_points(labels), Path(scratch, "boxes.csv")))
            measure("its labelled boxes and the frames", footage, *boxes)
            stated = open_sequence(options.sequence).resolution
            measure("its labelled boxes alone", *boxes, f"--gsd={stated.gsd}", f"--fps={stated.fps}")


if __name__ == "__main__":
    main()
