"""Boxes as (..., 4) arrays of left, top, width and height, and the files that hold them."""

import re
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.csv_columns import COMMENT
from wamitrack.errors import InputError


def centres(boxes: Array) -> Array:
    return boxes[..., :2] + boxes[..., 2:] / 2


def around(centre: Array, size: Array) -> Array:
    return np.concatenate([centre - size / 2, size], axis=-1)


def present(boxes: Array) -> Array:
    """NaN and boxes with no area both mean that the target is absent."""
    return np.asarray((boxes[..., 2:] > 0).all(axis=-1) & np.isfinite(boxes).all(axis=-1))


def overlaps(a: Array, b: Array) -> Array:
    """Return intersection over union."""
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    return np.asarray(shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared)).clip(0, 1)


def parse_box(text: str) -> list[float]:
    """Read four numbers. Beside semicolons or tabs, a comma is a decimal one."""
    text = text.strip().replace('"', "").replace("\N{MINUS SIGN}", "-")
    separator = r"\s*[;\t|]\s*" if re.search(r"\w\s*[;\t|]\s*\S", text) else r"\s*,\s*|\s+"
    cells = [cell.replace(",", ".") for cell in re.split(separator, text.rstrip(",;\t|"))]
    try:
        left, top, width, height = map(float, cells)
    except ValueError:
        raise ValueError(f"expected four numbers, LEFT,TOP,WIDTH,HEIGHT, but got {text[:60]!r}") from None
    return [left, top, width, height]


def read_boxes(path: Path) -> Array:
    """Read a line for each frame. Lines without a digit before the first box are a heading."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    boxes: list[list[float]] = []
    for number, line in enumerate(lines, 1):
        heading = not boxes and not re.search(r"\d|\bnan\b", line, re.IGNORECASE)
        if heading or not line.strip(' \t,;"') or COMMENT.match(line):
            continue
        try:
            boxes.append(parse_box(line))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not boxes:
        raise InputError(f"{path}: holds no boxes")
    return np.array(boxes)
