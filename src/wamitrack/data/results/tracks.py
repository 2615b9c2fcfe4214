"""Tracks, and the rows that they are written as."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import KMH
from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences import Sequence


def speed_unit(gsd: float | None, fps: float | None) -> tuple[str, float]:
    """Return the name of the best unit that is known, and a pixel a second (or a frame) in it."""
    if gsd and fps:
        return "kmh", gsd * KMH
    return f"{'m' if gsd else 'px'}_per_{'s' if fps else 'frame'}", gsd or 1.0


@dataclass(frozen=True)
class Tracks:
    """The vehicles of one frame, in order of their ids."""

    frame: int
    time: float | None
    """Seconds since the footage began, if its rate is known."""
    ids: Array
    xy: Array
    """In the frame's own pixels."""
    score: Array
    ground: Array
    """In the pixels of the segment's first frame; NaN where they cannot express the place."""
    speed: Array
    """In the tracker's `speed_unit`; NaN where it cannot be known."""
    heading: Array
    """Degrees clockwise from up in the first frame; NaN at a standstill."""
    filled: Array
    """True where the vehicle was not detected, and its place is worked out from other frames."""
    moving: Array
    segment: int = 1
    """A cut, or a loss of registration that is never regained, starts a new one. No id spans two."""

    def __len__(self) -> int:
        return len(self.ids)


def write_tracks(
    results: Iterable[Tracks], unit: str, path: Path, sequence: Sequence | None, gsd: float | None
) -> None:
    columns = {"id": 0, "x": 2, "y": 2, "score": 3, "time": 3, "ground_x": 2, "ground_y": 2}
    columns |= {f"speed_{unit}": 2, "heading": 1, "filled": 0, "moving": 0, "segment": 0}
    write_results(map(_rows, results), columns, path, sequence, gsd)


def _rows(tracks: Tracks) -> Rows:
    time = np.full(len(tracks), np.nan if tracks.time is None else tracks.time)
    segment = np.full(len(tracks), tracks.segment)
    motion = [*tracks.ground.T, tracks.speed, tracks.heading, tracks.filled, tracks.moving]
    return Rows(tracks.frame, [tracks.ids, *tracks.xy.T, tracks.score, time, *motion, segment])
