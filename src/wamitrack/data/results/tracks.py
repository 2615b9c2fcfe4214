"""Tracks, and the rows that they are written as."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import Fingerprint, write_ground
from wamitrack.data.results.shaped import Shaped, left_out, size_fields
from wamitrack.data.results.writers import TEXT, Rows, write_results
from wamitrack.data.sequences import Sequence
from wamitrack.geometry.boxes import around
from wamitrack.geometry.oriented_boxes import upright_extent
from wamitrack.io.journal import Record


@dataclass(frozen=True)
class Tracks(Shaped):
    """The vehicles of one frame, in order of their ids.

    `length` and `width` are the vehicle's own, in pixels of the stated scale, so they are steady over its
    track. `sizes` are those of its box in this frame.
    """

    frame: int
    time: float | None
    """Seconds since the footage began, if its rate is known."""
    ids: Array
    xy: Array
    """In the frame's own pixels."""
    score: Array
    ground: Array
    """In the pixels of the segment's first frame; NaN if the place is unknown, or beyond their reach."""
    speed: Array
    """In the tracker's `speed_unit`; NaN where it cannot be known."""
    heading: Array
    """Degrees clockwise from up in the first frame, or from north with control points; NaN at rest."""
    filled: Array
    """True where the vehicle was not detected, and its place is worked out from other frames."""
    moving: Array
    segment: int = 1
    """A cut, or a loss of registration that is never regained, starts a new one. No id spans two."""
    lonlat: Array | None = None
    """With control points: (n, 2) longitudes and latitudes in WGS 84; NaN where they are not known."""
    box_length: Array = field(default_factory=left_out, kw_only=True)
    """With `box_width` and `angle`, the box that was detected in this frame, or else the last one."""
    box_width: Array = field(default_factory=left_out, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not len(self.box_length):
            object.__setattr__(self, "box_length", self.length)
            object.__setattr__(self, "box_width", self.width)

    @property
    def sizes(self) -> Array:
        return np.column_stack([self.box_length, self.box_width, self.angle])

    @property
    def boxes(self) -> Array:
        """(n, 4) upright boxes as left, top, width and height, as `Follower` takes them; NaN for a point."""
        return around(self.xy + 0.5, upright_extent(self.sizes))

    @property
    def xyxy(self) -> Array:
        """The same boxes as left, top, right and bottom, as `push_boxes` takes them."""
        corner, extent = np.hsplit(self.boxes, 2)
        return np.hstack([corner, corner + extent])

    @staticmethod
    def from_record(record: Record) -> "Tracks":
        frame, time, segment = record.head
        ids, x, y, score, ground_x, ground_y, speed, heading, filled, moving = record.table.T[:10]
        return Tracks(
            frame=int(frame),
            time=None if math.isnan(time) else time,
            ids=ids.astype(int),
            xy=np.column_stack([x, y]),
            score=score,
            ground=np.column_stack([ground_x, ground_y]),
            speed=speed,
            heading=heading,
            filled=filled > 0,
            moving=moving > 0,
            segment=int(segment),
            classes=np.array(record.texts, str),
            **size_fields(record.table[:, 10:13]),
            box_length=record.table[:, 13],
            box_width=record.table[:, 14],
        )

    def to_record(self) -> Record:
        head = [self.frame, math.nan if self.time is None else self.time, self.segment]
        columns = (
            self.ids,
            self.xy,
            self.score,
            self.ground,
            self.speed,
            self.heading,
            self.filled,
            self.moving,
            self.length,
            self.width,
            self.angle,
            self.box_length,
            self.box_width,
        )
        return Record(head, np.column_stack(columns), self.classes.tolist())

    def __len__(self) -> int:
        return len(self.ids)


def write_tracks(
    results: Iterable[Tracks], path: Path, ground: Ground, sequence: Sequence | None = None
) -> None:
    """Write the tracks, and beside them the ground that they lie on."""
    columns: dict[str, int | None] = {
        "id": 0,
        "x": 2,
        "y": 2,
        "score": 3,
        "time": 3,
        "ground_x": 2,
        "ground_y": 2,
    }
    columns[f"speed_{ground.resolution.speed_unit}"] = 2
    columns |= {"heading": 1, "filled": 0, "moving": 0, "segment": 0}
    columns |= {"length": 1, "width": 1, "class": TEXT, "angle": 1, "box_length": 1, "box_width": 1}
    fingerprint = Fingerprint()

    def rows() -> Iterator[Rows]:
        for tracks in results:
            fingerprint.add(tracks.frame, tracks.xy, tracks.speed)
            yield _rows(tracks)

    write_results(rows(), columns, path, ground.resolution, sequence)
    write_ground(path, ground, fingerprint)


def _rows(tracks: Tracks) -> Rows:
    time = np.full(len(tracks), np.nan if tracks.time is None else tracks.time)
    segment = np.full(len(tracks), tracks.segment)
    motion = [*tracks.ground.T, tracks.speed, tracks.heading, tracks.filled, tracks.moving]
    shape = [tracks.length, tracks.width, tracks.classes, tracks.angle, tracks.box_length, tracks.box_width]
    return Rows(
        tracks.frame, [tracks.ids, *tracks.xy.T, tracks.score, time, *motion, segment, *shape], tracks.lonlat
    )
