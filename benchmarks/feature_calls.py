"""The Python calls that features.py times, each as a program: `feature_calls.py NAME PATH GSD FPS`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import wamitrack
from wamitrack.data.labels import read_points

# So many targets are followed together.
TARGETS = 8
BOX_PX = 20


def push_images(name: str, path: Path, gsd: float, fps: float, **options: bool) -> None:
    sequence, stream = (
        wamitrack.open_sequence(path),
        getattr(wamitrack, name).load(gsd=gsd, fps=fps, **options),
    )
    for number in sequence.numbers:
        stream.push(sequence.read(number))
    stream.flush()


def push_boxes(path: Path, gsd: float, fps: float, online: bool = False) -> None:
    """Push a box on each row of a tracks file."""
    table, tracker = read_points(path), wamitrack.Tracker(gsd=gsd, fps=fps, online=online)
    half = 2 / gsd
    for number in range(table.frame.min(), table.frame.max() + 1):
        xy = table.xy[table.rows_in(number)]
        tracker.push_boxes(np.hstack([xy - half, xy + half]))
    tracker.flush()


def update_all(path: Path, gsd: float, fps: float) -> None:
    """Start on the first frame's labels. Those that leave are searched for to the end."""
    sequence, follower = wamitrack.open_sequence(path), wamitrack.Follower.load(fps=fps)
    first, *others = sequence.numbers
    places = read_points(path / "truth.csv").xy[:TARGETS]
    follower.init_all(sequence.read(first), [(*(xy - BOX_PX / 2), BOX_PX, BOX_PX) for xy in places])
    for number in others:
        follower.update_all(sequence.read(number))


def count_traffic(path: Path, gsd: float, fps: float) -> None:
    wamitrack.count_traffic(path, path.with_name("site.json"), gsd=gsd, fps=fps)


ON_FOOTAGE: dict[str, Callable[[Path, float, float], None]] = {
    "Detector.push": partial(push_images, "Detector"),
    "Tracker.push": partial(push_images, "Tracker"),
    "Tracker.push, online": partial(push_images, "Tracker", online=True),
    "Follower.update_all": update_all,
}
ON_TRACKS: dict[str, Callable[[Path, float, float], None]] = {
    "Tracker.push_boxes": push_boxes,
    "Tracker.push_boxes, online": partial(push_boxes, online=True),
    "count_traffic": count_traffic,
}

if __name__ == "__main__":
    name, path, gsd, fps = sys.argv[1:]
    (ON_FOOTAGE | ON_TRACKS)[name](Path(path), float(gsd), float(fps))
