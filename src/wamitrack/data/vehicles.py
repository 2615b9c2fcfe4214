"""The labelled vehicles of one frame, from a truth file or from the simulator."""

import math
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.oriented_boxes import unknown_sizes

# A usual family car.
CAR_LENGTH_METRES = 4.5
# Metres a second over the ground. Registration alone may move a parked vehicle this fast.
PARKED_SPEED = 1.0
# Over this a vehicle is surely moving, and between the two it is doubtful.
MOVING_SPEED = 2.0


def car_length_px(gsd: float) -> float:
    return CAR_LENGTH_METRES / gsd


@dataclass(frozen=True)
class Vehicles:
    """Vehicle centres in a frame's pixels, a row each."""

    xy: Array
    moving: Array
    ids: Array
    """-1 where a vehicle has none."""
    length_px: Array
    """A car's, where the size is not known."""
    doubtful: Array
    """Half hidden, lost in noise, or creeping: training neither rewards nor punishes finding these."""
    sizes: Array
    """(n, 3) lengths, widths and angles; NaN where a label is only a point."""
    oriented: Array
    """False where a box was drawn upright, and so only bounds its vehicle."""

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, rows: Array) -> "Vehicles":
        return Vehicles(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def at(
        xy: Array, moving: Array, length_px: float, ids: Array | None = None, doubtful: bool = False
    ) -> "Vehicles":
        """Describe vehicles of which little but the position and the state is known."""
        ids = np.full(len(xy), -1) if ids is None else ids
        lengths, doubts = np.full(len(xy), length_px, float), np.full(len(xy), doubtful)
        return Vehicles(xy, moving, ids, lengths, doubts, unknown_sizes(len(xy)), np.zeros(len(xy), bool))

    @staticmethod
    def none() -> "Vehicles":
        return Vehicles.at(np.empty((0, 2)), np.empty(0, bool), 0)

    def with_sizes(self, sizes: Array, oriented: Array) -> "Vehicles":
        lengths = np.where(np.isnan(sizes[:, 0]), self.length_px, sizes[:, 0])
        return replace(self, length_px=lengths, sizes=sizes, oriented=oriented)

    def mapped(self, similarity: Array) -> "Vehicles":
        """Return them as they lie after a 3x3 map that shifts, zooms, turns or mirrors; it must not shear."""
        if not len(self):
            return self
        (a, b, _), (c, d, _), _ = similarity.tolist()
        area = a * d - b * c
        zoom = math.sqrt(abs(area))
        sizes = self.sizes * (zoom, zoom, math.copysign(1, area))
        # Up is taken to (-b, -d). The remainder of a tiny negative angle rounds up to 180.
        sizes[:, 2] = (sizes[:, 2] + math.degrees(math.atan2(-b, d))) % 180 % 180
        xy = self.xy @ similarity[:2, :2].T + similarity[:2, 2]
        return Vehicles(xy, self.moving, self.ids, self.length_px * zoom, self.doubtful, sizes, self.oriented)

    @staticmethod
    def join(parts: "list[Vehicles]") -> "Vehicles":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Vehicles(*(np.concatenate(column) for column in columns))
