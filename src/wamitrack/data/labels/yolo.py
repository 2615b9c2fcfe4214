"""YOLO's labels: a text file for each image, with `class x y width height` as shares of its size."""

import math
from pathlib import Path

from wamitrack.data.labels.classes import CLASS_LISTS, class_names
from wamitrack.data.labels.columns import COMMENT
from wamitrack.data.labels.image_names import frames_by_name
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.shapes import Shape, Shapes, fit_shape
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
        add_label_file(files[name], frame, size, classes, shapes)
    return shapes.table().vehicles()


def add_label_file(
    path: Path, frame: int, size: tuple[int, int], classes: dict[int, str], shapes: Shapes
) -> None:
    """Add the shapes of one image, whose width and height are `size`."""
    with open_labels(path) as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or COMMENT.match(line):
                continue
            try:
                kind, *values = parse_numbers(line)
                shape, vehicle, score = _parse(values, size)
                class_name = classes.get(int(kind), f"{kind:.0f}") if math.isfinite(kind) else ""
                if shapes.wants(class_name):
                    shapes.add(frame, shape, class_name, vehicle, score)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None


def _parse(values: list[float], size: tuple[int, int]) -> tuple[Shape, int | None, float]:
    """Read a polygon; or a box, upright or by its four corners, and perhaps a score or a track id."""
    if len(values) < 4:
        raise ValueError("expected a class, then x, y, width and height")
    is_upright = len(values) < 6 or (len(values) == 6 and values[5].is_integer())
    count = 4 if is_upright else 8 if len(values) == 9 else len(values)
    shares, rest = values[:count], values[count:]
    if max(shares) > LARGEST_SHARE:
        raise ValueError("YOLO's positions are shares of the image's size, from 0 to 1, and these are larger")
    pixels = [share * size[at % 2] for at, share in enumerate(shares)]
    x, y, width, height = pixels[:4]
    shape = Shape([x - width / 2, y - height / 2, width, height]) if is_upright else fit_shape(pixels)
    vehicle = int(rest.pop()) if rest and rest[-1].is_integer() else None
    return shape, vehicle, rest[0] if rest else math.nan
