"""A file of tracks, ours or anyone's: what its rows state, and the ground that is stored beside it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.resolution import SPEED_UNITS, Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import read_ground
from wamitrack.data.sequences import Sequence

METRIC_UNITS = ("kmh", "m_per_frame")
TIMED_UNITS = ("kmh", "px_per_s")


@dataclass(frozen=True)
class TracksFile:
    """Each array has a row for every row of `table`, and NaN where a cell is empty."""

    path: Path
    table: PointTable
    ground: Ground | None = None
    """From the ground file."""
    registered: Ground | None = None
    """For a file that is not placed: what registering its footage gave."""

    @staticmethod
    def read(path: Path, sequence: Sequence | None = None) -> "TracksFile":
        """Read any results. Formats that go by images' names are matched to `sequence`."""
        file = TracksFile(path, read_points(path, sequence, _own_columns))
        table = file.table
        if not table.has_tracks() or "lost" in table.extras:
            return file  # a ground beside detections or followed boxes is left from earlier tracks
        return replace(file, ground=read_ground(path, table.frame, table.xy, file.ground_xy, file.speed))

    @property
    def is_placed(self) -> bool:
        """Whether it gives its rows' places on the ground, as the files of `track` do."""
        return self.ground is not None or self.ground_xy is not None

    @property
    def ground_xy(self) -> Array | None:
        columns = self.table.extras
        if "ground_x" not in columns or "ground_y" not in columns:
            return None
        xy = np.stack([columns["ground_x"], columns["ground_y"]], axis=1)
        return np.where(np.isfinite(xy).all(axis=1, keepdims=True), xy, np.nan)

    @cached_property
    def plane_xy(self) -> Array:
        """Places on the plane. Without the ground file, the first frame's pixels stand in for it."""
        if ground := self.ground or self.registered:
            xy = ground.on_plane(self.table.frame, self.table.xy)
            # A frame that could not be registered may lie anywhere.
            return (
                xy if ground.is_still else np.where(ground.registered[self._poses(ground), None], xy, np.nan)
            )
        return self.table.xy if (stated := self.ground_xy) is None else stated

    @property
    def plane_length(self) -> Array:
        """The vehicles' lengths on the plane, as `track` states them; or else those of their boxes."""
        table, ground = self.table, self.ground or self.registered
        if "length" in table.extras:
            return table.extras["length"]
        if table.sizes is None:
            return np.full(len(table), np.nan)
        length, _, angle = table.sizes.T
        if ground is None or ground.is_still:
            return length
        angle = np.radians(np.nan_to_num(angle))
        half = np.column_stack([np.sin(angle), -np.cos(angle)]) * length[:, None] / 2
        front, back = (ground.on_plane(table.frame, table.xy + way * half) for way in (1, -1))
        return np.asarray(np.hypot(*(front - back).T))

    @property
    def segment(self) -> Array:
        frames, ground = self.table.frame, self.ground or self.registered
        if ground and not ground.is_still:
            return np.asarray(ground.segments[self._poses(ground)])
        return self.table.extras.get("segment", np.ones(len(frames))).astype(int)

    @property
    def filled(self) -> Array:
        return self.table.extras.get("filled", np.zeros(len(self.table))).astype(bool)

    @property
    def speed_unit(self) -> str | None:
        return next((unit for unit in SPEED_UNITS if f"speed_{unit}" in self.table.extras), None)

    @property
    def speed(self) -> Array | None:
        return self.table.extras.get(f"speed_{self.speed_unit}")

    @property
    def resolution(self) -> Resolution:
        """What the tracks were made at, as far as the ground file says."""
        return self.ground.resolution if self.ground else Resolution()

    @property
    def clock(self) -> tuple[Array, Array] | None:
        """The frames whose time is stated, in order, and their seconds."""
        frames, seconds = self.table.frame, self.table.extras.get("time")
        if self.ground and self.ground.seconds is not None:
            frames, seconds = self.ground.frames, self.ground.seconds
        if seconds is None or not (stated := np.isfinite(seconds)).any():
            return None
        frames, first_rows = np.unique(frames[stated], return_index=True)
        seconds = seconds[stated][first_rows]
        # A column whose times go back is no clock. It may be each track's age.
        return None if (np.diff(seconds) < 0).any() else (frames, seconds)

    def _poses(self, ground: Ground) -> Array:
        """Return the index of each row's pose."""
        return np.asarray(np.searchsorted(ground.frames, self.table.frame, side="right") - 1).clip(0)


def _own_columns(names: Collection[str]) -> list[str]:
    """Choose ours among a file's columns. Another program's `time` or `segment` may mean anything."""
    speeds = [name for unit in SPEED_UNITS if (name := f"speed_{unit}") in names]
    chosen = ["ground_x", "ground_y", "filled", "lost", *speeds]
    if speeds:
        chosen.append("time")
    if speeds or "ground_x" in names:
        chosen.append("segment")
    if "box_length" in names:
        chosen += ["length", "width"]
    return [name for name in chosen if name in names]
