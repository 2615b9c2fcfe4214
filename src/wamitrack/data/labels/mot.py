"""MOTChallenge's rows, which VISO uses too: `frame,id,left,top,width,height,confidence,...`."""

from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.classes import class_names, named
from wamitrack.data.labels.columns import Table, first_lines, is_row, split_cells
from wamitrack.data.labels.points import PointTable, vehicle_ids
from wamitrack.errors import InputError

BOX_COLUMNS = ("frame", "id", "bb_left", "bb_top", "bb_width", "bb_height")
COLUMNS = (*BOX_COLUMNS, "conf")
CLASS_COLUMN = "column 8"
UAVDT_CLASS_COLUMN = "column 9"
UAVDT_CLASSES = {1: "car", 2: "truck", 3: "bus"}
# The format's top-left pixel is (1, 1).
ORIGIN = 1
# CVAT's export has one of these with it, and its top-left pixel is (0, 0).
_CVAT_FILES = ("labels.txt", "../dataset_meta.json")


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
            count >= len(BOX_COLUMNS)
            and sum(cell.strip()[:1].isalpha() for cell in split_cells(above, separator)) >= count
        ):
            raise InputError(
                f"{path}: its header has neither frame,x,y nor frame,left,top,width,height;"
                " rename the columns"
            )
        names = [*COLUMNS, *(f"column {n + 1}" for n in range(len(COLUMNS), count))][:count]
        return Table(path, names, separator, before) if count >= len(BOX_COLUMNS) else None
    return None


def is_named_gt(path: Path) -> bool:
    return path.name.casefold() == "gt.txt"


def read_mot(table: Table) -> PointTable:
    path = table.path.absolute()
    wanted: tuple[str, ...]
    # In UAVDT's truth for detection, what follows the box is no confidence.
    if path.name.casefold().endswith("gt_whole.txt"):
        wanted, kind, names = BOX_COLUMNS, UAVDT_CLASS_COLUMN, UAVDT_CLASSES
    else:
        names = {number + 1: name for number, name in class_names(path.parent).items()}
        wanted, kind = COLUMNS, CLASS_COLUMN
    columns = table.read(*wanted, *[kind] * bool(names), "class")
    if kind in columns:
        columns["class"] = named(columns[kind], names)
    kept = np.ones(len(columns["frame"]), bool)
    # In truth files that column is a flag, and 0 means that the row is to be left out.
    if "conf" in columns and np.isin(columns["conf"], (-1, 0, 1)).all():
        flagged = columns.pop("conf") == 0
        kept = ~flagged | flagged.all()
    is_cvat = is_named_gt(path) and any((path.parent / name).is_file() for name in _CVAT_FILES)
    # The format counts frames from 1, but early versions of CVAT wrote it counting from 0.
    columns["frame"] = columns["frame"] + (columns["frame"] == 0).any()
    return table_of(columns, kept, origin=0 if is_cvat else ORIGIN)


def boxes_of(columns: dict[str, Array], origin: int = 0) -> Array:
    return np.stack([columns[name] for name in BOX_COLUMNS[2:]], axis=1) - (origin, origin, 0, 0)


def table_of(columns: dict[str, Array], kept: Array, origin: int) -> PointTable:
    """Return the `kept` rows, but for boxes of 0,0,0,0, which stand for no vehicle."""
    kept = kept & boxes_of(columns).any(axis=1)
    columns = {name: column[kept] for name, column in columns.items()}
    return PointTable.of_boxes(
        columns["frame"],
        boxes_of(columns, origin),
        ids=vehicle_ids(columns["id"]),
        score=columns.get("conf"),
        classes=columns.get("class"),
    ).vehicles()
