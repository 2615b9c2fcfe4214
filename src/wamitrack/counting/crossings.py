"""Where trajectories cross a line. The report's page has the same rule, in `counting.js`."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.trajectories import Trajectories

# A vehicle is on one side only when it is this many metres from the line, so one that dithers counts once.
HYSTERESIS_METRES = 2.5


@dataclass(frozen=True)
class Line:
    start: Array
    end: Array

    @property
    def length(self) -> float:
        return float(np.hypot(*(self.end - self.start)))

    @property
    def normal(self) -> Array:
        x, y = (self.end - self.start) / self.length
        return np.array([-y, x])

    @property
    def directions(self) -> tuple[str, str]:
        """Name the ways across it as they look in the first frame: against the normal, then along it."""
        x, y = self.normal
        names = ("left", "right") if abs(x) > abs(y) else ("up", "down")
        return names if (x if abs(x) > abs(y) else y) > 0 else (names[1], names[0])


@dataclass(frozen=True)
class Crossings:
    ids: Array
    time: Array
    speed: Array
    direction: Array
    """An index into the line's `directions`."""


def find_crossings(trajectories: Trajectories, line: Line) -> Crossings:
    offsets, ids = trajectories.ground - line.start, trajectories.ids
    away = offsets @ line.normal
    side, same = away > 0, ids[1:] == ids[:-1]
    inner = np.append(False, same) & np.append(same, False)
    settled = np.flatnonzero((np.abs(away) > HYSTERESIS_METRES / trajectories.gsd) | ~inner[: len(ids)])
    changed = (side[settled[1:]] != side[settled[:-1]]) & (ids[settled[1:]] == ids[settled[:-1]])
    changed &= np.abs(np.diff(away[settled])) > HYSTERESIS_METRES / trajectories.gsd  # not parked on the line
    # Of its steps over the line since it was last settled, the last one counts.
    steps = np.flatnonzero(side[1:] != side[:-1])
    before = steps[np.searchsorted(steps, settled[1:][changed]) - 1]
    share = away[before] / (away[before] - away[before + 1])

    def at_line(values: Array) -> Array:
        return np.asarray(values[before] + share * (values[before + 1] - values[before]))

    along = at_line(offsets @ (line.end - line.start)) / line.length**2
    within = (along >= 0) & (along <= 1)
    columns = (
        ids[before],
        at_line(trajectories.time),
        at_line(trajectories.speed),
        side[before + 1].astype(int),
    )
    return Crossings(*(column[within] for column in columns))
