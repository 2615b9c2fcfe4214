"""A sequence as working frames, each with its place in the whole frame."""

from dataclasses import dataclass, replace

from wamitrack.arrays import Array
from wamitrack.data.sequences import Sequence
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, scaling, translation
from wamitrack.preprocessing.areas import CONTEXT_PX
from wamitrack.preprocessing.frames import Frame


@dataclass(frozen=True)
class Shot:
    number: int
    frame: Frame
    origin: tuple[int, int] = (0, 0)
    """Where the part that was read begins."""
    area: Window | None = None
    """The part that results are wanted for."""

    @property
    def searched(self) -> Window:
        """The part of the whole frame that results can lie in."""
        return self.area or Window(
            *self.origin, *(round(side / self.frame.scale) for side in self.frame.size)
        )

    @property
    def to_own(self) -> Array:
        """The homography from working pixels to the whole frame's own."""
        return translation(*self.origin) @ scaling(1 / self.frame.scale)

    def shrunk_to(self, scale: float, detailed: bool = False) -> "Shot":
        return replace(self, frame=self.frame.shrunk_to(scale, detailed))


def read_shot(
    sequence: Sequence, number: int, scale: float, detailed: bool = False, luma: bool = False
) -> Shot:
    """Of an area, only its surroundings are read. `luma` is quicker, and enough to place a frame."""
    area = sequence.area_at(number)
    window = area.grown(CONTEXT_PX) if area else None
    image = (sequence.read_luma if luma else sequence.read)(number, window)
    origin = (window.left, window.top) if window else (0, 0)
    with sequence.blamed(number):
        if area and (area.left >= origin[0] + image.shape[1] or area.top >= origin[1] + image.shape[0]):
            raise InputError(f"the area {area} is outside the frame")
        return Shot(number, Frame(image, scale, detailed), origin, area)
