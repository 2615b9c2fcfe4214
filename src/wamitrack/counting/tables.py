"""Crossings summed into the rows of a table."""

import itertools
import math
from collections import Counter

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.crossings import Crossings
from wamitrack.counting.lines import Line
from wamitrack.counting.trajectories import Trajectories
from wamitrack.errors import InputError
from wamitrack.io.text_tables import Row

# Short enough to show a change within one flight.
USUAL_INTERVAL_SECONDS = 60.0
# More than this is a mistake in --interval, and would fill the memory with empty rows.
MOST_INTERVALS = 100_000


class Intervals:
    """Equal spans of time, on multiples of their length. Without a rate, one span holds every frame."""

    def __init__(self, trajectories: Trajectories, length: float | None) -> None:
        self.unit = trajectories.time_unit
        times = trajectories.time if len(trajectories.time) else np.zeros(1)
        self.first = float(times.min())
        self.last = float(times.max())
        self.length = length or (USUAL_INTERVAL_SECONDS if self.unit == "s" else self.last + 1)
        first = int(self.first // self.length)
        self.numbers = range(first, max(math.ceil(self.last / self.length), first + 1))
        if len(self.numbers) > MOST_INTERVALS:
            raise InputError(f"--interval {self.length:g}: gives over {MOST_INTERVALS:,} intervals")

    def holding(self, time: Array) -> Array:
        return np.minimum(time // self.length, self.numbers[-1]).astype(int)

    def bounds(self, number: int) -> Row:
        """The first and the last are cut to the time that the tracks cover."""
        start = max(number * self.length, self.first)
        end = min((number + 1) * self.length, self.last)
        return {f"start_{self.unit}": round(start, 3), f"end_{self.unit}": round(end, 3)}


def count_rows(
    lines: list[Line], crossings: list[Crossings], intervals: Intervals, speed_unit: str
) -> list[Row]:
    """Every line, direction and interval has a row, even with nothing in it. Means are of known speeds."""
    rows: list[Row] = []
    for number, (line, crossed) in enumerate(zip(lines, crossings, strict=True), 1):
        for way, name in enumerate(line.directions):
            chosen = crossed.direction == way
            slots = intervals.holding(crossed.time[chosen]) - intervals.numbers.start
            speed, size = crossed.speed[chosen], len(intervals.numbers)
            known = np.isfinite(speed)
            counts = np.bincount(slots, minlength=size)
            measured = np.bincount(slots[known], minlength=size)
            means = np.bincount(slots[known], speed[known], size) / np.maximum(measured, 1)
            for slot, interval in enumerate(intervals.numbers):
                row: Row = {"line": number, "direction": name, **intervals.bounds(interval)}
                row["count"] = int(counts[slot])
                row[f"mean_speed_{speed_unit}"] = round(float(means[slot]), 2) if measured[slot] else None
                rows.append(row)
    return rows


def turning_rows(crossings: list[Crossings], intervals: Intervals) -> list[Row]:
    """Count each vehicle from one line to the next that it crosses, in the interval of the first."""
    events = sorted(
        (vehicle, time, number)
        for number, crossed in enumerate(crossings, 1)
        for vehicle, time in zip(crossed.ids.tolist(), crossed.time.tolist(), strict=True)
    )
    turns = Counter(
        (source, target, int(intervals.holding(np.array(time))))
        for (vehicle, time, source), (other, _, target) in itertools.pairwise(events)
        if vehicle == other
    )
    lines = range(1, len(crossings) + 1)
    return [
        {
            "from_line": source,
            "to_line": target,
            **intervals.bounds(interval),
            "count": turns[source, target, interval],
        }
        for source, target, interval in itertools.product(lines, lines, intervals.numbers)
        if source != target or turns[source, target, interval]
    ]
