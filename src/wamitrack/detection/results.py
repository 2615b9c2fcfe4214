"""Detections, and the CSV file that holds them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.atomic import whole_file


@dataclass(frozen=True)
class Detections:
    """The vehicles found in one frame."""

    frame: int
    xy: Array
    """(n, 2) columns and rows in the frame's own pixels; (0, 0) is the top-left pixel's centre."""
    score: Array
    moving: Array
    registered: bool
    """False if the frame could be aligned with no neighbour. It then has no detections."""

    def __len__(self) -> int:
        return len(self.xy)


def write_detections(results: Iterable[Detections], path: Path) -> None:
    """Write results as they come. The file appears when the last is in."""
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write("frame,x,y,score,moving\n")
        for found in results:
            rows = zip(found.xy.tolist(), found.score.tolist(), found.moving.tolist(), strict=True)
            file.writelines(
                f"{found.frame},{x:.2f},{y:.2f},{score:.3f},{moving:d}\n" for (x, y), score, moving in rows
            )
