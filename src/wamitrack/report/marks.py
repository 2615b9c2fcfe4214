"""The results and the truth that the page draws, read from their files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.counting.trajectories import track_columns
from wamitrack.data.labels import PointTable, holds_one_target, read_boxes, read_points
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.geometry.boxes import present


@dataclass(frozen=True)
class Sources:
    sequence: Sequence
    results: Path
    truth: Path | None
    rules: Rules
    given_gsd: float | None = None
    given_fps: float | None = None
    """What the user gave, as against what the footage states."""


@dataclass(frozen=True)
class Marks:
    table: PointTable
    followed: bool
    """They are the boxes of single targets, and not traffic."""


def read_marks(path: Path, sequence: Sequence) -> Marks:
    """Return the rows that are in the selected frames and area."""
    if holds_one_target(path):
        table, followed = _read_target(path, sequence), True
    else:
        table = read_points(path, sequence.whole(), _drawn_columns)
        followed = "lost" in table.extras
    table.require_frames(sequence.all_numbers, path, some_suffice=True)
    return Marks(table[np.isin(table.frame, sequence.numbers)].inside(sequence.area_at), followed)


def _drawn_columns(names: Collection[str]) -> list[str]:
    return track_columns(names) + [name for name in ("filled", "lost") if name in names]


def _read_target(path: Path, sequence: Sequence) -> PointTable:
    """The boxes may be of every frame, or of the selected frames alone."""
    boxes = read_boxes(path)
    numbers = np.array(sequence.all_numbers if len(boxes) == len(sequence.all_numbers) else sequence.numbers)
    if len(boxes) != len(numbers):
        raise InputError(f"{path}: has {len(boxes)} boxes for {len(numbers)} frames")
    seen = present(boxes)
    return PointTable.of_boxes(numbers[seen], boxes[seen], ids=np.ones(seen.sum(), int))
