"""Counting lines and zones: where users draw them, and where they lie on the plane."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import grid_points, transform

# The share of a place that is in view is judged by a grid of so many points a side.
SAMPLES_A_SIDE = 16


@dataclass(frozen=True, eq=False)
class Place:
    points: Array
    """(n, 2), in the pixels of a segment's first frame; or, if `frame` is given, in that frame's."""
    name: str = ""
    segment: int = 1
    frame: int | None = None
    origin: str = ""
    """Where the user gave it, for messages."""

    def on_plane(self, ground: Ground | None) -> Self:
        """Return it where trajectories lie. Without a ground, the first frame's pixels are the plane."""
        if ground is None:
            if self.frame is not None:
                raise self.fault(
                    "a frame needs the ground file that `wamitrack track` writes beside its tracks"
                )
            return self
        if self.frame is None:
            if self.segment > ground.segment_count:
                raise self.fault(f"the tracks have no segment after {ground.segment_count}")
            segment = self.segment
            to_plane = np.linalg.inv(ground.plane_to_ground[self.segment - 1])
        else:
            pose = ground.pose(self.frame)
            if not pose.registered:
                raise self.fault(f"frame {self.frame} has no place on the ground; draw it in another")
            segment, to_plane = pose.segment, pose.to_plane
        if (self.points @ to_plane[2, :2] + to_plane[2, 2] <= 0).any():
            raise self.fault("one of its points is above the horizon")
        return replace(self, points=transform(to_plane, self.points), segment=segment, frame=None)

    def check(self) -> None:
        """Refuse one that nothing could be counted at."""
        if self.segment < 1:
            raise self.fault("segments count from 1")

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.origin or self.name}: {cause}")


class Line(Place):
    """Its two points are its ends."""

    @property
    def length(self) -> float:
        return float(np.hypot(*(self.points[1] - self.points[0])))

    @property
    def normal(self) -> Array:
        x, y = (self.points[1] - self.points[0]) / self.length
        return np.array([-y, x])

    @property
    def directions(self) -> tuple[str, str]:
        """Name the ways across it as they look in its frame: against the normal, then along it."""
        x, y = self.normal
        names = ("left", "right") if abs(x) > abs(y) else ("up", "down")
        return names if (x if abs(x) > abs(y) else y) > 0 else (names[1], names[0])

    def samples(self) -> Array:
        """Return points that are spread evenly over it."""
        return _midpoints(self.points[0], self.points[1], SAMPLES_A_SIDE**2)

    def check(self) -> None:
        super().check()
        if len(self.points) != 2:
            raise self.fault(f"a line has two points, not {len(self.points)}")
        if not 0 < self.length < np.inf:
            raise self.fault("its two ends must be different, finite points")


class Zone(Place):
    """Its points are a polygon's corners, in order."""

    @property
    def sides(self) -> Array:
        """(n, 2) steps from each corner to the next."""
        return np.roll(self.points, -1, axis=0) - self.points

    def contains(self, xy: Array) -> Array:
        """Return which points are inside, by the even-odd rule. One on a shared side is in one zone only."""
        inside = ((xy >= self.points.min(axis=0)) & (xy <= self.points.max(axis=0))).all(axis=1)
        x, y = xy[inside].T.copy()
        odd = np.zeros(len(x), bool)
        for (x1, y1), (x2, y2) in zip(self.points, np.roll(self.points, -1, axis=0), strict=True):
            if y1 != y2:
                odd ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
        inside[inside] = odd
        return inside

    def samples(self) -> Array:
        """Return points that are spread evenly over it; its corners, if it is too thin to hold any."""
        middle = self.points.mean(axis=0)
        axes = np.linalg.svd(self.points - middle, full_matrices=False).Vh
        corners = (self.points - middle) @ axes.T
        grid = grid_points(*_midpoints(corners.min(axis=0), corners.max(axis=0), SAMPLES_A_SIDE).T)
        grid = grid @ axes + middle
        return inside if len(inside := grid[self.contains(grid)]) else self.points

    def check(self) -> None:
        super().check()
        if len(self.points) < 3 or np.linalg.matrix_rank(self.points - self.points[0]) < 2:
            raise self.fault("a zone needs three points or more that are not in one line")
        offsets, sides = self.points - self.points[:, None], self.sides[:, None]
        turns = np.sign(sides[..., 0] * offsets[..., 1] - sides[..., 1] * offsets[..., 0])
        # Side i's line has side j's ends on either side of it. A corner that they share is on neither.
        parts = turns * np.roll(turns, -1, axis=1) < 0
        if (parts & parts.T).any():
            raise self.fault("its sides cross each other; give its corners in order around it")


def _midpoints(start: Array, end: Array, count: int) -> Array:
    return np.linspace(start, end, 2 * count + 1)[1::2]
