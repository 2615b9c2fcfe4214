"""COCO's JSON, as a data set or as a list of results."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wamitrack.data.labels.classes import IGNORED_CLASS
from wamitrack.data.labels.image_names import frames_by_name
from wamitrack.data.labels.label_files import load_json
from wamitrack.data.labels.points import ChooseExtras, PointTable, no_extras
from wamitrack.data.labels.shapes import Shape, Shapes, check_box, fit_shape, record_columns, sized_shape
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError

# In `info.description`, so that results saved beside footage are not taken for its labels.
RESULTS_MARK = "wamitrack results"
# The category of our results whose class is not known.
UNKNOWN_CATEGORY = "vehicle"

NumberImages = Callable[[list[dict[str, Any]]], dict[Any, int]]
"""Given a file's images, returns a frame number for the id of each one that is to be read."""


def read_coco(path: Path, sequence: Sequence | None, extras: ChooseExtras) -> PointTable:
    return read_shapes(path, lambda images: _frames(images, load_json(path), sequence), extras).vehicles()


def read_shapes(path: Path, number_images: NumberImages, extras: ChooseExtras = no_extras) -> PointTable:
    """Return a row for each vehicle and each ignored region."""
    content = load_json(path)
    shapes = Shapes(path)
    annotation = dict[str, Any]()
    content = {"annotations": content} if isinstance(content, list) else content
    try:
        classes = {kind["id"]: str(kind["name"]) for kind in content.get("categories", [])}
        if is_ours := _is_ours(content):
            classes = {kind: "" if name == UNKNOWN_CATEGORY else name for kind, name in classes.items()}
        images = content.get("images")
        frames = number_images(images) if images else None
        listed, kept = {image["id"] for image in images or []}, []
        for annotation in content["annotations"]:
            image = annotation["image_id"]
            if images and image not in listed:
                raise ValueError(f"there is no image {image}")
            frame = frames.get(image) if frames is not None else int(image)
            kind = annotation.get("category_id", "")
            class_name = str((is_ours and annotation.get("class")) or classes.get(kind, kind))
            if frame is not None and shapes.wants(class_name):
                _add(annotation, frame, class_name, shapes, is_ours)
                kept.append(annotation)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        named = isinstance(annotation, dict) and "id" in annotation
        where = f", annotation {annotation['id']}" if named else ""
        raise InputError(f"{path}{where}: {_cause(error)}") from None
    return shapes.table(record_columns(path, kept, extras(kept[0]) if kept and is_ours else []))


def _add(annotation: dict[str, Any], frame: int, class_name: str, shapes: Shapes, is_ours: bool) -> None:
    if _is_set(annotation.get("iscrowd")):
        shapes.add(frame, Shape(list(map(float, annotation["bbox"]))), IGNORED_CLASS)
        return
    attributes = annotation.get("attributes") or {}
    vehicle = annotation.get("track_id", annotation.get("instance_id", attributes.get("track_id")))
    moving = annotation.get("moving", attributes.get("moving", not _is_set(attributes.get("parked"))))
    shape = _result_shape(annotation) if is_ours else _shape(annotation, attributes)
    shapes.add(frame, shape, class_name, vehicle, annotation.get("score", math.nan), _is_set(moving))


def _shape(annotation: dict[str, Any], attributes: dict[str, Any]) -> Shape:
    """An outline says more than a box. CVAT gives a turned box as it was before, with its `rotation`."""
    polygons = annotation.get("segmentation")
    if isinstance(polygons, list) and any(polygons):
        parts = polygons if isinstance(polygons[0], list) else [polygons]
        return fit_shape([float(number) for part in parts for number in part])
    return Shape(list(map(float, annotation["bbox"])), float(attributes.get("rotation") or math.nan))


def _result_shape(annotation: dict[str, Any]) -> Shape:
    """A detection or a track whose size is not known was written with a square that stands for a point."""
    check_box(box := list(map(float, annotation["bbox"])))
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    return sized_shape(x, y, annotation) or Shape(box if "lost" in annotation else [x, y, 0, 0])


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
