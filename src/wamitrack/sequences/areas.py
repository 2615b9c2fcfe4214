"""WPAFB's six published areas, which stay on their ground while the frames move."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.frames import Frame
from wamitrack.geometry import Window
from wamitrack.registration import register
from wamitrack.sequences.store import FrameStore
from wamitrack.sequences.wpafb import FIRST_TEST_FRAME, USUAL_LEVEL, WpafbFrames

# Read around an area, so that neighbours still cover it: twice WPAFB's largest jump between frames.
CONTEXT_PX = 640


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


class CarriedArea:
    """Follows a named area's centre from frame to frame, by registering the ground around it."""

    def __init__(self, area: NamedArea, store: FrameStore) -> None:
        if not isinstance(store, WpafbFrames):
            raise InputError(f"--area {area}: names a part of WPAFB 2009, and {store.files[0]} is not of it")
        if not any(FIRST_TEST_FRAME in run for run in store.runs()):
            raise InputError(
                f"--area {area}: is marked out in WPAFB frame {FIRST_TEST_FRAME}, which is missing"
            )
        centre, size = area.first_centre(store.level), store.size(FIRST_TEST_FRAME - store.first_number)
        if not Window(0, 0, *size).contains(centre[None]).all():
            raise InputError(
                f"--area {area}: lies outside the {size[0]}x{size[1]} px of frame {FIRST_TEST_FRAME}"
            )
        self.area, self.store, self._centres = area, store, {FIRST_TEST_FRAME: centre}

    def __str__(self) -> str:
        return self.area.name

    def at(self, number: int) -> Window:
        if number not in self._centres:
            step = 1 if number > FIRST_TEST_FRAME else -1
            for known in range((max if step > 0 else min)(self._centres), number, step):
                self._centres[known + step] = self._carry(known, known + step)
        return self.area.around(self._centres[number], self.store.level)

    def _carry(self, source: int, target: int) -> Array:
        centre, store = self._centres[source], self.store
        window = self.area.around(centre, store.level).grown(CONTEXT_PX // 2)
        origin = np.array([window.left, window.top])
        before, after = (Frame(store.read(n - store.first_number, window)) for n in (source, target))
        motion = register(before, after)
        if motion is None:
            raise InputError(
                f"{store.name(target - store.first_number)}: does not register with frame {source}, so area"
                f" {self} cannot be carried into it"
            )
        return np.asarray(motion.apply((centre - origin)[None])[0] + origin)
