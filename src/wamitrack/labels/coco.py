"""COCO's JSON, as a data set or as a list of results; and the GeoJSON that wamitrack writes."""

import functools
import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.labels.classes import is_vehicle
from wamitrack.labels.image_names import frames_by_name
from wamitrack.labels.label_files import open_labels
from wamitrack.labels.points import PointTable
from wamitrack.labels.shapes import Shapes
from wamitrack.limits import LARGEST_JSON_BYTES
from wamitrack.sequences import Sequence

# In `info.description`, so that results saved beside footage are not taken for its labels.
RESULTS_MARK = "wamitrack results"


def read_coco(path: Path, sequence: Sequence | None) -> PointTable:
    content, shapes, annotation = load_json(path), Shapes(path), dict[str, Any]()
    content = {"annotations": content} if isinstance(content, list) else content
    try:
        others = {kind["id"] for kind in content.get("categories", []) if not is_vehicle(kind["name"])}
        images = content.get("images")
        frames = _frames(images, content, sequence) if images else None
        listed = {image["id"] for image in images or []}
        for annotation in content["annotations"]:
            image, extra = annotation["image_id"], annotation.get("attributes") or {}
            if images and image not in listed:
                raise ValueError(f"there is no image {image}")
            frame = frames.get(image) if frames is not None else int(image)
            if (
                frame is not None
                and not _is_set(annotation.get("iscrowd"))
                and annotation.get("category_id") not in others
            ):
                vehicle = annotation.get("track_id", annotation.get("instance_id", extra.get("track_id")))
                moving = annotation.get("moving", extra.get("moving", not _is_set(extra.get("parked"))))
                shapes.add(
                    frame,
                    list(map(float, annotation["bbox"])),
                    vehicle,
                    annotation.get("score", math.nan),
                    _is_set(moving),
                )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        where = (
            f", annotation {annotation['id']}" if isinstance(annotation, dict) and "id" in annotation else ""
        )
        cause = f"not COCO's JSON: {error} is missing" if isinstance(error, KeyError) else error
        cause = (
            "not COCO's JSON: a value is of the wrong kind"
            if isinstance(error, TypeError | AttributeError)
            else cause
        )
        raise InputError(f"{path}{where}: {cause}") from None
    return shapes.table()


def listed_frames(path: Path, sequence: Sequence) -> list[int]:
    """Return the frames that a file lists, with or without vehicles, once `read_coco` has read it."""
    content = load_json(path)
    return (
        list(_frames(content["images"], content, sequence).values())
        if content.get("images")
        else list(sequence.numbers)
    )


def _is_set(flag: object) -> bool:
    return str(flag).casefold() in ("1", "1.0", "true", "yes")


def _frames(
    images: list[dict[str, Any]], content: dict[str, Any], sequence: Sequence | None
) -> dict[Any, int]:
    if _is_ours(content):
        return {image["id"]: image["id"] for image in images}
    ids = defaultdict(list)
    for image in images:
        ids[image["file_name"]].append(image["id"])
    numbers = frames_by_name(ids, sequence)
    return {image: number for name, number in numbers.items() for image in ids[name]}


def read_geojson(path: Path) -> PointTable:
    shapes = Shapes(path)
    try:
        for feature in load_json(path)["features"]:
            row = feature["properties"]
            box = [row["x"] + 0.5, row["y"] + 0.5, 0, 0]
            shapes.add(
                row["frame"], box, row.get("id"), row.get("score", math.nan), bool(row.get("moving", 1))
            )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: each feature's properties must give frame, x and y ({error})") from None
    return shapes.table()


def json_columns(path: Path, names: tuple[str, ...]) -> dict[str, Array]:
    """Return `frame` and the named values of each row, if it is one of our exports."""
    content, rows = load_json(path), []
    if isinstance(content, dict) and "features" in content:
        rows = [feature["properties"] for feature in content["features"]]
    elif isinstance(content, dict) and _is_ours(content):
        rows = [annotation | {"frame": annotation["image_id"]} for annotation in content["annotations"]]
    present = ["frame", *(name for name in names if rows and name in rows[0])]
    try:
        return {name: np.array([row.get(name) for row in rows], float) for name in present}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {', '.join(present)} must be numbers ({error})") from None


def _is_ours(content: dict[str, Any]) -> bool:
    return bool((content.get("info") or {}).get("description") == RESULTS_MARK)


def load_json(path: Path) -> Any:
    with open_labels(path, LARGEST_JSON_BYTES):
        return _parse(path.resolve(), path.stat().st_mtime_ns, path.stat().st_size)


@functools.lru_cache(1)  # one file may label all the sequences of a data set
def _parse(path: Path, *version: int) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not whole JSON ({error})") from None
