"""Counting lines: where users draw them, and where they lie on the plane."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import transform


@dataclass(frozen=True)
class Line:
    """Two ends, in the pixels of a segment's first frame; or, if `frame` is given, in that frame's."""

    start: Array
    end: Array
    segment: int = 1
    frame: int | None = None

    @property
    def length(self) -> float:
        return float(np.hypot(*(self.end - self.start)))

    @property
    def normal(self) -> Array:
        x, y = (self.end - self.start) / self.length
        return np.array([-y, x])

    @property
    def directions(self) -> tuple[str, str]:
        """Name the ways across it as they look in its frame: against the normal, then along it."""
        x, y = self.normal
        names = ("left", "right") if abs(x) > abs(y) else ("up", "down")
        return names if (x if abs(x) > abs(y) else y) > 0 else (names[1], names[0])

    def on_plane(self, ground: Ground | None) -> "Line":
        """Return it where trajectories lie. Without a ground, the first frame's pixels are the plane."""
        if ground is None:
            if self.frame is not None:
                raise InputError(
                    "frame= needs the ground file that `wamitrack track` writes beside its tracks"
                )
            return self
        if self.frame is None:
            if self.segment > ground.segment_count:
                raise InputError(f"the tracks have no segment after {ground.segment_count}")
            segment = self.segment
            to_plane = np.linalg.inv(ground.plane_to_ground[self.segment - 1])
        else:
            pose = ground.pose(self.frame)
            if not pose.registered:
                raise InputError(f"frame {self.frame} has no place on the ground; draw it in another")
            segment, to_plane = pose.segment, pose.to_plane
        ends = np.stack([self.start, self.end])
        if (ends @ to_plane[2, :2] + to_plane[2, 2] <= 0).any():
            raise InputError("one of its ends is above the horizon")
        start, end = transform(to_plane, ends)
        return Line(start, end, segment)
