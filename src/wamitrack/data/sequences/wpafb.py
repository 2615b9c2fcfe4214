"""WPAFB 2009's frames: named like `20091021203201-01000605-VIS.ntf.r1`, with numbers of their own."""

import os
import re
from pathlib import Path

from wamitrack.data.sequences.frame_files import FrameFiles
from wamitrack.errors import InputError

# Frames a second.
FPS = 1.25
# Metres per pixel at level r0.
FINEST_GSD = 0.25
# Each level halves the one before it. Published results are of this one.
USUAL_LEVEL = 1
# The published test set is this many frames, from this number on.
TEST_FRAMES = 513
FIRST_TEST_FRAME = 612
# The download keeps its frames this many folders down, at most.
DEEPEST = 6
_NAME = re.compile(r"\d{14}-\d\d(\d{6})-VIS\.ntf\.r(\d)", re.IGNORECASE)


def is_wpafb_frame(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def files_under(root: Path) -> list[Path]:
    """Return every file, however the download's archives were unpacked."""
    found = []
    for folder, inside, names in os.walk(root, followlinks=True):
        too_deep = len(Path(folder).relative_to(root).parts) >= DEEPEST
        inside[:] = [] if too_deep else sorted(entry for entry in inside if not entry.startswith("."))
        found += [Path(folder, entry) for entry in sorted(names) if not entry.startswith(".")]
    return found


class WpafbFrames(FrameFiles):
    """The frames of one level: the usual one, or else the nearest to it."""

    def __init__(self, paths: list[Path]) -> None:
        levels = sorted({int(path.name[-1]) for path in paths})
        self.level = min(levels, key=lambda level: abs(level - USUAL_LEVEL))
        self._by_number = {
            int(match[1]): path
            for path in paths
            if (match := _NAME.fullmatch(path.name)) and int(match[2]) == self.level
        }
        super().__init__(self._by_number.values(), gaps_allowed=True)
        self.first_number, self._last_number, self.fps = min(self._by_number), max(self._by_number), FPS

    def __len__(self) -> int:
        return self._last_number - self.first_number + 1

    def file(self, index: int) -> Path:
        number = index + self.first_number
        if number not in self._by_number:
            raise InputError(
                f"{self.files[0].parent}: WPAFB frame {number} is missing at level r{self.level};"
                " download it, or leave it out with --frames"
            )
        return self._by_number[number]

    def runs(self) -> list[range]:
        """Return the stretches of numbers that have no frame missing."""
        numbers = sorted(self._by_number)
        firsts = [number for number in numbers if number - 1 not in self._by_number]
        lasts = [number for number in numbers if number + 1 not in self._by_number]
        return [range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]

    def gsd(self, index: int) -> float:
        return FINEST_GSD * 2**self.level

    def require(self, indices: range) -> None:
        for index in indices:
            self.file(index)
