"""Tables of points: `truth.csv`, and what `detect` writes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.csv_columns import read_columns
from wamitrack.sequences import Selection


@dataclass(frozen=True)
class PointTable:
    """Points in order of their frames."""

    frame: Array
    xy: Array
    moving: Array
    ids: Array
    """Equal for the rows of one vehicle. Without an `id` column, all differ."""

    def __getitem__(self, rows: Array | slice) -> "PointTable":
        return PointTable(self.frame[rows], self.xy[rows], self.moving[rows], self.ids[rows])

    def in_frame(self, number: int) -> "PointTable":
        return self[slice(*np.searchsorted(self.frame, [number, number + 1]))]

    def selected(self, selection: Selection) -> "PointTable":
        kept = selection.includes(self.frame)
        return self[kept & selection.area.contains(self.xy) if selection.area else kept]


def read_points(path: Path) -> PointTable:
    """Read `frame,x,y`, and `id` and `moving` if they are there. Without `moving`, all move."""
    columns = read_columns(path, ("x", "y"), ("moving",))
    moving = columns.get("moving", np.ones_like(columns["x"])) == 1
    return PointTable(columns["frame"], np.stack([columns["x"], columns["y"]], axis=1), moving, columns["id"])
