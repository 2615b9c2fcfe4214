"""A followed target in one frame, and the files that `follow` writes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences import Sequence
from wamitrack.io.atomic import whole_file

COLUMNS = {"id": 0, "left": 2, "top": 2, "width": 2, "height": 2, "score": 3, "lost": 0}


@dataclass(frozen=True)
class Followed:
    """A target in one frame. It unpacks as an OpenCV tracker's result does: `ok, rect = followed`."""

    box: tuple[float, float, float, float]
    """Left, top, width and height. While the target is lost, where it is expected."""
    score: float
    """From 0 to 1: how sure the match is."""
    lost: bool

    @property
    def rect(self) -> tuple[int, int, int, int]:
        """The box in whole pixels, as OpenCV draws it."""
        left, top, width, height = map(round, self.box)
        return left, top, width, height

    def __iter__(self) -> Iterator[Any]:
        return iter((not self.lost, self.rect))


def write_followed(results: Iterable[tuple[int, list[Followed]]], path: Path, sequence: Sequence) -> None:
    """Write each frame's targets: to `.txt`, the boxes of one target alone; otherwise, a row each."""
    if path.suffix.lower() != ".txt":
        write_results((_rows(*result) for result in results), COLUMNS, path, sequence)
        return
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines("{:.2f},{:.2f},{:.2f},{:.2f}\n".format(*targets[0].box) for _, targets in results)


def _rows(frame: int, targets: list[Followed]) -> Rows:
    values = [(number, *target.box, target.score, target.lost) for number, target in enumerate(targets, 1)]
    return Rows(frame, list(np.array(values).T))
