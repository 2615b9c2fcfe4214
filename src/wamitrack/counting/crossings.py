"""Where trajectories cross a line. The report's page has the same rule, in `crossings.js`."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.places import Line
from wamitrack.counting.trajectories import Trajectories

# A vehicle is on one side only when it is this many metres from the line, so one that dithers counts once.
HYSTERESIS_METRES = 2.5


@dataclass(frozen=True)
class Crossings:
    ids: Array
    time: Array
    speed: Array
    """NaN where it is not known."""
    direction: Array
    """An index into the line's `directions`."""
    guessed: int
    """How many more lie on stretches that were only guessed, and are left out."""


def find_crossings(trajectories: Trajectories, line: Line) -> Crossings:
    """`line` is on the trajectories' plane: see `Place.on_plane`."""
    start, end = line.points
    rows = np.flatnonzero((trajectories.segment == line.segment) & np.isfinite(trajectories.xy[:, 0]))
    offsets = trajectories.xy[rows] - start
    ids = trajectories.ids[rows]
    away = offsets @ line.normal
    hysteresis = HYSTERESIS_METRES / trajectories.gsd[rows]
    side, same = away > 0, ids[1:] == ids[:-1]
    inner = np.append(False, same) & np.append(same, False)
    settled = np.flatnonzero((np.abs(away) > hysteresis) | ~inner[: len(ids)])
    changed = (side[settled[1:]] != side[settled[:-1]]) & (ids[settled[1:]] == ids[settled[:-1]])
    changed &= np.abs(np.diff(away[settled])) > hysteresis[settled[1:]]  # not parked on the line
    # Of its steps over the line since it was last settled, the last one counts.
    steps = np.flatnonzero(side[1:] != side[:-1])
    before = steps[np.searchsorted(steps, settled[1:][changed]) - 1]
    share = away[before] / (away[before] - away[before + 1])

    def at_line(values: Array) -> Array:
        """Interpolate; where one of the two is not known, take the other."""
        first, second = values[before], values[before + 1]
        between = first + share * (second - first)
        return np.where(np.isnan(between), np.fmax(first, second), between)

    along = at_line(offsets @ (end - start)) / line.length**2
    within = (along >= 0) & (along <= 1)
    guessed = trajectories.guessed[rows[before + 1]]
    counted = within & ~guessed
    return Crossings(
        ids=ids[before][counted],
        time=at_line(trajectories.time[rows])[counted],
        speed=at_line(trajectories.speed[rows])[counted],
        direction=side[before + 1][counted].astype(int),
        guessed=int((within & guessed).sum()),
    )
