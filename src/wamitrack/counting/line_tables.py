"""The tables of what crosses the lines."""

import itertools

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.crossings import Crossings
from wamitrack.counting.intervals import Intervals
from wamitrack.counting.places import Line
from wamitrack.counting.tables import Table, by_class, rounded
from wamitrack.counting.trajectories import Trajectories


class LineTables:
    """`lines` are as the user gave them, which is how their directions are named."""

    def __init__(
        self, lines: list[Line], crossings: list[Crossings], trajectories: Trajectories, intervals: Intervals
    ) -> None:
        self._lines, self._intervals = lines, intervals
        self._classes, self._speed_unit = trajectories.class_names, trajectories.speed_unit
        line = np.repeat(np.arange(len(lines)), [len(each.ids) for each in crossings])
        ids, time, speed, direction = (
            np.concatenate([getattr(each, name) for each in crossings])
            for name in ("ids", "time", "speed", "direction")
        )
        order = np.lexsort((line, time, ids))
        self._line, self._ids, self._time = line[order], ids[order], time[order]
        self._speed, self._direction = speed[order], direction[order]
        self._class = trajectories.class_index[np.searchsorted(trajectories.ids, self._ids)]
        self._slot = intervals.holding(self._time)

    def counts(self, percent_in_view: list[Array] | None) -> Table:
        """Every line, direction and interval has a row, even an empty one. Means are of known speeds."""
        intervals, cells = self._intervals, (self._line, self._direction, self._slot)
        shape = len(self._lines), 2, len(intervals)
        counts = _sums((*cells, self._class), (*shape, len(self._classes) or 1))
        known = _sums(cells, shape, np.isfinite(self._speed))
        means = _sums(cells, shape, np.nan_to_num(self._speed)) / np.where(known, known, np.nan)
        return Table(
            {
                "line": line.name,
                "direction": direction,
                **intervals.bounds[slot],
                "count": int(counts[number, way, slot].sum()),
                f"mean_speed_{self._speed_unit}": rounded(means[number, way, slot], 2),
                **by_class("count", self._classes, counts[number, way, slot]),
                **intervals.clock_bounds[slot],
                **({"in_view_percent": rounded(percent_in_view[number][slot], 1)} if percent_in_view else {}),
            }
            for number, line in enumerate(self._lines)
            for way, direction in enumerate(line.directions)
            for slot in range(len(intervals))
        )

    def turns(self) -> Table:
        """Count each vehicle from one line to the next that it crosses."""
        starts = np.flatnonzero(np.diff(self._ids) == 0)
        return self._movements(starts, starts + 1)

    def origins(self) -> Table:
        """Count each vehicle once, from the first line that it crosses to the last."""
        _, firsts, counts = np.unique(self._ids, return_index=True, return_counts=True)
        return self._movements(firsts[counts > 1], (firsts + counts - 1)[counts > 1])

    def crossings(self) -> Table:
        """A row for each, in order of time."""
        order = np.lexsort((self._line, self._ids, self._time))
        columns = (self._ids, self._class, self._line, self._direction, self._time, self._speed)
        names = ["vehicle", "class", "line", "direction", f"time_{self._intervals.unit}"]
        names += [f"speed_{self._speed_unit}", *self._intervals.clock_at(0)]
        classes: list[str | None] = [*self._classes] or [None]
        directions = [line.directions for line in self._lines]
        cells = (
            (
                *(vehicle, classes[kind], self._lines[line].name, directions[line][way]),
                *(round(time, 3), rounded(speed, 2), *self._intervals.clock_at(time).values()),
            )
            for vehicle, kind, line, way, time, speed in zip(
                *(column[order].tolist() for column in columns), strict=True
            )
        )
        return Table((dict(zip(names, row, strict=True)) for row in cells), names)

    def _movements(self, starts: Array, ends: Array) -> Table:
        """Each is in its start's interval. A line has a row to itself only where a vehicle came back."""
        intervals, size = self._intervals, len(self._lines)
        cells = self._line[starts], self._line[ends], self._slot[starts], self._class[starts]
        counts = _sums(cells, (size, size, len(intervals), len(self._classes) or 1))
        totals = counts.sum(axis=-1)
        return Table(
            {
                "from_line": self._lines[source].name,
                "to_line": self._lines[target].name,
                **intervals.bounds[slot],
                "count": int(totals[source, target, slot]),
                **by_class("count", self._classes, counts[source, target, slot]),
                **intervals.clock_bounds[slot],
            }
            for source, target, slot in itertools.product(*map(range, totals.shape))
            if source != target or totals[source, target, slot]
        )


def _sums(cells: tuple[Array, ...], shape: tuple[int, ...], weights: Array | None = None) -> Array:
    """Return an array of that shape, with how many rows name each cell or the sum of their weights."""
    return np.bincount(np.ravel_multi_index(cells, shape), weights, np.prod(shape)).reshape(shape)
