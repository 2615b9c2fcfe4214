"""Many tracks' detections on one axis of time, so that one call smooths or interpolates them all."""

import numpy as np

from wamitrack.arrays import Array

# A window reaches this much further, in seconds, so that rounding never decides whether a frame is in it.
SLACK_SECONDS = 1e-5


class Timeline:
    """Rows are in order of their tracks, and then of time. A `track` argument is an index into `ids`."""

    def __init__(self, ids: Array, seconds: Array) -> None:
        begins = np.diff(ids, prepend=-1) != 0
        self.first = begins.nonzero()[0]
        self.last = np.append(self.first[1:], len(ids))[: len(self.first)] - 1
        self.ids = ids[self.first]
        self.owner = begins.cumsum() - 1
        self._seconds = seconds
        # Each track gets a stretch of the axis to itself.
        self._origin = seconds[self.first]
        stretches = seconds[self.last] - self._origin + 1
        self._offset = stretches.cumsum() - stretches
        self._axis = self._on_axis(self.owner, seconds)

    def around(self, track: Array, seconds: Array) -> tuple[Array, Array]:
        """Return each track's last row up to a time, and its next row; the nearest, where it has none."""
        before = self._axis.searchsorted(self._on_axis(track, seconds), side="right") - 1
        return before, np.minimum(before + 1, self.last[track])

    def around_all(self, seconds: float) -> tuple[Array, Array]:
        return self.around(np.arange(len(self.ids)), np.full(len(self.ids), seconds))

    def earliest_within(self, rows: Array, reach: float) -> Array:
        """Return the first row of the same track that is at most `reach` seconds before each."""
        found = self._axis.searchsorted(self._axis[rows] - reach - SLACK_SECONDS)
        return np.asarray(np.maximum(found, self.first[self.owner[rows]]))

    def first_of(self, rows: Array) -> tuple[Array, Array]:
        """Of these rising rows return each track's first, or else any row, and whether it has one."""
        found = np.append(rows, len(self._axis))[rows.searchsorted(self.first)]
        return np.minimum(found, self.last), found <= self.last

    def last_of(self, rows: Array) -> Array:
        """Of these rising rows return each track's last; one before its first row, if it has none."""
        return np.asarray(np.append(-1, rows)[rows.searchsorted(self.last, side="right")])

    def running_total(self, values: Array) -> Array:
        totals = values.cumsum()
        return np.asarray(totals - (totals - values)[self.first][self.owner])

    def interpolate(self, position: Array, track: Array, seconds: Array) -> Array:
        """Return each track's position at a time. It stays put before its first row and after its last."""
        return self._at(position, self._on_axis(track, seconds))

    def slope(self, position: Array, track: Array, seconds: Array, reach: float) -> Array:
        """Return each track's mean velocity from `reach` before a time to as long after, if it lasts."""
        earlier = self._on_axis(track, seconds - reach)
        later = self._on_axis(track, seconds + reach)
        moved = self._at(position, later) - self._at(position, earlier)
        return np.asarray(moved / np.maximum(later - earlier, SLACK_SECONDS)[:, None])

    def smooth(self, position: Array, weight: Array, rows: Array, reach: float) -> Array:
        """Move these rows, if they have weight, onto the least-squares line through those within `reach`."""
        rows = rows[weight[rows] > 0]
        if not reach or not len(rows):
            return position
        start = self.earliest_within(rows, reach)
        stop = self._axis.searchsorted(self._axis[rows] + reach + SLACK_SECONDS, side="right")
        stop = np.minimum(stop, self.last[self.owner[rows]] + 1)
        # Each track's sums are taken about its own last row, to keep them small.
        anchor = self.last[self.owner]
        centre = position.take(anchor, 0)
        t, (x, y) = self._seconds - self._seconds[anchor], (position - centre).T
        terms = np.array([np.ones(len(t)), t, t * t, x, y, t * x, t * y])
        terms = np.where(weight > 0, weight * terms, 0)
        totals = np.zeros((len(terms), len(t) + 1))
        terms.cumsum(axis=1, out=totals[:, 1:])
        sums = totals.take(stop, 1) - totals.take(start, 1)
        means = sums[1:] / sums[0]
        mean_t = means[0]
        mean_tt = means[1]
        mean_xy = means[2:4]
        mean_txy = means[4:6]
        velocity = (mean_txy - mean_t * mean_xy) / np.maximum(mean_tt - mean_t**2, SLACK_SECONDS)
        smoothed = position.copy()
        smoothed[rows] = (mean_xy + velocity * (t[rows] - mean_t)).T + centre.take(rows, 0)
        return smoothed

    def _on_axis(self, track: Array, seconds: Array) -> Array:
        origin = self._origin[track]
        within = np.minimum(np.maximum(seconds, origin), self._seconds[self.last][track])
        return np.asarray(self._offset[track] + (within - origin))

    def _at(self, position: Array, points: Array) -> Array:
        if not len(points):
            return np.empty((0, 2))
        return np.stack([np.interp(points, self._axis, side) for side in position.T], axis=1)
