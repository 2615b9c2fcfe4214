"""The files that `follow` writes."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wamitrack.atomic import whole_file
from wamitrack.exports import Rows, write_results
from wamitrack.following.pursuit import Followed
from wamitrack.sequences import Sequence

COLUMNS = {"id": 0, "left": 2, "top": 2, "width": 2, "height": 2, "score": 3, "lost": 0}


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
