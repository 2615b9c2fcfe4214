"""Who is in a zone, and who stands there. The report's page has the same rules."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.intervals import Intervals
from wamitrack.counting.places import Zone
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.vehicles import CAR_LENGTH_METRES


@dataclass(frozen=True)
class Stays:
    """A zone's traffic, with a row in each array for every interval."""

    vehicles: Array
    """(intervals, classes), with one column if there are no classes."""
    stopped_vehicles: Array
    time_spent: Array
    time_stopped: Array

    @staticmethod
    def of(trajectories: Trajectories, inside: Array, intervals: Intervals) -> "Stays":
        """`inside` is what `rows_inside` gave."""
        first = intervals.holding(trajectories.time[inside])
        last = np.maximum(intervals.ending(trajectories.until[inside]), first)
        rows, slots = _spread(inside, first, last + 1)
        start = np.maximum(trajectories.time[rows], intervals.edges[slots])
        spent = np.minimum(trajectories.until[rows], intervals.edges[slots + 1]) - start
        stopped, ids, size = trajectories.stopped[rows], trajectories.ids[rows], len(intervals)
        arrivals = _firsts(ids, slots)
        vehicles = np.zeros((size, len(trajectories.class_names) or 1), int)
        np.add.at(vehicles, (slots[arrivals], trajectories.class_index[rows[arrivals]]), 1)
        stops = slots[stopped][_firsts(ids[stopped], slots[stopped])]
        return Stays(
            vehicles,
            stopped_vehicles=np.bincount(stops, minlength=size),
            time_spent=np.bincount(slots, spent, size),
            time_stopped=np.bincount(slots, spent * stopped, size),
        )


@dataclass(frozen=True)
class Queue:
    """A zone's traffic, with a value in each array for every one of `Intervals.seconds`."""

    present: Array
    standing: Array
    metres: Array | None
    """Along the lanes, from the first standing vehicle's front to the last one's back."""

    @staticmethod
    def of(trajectories: Trajectories, zone: Zone, inside: Array, seconds: range) -> "Queue":
        first, stop = (
            np.ceil(times[inside]).clip(seconds.start, seconds.stop).astype(int) - seconds.start
            for times in (trajectories.time, trajectories.until)
        )
        rows, ticks = _spread(inside, first, stop)
        present, stopped = np.bincount(ticks, minlength=len(seconds)), trajectories.stopped[rows]
        rows, ticks = rows[stopped], ticks[stopped]
        standing = np.bincount(ticks, minlength=len(seconds))
        if not (gsd := trajectories.known_gsd):
            return Queue(present, standing, None)
        along = trajectories.xy[rows] @ _lanes(trajectories, zone, inside, gsd) * gsd
        front, back = np.full(len(seconds), -np.inf), np.full(len(seconds), np.inf)
        np.maximum.at(front, ticks, along + trajectories.length[rows] / 2)
        np.minimum.at(back, ticks, along - trajectories.length[rows] / 2)
        return Queue(present, standing, np.where(standing > 0, front - back, 0))


def rows_inside(trajectories: Trajectories, zone: Zone) -> Array:
    """`zone` is on the trajectories' plane: see `Place.on_plane`."""
    return np.flatnonzero((trajectories.segment == zone.segment) & zone.contains(trajectories.xy))


def _lanes(trajectories: Trajectories, zone: Zone, inside: Array, gsd: float) -> Array:
    """Return the axis along which the vehicles that stop in a zone pass through it.

    If none of them gets further than its own length, the zone's longest side stands in for it.
    """
    ids = trajectories.ids[inside]
    queued = np.unique(ids[trajectories.stopped[inside]])
    first, last = inside[np.searchsorted(ids, queued)], inside[np.searchsorted(ids, queued, side="right") - 1]
    passages = trajectories.xy[last] - trajectories.xy[first]
    passages = passages[np.hypot(*passages.T) * gsd > CAR_LENGTH_METRES]
    x, y = passages.T if len(passages) else zone.sides[np.argmax(np.hypot(*zone.sides.T))]
    # Angles are doubled, so that opposite ways agree.
    angle = np.arctan2(np.sum(2 * x * y), np.sum(x * x - y * y)) / 2
    return np.array([np.cos(angle), np.sin(angle)])


def _spread(rows: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return each row once for every number of its range, and those numbers."""
    counts = np.maximum(stops - starts, 0)
    numbers = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
    return np.repeat(rows, counts), numbers


def _firsts(ids: Array, slots: Array) -> Array:
    """Return which rows are their vehicle's first in an interval, for rows in order of vehicle and time."""
    return (np.diff(ids, prepend=ids[:1] - 1) != 0) | (np.diff(slots, prepend=-1) != 0)
