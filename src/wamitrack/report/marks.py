"""The results and the truth that the page draws, read from their files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import present
from wamitrack.counting.journeys import track_columns
from wamitrack.errors import InputError
from wamitrack.labels import PointTable, holds_one_target, read_boxes, read_points
from wamitrack.sequences import Sequence


@dataclass(frozen=True)
class Marks:
    table: PointTable
    columns: dict[str, Array]
    """What a file of tracks or of followed targets says besides."""
    followed: bool


def read_marks(path: Path, sequence: Sequence) -> Marks:
    """Return the rows that are in the selected frames and area."""
    whole = sequence.all_numbers
    if holds_one_target(path):
        boxes = read_boxes(path)
        numbers = np.array(whole if len(boxes) == len(whole) else sequence.numbers)
        if len(boxes) != len(numbers):
            raise InputError(f"{path}: has {len(boxes)} boxes for {len(numbers)} frames")
        seen, columns = present(boxes), dict[str, Array]()
        table, followed = PointTable.of_boxes(numbers[seen], boxes[seen], ids=np.ones(seen.sum(), int)), True
    else:
        table, columns = read_points(path, sequence.whole()), track_columns(path, "filled", "lost")
        followed = "lost" in columns
    if len(table) and not np.isin(table.frame, whole).any():
        raise InputError(
            f"{path}: is of frames {table.frame[0]} to {table.frame[-1]}, but the footage has"
            f" {whole[0]} to {whole[-1]}"
        )
    kept = np.flatnonzero(np.isin(table.frame, sequence.numbers))
    kept = kept[table[kept].within(sequence.area_at)]
    return Marks(table[kept], {name: column[kept] for name, column in columns.items()}, followed)
