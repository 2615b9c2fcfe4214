"""The last few frames of a stream, as footage for the clip builder."""

import logging
import sys

from wamitrack.frames import Frame
from wamitrack.registration import Motion, register

log = logging.getLogger(__name__)


class NotYetError(Exception):
    """A frame was asked for that has not arrived."""


class Stream:
    """Footage of unknown length. So a clip is the same as if all frames were at hand from the start."""

    def __init__(self, refine: bool) -> None:
        self.refine, self.count, self.ended = refine, 0, False
        self.numbers: dict[int, int] = {}
        self._frames: dict[int, Frame] = {}
        self._motions: dict[tuple[int, int], Motion | None] = {}

    def __len__(self) -> int:
        return self.count if self.ended else sys.maxsize

    def add(self, frame: Frame, number: int) -> None:
        self._frames[self.count], self.numbers[self.count] = frame, number
        self.count += 1

    def forget_before(self, index: int) -> None:
        for old in [old for old in self._frames if old < index]:
            del self._frames[old], self.numbers[old]
        self._motions = {pair: motion for pair, motion in self._motions.items() if pair[0] >= index}

    def frame(self, index: int) -> Frame:
        if index >= self.count:
            raise NotYetError
        return self._frames[index]

    def motion(self, earlier: int, later: int) -> Motion | None:
        if (earlier, later) not in self._motions:
            self._motions[earlier, later] = register(self.frame(earlier), self.frame(later), self.refine)
            if self._motions[earlier, later] is None:
                log.warning(
                    "frames %d and %d cannot be registered (cloud, a cut or a blank frame), so they"
                    " are not compared",
                    self.numbers[earlier],
                    self.numbers[later],
                )
        return self._motions[earlier, later]
