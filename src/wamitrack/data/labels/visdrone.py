"""VisDrone's videos, MOT and VID: `frame,id,left,top,width,height,score,category,truncation,occlusion`."""

import re
from dataclasses import replace

import numpy as np

from wamitrack.data.labels import mot
from wamitrack.data.labels.classes import named
from wamitrack.data.labels.columns import Table, first_lines, split_cells
from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.labels.points import PointTable
from wamitrack.errors import InputError

COLUMN_COUNT = 10
TRUNCATION_COLUMN = "column 9"
OCCLUSION_COLUMN = "column 10"
CATEGORIES = range(12)
# The vehicles that its MOT toolkit scores.
VEHICLE_NAMES = {4: "car", 5: "van", 6: "truck", 9: "bus"}
VEHICLES = tuple(VEHICLE_NAMES)
# Its own ignored regions and "others"; and tricycles and motorbikes, which are neither right nor wrong.
IGNORED = (0, 11, 7, 8, 10)
# None, partial and heavy, of truncation and of occlusion.
DEGREES = (0, 1, 2)
_SEQUENCE_NAME = re.compile(r"uav\d{7}_\d{5}_v", re.IGNORECASE)


def is_visdrone(table: Table) -> bool:
    """Tell its rows from MOT's, which are as long: by the file's name or place, or by the last columns."""
    path = table.path.absolute()
    if mot.CLASS_COLUMN not in table.names or mot.is_named_gt(path):
        return False
    first_row = split_cells(first_lines(path)[table.lines_before], table.separator)
    if first_row[table.names.index(mot.CLASS_COLUMN)].strip().startswith("-"):  # MOT's -1: no class
        return False
    if _SEQUENCE_NAME.fullmatch(path.stem):
        return True
    if len(table.names) != COLUMN_COUNT:
        return False
    if path.parent.name.casefold() == "annotations":
        return True
    try:
        kinds, *degrees = table.read(mot.CLASS_COLUMN, TRUNCATION_COLUMN, OCCLUSION_COLUMN).values()
    except InputError:  # MOT's reader needs none of these, and will name any fault in the others
        return False
    return bool(
        np.isin(kinds, CATEGORIES).all()
        and np.isin(kinds, VEHICLES).any()
        and np.isin(degrees, DEGREES).all()
    )


def read_visdrone(table: Table) -> PointTable:
    """Its boxes begin at 0. People and bicycles are left out."""
    columns = table.read(*mot.COLUMNS, mot.CLASS_COLUMN)
    kinds, score = columns[mot.CLASS_COLUMN], columns["conf"]
    if len(unknown := np.setdiff1d(kinds, CATEGORIES)):
        raise InputError(f"{table.path}: VisDrone's categories are 0 to {CATEGORIES[-1]}, not {unknown[0]:g}")
    vehicles, ignored = np.isin(kinds, VEHICLES), np.isin(kinds, IGNORED)
    if np.isin(score, (0, 1)).all():  # in the truth it is a flag
        ignored |= vehicles & (score == 0)
        del columns["conf"]
    columns["class"] = named(kinds, VEHICLE_NAMES)
    rows = mot.table_of(columns, vehicles & ~ignored, origin=0)
    return replace(rows, ignored=IgnoredRegions.of(columns["frame"][ignored], mot.boxes_of(columns)[ignored]))
