"""Writing results as they come, in the format that the file's extension names."""

import contextlib
import csv
import functools
import io
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import mot
from wamitrack.data.labels.coco import RESULTS_MARK
from wamitrack.data.labels.columns import BOX_HEADER
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.shaped import SIZE_COLUMNS
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import car_length_px
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.geometry.boxes import around, centres
from wamitrack.geometry.oriented_boxes import upright_extent
from wamitrack.io.atomic import atomic_file
from wamitrack.io.spreadsheets import as_spreadsheet_text

SUFFIXES = (".csv", ".txt", ".json", ".geojson")
# Seven decimals of a degree are about a centimetre.
DEGREE_DECIMALS = 7
# COCO's category for a vehicle whose class is not known.
NO_CLASS = "vehicle"

TEXT = None
Columns = Mapping[str, int | None]
"""Each column's name, and its decimals or `TEXT`."""


@dataclass(frozen=True)
class Rows:
    """One frame's results: an array for each column. NaN is a value that is not known."""

    frame: int
    values: list[Array]
    lonlat: Array | None = None
    """For GeoJSON, in place of the frame's own georeference."""


def check_format(path: Path, sequence: Sequence | None) -> None:
    if path.suffix.lower() != ".geojson":
        return
    for number in sequence.numbers if sequence else ():
        with contextlib.suppress(UnreadableFrameError):
            if sequence and sequence.georeference(number):
                return
            break
    raise InputError(
        f"{path}: GeoJSON needs georeferenced frames, such as GeoTIFF or NITF, or track's --control-points"
    )


def write_results(
    results: Iterable[Rows],
    columns: Columns,
    path: Path,
    resolution: Resolution,
    sequence: Sequence | None = None,
) -> None:
    """The file appears when the last frame is in. As a box, a point with no size is a car-sized square."""
    side = car_length_px(resolution.gsd)
    match path.suffix.lower():
        case ".txt":
            text = _mot(results, columns, side)
        case ".json":
            text = _coco(results, columns, side, sequence)
        case ".geojson":
            text = feature_collection(_points(results, columns, sequence, path))
        case _:
            text = _csv(results, columns)
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(text)


def _csv(results: Iterable[Rows], columns: Columns) -> Iterator[str]:
    yield ",".join(["frame", *columns]) + "\n"
    # The numbers go in first, so that emptying the unknown ones leaves the words alone.
    cells = "".join(",%%s" if decimals is TEXT else f",%.{decimals}f" for decimals in columns.values())
    for rows in results:
        numbers, words = list[Array](), list[list[str]]()
        for decimals, values in zip(columns.values(), rows.values, strict=True):
            if decimals is TEXT:
                words.append(list(map(_cell, values.tolist())))
            else:
                numbers.append(values)
        lines = _filled_in(f"{rows.frame}{cells}\n", numbers).replace("nan", "")
        yield lines % tuple(itertools.chain(*zip(*words, strict=True)))


@functools.lru_cache
def _cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([as_spreadsheet_text(text)] if text else [])
    return line.getvalue().removesuffix("\r\n")


def _mot(results: Iterable[Rows], columns: Columns, side: float) -> Iterator[str]:
    for rows in results:
        named = dict(zip(columns, rows.values, strict=True))
        boxes = _boxes(named, side) + np.array([mot.ORIGIN, mot.ORIGIN, 0, 0])
        values = [named.get("id", np.full(len(boxes), -1)), *boxes.T, named["score"]]
        yield _filled_in(f"{rows.frame},%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1\n", values)


def _filled_in(line: str, values: list[Array]) -> str:
    return line * len(values[0]) % tuple(np.array(values, float).T.ravel().tolist())


