"""The last few frames of a stream, as footage for the clip builder."""

import logging
from dataclasses import replace

from wamitrack.preprocessing.clips import original_index
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion, register
from wamitrack.preprocessing.shots import Shot

log = logging.getLogger(__name__)


class FrameBuffer:
    """Indices count from the stream's first frame, and its length is the number that have come so far."""

    def __init__(self, refine: bool) -> None:
        self.refine = refine
        self.shots: dict[int, Shot] = {}
        self.ended = False
        self._originals: dict[int, int] = {}
        self._motions: dict[tuple[int, int], Motion | None] = {}
        self._count = 0
        self._failed_until = -1

    def __len__(self) -> int:
        return self._count

    def add(self, shot: Shot) -> None:
        index = len(self)
        original = original_index(self, index, shot.frame)
        self.shots[index] = shot if original == index else replace(shot, frame=self.frame(original))
        self._originals[index] = original
        self._count += 1

    @property
    def oldest_number(self) -> int:
        """That of the first frame that is still held."""
        return next(iter(self.shots.values())).number

    def keep_for(self, index: int, steps: int, spacing: int) -> None:
        """Forget what no clip of this frame or a later one can reach in so many steps back."""
        index = self._originals[min(index, len(self) - 1)]
        for _ in range(steps):
            index = self._originals.get(index - spacing, index - spacing)
        for old in [old for old in self.shots if old < index]:
            del self.shots[old], self._originals[old]
        self._motions = {pair: motion for pair, motion in self._motions.items() if pair[0] >= index}

    def frame(self, index: int) -> Frame:
        return self.shots[index].frame

    def original(self, index: int) -> int:
        return self._originals[index]

    def motion(self, earlier: int, later: int) -> Motion | None:
        if (earlier, later) not in self._motions:
            self._motions[earlier, later] = register(self.frame(earlier), self.frame(later), self.refine)
            # Frames that are further apart may fail by parallax alone, and clips then take closer ones.
            if self._motions[earlier, later] is None and self.original(later - 1) == earlier:
                self._report_failure(self.shots[earlier].number, self.shots[later].number)
        return self._motions[earlier, later]

    def _report_failure(self, earlier: int, later: int) -> None:
        """One cloud fails several pairs, which touch. Only the first is named."""
        if earlier > self._failed_until:
            log.warning(
                "frames %d and %d cannot be registered (cloud, a cut or a blank frame), so no clip has both",
                earlier,
                later,
            )
        self._failed_until = max(self._failed_until, later)
