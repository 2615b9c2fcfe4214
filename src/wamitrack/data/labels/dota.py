"""DOTA's labels: a text file for each image, with four corners in pixels, a class and a `difficult` flag."""

import math
import re
from pathlib import Path

from wamitrack.data.labels.classes import IGNORED_CLASS
from wamitrack.data.labels.columns import COMMENT, first_lines
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.shapes import Shapes, fit_shape
from wamitrack.data.labels.target_boxes import parse_numbers
from wamitrack.errors import InputError

_HEADER = re.compile(r"\s*(imagesource|gsd|acquisition dates?)\s*:(.*)", re.IGNORECASE)
_ROW = re.compile(r"\s*((?:[-+.,\de]+\s+){8})([^\W\d].*?)(?:\s+(\d))?\s*$")
_NOT_STATED = ("", "null", "none")


def is_dota(path: Path) -> bool:
    return any(_HEADER.match(line) or _ROW.match(line) for line in first_lines(path))


def add_dota_file(path: Path, frame: int, shapes: Shapes) -> float:
    """Add the shapes of one image, and return the gsd that its header states, or NaN."""
    gsd = math.nan
    with open_labels(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if header := _HEADER.match(line):
                    gsd = _gsd(header[2].strip()) if header[1].casefold() == "gsd" else gsd
                elif line.strip() and not COMMENT.match(line):
                    _add(line, frame, shapes)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return gsd


def _gsd(text: str) -> float:
    if text.casefold() in _NOT_STATED:
        return math.nan
    gsd, *more = parse_numbers(text)
    if more or not 0 < gsd < math.inf:
        raise ValueError(f"gsd must be a number of metres above 0, not {text!r}")
    return gsd


def _add(line: str, frame: int, shapes: Shapes) -> None:
    if not (row := _ROW.match(line)):
        raise ValueError("expected the x and y of four corners, then a class")
    corners, class_name, difficult = row.groups("0")
    if shapes.wants(class_name):
        shape = fit_shape(parse_numbers("\t".join(corners.split())))
        shapes.add(frame, shape, class_name if difficult == "0" else IGNORED_CLASS)
