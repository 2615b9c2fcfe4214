"""One target's boxes, a line a frame: as OTB, UAV123, UAVDT, TLP, VOT, GOT-10k and LaSOT write them."""

import math
import re
from array import array
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.columns import COMMENT, doubtful_point, is_row
from wamitrack.data.labels.label_files import open_labels
from wamitrack.data.labels.shapes import bounds, check_box
from wamitrack.data.sequences.sequence import BOXES_FILE
from wamitrack.errors import InputError
from wamitrack.limits import MOST_FRAMES

ABSENT = [math.nan] * 4
# A flag for each frame, beside groundtruth.txt: GOT-10k's, and LaSOT's two.
ABSENCE_FILES = ("absence.label", "full_occlusion.txt", "out_of_view.txt")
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
    if "," in "".join(cells) and (fault := doubtful_point(cells)):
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
                    boxes.extend(_mask_box(parse_numbers(line[1:])))
                else:
                    boxes.extend(_box(parse_numbers(line), frame + 1))
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not boxes:
        raise InputError(f"{path}: holds no boxes")
    return np.array(boxes).reshape(-1, 4)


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


def _mask_box(values: list[float]) -> list[float]:
    """VOT's masks: a window, then the lengths of its runs of 0 and 1, row by row."""
    check_box(values[:4])
    left, top, width = values[:3]
    ends = np.cumsum(values[4:])
    lasts = ends[1::2] - 1
    firsts = ends[::2][: len(lasts)]
    firsts, lasts = firsts[lasts >= firsts], lasts[lasts >= firsts]
    if not len(lasts) or not width:
        return ABSENT
    wraps = (firsts // width < lasts // width).any()
    low, high = (0, width - 1) if wraps else ((firsts % width).min(), (lasts % width).max())
    return [left + low, top + firsts[0] // width, high - low + 1, lasts[-1] // width - firsts[0] // width + 1]


def _flagged_absent(path: Path) -> set[int]:
    absent = set()
    for flags_path in (path.with_name(name) for name in ABSENCE_FILES if path.name.casefold() == BOXES_FILE):
        if flags_path.is_file():
            with open_labels(flags_path) as file:
                flags = re.findall(r"[^\s,;]+", file.read())
            if not set(flags) <= {"0", "1"}:
                raise InputError(f"{flags_path}: expected a 0 or a 1 for each frame")
            absent |= {frame for frame, flag in enumerate(flags) if flag == "1"}
    return absent
