"""MOTChallenge's rows, which VISO uses too: `frame,id,left,top,width,height,confidence,...`."""

from pathlib import Path

import numpy as np

from wamitrack.data.labels.classes import other_classes
from wamitrack.data.labels.columns import Table, first_lines, is_row, split_cells
from wamitrack.data.labels.points import PointTable, vehicle_ids
from wamitrack.errors import InputError

COLUMNS = ("frame", "id", "bb_left", "bb_top", "bb_width", "bb_height", "conf")
FEWEST_COLUMNS, CLASS_COLUMN = 6, "column 8"
# The format's top-left pixel is (1, 1).
ORIGIN = 1


def headless_table(path: Path) -> Table | None:
    """Return the layout of a file whose first row of numbers is long enough to be MOT's."""
    lines = first_lines(path)
    for before, line in enumerate(lines):
        if not is_row(line):
            continue
        separator = next((mark for mark in ";\t|," if mark in line.strip()), " ")
        count = len(split_cells(line.rstrip(f"{separator} \n"), separator))
        above = next((text for text in reversed(lines[:before]) if text.strip()), "").lstrip("# ")
        if (
            count >= FEWEST_COLUMNS
            and sum(cell.strip()[:1].isalpha() for cell in split_cells(above, separator)) >= count
        ):
            raise InputError(
                f"{path}: its header has neither frame,x,y nor frame,left,top,width,height;"
                " rename the columns"
            )
        names = [*COLUMNS, *(f"column {n + 1}" for n in range(len(COLUMNS), count))][:count]
        return Table(path, names, separator, before) if count >= FEWEST_COLUMNS else None
    return None


def read_mot(table: Table) -> PointTable:
    others = [number + 1 for number in other_classes(table.path.parent)]
    columns = table.read(*COLUMNS, *[CLASS_COLUMN] * bool(others))
    frame, confidence = columns["frame"], columns.get("conf")
    # The format counts frames from 1, but early versions of CVAT wrote it counting from 0.
    frame = frame + (frame == 0).any()
    boxes = np.stack([columns[name] for name in COLUMNS[2:6]], axis=1) - (ORIGIN, ORIGIN, 0, 0)
    ids, kept = vehicle_ids(columns["id"]), np.ones(len(frame), bool)
    # In truth files that column is a flag, and 0 means that the row is to be ignored.
    if confidence is not None and np.isin(confidence, (-1, 0, 1)).all():
        kept, confidence = (confidence != 0) | (confidence == 0).all(), None
    kept &= ~np.isin(columns.get(CLASS_COLUMN, -1), others)
    table_rows = PointTable.of_boxes(frame, boxes, ids=ids, score=confidence)
    return table_rows[kept[np.argsort(frame, kind="stable")]]
