"""COCO's JSON, as a data set or as a list of results."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from wamitrack.data.labels.classes import is_ignored_region, is_vehicle
from wamitrack.data.labels.image_names import frames_by_name
from wamitrack.data.labels.label_files import load_json
from wamitrack.data.labels.points import ChooseExtras, PointTable
from wamitrack.data.labels.shapes import Shapes, record_columns
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError

# In `info.description`, so that results saved beside footage are not taken for its labels.
RESULTS_MARK = "wamitrack results"


def read_coco(path: Path, sequence: Sequence | None, extras: ChooseExtras) -> PointTable:
    content = load_json(path)
    shapes = Shapes(path)
    annotation = dict[str, Any]()
    content = {"annotations": content} if isinstance(content, list) else content
    try:
        classes = {kind["id"]: kind["name"] for kind in content.get("categories", [])}
        images = content.get("images")
        frames = _frames(images, content, sequence) if images else None
        listed, kept = {image["id"] for image in images or []}, []
        for annotation in content["annotations"]:
            image = annotation["image_id"]
            if images and image not in listed:
                raise ValueError(f"there is no image {image}")
            frame = frames.get(image) if frames is not None else int(image)
            if frame is None:
                continue
            class_name = classes.get(annotation.get("category_id"), "")
            is_crowd = _is_set(annotation.get("iscrowd")) and is_vehicle(class_name)
            if is_crowd or is_ignored_region(class_name):
                shapes.ignore(frame, list(map(float, annotation["bbox"])))
            elif is_vehicle(class_name):
                _add(annotation, frame, shapes)
                kept.append(annotation)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        named = isinstance(annotation, dict) and "id" in annotation
        where = f", annotation {annotation['id']}" if named else ""
        raise InputError(f"{path}{where}: {_cause(error)}") from None
    return shapes.table(record_columns(path, kept, extras(kept[0]) if kept and _is_ours(content) else []))


def _add(annotation: dict[str, Any], frame: int, shapes: Shapes) -> None:
    attributes = annotation.get("attributes") or {}
    vehicle = annotation.get("track_id", annotation.get("instance_id", attributes.get("track_id")))
    moving = annotation.get("moving", attributes.get("moving", not _is_set(attributes.get("parked"))))
    box = list(map(float, annotation["bbox"]))
    shapes.add(frame, box, vehicle, annotation.get("score", math.nan), _is_set(moving))


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"not COCO's JSON: {error} is missing"
    return str(error) if isinstance(error, ValueError) else "not COCO's JSON: a value is of the wrong kind"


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


def _is_ours(content: dict[str, Any]) -> bool:
    return isinstance(info := content.get("info"), dict) and info.get("description") == RESULTS_MARK
