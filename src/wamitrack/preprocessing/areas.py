"""Limiting a sequence to an area. A named one is carried from frame to frame by registration."""

from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.data.sequences.areas import NamedArea
from wamitrack.data.sequences.store import FrameStore
from wamitrack.data.sequences.wpafb import FIRST_TEST_FRAME, WpafbFrames
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import register

# Read around an area, so that neighbours still cover it: twice WPAFB's largest jump between frames.
CONTEXT_PX = 640


def within_area(sequence: Sequence, area: str | None) -> Sequence:
    """`area` is `LEFT,TOP,WIDTH,HEIGHT`, or a WPAFB area's name."""
    part = Selection.parse(area=area).area
    return replace(sequence, area=CarriedArea(part, sequence.store) if isinstance(part, NamedArea) else part)


class CarriedArea:
    """Follows a named area's centre from frame to frame, by registering the ground around it."""

    def __init__(self, area: NamedArea, store: FrameStore) -> None:
        if not isinstance(store, WpafbFrames):
            raise InputError(f"--area {area}: names a part of WPAFB 2009, and {store.files[0]} is not of it")
        if not any(FIRST_TEST_FRAME in run for run in store.runs()):
            raise InputError(
                f"--area {area}: is marked out in WPAFB frame {FIRST_TEST_FRAME}, which is missing"
            )
        centre = area.first_centre(store.level)
        size = store.size(FIRST_TEST_FRAME - store.first_number)
        if not Window(0, 0, *size).contains(centre[None]).all():
            raise InputError(
                f"--area {area}: lies outside the {size[0]}x{size[1]} px of frame {FIRST_TEST_FRAME}"
            )
        self.area = area
        self.store = store
        self._centres = {FIRST_TEST_FRAME: centre}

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
