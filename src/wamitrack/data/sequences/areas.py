"""WPAFB's six published areas."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.wpafb import USUAL_LEVEL
from wamitrack.geometry.pixels import Window


@dataclass(frozen=True)
class NamedArea:
    """In the first test frame, at level r1, as in Zhou and Maskell's code (which counts pixels from 1)."""

    name: str
    centre: tuple[int, int]
    half_size: tuple[int, int]

    def __str__(self) -> str:
        return self.name

    def first_centre(self, level: int) -> Array:
        return (np.array(self.centre) - 0.5) * 2.0 ** (USUAL_LEVEL - level) - 0.5

    def around(self, centre: Array, level: int) -> Window:
        half = np.rint(np.array(self.half_size) * 2.0 ** (USUAL_LEVEL - level)).astype(int)
        return Window(*(np.rint(centre).astype(int) - half).tolist(), *(2 * half + 1).tolist())


AREAS = {
    area.name: area
    for area in (
        NamedArea("01", (4700, 8050), (600, 600)),
        NamedArea("02", (5650, 5300), (600, 600)),
        NamedArea("03", (9400, 5950), (600, 600)),
        NamedArea("34", (5300, 6300), (1200, 800)),
        NamedArea("40", (4850, 8050), (1000, 700)),
        NamedArea("41", (6000, 8250), (900, 800)),
    )
}


class MovingArea(Protocol):
    """An area that stays on its ground while the frames move."""

    def at(self, number: int) -> Window: ...