def _coco(results: Iterable[Rows], columns: Columns, side: float, sequence: Sequence | None) -> Iterator[str]:
    """A whole data set, which opens by itself; its `annotations` are also a valid list of results."""
    yield json.dumps({"info": {"description": RESULTS_MARK}})[:-1] + ', "annotations": ['
    images, categories, count = [], dict[object, int](), 0
    for rows in results:
        image: dict[str, Any] = {"id": rows.frame, "file_name": f"frame_{max(rows.frame - 1, 0):06d}.png"}
        if sequence:
            file, (image["width"], image["height"]) = sequence.file(rows.frame), sequence.size(rows.frame)
            image["file_name"] = file.name if file else image["file_name"]
        images.append(image)
        boxes = _boxes(dict(zip(columns, rows.values, strict=True)), side).round(2).tolist()
        for box, row in zip(boxes, _records(rows, columns), strict=True):
            count += 1
            category = categories.setdefault(row.pop("class", None) or NO_CLASS, len(categories) + 1)
            annotation = {
                "id": count,
                "image_id": rows.frame,
                "category_id": category,
                "iscrowd": 0,
                "bbox": box,
            }
            extra = {
                "track_id" if name == "id" else name: value
                for name, value in row.items()
                if name not in (BOX_HEADER if "left" in row else ("x", "y"))
            }
            yield (
                "," * (count > 1)
                + "\n"
                + json.dumps(annotation | {"area": round(box[2] * box[3], 2)} | extra)
            )
    named = [{"id": number, "name": name} for name, number in (categories or {NO_CLASS: 1}).items()]
    yield f'\n], "categories": {json.dumps(named)}, "images": {json.dumps(images)}}}\n'


def feature_collection(features: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield the text of a GeoJSON file."""
    yield '{"type": "FeatureCollection", "features": ['
    for number, feature in enumerate(features):
        yield "," * (number > 0) + "\n" + json.dumps(feature)
    yield "\n]}\n"


def _points(
    results: Iterable[Rows], columns: Columns, sequence: Sequence | None, path: Path
) -> Iterator[dict[str, Any]]:
    count = 0
    for rows in results:
        xy = centres(_boxes(dict(zip(columns, rows.values, strict=True)), 0)) - 0.5
        lonlat = georeferenced(xy, rows.frame, sequence, path) if rows.lonlat is None else rows.lonlat
        places = lonlat.round(DEGREE_DECIMALS).tolist()
        for place, (x, y), row in zip(places, xy.round(2).tolist(), _records(rows, columns), strict=True):
            count += 1
            point = None if math.isnan(place[0]) else {"type": "Point", "coordinates": place}
            # Without an id of its own, GDAL takes the vehicle's for the feature's, and those repeat.
            feature = {"type": "Feature", "id": count, "geometry": point}
            properties = {"frame": rows.frame, "x": x, "y": y} | row
            yield feature | {"properties": properties}


def georeferenced(xy: Array, frame: int, sequence: Sequence | None, path: Path) -> Array:
    if sequence and (georeference := sequence.georeference(frame)):
        return georeference.lonlat(xy)
    source = (sequence.file(frame) or sequence.path) if sequence else path
    raise InputError(f"{source}: is not georeferenced, as GeoJSON needs")


def _boxes(named: dict[str, Array], side: float) -> Array:
    if "left" in named:
        return np.stack([named[name] for name in BOX_HEADER[1:]], axis=1)
    xy = np.stack([named["x"], named["y"]], axis=1).astype(float)
    extent = np.full_like(xy, np.nan)
    if "length" in named:
        extent = upright_extent(
            np.column_stack([named.get(f"box_{name}", named[name]) for name in SIZE_COLUMNS])
        )
    return around(xy + 0.5, np.where(np.isnan(extent), side, extent))


def _records(rows: Rows, columns: Columns) -> Iterator[dict[str, float | str | None]]:
    cells = map(_json_values, rows.values, columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def _json_values(values: Array, decimals: int | None) -> list[Any]:
    if decimals is TEXT:
        return [text or None for text in values.tolist()]
    numbers = np.asarray(values, float).tolist()
    return [None if math.isnan(value) else round(value, decimals or None) for value in numbers]
