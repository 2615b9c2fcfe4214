"""Collecting boxes one at a time, for the formats that are not tables."""

import math
from array import array
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.columns import LARGEST_VALUE
from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.labels.label_files import check_row_count
from wamitrack.data.labels.points import PointTable, vehicle_ids
from wamitrack.errors import InputError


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
        self._ignored = array("d")
        self._worded_ids: dict[Hashable, int] = {}

    def ignore(self, frame: int, box: Sequence[float]) -> None:
        """Add an ignored region. Raises ValueError, as `add` does."""
        check_box(box)
        self._ignored.extend((frame, *box))

    def add(
        self,
        frame: int,
        box: Sequence[float],
        vehicle: int | str | None = None,
        score: float = math.nan,
        moving: bool = True,
    ) -> None:
        """Raises ValueError, for the reader to say where in its file that is."""
        check_box(box)
        if not 0 <= frame < LARGEST_VALUE:
            raise ValueError(f"there is no frame {frame}")
        if vehicle is not None and not (str(vehicle).isdecimal() and int(vehicle) < LARGEST_VALUE):
            vehicle = (
                -1 if vehicle == -1 else self._worded_ids.setdefault(vehicle, -2 - len(self._worded_ids))
            )
        self._values.extend((frame, *box, -1 if vehicle is None else int(vehicle), score, moving))
        check_row_count(self.path, len(self._values) // 8)

    def table(self, extras: dict[str, Array] | None = None) -> PointTable:
        values = np.array(self._values).reshape(-1, 8)
        kept = values[:, 1:5].any(axis=1)  # a box of 0,0,0,0 stands for no vehicle
        values, regions = values[kept], np.array(self._ignored).reshape(-1, 5)
        score = None if np.isnan(values[:, 6]).all() else np.nan_to_num(values[:, 6], nan=1)
        return PointTable.of_boxes(
            values[:, 0],
            values[:, 1:5],
            ids=vehicle_ids(values[:, 5]),
            score=score,
            moving=values[:, 7],
            extras={name: column[kept] for name, column in (extras or {}).items()},
            ignored=IgnoredRegions.of(regions[:, 0], regions[:, 1:]),
        )
