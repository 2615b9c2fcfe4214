"""Collecting boxes one at a time, for the formats that are not tables."""

import math
from array import array
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.classes import is_ignored_region, is_vehicle, named
from wamitrack.data.labels.columns import LARGEST_VALUE, SEEN_SIDES, VEHICLE_SIDES
from wamitrack.data.labels.label_files import check_row_count
from wamitrack.data.labels.points import PointTable, vehicle_ids
from wamitrack.errors import InputError

# A turned box must be smaller than the upright one by more than rounding.
SMALLER_SHARE = 0.999
# Frame, box, rotation, id, score, moving and class.
_ROW_LENGTH = 10


class Shape(NamedTuple):
    box: Sequence[float]
    """Left, top, width and height, before it is turned."""
    rotation: float = math.nan
    """Degrees clockwise about its centre. NaN for an upright box, which only bounds its vehicle."""


def fit_shape(corners: Sequence[float]) -> Shape:
    """Return the smallest rectangle around a polygon given as x, y, x, y and so on."""
    box = bounds(corners)
    check_box(box)
    points = np.reshape(corners, (-1, 2)) - box[:2]  # OpenCV works in single precision
    (x, y), (width, height), rotation = cv2.minAreaRect(points.astype(np.float32))
    if 0 < width * height < SMALLER_SHARE * box[2] * box[3]:
        return Shape([box[0] + x - width / 2, box[1] + y - height / 2, width, height], rotation)
    # Converters write an upright box as its four corners, which says nothing of how its vehicle lies.
    is_outline = width * height > 0 and len(set(corners[::2])) + len(set(corners[1::2])) > 4
    return Shape(box, 0 if is_outline else math.nan)


def sized_shape(x: float, y: float, record: dict[str, Any]) -> Shape | None:
    """Return the box that a result's sides and angle give around a centre, if it has them."""
    sides = SEEN_SIDES if SEEN_SIDES[0] in record else VEHICLE_SIDES
    values = [record.get(name) for name in (*sides, "angle")]
    if None in values:
        return None
    length, width, angle = np.array(values, float).tolist()
    return Shape([x - width / 2, y - length / 2, width, length], angle)


def bounds(corners: Sequence[float]) -> list[float]:
    """Return the box around a polygon given as x, y, x, y and so on."""
    xs, ys = corners[::2], corners[1::2]
    if not xs or len(xs) != len(ys) or not math.isfinite(sum(corners)):
        raise ValueError(f"expected pairs of numbers for a polygon, but got {list(corners)[:8]}")
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def mask_bounds(values: list[float]) -> list[float] | None:
    """Return the box around a mask of VOT's or CVAT's: a window, then its runs of 0 and 1, row by row."""
    check_box(values[:4])
    left, top, width = values[:3]
    ends = np.cumsum(values[4:])
    lasts = ends[1::2] - 1
    firsts = ends[::2][: len(lasts)]
    firsts, lasts = firsts[lasts >= firsts], lasts[lasts >= firsts]
    if not len(lasts) or not width:
        return None
    wraps = (firsts // width < lasts // width).any()
    low, high = (0, width - 1) if wraps else ((firsts % width).min(), (lasts % width).max())
    return [left + low, top + firsts[0] // width, high - low + 1, lasts[-1] // width - firsts[0] // width + 1]


def check_box(box: Sequence[float]) -> None:
    if len(box) != 4 or not sum(map(abs, box)) < LARGEST_VALUE:
        raise ValueError(f"a box must be four finite numbers, not {list(box)}")
    if box[2] < 0 or box[3] < 0:
        raise ValueError(f"the box {list(box)} has a negative size")


def record_columns(path: Path, records: list[dict[str, Any]], names: list[str]) -> dict[str, Array]:
    """Return the named values of JSON objects as columns, with NaN where one is left out."""
    try:
        return {name: np.array([record.get(name) for record in records], float) for name in names}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {', '.join(names)} must be numbers ({error})") from None


class Shapes:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = array("d")
        self._worded_ids: dict[Hashable, int] = {}
        self._classes: dict[str, int] = {}
        self._left_out = Counter[str]()

    def wants(self, class_name: str) -> bool:
        """Whether a class is of vehicles or of ignored regions. Any other is counted as left out."""
        if is_vehicle(class_name) or is_ignored_region(class_name):
            return True
        self._left_out[class_name] += 1
        return False

    def add(
        self,
        frame: int,
        shape: Shape,
        class_name: str,
        vehicle: int | str | None = None,
        score: float = math.nan,
        moving: bool = True,
    ) -> None:
        """Raises ValueError, for the reader to say where in its file that is."""
        check_box(shape.box)
        if math.isinf(shape.rotation):
            raise ValueError("a box's angle must be a finite number")
        if not 0 <= frame < LARGEST_VALUE:
            raise ValueError(f"there is no frame {frame}")
        if vehicle is None or is_ignored_region(class_name):
            vehicle = -1
        elif vehicle != -1 and not (str(vehicle).isdecimal() and int(vehicle) < LARGEST_VALUE):
            vehicle = self._worded_ids.setdefault(vehicle, -2 - len(self._worded_ids))
        kind = self._classes.setdefault(class_name.strip(), len(self._classes))
        self._values.extend((frame, *shape.box, shape.rotation, int(vehicle), score, moving, kind))
        check_row_count(self.path, len(self._values) // _ROW_LENGTH)

    def table(self, extras: dict[str, Array] | None = None) -> PointTable:
        """Return every shape as a row, those of ignored regions too."""
        values = np.array(self._values).reshape(-1, _ROW_LENGTH)
        kept = values[:, 1:5].any(axis=1)  # a box of 0,0,0,0 stands for no vehicle
        rotation, ids, score, moving, kinds = values[kept, 5:].T
        return PointTable.of_boxes(
            values[kept, 0],
            values[kept, 1:5],
            rotation,
            ids=vehicle_ids(ids),
            score=None if np.isnan(score).all() else np.nan_to_num(score, nan=1),
            moving=moving,
            classes=named(kinds, dict(enumerate(self._classes))),
            extras={name: column[kept] for name, column in (extras or {}).items()},
            left_out=dict(self._left_out),
        )
