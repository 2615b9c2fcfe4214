"""The files that `follow` writes."""

from collections.abc import Iterable
from pathlib import Path

from wamitrack.atomic import whole_file
from wamitrack.following.pursuit import Followed

CSV_HEADER = "frame,id,left,top,width,height,score,lost"


def write_followed(results: Iterable[tuple[int, list[Followed]]], path: Path) -> None:
    """Write each frame's targets: to `.txt`, the boxes of one target alone; otherwise, a table."""
    boxes_only = path.suffix.lower() == ".txt"
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if not boxes_only:
            file.write(CSV_HEADER + "\n")
        for frame, targets in results:
            for number, target in enumerate(targets, 1):
                box = ",".join(f"{value:.2f}" for value in target.box)
                file.write(
                    f"{box}\n"
                    if boxes_only
                    else f"{frame},{number},{box},{target.score:.3f},{target.lost:d}\n"
                )
