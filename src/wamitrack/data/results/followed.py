"""A followed target in one frame, and the files that `follow` writes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences import Sequence
from wamitrack.io.atomic import atomic_file
from wamitrack.io.journal import Record

COLUMNS = {"id": 0, "left": 2, "top": 2, "width": 2, "height": 2, "score": 3, "lost": 0}


@dataclass(frozen=True)
class Followed:
    """A target in one frame. It unpacks as an OpenCV tracker's result does: `ok, rect = followed`."""

    box: tuple[float, float, float, float]
    """Left, top, width and height. While the target is lost, where it is expected."""
    score: float
    """From 0 to 1: the chance that the match is the target, and that its box overlaps it well."""
    lost: bool
    """Whether the target was not found in this frame."""

    @property
    def rect(self) -> tuple[int, int, int, int]:
        """The box in whole pixels, as OpenCV draws it."""
        left, top, width, height = map(round, self.box)
        return left, top, width, height

    def moved(self, x: float, y: float) -> "Followed":
        left, top, width, height = self.box
        return replace(self, box=(left + x, top + y, width, height))

    def __iter__(self) -> Iterator[Any]:
        return iter((not self.lost, self.rect))


@dataclass(frozen=True)
class FollowedFrame:
    frame: int
    targets: list[Followed]

    @staticmethod
    def from_record(record: Record) -> "FollowedFrame":
        targets = [Followed(tuple(box), score, bool(lost)) for *box, score, lost in record.table.tolist()]
        return FollowedFrame(int(record.head[0]), targets)

    def to_record(self) -> Record:
        return Record([self.frame], np.array([(*each.box, each.score, each.lost) for each in self.targets]))


def write_followed(results: Iterable[FollowedFrame], path: Path, sequence: Sequence) -> None:
    """Write each frame's targets: to `.txt`, the boxes of one target alone; otherwise, a row each."""
    if path.suffix.lower() != ".txt":
        # A frame that could not be read has no size or georeference to go with its rows.
        needs_frames = path.suffix.lower() != ".csv"
        kept = (each for each in results if not (needs_frames and each.frame in sequence.lost))
        write_results(map(_rows, kept), COLUMNS, path, sequence.resolution, sequence)
        return
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines("{:.2f},{:.2f},{:.2f},{:.2f}\n".format(*each.targets[0].box) for each in results)


def _rows(followed: FollowedFrame) -> Rows:
    ids = np.arange(1, len(followed.targets) + 1)
    return Rows(followed.frame, [ids, *followed.to_record().table.T])
