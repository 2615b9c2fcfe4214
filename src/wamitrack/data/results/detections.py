"""Detections, and the rows that they are written as."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.labels.classes import is_vehicle
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.shaped import SIZE_COLUMNS, Shaped, size_fields
from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.geometry.oriented_boxes import from_upright
from wamitrack.io.journal import Record

COLUMNS = {"x": 2, "y": 2, "score": 3, "moving": 0, **SIZE_COLUMNS}


@dataclass(frozen=True)
class Detections(Shaped):
    """The vehicles found in one frame."""

    frame: int
    xy: Array
    """(n, 2) columns and rows in the frame's own pixels; (0, 0) is the top-left pixel's centre."""
    score: Array
    moving: Array
    registered: bool = True
    """False if the frame could be aligned with no neighbour. It then has no detections."""
    oriented: bool = True
    """False if the sizes are those of upright boxes, which only bound the vehicles."""
    searched: bool = True
    """False if the frame was skipped for speed. A tracker gives it rows from the frames around it."""

    @staticmethod
    def skipped(frame: int) -> "Detections":
        """Stand in for a frame that was not searched, and in which nothing was missed."""
        return Detections(frame, np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), searched=False)

    @staticmethod
    def unregistered(frame: int) -> "Detections":
        return Detections(frame, np.empty((0, 2)), np.empty(0, np.float32), np.empty(0, bool), False)

    @staticmethod
    def in_table(table: PointTable, frame: int) -> "Detections":
        """Return one frame's rows of anyone's results. Those with no score are sure."""
        rows = table.rows_in(frame)
        xy = table.xy[rows]
        score = np.ones(len(xy)) if table.score is None else table.score[rows]
        return Detections(
            frame,
            xy,
            score,
            table.moving[rows],
            oriented=table.oriented is None or bool(table.oriented[rows].any()),
            classes=np.empty(0) if table.classes is None else table.classes[rows],
            **size_fields(None if table.sizes is None else table.sizes[rows]),
        )

    @staticmethod
    def of_boxes(
        frame: int, xyxy: ArrayLike, score: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> "Detections":
        """Take (n, 4) left, top, right and bottom edges, and leave out the classes that are no vehicles."""
        edges = np.asarray(xyxy, float)
        if edges.size and edges.shape[1:] != (4,):
            raise InputError(f"frame {frame}: boxes must be an (n, 4) array; got {edges.shape}")
        near, far = np.hsplit(edges.reshape(-1, 4), 2)
        if (far < near).any():
            raise InputError(f"frame {frame}: a box ends before it begins; give left, top, right and bottom")
        found = Detections(
            frame,
            xy=(near + far) / 2 - 0.5,
            score=np.ones(len(near)) if score is None else np.asarray(score, float),
            moving=np.ones(len(near), bool),
            oriented=False,
            classes=np.empty(0) if classes is None else np.asarray(classes),
            **size_fields(from_upright(*np.where(far > near, far - near, np.nan).T)),
        )
        found.check()
        return found[np.fromiter(map(is_vehicle, found.classes.tolist()), bool)]

    def check(self) -> None:
        """Refuse a caller's own detections if they cannot be tracked."""
        if np.shape(self.score) != (len(self),) or not np.isfinite(np.append(self.xy, self.score)).all():
            raise InputError(f"frame {self.frame}: each detection needs a finite x, y and score")
        for name in ("moving", "length", "width", "angle", "classes"):
            if np.shape(getattr(self, name)) != (len(self),):
                raise InputError(f"frame {self.frame}: {name} must have one value for each detection")

    @staticmethod
    def from_record(record: Record) -> "Detections":
        (frame, registered, oriented, searched), table = record.head, record.table
        return Detections(
            frame=int(frame),
            xy=table[:, :2],
            score=table[:, 2],
            moving=table[:, 3] > 0,
            registered=bool(registered),
            oriented=bool(oriented),
            searched=bool(searched),
            classes=np.array(record.texts, str),
            **size_fields(table[:, 4:]),
        )

    def to_record(self) -> Record:
        table = np.column_stack([self.xy, self.score, self.moving, self.sizes])
        head: list[float] = [self.frame, self.registered, self.oriented, self.searched]
        return Record(head, table, self.classes.tolist())

    def __getitem__(self, rows: Array) -> "Detections":
        columns: dict[str, Any] = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **columns)

    def __len__(self) -> int:
        return len(self.xy)


def write_detections(
    results: Iterable[Detections], path: Path, resolution: Resolution, sequence: Sequence | None = None
) -> None:
    rows = (Rows(found.frame, [*found.xy.T, found.score, found.moving, *found.sizes.T]) for found in results)
    write_results(rows, COLUMNS, path, resolution, sequence)


class FrameResults(Protocol):
    """One frame's vehicles: `Detections`, or `Tracks`, which have `ids` too."""

    @property
    def frame(self) -> int: ...
    @property
    def xy(self) -> Array: ...
    @property
    def score(self) -> Array: ...
    @property
    def moving(self) -> Array: ...
    @property
    def sizes(self) -> Array: ...
    @property
    def classes(self) -> Array: ...


def as_table(results: Iterable[FrameResults]) -> PointTable:
    frames = list(results) or [Detections.unregistered(1)]
    columns = {
        name: np.concatenate([getattr(found, name) for found in frames])
        for name in ("xy", "moving", "score", "ids", "sizes", "classes")
        if hasattr(frames[0], name)
    }
    numbers, counts = [found.frame for found in frames], [len(found.xy) for found in frames]
    oriented = [getattr(found, "oriented", True) for found in frames]
    return PointTable.of(np.repeat(numbers, counts), oriented=np.repeat(oriented, counts), **columns)
