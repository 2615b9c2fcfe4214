"""The files of ignored regions that lie beside labels: our `ignore.csv`, and UAVDT's `NAME_gt_ignore.txt`."""

import re
from pathlib import Path

import numpy as np

from wamitrack.data.labels import mot
from wamitrack.data.labels.columns import BOX_HEADER, Table, is_blank
from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.errors import InputError

IGNORE_FILE = "ignore.csv"
_UAVDT_LABELS = re.compile(r"((?:.*_)?gt)(?:_whole)?\.txt", re.IGNORECASE)


def ignore_files(labels: Path) -> list[Path]:
    """Return those that belong to a label file. MOT's `gt/gt.txt` may have ours beside its folder."""
    folder = labels.absolute().parent
    paths = [folder / IGNORE_FILE]
    if folder.name.casefold() == "gt":
        paths.append(folder.parent / IGNORE_FILE)
    if uavdt := _UAVDT_LABELS.fullmatch(labels.name):
        paths.append(folder / f"{uavdt[1]}_ignore.txt")
    return [path for path in paths if path.is_file()]


def read_ignore_file(path: Path) -> IgnoredRegions:
    if is_blank(path):
        return IgnoredRegions()
    if table := Table.with_header(path, BOX_HEADER):
        columns = table.read(*BOX_HEADER)
        boxes = np.stack([columns[name] for name in BOX_HEADER[1:]], axis=1)
    elif path.name != IGNORE_FILE and (table := mot.headless_table(path)):
        columns = table.read(*mot.BOX_COLUMNS)
        boxes = mot.boxes_of(columns, mot.ORIGIN)
    else:
        raise InputError(f"{path}: no header line names the columns frame, left, top, width and height")
    return IgnoredRegions.of(columns["frame"], boxes)
