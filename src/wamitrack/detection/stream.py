"""The last few frames of a stream, as footage for the clip builder."""

import logging
import sys
from dataclasses import dataclass, field, replace

from wamitrack.arrays import Array
from wamitrack.preprocessing.clips import MOST_REPEATS, ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion, register
from wamitrack.preprocessing.shots import Shot

log = logging.getLogger(__name__)


class NotYetError(Exception):
    """A frame was asked for that has not arrived."""


@dataclass
class Findings:
    """Costly results, by the numbers of the frames that they are of."""

    motions: dict[tuple[int, ...], Motion | None] = field(default_factory=dict)
    regions: dict[tuple[int, ...], Array] = field(default_factory=dict)

    def successes(self) -> "Findings":
        """Leave out the pairs that did not register, so that a stream finds that out and says so."""
        return Findings({pair: motion for pair, motion in self.motions.items() if motion}, self.regions)


class Stream:
    """Footage of unknown length. So a clip is the same as if all frames were at hand from the start."""

    def __init__(self, refine: bool) -> None:
        self.refine, self.count, self.ended = refine, 0, False
        self.shots: dict[int, Shot] = {}
        self._originals: dict[int, int] = {}
        self.findings = Findings()

    def __len__(self) -> int:
        return self.count if self.ended else sys.maxsize

    def add(self, shot: Shot) -> None:
        last = self._originals.get(self.count - 1)
        if last is not None and self.count - last <= MOST_REPEATS and shot.frame.repeats(self.frame(last)):
            self.shots[self.count], self._originals[self.count] = replace(shot, frame=self.frame(last)), last
        else:
            self.shots[self.count], self._originals[self.count] = shot, self.count
        self.count += 1

    def keep_for(self, index: int, steps: int, spacing: int) -> None:
        """Forget what no clip of this frame or a later one can reach in so many steps back."""
        index = self._originals[min(index, self.count - 1)]
        for _ in range(steps):
            index = self._originals.get(index - spacing, index - spacing)
        for old in [old for old in self.shots if old < index]:
            del self.shots[old], self._originals[old]
        motions, oldest = self.findings.motions, self.shots[min(self.shots)].number
        self.findings.motions = {pair: motion for pair, motion in motions.items() if pair[0] >= oldest}

    def numbers(self, *indices: int) -> tuple[int, ...]:
        return tuple(self.shots[index].number for index in indices)

    def numbers_of(self, builder: ClipBuilder) -> tuple[int, ...]:
        return self.numbers(*(view.index for view in builder.views))

    def frame(self, index: int) -> Frame:
        if index >= self.count:
            raise NotYetError
        return self.shots[index].frame

    def original(self, index: int) -> int:
        if index >= self.count:
            raise NotYetError
        return self._originals[index]

    def motion(self, earlier: int, later: int) -> Motion | None:
        pair, motions = self.numbers(earlier, later), self.findings.motions
        if pair not in motions:
            motions[pair] = register(self.frame(earlier), self.frame(later), self.refine)
            if motions[pair] is None:
                log.warning(
                    "frames %d and %d cannot be registered (cloud, a cut or a blank frame), so they"
                    " are not compared",
                    *pair,
                )
        return motions[pair]
