"""Each frame's place on the ground."""

from dataclasses import dataclass, field

import numpy as np

from wamitrack.arrays import Array


@dataclass(frozen=True)
class FramePose:
    """Where one frame lies. The defaults are those of a still camera that looks straight down.

    The *plane* is the flat ground seen from above, in units of one `gsd`: lengths and speeds are measured
    there. The *ground* grid is the pixels of the segment's first frame, in which users give places.
    """

    frame: int
    segment: int = 1
    """A cut, or a loss of registration that is never regained, starts a new one, with a plane of its own."""
    to_plane: Array = field(default_factory=lambda: np.eye(3))
    """The homography from the frame's own pixels."""
    plane_to_ground: Array = field(default_factory=lambda: np.eye(3))
    registered: bool = True
    """False if the frame could not be placed, and has a neighbour's pose. Its speeds cannot be known."""

    @property
    def to_ground(self) -> Array:
        return np.asarray(self.plane_to_ground @ self.to_plane)
