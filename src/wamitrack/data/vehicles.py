"""The labelled vehicles of one frame, from a truth file or from the simulator."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array

# A usual family car.
CAR_LENGTH_METRES = 4.5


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
    doubtful: Array
    """Half hidden, lost in noise, or creeping: training neither rewards nor punishes finding these."""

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
        return Vehicles(xy, moving, ids, np.full(len(xy), length_px), np.full(len(xy), doubtful))

    @staticmethod
    def join(parts: "list[Vehicles]") -> "Vehicles":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Vehicles(*(np.concatenate(column) for column in columns))
