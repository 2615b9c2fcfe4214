"""The results and the truth that the page draws, read from their files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import PointTable, holds_one_target, read_boxes, read_truth
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.geometry.boxes import present


@dataclass(frozen=True)
class ReportInputs:
    sequence: Sequence
    """Its resolution corrects the results' speeds if the user gave it, and otherwise only completes them."""
    results: Path
    truth: Path | None
    rules: Rules
    frames: str | None = None
    """The range that the user asked for. Rows outside it need not lie in the footage."""


@dataclass(frozen=True)
class Marks:
    """The rows that are in the selected frames and area."""

    results: TracksFile
    followed: bool
    """They are the boxes of single targets, and not traffic."""
    truth: PointTable | None


def read_marks(sources: ReportInputs) -> Marks:
    sequence, path = sources.sequence, sources.results
    if holds_one_target(path):
        file, followed = TracksFile(path, _read_target(path, sequence)), True
    else:
        file = TracksFile.read(path, sequence.whole())
        followed = "lost" in file.table.extras
    file = replace(file, table=file.table.within(sequence, path, sources.frames))
    if sources.truth is None:
        return Marks(file, followed, None)
    path = sources.truth
    truth = _read_target(path, sequence) if holds_one_target(path) else read_truth(path, sequence.whole())
    return Marks(file, followed, truth.within(sequence, path, sources.frames))


def _read_target(path: Path, sequence: Sequence) -> PointTable:
    """The boxes may be of every frame, or of the selected frames alone."""
    boxes = read_boxes(path)
    numbers = np.array(sequence.all_numbers if len(boxes) == len(sequence.all_numbers) else sequence.numbers)
    if len(boxes) != len(numbers):
        raise InputError(f"{path}: has {len(boxes)} boxes for {len(numbers)} frames")
    seen = present(boxes)
    return PointTable.of_boxes(numbers[seen], boxes[seen], ids=np.ones(seen.sum(), int))
