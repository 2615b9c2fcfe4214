"""Telling a file's format from its name and its first lines."""

import contextlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from wamitrack.data.labels import mot, visdrone, wpafb
from wamitrack.data.labels.coco import read_coco
from wamitrack.data.labels.columns import BOX_HEADER, POINT_HEADER, Table, first_lines, is_blank
from wamitrack.data.labels.cvat import read_cvat
from wamitrack.data.labels.geojson import read_geojson
from wamitrack.data.labels.ignore_files import ignore_files, read_ignore_file
from wamitrack.data.labels.points import ChooseExtras, PointTable, no_extras
from wamitrack.data.labels.tables import read_table
from wamitrack.data.labels.target_boxes import parse_numbers
from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import are_normalised

_HEADERS = (mot.BOX_COLUMNS, wpafb.HEADER, POINT_HEADER, BOX_HEADER)


def read_truth(path: Path, sequence: Sequence | None = None) -> PointTable:
    """Read many vehicles' labels with their ignored regions, and leave out the labels in those."""
    table = read_points(path, sequence)
    ignored = sum(map(read_ignore_file, ignore_files(path)), table.ignored)
    return replace(table, ignored=ignored).outside(ignored)


def read_points(path: Path, sequence: Sequence | None = None, extras: ChooseExtras = no_extras) -> PointTable:
    """Read many vehicles' labels or results. Formats that go by images' names are matched to `sequence`."""
    table = _read_format(path, sequence, extras)
    if are_normalised(table.xy):
        raise InputError(f"{path}: its positions are all from 0 to 1; they must be in pixels")
    return table


def _read_format(path: Path, sequence: Sequence | None, extras: ChooseExtras) -> PointTable:
    if path.is_dir():
        from wamitrack.data.labels.yolo import read_yolo

        return read_yolo(path, sequence or open_frames(_yolo_images(path)))
    match path.suffix.lower():
        case ".xml":
            return read_cvat(path, sequence)
        case ".json":
            return read_coco(path, sequence, extras)
        case ".geojson":
            return read_geojson(path, extras)
    table = Table.with_header(path, *_HEADERS) or mot.headless_table(path)
    if table is None:
        # MOT's files have no header, so one with nothing in it is a sequence without vehicles.
        if path.suffix.lower() == ".txt" and is_blank(path):
            return PointTable.of(np.empty(0), np.empty((0, 2)), ids=np.empty(0, int))
        raise InputError(
            f"{path}: no header line names the columns frame, x and y, and its rows are not MOT's (it must"
            " be text in UTF-8)"
        )
    # MOT's own header has an x and a y too, which are not pixels.
    if set(mot.BOX_COLUMNS) <= set(table.names):
        return visdrone.read_visdrone(table) if visdrone.is_visdrone(table) else mot.read_mot(table)
    if set(wpafb.HEADER) <= set(table.names):
        return wpafb.read_wpafb(table)
    return read_table(table, extras(table.names))


def holds_one_target(path: Path) -> bool:
    """Whether a file has a line a frame for one target. MOT's rows are told from those by their length."""
    if path.suffix.lower() != ".txt" or path.name.casefold() in ("gt.txt", "det.txt"):
        return False
    if path.name.casefold().startswith("groundtruth"):
        return True
    if Table.with_header(path, *_HEADERS):
        return False
    for line in first_lines(path):
        with contextlib.suppress(ValueError):
            values = parse_numbers(line)
            # The seventh of eight is a polygon's last x, or MOT's confidence.
            return len(values) in (1, 4) or (len(values) == 8 and abs(values[6]) > 1)
    return not is_blank(path)


def _yolo_images(labels: Path) -> Path:
    """YOLO keeps images where their labels are, or under `images` in place of `labels`."""
    parts = labels.absolute().parts
    at = max((n for n, part in enumerate(parts) if part.casefold() == "labels"), default=None)
    return labels if at is None else Path(*parts[:at], "images", *parts[at + 1 :])
