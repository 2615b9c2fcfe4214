"""Detections, and the rows that they are written as."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences import Sequence

COLUMNS = {"x": 2, "y": 2, "score": 3, "moving": 0}


@dataclass(frozen=True)
class Detections:
    """The vehicles found in one frame."""

    frame: int
    xy: Array
    """(n, 2) columns and rows in the frame's own pixels; (0, 0) is the top-left pixel's centre."""
    score: Array
    moving: Array
    registered: bool = True
    """False if the frame could be aligned with no neighbour. It then has no detections."""

    def __len__(self) -> int:
        return len(self.xy)


def write_detections(results: Iterable[Detections], path: Path, sequence: Sequence | None = None) -> None:
    rows = (Rows(found.frame, [*found.xy.T, found.score, found.moving]) for found in results)
    write_results(rows, COLUMNS, path, sequence)


class FrameResults(Protocol):
    """One frame's vehicles: `Detections`, or `Tracks`, which have `ids` too."""

    @property
    def frame(self) -> int: ...
    @property
    def xy(self) -> Array: ...
    @property
    def score(self) -> Array: ...
    @property
    def moving(self) -> Array: ...


def as_table(results: Iterable[FrameResults]) -> PointTable:
    frames = list(results)
    columns = {
        name: np.concatenate([getattr(found, name) for found in frames])
        for name in ("xy", "moving", "score", "ids")
        if hasattr(frames[0], name)
    }
    numbers = np.repeat([found.frame for found in frames], [len(found.xy) for found in frames])
    return PointTable.of(numbers, **columns)
