"""The results and the truth that the page draws, read from their files."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from wamitrack.counting.intervals import Clock
from wamitrack.counting.site import Site
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import PointTable, holds_one_target, read_boxes, read_truth
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.geometry.boxes import present
from wamitrack.geometry.pixels import Window
from wamitrack.report.footage_fit import check_frame_size, check_rows


@dataclass(frozen=True)
class ReportInputs:
    sequence: Sequence
    """Its resolution corrects the results' speeds if the user gave it, and otherwise only completes them."""
    results: Path
    truth: Path | None
    """A file of labels, or YOLO's folder of them."""
    rules: Rules
    frames: str | None = None
    """The range that the user asked for. Rows outside it need not lie in the footage."""
    site: Site = field(default_factory=Site)
    interval: float | None = None
    clock: Clock | None = None
    title: str | None = None


@dataclass(frozen=True)
class Marks:
    """The rows that are in the selected frames and area."""

    results: TracksFile
    followed: bool
    """They are the boxes of single targets, and not traffic."""
    truth: PointTable | None
    is_partial: bool
    """The results' file has other rows too."""


def read_marks(sources: ReportInputs) -> Marks:
    sequence, path = sources.sequence, sources.results
    if holds_one_target(path):
        file, followed = TracksFile(path, _read_target(path, sequence)), True
    else:
        file = TracksFile.read(path, sequence.whole())
        followed = "lost" in file.table.extras
    selected = file.table.within(_counted_frames(file, sequence), path, sources.frames)
    check_frame_size(file.ground, sequence, path)
    check_rows(file.table, sequence, path)
    _check_site(sources.site, file)
    truth = _read_truth(sources.truth, sequence, sources.frames) if sources.truth else None
    return Marks(replace(file, table=selected), followed, truth, len(selected) < len(file.table))


def _check_site(site: Site, file: TracksFile) -> None:
    for place in [*site.lines, *site.zones]:
        if len(file.table) and not file.table.has_tracks():
            raise InputError(
                f"{file.path}: has no ids, so --site cannot count it; `wamitrack track` makes them"
            )
        place.on_plane(file.ground)  # which refuses what `count` would


def _counted_frames(file: TracksFile, sequence: Sequence) -> Sequence:
    """A stride thins the pictures and not the counts, wherever the rows between can be placed."""
    if not file.is_placed or not isinstance(sequence.area, Window | None):
        return sequence
    return sequence.between(sequence.numbers.start, sequence.numbers.stop - 1)


def _read_truth(path: Path, sequence: Sequence, frames: str | None) -> PointTable:
    truth = _read_target(path, sequence) if holds_one_target(path) else read_truth(path, sequence.whole())
    selected = truth.within(sequence, path, frames)
    check_rows(truth, sequence, path)
    return selected


def _read_target(path: Path, sequence: Sequence) -> PointTable:
    """The boxes may be of every frame, or of the selected frames alone."""
    boxes = read_boxes(path)
    numbers = np.array(sequence.all_numbers if len(boxes) == len(sequence.all_numbers) else sequence.numbers)
    if len(boxes) != len(numbers):
        raise InputError(f"{path}: has {len(boxes)} boxes for {len(numbers)} frames")
    seen = present(boxes)
    return PointTable.of_boxes(numbers[seen], boxes[seen], ids=np.ones(seen.sum(), int))
