"""Tables with a header: our own truth and results, and anyone's points or boxes."""

import logging
from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.classes import class_names
from wamitrack.data.labels.columns import (
    BOX_HEADER,
    CLASS_COLUMNS,
    POINT_HEADER,
    SEEN_SIDES,
    VEHICLE_SIDES,
    Table,
)
from wamitrack.data.labels.points import PointTable, box_columns, vehicle_ids
from wamitrack.geometry.oriented_boxes import long_side_first

log = logging.getLogger(__name__)


def read_table(table: Table, extras: list[str]) -> PointTable:
    names = set(table.names)
    has_points = set(POINT_HEADER) <= names
    if has_points and {"w", "width"} & names and not {"left", "length"} & names:
        log.warning(
            "%s: x and y are taken as centres; if they are corners, name them left and top", table.path
        )
    header, sized = (POINT_HEADER, _size_columns(names)) if has_points else (BOX_HEADER, ())
    classed = class_column(table)
    columns = replace(table, optional=(*sized, *VEHICLE_SIDES) if has_points else ()).read(
        *header, *sized, *classed, "id", "score", "moving", *extras
    )
    places = np.stack([columns[name] for name in header[1:]], axis=1)
    if not has_points:  # a box of 0,0,0,0 stands for no vehicle
        kept = places.any(axis=1)
        places = places[kept]
        columns = {name: column[kept] for name, column in columns.items()}
    return (PointTable.of if has_points else PointTable.of_boxes)(
        columns["frame"],
        places,
        moving=columns.get("moving"),
        ids=vehicle_ids(columns["id"]) if "id" in columns else None,
        score=columns.get("score"),
        classes=named_classes(table, columns),
        extras={name: columns[name] for name in extras},
        **_sizes({name: columns[name] for name in sized if name in columns}),
    ).vehicles()


def _size_columns(names: set[str]) -> tuple[str, ...]:
    """`width` is the short side beside `length`, and the side along x beside `height`."""
    if set(BOX_HEADER) <= names:
        return "width", "height"
    sides = (SEEN_SIDES, VEHICLE_SIDES, ("width", "height"), ("w", "h"))
    return next(((*pair, "angle") for pair in sides if set(pair) <= names), ())


def _sizes(columns: dict[str, Array]) -> dict[str, Array]:
    if not columns:
        return {}
    first, second, *angle = columns.values()
    if "length" in columns or "box_length" in columns:
        return {"sizes": long_side_first(first, second, angle[0] if angle else np.nan)}
    return box_columns(first, second, *angle)


def class_column(table: Table) -> list[str]:
    """Return the name of the column of classes, if there is one."""
    return [name for name in CLASS_COLUMNS if name in table.names][:1]


def named_classes(table: Table, columns: dict[str, Array]) -> Array | None:
    """Numbers get their names from a list of classes near the file, if there is one."""
    cells = next((columns[name] for name in class_column(table)), None)
    if cells is None or not any(map(str.isdecimal, set(cells))):
        return cells
    listed = {str(number): name for number, name in class_names(table.path.parent).items()}
    return np.array([listed.get(cell, cell) for cell in cells], object)
