"""The GeoJSON that wamitrack writes, whose features give their frame and their pixel as properties."""

import math
from pathlib import Path
from typing import Any

from wamitrack.data.labels.label_files import load_json
from wamitrack.data.labels.points import ChooseExtras, PointTable
from wamitrack.data.labels.shapes import Shape, Shapes, record_columns, sized_shape
from wamitrack.errors import InputError


def read_geojson(path: Path, extras: ChooseExtras) -> PointTable:
    shapes = Shapes(path)
    try:
        rows = [feature["properties"] for feature in load_json(path)["features"]]
        for row in rows:
            x, y, moving = row["x"] + 0.5, row["y"] + 0.5, bool(row.get("moving", 1))
            shape, class_name = sized_shape(x, y, row) or _upright(x, y, row), str(row.get("class") or "")
            shapes.add(row["frame"], shape, class_name, row.get("id"), row.get("score", math.nan), moving)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: each feature's properties must give frame, x and y ({error})") from None
    return shapes.table(record_columns(path, rows, extras(rows[0]) if rows else [])).vehicles()


def _upright(x: float, y: float, row: dict[str, Any]) -> Shape:
    """Followed targets have boxes. Any other row is a point."""
    width, height = (row["width"], row["height"]) if row.get("height") else (0, 0)
    return Shape([x - width / 2, y - height / 2, width, height])
