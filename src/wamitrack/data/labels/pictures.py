"""Labels of single pictures, in our table of stills or in YOLO's, DOTA's, COCO's or CVAT's format."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import coco, cvat
from wamitrack.data.labels.classes import class_names
from wamitrack.data.labels.columns import Table
from wamitrack.data.labels.dota import add_dota_file
from wamitrack.data.labels.points import PointTable, box_columns
from wamitrack.data.labels.shapes import Shapes
from wamitrack.data.labels.tables import class_column, named_classes
from wamitrack.data.labels.yolo import add_label_file
from wamitrack.data.sequences.images import image_size
from wamitrack.errors import InputError

STILLS_HEADER = ("image", "cx", "cy", "width", "height")


@dataclass(frozen=True)
class PictureLabels:
    names: list[str]
    """Of every picture that was labelled, though it may have no vehicle."""
    table: PointTable
    """Vehicles and ignored regions. `frame` is the place of a row's picture in `names`."""
    gsd: Array | None = None
    """What the labels state for each picture, or NaN."""


def read_stills_table(path: Path) -> PictureLabels:
    """A row with no box names a picture with no vehicle."""
    table = Table.with_header(path, STILLS_HEADER)
    if table is None:
        raise InputError(f"{path}: no header line names the columns {', '.join(STILLS_HEADER)}")
    numbers = (*STILLS_HEADER[1:], "angle", "gsd")
    columns = replace(table, optional=numbers).read("image", *numbers, *class_column(table))
    filled = (columns["image"] != "") | ~np.isnan(columns["cx"])  # spreadsheets save empty rows too
    columns = {name: column[filled] for name, column in columns.items()}
    images, unstated = columns["image"], np.full(len(columns["image"]), np.nan)
    boxes, gsd = np.stack([columns[name] for name in STILLS_HEADER[1:]], axis=1), columns.get("gsd", unstated)
    names, frame = np.unique(images, return_inverse=True)
    stated = np.full(len(names), np.nan)
    np.fmax.at(stated, frame, gsd)
    boxed = ~np.isnan(boxes).all(axis=1)
    for wrong, cause in (
        (images == "", "a row names no image"),
        (boxed & np.isnan(boxes).any(axis=1), "a box needs all of cx, cy, width and height"),
        ((boxes[:, 2:] < 0).any(axis=1), "a box has a negative size"),
        (gsd <= 0, "gsd must be above 0"),
        (gsd < stated[frame], "its rows give two different gsd"),
    ):
        if wrong.any():
            raise InputError(f"{path}, {images[wrong][0] or 'column image'}: {cause}")
    classes = named_classes(table, columns)
    rows = PointTable.of(
        frame[boxed],
        boxes[boxed, :2] - 0.5,
        classes=None if classes is None else classes[boxed],
        **box_columns(boxes[boxed, 2], boxes[boxed, 3], columns.get("angle", unstated)[boxed]),
    )
    return PictureLabels(names.tolist(), rows, stated)


def read_coco_pictures(path: Path) -> PictureLabels:
    places: dict[str, int] = {}

    def number_images(images: list[dict[str, Any]]) -> dict[Any, int]:
        return {image["id"]: places.setdefault(str(image["file_name"]), len(places)) for image in images}

    table = coco.read_shapes(path, number_images)
    return PictureLabels(list(places), table)


def read_cvat_pictures(path: Path) -> PictureLabels:
    table, names = cvat.read_shapes(path)
    return PictureLabels(names, table)


def read_yolo_pictures(folder: Path, files: dict[Path, Path | None]) -> PictureLabels:
    """`files` gives each picture's label file in `folder`. One that has none is background."""
    shapes, classes = Shapes(folder), class_names(folder)
    for place, (picture, labels) in enumerate(files.items()):
        if labels:
            add_label_file(labels, place, image_size(picture), classes, shapes)
    return PictureLabels(list(map(str, files)), shapes.table())


def read_dota_pictures(folder: Path, files: dict[Path, Path | None]) -> PictureLabels:
    """DOTA writes a file for every labelled picture, so one that has none is left out."""
    shapes, labelled = Shapes(folder), {picture: labels for picture, labels in files.items() if labels}
    gsd = [add_dota_file(labels, place, shapes) for place, labels in enumerate(labelled.values())]
    return PictureLabels(list(map(str, labelled)), shapes.table(), np.array(gsd))
