"""One target's boxes, a line a frame: as OTB, UAV123, UAVDT, TLP, VOT, GOT-10k and LaSOT write them."""

import math
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.columns import COMMENT, first_lines, is_row
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.shapes import bounds, check_box, mask_bounds
from wamitrack.data.labels.thousands import point_among_commas, refuse_point_thousands
from wamitrack.data.sequences.sequence import BOXES_FILE
from wamitrack.errors import InputError
from wamitrack.limits import MOST_FRAMES

ABSENT = [math.nan] * 4
# A number for each frame, beside groundtruth.txt: LaSOT's two flags, and GOT-10k's flag and visible share.
ABSENT_AT = {"full_occlusion.txt": "1", "out_of_view.txt": "1", "absence.label": "1", "cover.label": "0"}
# Headings of four columns that begin with something else, or that give a second corner.
_OTHER_ORDER = re.compile(
    r"\W*((w|width|h|height|top|y|cx|x_?cent\w+)(\W+\w+){3}|(\w+\W+){2}(x_?max|x2|right)\W+\w+)\W*$",
    re.IGNORECASE,
)


def parse_numbers(text: str) -> list[float]:
    """Read a line of numbers. Beside semicolons or tabs, a comma is a decimal one."""
    text = text.strip().replace('"', "").replace("\N{MINUS SIGN}", "-")
    separator = r"\s*[;\t|]\s*" if re.search(r"\w\s*[;\t|]\s*\S", text) else r"\s*,\s*|\s+"
    cells = re.split(separator, text.rstrip(",;\t|"))
    if "," in "".join(cells) and (fault := point_among_commas(cells)):
        raise ValueError(fault)
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        raise ValueError(f"expected numbers, but got {text[:60]!r}") from None


def read_boxes(path: Path) -> Array:
    """Return (frames, 4) boxes as they are written, with NaN where the target is absent."""
    absent = _flagged_absent(path)
    boxes = array("d")
    with open_labels(path) as file:
        for number, line in enumerate(file, 1):
            frame = len(boxes) // 4
            heading = not boxes and not is_row(line)
            if heading and _OTHER_ORDER.match(line):
                raise InputError(f"{path}, line {number}: the columns must be left, top, width and height")
            if heading or not line.strip(' \t\n,;"') or COMMENT.match(line):
                continue
            if frame >= MOST_FRAMES:
                raise InputError(f"{path}: has over {MOST_FRAMES:,} boxes, which is the limit")
            try:
                if frame in absent:
                    boxes.extend(ABSENT)
                elif line.startswith("m"):
                    boxes.extend(mask_bounds(parse_numbers(line[1:])) or ABSENT)
                else:
                    boxes.extend(_box(parse_numbers(line), frame + 1))
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not boxes:
        raise InputError(f"{path}: holds no boxes")
    values = np.array(boxes)
    comma_separated = any("," in line for line in filter(is_row, first_lines(path)))
    refuse_point_thousands(path, values, _cells(path), comma_separated)
    return values.reshape(-1, 4)


def _cells(path: Path) -> Iterator[tuple[int, str]]:
    with open_labels(path) as file:
        for number, line in enumerate(file, 1):
            if is_row(line):
                yield from ((number, cell) for cell in re.findall(r"[\d.]+", line))


def _box(values: list[float], frame: int) -> list[float]:
    # VOT writes a lone code for a frame without a box.
    if values in ([0], [1], [2]) or all(map(math.isnan, values)) or values[2:] == [-1, -1]:
        return ABSENT
    if len(values) == 6 and values[0] == frame and values[5] in (0, 1):  # TLP
        return ABSENT if values[5] else _box(values[1:5], frame)
    if len(values) >= 8:
        values = bounds(values)
    elif len(values) != 4:
        raise ValueError(f"expected four numbers, LEFT,TOP,WIDTH,HEIGHT, but got {len(values)}")
    check_box(values)
    return values if values[2] * values[3] > 0 else ABSENT


def _flagged_absent(path: Path) -> set[int]:
    absent = set()
    for name, mark in ABSENT_AT.items() if path.name.casefold() == BOXES_FILE else ():
        if (flags_path := path.with_name(name)).is_file():
            with open_labels(flags_path) as file:
                flags = re.findall(r"[^\s,;]+", file.read())
            highest = 8 if name == "cover.label" else 1
            if not set(flags) <= set(map(str, range(highest + 1))):
                raise InputError(f"{flags_path}: expected a whole number from 0 to {highest} for each frame")
            absent |= {frame for frame, flag in enumerate(flags) if flag == mark}
    return absent
