"""From measurements with ids to finished frames: gaps filled, speeds measured, and phantoms dropped."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.tracking.measurements import FRAME, ID, MEASUREMENT_COLUMNS, MOVING, SCORE, SECONDS, WHERE

# A gap that is this long, in seconds, and crossed this slowly, in m/s, was spent waiting.
SHORTEST_WAIT, CREEPING = 1.0, 2.5
# Parallax and glints make detections that last, but go nowhere: less than this many metres.
LEAST_TRAVEL = 3.0
# Velocity is measured over this many seconds each way, or to the neighbouring frames.
VELOCITY_SECONDS = 0.6

# Kept with each row: the vehicle's id as it is shown, once it has one, and where it was first seen.
SHOWN_ID, START = MEASUREMENT_COLUMNS, slice(MEASUREMENT_COLUMNS + 1, MEASUREMENT_COLUMNS + 3)


@dataclass(frozen=True)
class Trail:
    """The vehicles of one frame, on the ground, in metres and seconds."""

    ids: Array
    place: Array
    velocity: Array
    score: Array
    filled: Array
    moving: Array

    def where(self, rows: Array) -> "Trail":
        return Trail(*(column[rows] for column in vars(self).values()))


class Trails:
    def __init__(self, frame_seconds: float, stationary: bool) -> None:
        self.stationary, self.reach = stationary, max(VELOCITY_SECONDS, frame_seconds)
        self._kept, self._added, self._next_id = np.empty((0, START.stop)), list[Array](), 1

    def add(self, measurements: Array) -> None:
        self._added.append(measurements)

    def finish(self, first: int, seconds: Array, alive: Array, waiting: Array) -> Iterator[Trail]:
        """Yield the frames from `first` on that have these times, and forget what only they needed."""
        rows = self._gather()
        ids, starts, group = np.unique(rows[:, ID], return_index=True, return_inverse=True)
        ends = np.append(starts[1:], len(rows))[: len(starts)] - 1
        shown = self._identify(rows, starts, group, first + len(seconds))
        still_waiting = np.isin(ids, waiting) & self.stationary
        frames = first + np.arange(len(seconds))[:, None]
        begun, ended = rows[starts, FRAME] <= frames, (rows[ends, FRAME] < frames) & ~still_waiting
        at, vehicle = np.nonzero(begun & ~ended & (shown > 0))
        now = seconds[at]
        # One axis of time for all vehicles, each on a stretch of its own, so that one call interpolates them.
        origin = rows[:, SECONDS].min(initial=seconds[0])
        stretch = rows[:, SECONDS].max(initial=seconds[-1]) - origin + 1
        axis = group * stretch + (rows[:, SECONDS] - origin)

        def along(times: Array) -> Array:
            return np.clip(vehicle * stretch + (times - origin), axis[starts[vehicle]], axis[ends[vehicle]])

        def place_at(points: Array) -> Array:
            return (
                np.stack([np.interp(points, axis, side) for side in rows[:, WHERE].T], axis=1)
                if len(points)
                else np.empty((0, 2))
            )

        earlier, here, later = along(now - self.reach), along(now), along(now + self.reach)
        before = np.searchsorted(axis, here, side="right") - 1
        previous, following = rows[before], rows[np.minimum(before + 1, ends[vehicle])]
        filled, gap = previous[:, FRAME] != first + at, following[:, SECONDS] - previous[:, SECONDS]
        crept = np.hypot(*(following[:, WHERE] - previous[:, WHERE]).T) < CREEPING * gap
        waits = filled & ((gap == 0) | ((gap > SHORTEST_WAIT) & crept))
        velocity = (place_at(later) - place_at(earlier)) / np.maximum(later - earlier, 1e-9)[:, None]
        velocity[filled & (gap == 0)] = 0
        moving = ~waits & (previous[:, MOVING] > 0)
        score = np.where(filled, np.minimum(previous[:, SCORE], following[:, SCORE]), previous[:, SCORE])
        kept = np.flatnonzero(moving | self.stationary)
        kept = kept[np.lexsort((shown[vehicle[kept]], at[kept]))]
        columns = [
            column[kept] for column in (shown[vehicle], place_at(here), velocity, score, filled, moving)
        ]
        self._forget(rows, group, ends, seconds[-1] - self.reach, np.isin(ids, alive))
        cuts = np.searchsorted(at[kept], np.arange(len(seconds) + 1)).tolist()
        return (Trail(*(column[low:high] for column in columns)) for low, high in itertools.pairwise(cuts))

    def _gather(self) -> Array:
        added = np.concatenate([np.empty((0, MEASUREMENT_COLUMNS)), *self._added])
        rows = np.concatenate([self._kept, np.column_stack([added, np.zeros(len(added)), added[:, WHERE]])])
        self._added = []
        return rows[np.lexsort((rows[:, FRAME], rows[:, ID]))]

    def _identify(self, rows: Array, starts: Array, group: Array, stop: int) -> Array:
        """Return each vehicle's shown id, or 0. Ids count up in the order that vehicles first appear."""
        rows[:, START] = rows[starts[group], START]
        real = (np.hypot(*(rows[:, WHERE] - rows[:, START]).T) >= LEAST_TRAVEL) | (rows[:, MOVING] == 0)
        shown = rows[starts, SHOWN_ID].astype(int)
        new = np.flatnonzero((shown == 0) & (np.bincount(group, real) > 0) & (rows[starts, FRAME] < stop))
        shown[new[np.argsort(rows[starts[new], FRAME], kind="stable")]] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        rows[:, SHOWN_ID] = shown[group]
        return shown

    def _forget(self, rows: Array, group: Array, ends: Array, before: float, alive: Array) -> None:
        """Keep the rows after a time, and the one before them; of a vehicle that may return, its last."""
        kept = rows[:, SECONDS] > before
        kept[:-1] |= kept[1:] & (group[1:] == group[:-1])
        kept[ends[alive]] = True
        self._kept = rows[kept]
