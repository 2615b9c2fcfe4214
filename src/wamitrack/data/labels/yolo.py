"""YOLO's labels: a text file for each image, with `class x y width height` as shares of its size."""

import math
from pathlib import Path

from wamitrack.data.labels.classes import CLASS_LISTS, class_names, is_ignored_region, is_vehicle
from wamitrack.data.labels.columns import COMMENT
from wamitrack.data.labels.image_names import frames_by_name
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.shapes import Shapes, bounds
from wamitrack.data.labels.target_boxes import parse_numbers
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError, UnreadableFrameError

# Boxes may overhang the frame a little. A value beyond this is in pixels.
LARGEST_SHARE = 1.5


def read_yolo(folder: Path, sequence: Sequence) -> PointTable:
    files = {
        path.name: path
        for path in folder.iterdir()
        if path.suffix.lower() == ".txt" and path.name not in CLASS_LISTS and not path.name.startswith(".")
    }
    try:
        numbers, shapes = frames_by_name(files, sequence), Shapes(folder)
    except ValueError:
        raise InputError(f"{folder}: has no YOLO label file named like a frame of {sequence.path}") from None
    classes = class_names(folder)
    for name, frame in numbers.items():
        try:
            size = sequence.size(frame)
        except UnreadableFrameError:  # whoever reads the frame passes over it, and names it
            continue
        with open_labels(files[name]) as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip() and not COMMENT.match(line):
                        _add(parse_numbers(line), frame, size, classes, shapes)
                except ValueError as error:
                    raise InputError(f"{files[name]}, line {number}: {error}") from None
    return shapes.table()


def _add(
    values: list[float], frame: int, size: tuple[int, int], classes: dict[int, str], shapes: Shapes
) -> None:
    shares, vehicle, score = _parse(values[1:])
    box = [share * side for share, side in zip(shares, size * 2, strict=True)]
    class_name = classes.get(int(values[0]), "") if math.isfinite(values[0]) else ""
    if is_ignored_region(class_name):
        shapes.ignore(frame, box)
    elif is_vehicle(class_name):
        shapes.add(frame, box, vehicle, score)


def _parse(values: list[float]) -> tuple[list[float], int | None, float]:
    """Read a box and perhaps a track id or a score after it; or an oriented box or a polygon."""
    if len(values) < 4:
        raise ValueError("expected a class, then x, y, width and height")
    x, y, width, height, *rest = values
    is_polygon = len(rest) >= 4 or (len(rest) == 2 and not rest[1].is_integer())
    box = bounds(values) if is_polygon else [x - width / 2, y - height / 2, width, height]
    if max(box) > LARGEST_SHARE:
        raise ValueError("YOLO's positions are shares of the image's size, from 0 to 1, and these are larger")
    vehicle = int(rest.pop()) if not is_polygon and rest and rest[-1].is_integer() else None
    return box, vehicle, rest[0] if rest and not is_polygon else math.nan
