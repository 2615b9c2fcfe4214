"""The many-vehicle tracker: accuracy and rate beside ByteTrack, counts against the truth, and scaling.

ByteTrack is that of the `trackers` package, which brings a second OpenCV wheel: see benchmarks/README.md.
"""

import argparse
import contextlib
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wamitrack import Tracker
from wamitrack.counting.crossings import find_crossings
from wamitrack.counting.places import Line
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import as_table
from wamitrack.evaluation.metrics.tracks import score_tracks

# A rate is the median of this many runs.
REPEATS = 5
# Counts are compared over this many random lines.
LINES = 200
# Vehicles a frame, and frames: a town, a city, and the town for four times as long.
SCALING_RUNS = ((2_000, 60), (20_000, 60), (2_000, 240))
# A vehicle this fast is surely not reversing.
FAST_KMH = 20
# ByteTrack matches boxes, so each point gets one this many metres a side.
BOX_METRES = 12


def ours(found: PointTable, gsd: float, fps: float, online: bool = False) -> Callable[[], PointTable]:
    frames = [found.in_frame(number) for number in range(1, found.frame[-1] + 1)]

    def run() -> PointTable:
        tracker = Tracker(gsd, fps, online=online)
        return as_table(
            [*(each for rows in frames for each in tracker.push(rows.xy, rows.score)), *tracker.flush()]
        )

    return run


def bytetrack(found: PointTable, gsd: float, fps: float) -> Callable[[], PointTable]:
    import supervision
    from trackers import ByteTrackTracker

    half = BOX_METRES / gsd / 2
    frames = [
        supervision.Detections(np.hstack([rows.xy - half, rows.xy + half]), confidence=rows.score)
        for rows in map(found.in_frame, range(1, found.frame[-1] + 1))
    ]

    def run() -> PointTable:
        tracker = ByteTrackTracker(frame_rate=fps)
        results = [tracker.update(frame) for frame in frames]
        numbers = np.repeat(np.arange(len(results)) + 1, list(map(len, results)))
        boxes, ids = (
            np.concatenate([getattr(each, name) for each in results]) for name in ("xyxy", "tracker_id")
        )
        return PointTable.of(numbers, (boxes[:, :2] + boxes[:, 2:]) / 2, ids=ids)[ids >= 0]

    return run


def count_error(tracks: PointTable, truth: PointTable, gsd: float, fps: float) -> str:
    """Lay 30 m lines at random angles on the true tracks, and compare each direction's count."""
    rng, errors, total = np.random.default_rng(0), 0, 0
    both = [Trajectories.of(table, Resolution.of(gsd, fps)) for table in (tracks, truth)]
    for middle, angle in zip(rng.choice(truth.xy, LINES), rng.uniform(0, np.pi, LINES), strict=True):
        reach = 15 / gsd * np.array([np.cos(angle), np.sin(angle)])
        line = Line(np.stack([middle - reach, middle + reach]))
        counted, true = (np.bincount(find_crossings(each, line).direction, minlength=2) for each in both)
        errors, total = errors + np.abs(counted - true).sum(), total + true.sum()
    return f"counts off by {errors / total:.1%}"


def compare(folder: Path, gsd: float, fps: float) -> None:
    found, truth = read_points(folder / "detections.csv"), read_points(folder / "truth.csv")
    runs = {"wamitrack": ours(found, gsd, fps), "online": ours(found, gsd, fps, online=True)}
    with contextlib.suppress(ModuleNotFoundError):
        runs["ByteTrack"] = bytetrack(found, gsd, fps)
    seconds, tracks = {name: list[float]() for name in runs}, {}
    for _ in range(REPEATS):
        for name, run in runs.items():
            began = time.perf_counter()
            tracks[name] = run()
            seconds[name].append(time.perf_counter() - began)
    for name, table in tracks.items():
        rate = len(found) / np.median(seconds[name])
        figures = score_tracks(table, truth, 5 / gsd), count_error(table, truth, gsd, fps)
        print(f"{folder.name:8} {name:10} {rate:8.0f} detections/s", *figures, sep="  ")


def scale_up(folder: Path, gsd: float, fps: float, vehicles: int, frames: int) -> None:
    """Tile the set's own traffic until a frame holds so many vehicles."""
    found = read_points(folder / "detections.csv")
    copies = round(vehicles * found.frame[-1] / len(found))
    offsets = np.stack(np.divmod(np.arange(copies), 20), axis=1) * (np.ptp(found.xy, axis=0) + 50 / gsd)
    points = [(found.in_frame(n + 1).xy + offsets[:, None]).reshape(-1, 2) for n in range(frames)]
    figures = []
    for traced in (False, True):
        tracker, began = Tracker(gsd, fps), time.perf_counter()
        if traced:
            tracemalloc.start()
        for xy in points:
            tracker.push(xy)
        tracker.flush()
        figures.append(tracemalloc.get_traced_memory()[1] if traced else time.perf_counter() - began)
    tracemalloc.stop()
    each = 1e6 * figures[0] / sum(map(len, points))
    print(f"{vehicles:6} vehicles, {frames:3} frames: {each:.1f} µs a detection, {figures[1] / 1e6:.0f} MB")


def backward_steps(path: Path) -> None:
    """Of a file that `track` wrote in km/h: the steps against the heading, and the most guessed track."""
    rows = np.sort(np.genfromtxt(path, delimiter=",", names=True), order=["id", "frame"])
    heading = np.radians(rows["heading"][:-1])
    forwards = np.diff(rows["ground_x"]) * np.sin(heading) - np.diff(rows["ground_y"]) * np.cos(heading)
    fast = (np.diff(rows["id"]) == 0) & (rows["speed_kmh"][:-1] > FAST_KMH)
    track = np.unique(rows["id"], return_inverse=True)[1]
    guessed = np.bincount(track, rows["filled"] * rows["moving"]) / np.bincount(track)
    backwards = f"{(forwards[fast] < 0).sum()} of {fast.sum()} steps over {FAST_KMH} km/h go backwards"
    print(f"{path.name}: {backwards}; at most {guessed.max():.0%} of a track is guessed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--on",
        nargs=3,
        action="append",
        default=[],
        metavar=("FOLDER", "GSD", "FPS"),
        help="has detections.csv and truth.csv",
    )
    parser.add_argument("--written", type=Path, nargs="+", default=[], metavar="TRACKS", help="CSV files")
    options = parser.parse_args()
    if not options.on and not options.written:
        parser.error("give --on or --written")
    for path in options.written:
        backward_steps(path)
    sets = [(Path(folder), float(gsd), float(fps)) for folder, gsd, fps in options.on]
    for each in sets:
        compare(*each)
    for vehicles, frames in SCALING_RUNS if sets else ():
        scale_up(*sets[0], vehicles, frames)


if __name__ == "__main__":
    main()
