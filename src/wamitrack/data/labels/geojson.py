"""The GeoJSON that wamitrack writes, whose features give their frame and their pixel as properties."""

import math
from pathlib import Path

from wamitrack.data.labels.label_files import load_json
from wamitrack.data.labels.points import ChooseExtras, PointTable
from wamitrack.data.labels.shapes import Shapes, record_columns
from wamitrack.errors import InputError


def read_geojson(path: Path, extras: ChooseExtras) -> PointTable:
    shapes = Shapes(path)
    try:
        rows = [feature["properties"] for feature in load_json(path)["features"]]
        for row in rows:
            box = [row["x"] + 0.5, row["y"] + 0.5, 0, 0]
            shapes.add(
                row["frame"], box, row.get("id"), row.get("score", math.nan), bool(row.get("moving", 1))
            )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: each feature's properties must give frame, x and y ({error})") from None
    return shapes.table(record_columns(path, rows, extras(rows[0]) if rows else []))
