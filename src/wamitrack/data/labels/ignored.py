"""The parts of a frame whose vehicles were not labelled."""

from dataclasses import dataclass, field

import numpy as np

from wamitrack.arrays import Array


@dataclass(frozen=True)
class IgnoredRegions:
    """Boxes in which nothing is trained on or scored, in order of their frames."""

    frame: Array = field(default_factory=lambda: np.empty(0, int))
    boxes: Array = field(default_factory=lambda: np.empty((0, 4)))
    """(n, 4) left, top, width and height. The top-left pixel is the box 0,0,1,1."""

    @staticmethod
    def of(frame: Array, boxes: Array) -> "IgnoredRegions":
        order = np.argsort(frame, kind="stable")
        return IgnoredRegions(frame[order].astype(int), boxes[order])

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array) -> "IgnoredRegions":
        return IgnoredRegions(self.frame[rows], self.boxes[rows])

    def __add__(self, other: "IgnoredRegions") -> "IgnoredRegions":
        return IgnoredRegions.of(np.append(self.frame, other.frame), np.vstack([self.boxes, other.boxes]))

    def in_frame(self, number: int) -> Array:
        """Return a frame's (n, 4) boxes."""
        first, stop = np.searchsorted(self.frame, [number, number + 1])
        return self.boxes[first:stop]

    def covers(self, number: int, xy: Array) -> Array:
        """Return which of a frame's (n, 2) points lie in a region, or on its edge."""
        boxes = self.in_frame(number)
        offset = xy[:, None] + 0.5 - boxes[:, :2]
        inside = np.asarray(((offset >= 0) & (offset <= boxes[:, 2:])).all(axis=2))
        return np.asarray(inside.any(axis=1))
