"""The vehicles of a label or result file, whatever its format."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.classes import is_ignored_region, is_vehicle
from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.errors import InputError
from wamitrack.geometry.boxes import around
from wamitrack.geometry.oriented_boxes import long_side_first, unknown_sizes, upright_extent
from wamitrack.geometry.pixels import Window

# A right angle's cosine is not quite 0, and an upright box should come back as it was given.
EXTENT_DECIMALS = 10

ChooseExtras = Callable[[Collection[str]], list[str]]
"""Given the names of a file's columns, returns those to read besides the usual ones."""


def no_extras(names: Collection[str]) -> list[str]:
    return []


@dataclass(frozen=True)
class PointTable:
    """Points in order of their frames. A column that the file lacks is None."""

    frame: Array
    xy: Array
    moving: Array
    ids: Array | None = None
    """Equal for the rows of one vehicle."""
    score: Array | None = None
    sizes: Array | None = None
    """(n, 3) length, width and angle, as in `geometry.oriented_boxes`; NaN in a row that has no box."""
    oriented: Array | None = None
    """Given with `sizes`. False where a row's box is upright, and so only bounds its vehicle."""
    classes: Array | None = None
    """Names, as objects of `str`; empty in a row that has none."""
    lonlat: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)
    """Further columns of a result file, such as speeds, if the reader was asked for them."""
    ignored: IgnoredRegions = field(default_factory=IgnoredRegions)
    """Where labels are lacking. The metrics leave out the results that lie in those of the truth."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows the file had of each class that is no vehicle."""

    @staticmethod
    def of(frame: Array, xy: Array, moving: Array | None = None, **columns: Any) -> "PointTable":
        """Sort rows by their frame. Without `moving`, all move; without `oriented`, all sizes are so."""
        moving = np.ones(len(xy), bool) if moving is None else moving.astype(bool)
        if (sizes := columns.get("sizes")) is not None:
            known = (sizes[:, :2] > 0).all(axis=1)  # a box with no area gives only a centre
            columns["sizes"] = np.where(known[:, None], sizes, np.nan) if known.any() else None
            columns["oriented"] = known & columns.get("oriented", True) if known.any() else None
        if (classes := columns.get("classes")) is not None:
            columns["classes"] = classes.astype(object) if (classes != "").any() else None
        return PointTable(frame.astype(int), xy, moving, **columns)[np.argsort(frame, kind="stable")]

    @staticmethod
    def of_boxes(frame: Array, boxes: Array, rotation: Array | None = None, **columns: Any) -> "PointTable":
        """The top-left pixel is the box 0,0,1,1, and the point 0,0. See `box_columns` for `rotation`."""
        xy = boxes[:, :2] + boxes[:, 2:] / 2 - 0.5
        return PointTable.of(frame, xy, **box_columns(boxes[:, 2], boxes[:, 3], rotation), **columns)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array | slice) -> "PointTable":
        columns = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        extras = {name: column[rows] for name, column in self.extras.items()}
        return PointTable(**columns, extras=extras, ignored=self.ignored, left_out=self.left_out)

    def rows_in(self, number: int) -> slice:
        return slice(*np.searchsorted(self.frame, [number, number + 1]))

    def in_frame(self, number: int) -> "PointTable":
        return self[self.rows_in(number)]

    @property
    def sizes_or_nan(self) -> Array:
        return unknown_sizes(len(self)) if self.sizes is None else self.sizes

    @property
    def extent(self) -> Array:
        """(n, 2) widths and heights of the upright boxes around the vehicles, or NaN."""
        if self.sizes is None:
            return np.full((len(self), 2), np.nan)
        return upright_extent(self.sizes).round(EXTENT_DECIMALS)

    @property
    def boxes(self) -> Array:
        """(n, 4) left, top, width and height of the upright boxes around the vehicles, or NaN."""
        return around(self.xy + 0.5, self.extent)

    def usual_length(self) -> float:
        """Return the median of the boxes' longer sides, or 0 if there are no boxes."""
        lengths = np.empty(0) if self.sizes is None else self.sizes[np.isfinite(self.sizes[:, 0]), 0]
        return float(np.median(lengths)) if len(lengths) else 0

    def of_class(self, test: Callable[[str], bool]) -> Array:
        """Return which rows' class names pass a test."""
        if self.classes is None:
            return np.full(len(self), test(""))
        passed = {name: test(name) for name in set(self.classes)}
        return np.fromiter(map(passed.__getitem__, self.classes), bool, len(self))

    def vehicles(self) -> "PointTable":
        """Leave out the rows of other classes. Those that mark unlabelled ground become ignored regions."""
        kept = self.of_class(is_vehicle)
        if self.classes is None or kept.all():
            return self
        is_region = self.of_class(is_ignored_region)
        regions, others = self[is_region], Counter(self.classes[~kept & ~is_region])
        boxed = np.isfinite(regions.extent[:, 0])
        table = self[kept]
        return replace(
            table,
            classes=table.classes if table.of_class(bool).any() else None,
            ignored=self.ignored + IgnoredRegions.of(regions.frame[boxed], regions.boxes[boxed]),
            left_out=dict(others + Counter(self.left_out)),
        )

    def measured_resolution(self) -> Resolution:
        """Return the scale at which the boxes would be cars; without boxes, nothing is known."""
        length = self.usual_length()
        return Resolution.of(CAR_LENGTH_METRES / length if length else None, source=Source.MEASURED)

    def has_tracks(self) -> bool:
        """Some detectors write one id, such as 0, on every row."""
        return self.ids is not None and 2 * self.repeated_ids() < max(len(self), 1)

    def follows_vehicles(self) -> bool:
        """Whether there are tracks, and not merely a number for each row."""
        return self.ids is not None and self.has_tracks() and len(np.unique(self.ids)) < len(self)

    def repeated_ids(self) -> int:
        """Count the rows whose id an earlier row of their frame has."""
        assert self.ids is not None
        order = np.lexsort((self.ids, self.frame))
        return int(((np.diff(self.ids[order]) == 0) & (np.diff(self.frame[order]) == 0)).sum())

    def within(self, sequence: Sequence, path: Path, frames: str | None = None) -> "PointTable":
        """Return the rows of the file at `path` that are in a sequence's selected frames and area.

        A file with rows outside the footage is refused: it is of other footage, or counts its frames
        otherwise. If a range of `frames` was asked for, only the rows in it are held to that.
        """
        footage = sequence.all_numbers
        checked = self.frame[Selection.parse(frames).includes(self.frame) | (self.frame == 0)]
        if len(checked) and (checked[0] < footage[0] or checked[-1] > footage[-1]):
            raise InputError(
                f"{path}: is of frames {self.frame[0]} to {self.frame[-1]}, but the footage has"
                f" {footage[0]} to {footage[-1]}"
            )
        selected = self[np.isin(self.frame, sequence.numbers)]
        return selected.inside(sequence.area_at) if sequence.area else selected

    def covered_by(self, regions: IgnoredRegions) -> Array:
        """Return which points lie in one of their frame's regions."""
        covered = np.zeros(len(self), bool)
        for number in np.intersect1d(regions.frame, self.frame).tolist():
            rows = self.rows_in(number)
            covered[rows] = regions.covers(number, self.xy[rows])
        return covered

    def outside(self, regions: IgnoredRegions) -> "PointTable":
        return self[~self.covered_by(regions)] if len(regions) else self

    def inside(self, area_at: Callable[[int], Window | None]) -> "PointTable":
        """Return the points that are in their frame's window; all of them, in a frame without one."""
        kept = np.ones(len(self), bool)
        for number in np.unique(self.frame).tolist():
            if window := area_at(number):
                kept[self.rows_in(number)] = window.contains(self.xy[self.rows_in(number)])
        return self[kept]


def box_columns(width: Array, height: Array, rotation: Array | None = None) -> dict[str, Array]:
    """Return `sizes` and `oriented` for boxes turned clockwise by `rotation` degrees; NaN means upright."""
    rotation = np.full(len(width), np.nan) if rotation is None else rotation
    sizes = long_side_first(height, width, np.nan_to_num(rotation))
    return {"sizes": sizes, "oriented": ~np.isnan(rotation)}


def vehicle_ids(given: Array) -> Array | None:
    """Turn numbers into ids. NaN and -1 mean none; rows without one all differ, if any row has one."""
    missing = np.isnan(given) | (given == -1)
    if len(given) and missing.all():
        return None
    known = given[~missing]
    if (known < 0).any() or (known % 1).any():
        known = np.unique(known, return_inverse=True)[1] + 1
    ids = np.empty(len(given), int)
    ids[~missing], ids[missing] = known, known.max(initial=0) + 1 + np.arange(missing.sum())
    return ids
