"""Footage with the true boxes of one target."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import present, read_boxes
from wamitrack.errors import InputError
from wamitrack.sequences.opening import open_sequence
from wamitrack.sequences.sequence import BOXES_FILE, Sequence

# The usual rate of the public one-target sets, whose folders of frames do not state one.
ASSUMED_FPS = 30.0


@dataclass(frozen=True)
class Target:
    sequence: Sequence
    boxes: Array
    """(frames, 4), NaN where the target is absent."""

    @staticmethod
    def open(folder: Path, boxes_path: Path | None = None, fps: float | None = None) -> "Target":
        path = boxes_path or folder / BOXES_FILE
        sequence, boxes = open_sequence(folder, fps=fps), read_boxes(path)
        if len(boxes) != len(sequence):
            raise InputError(
                f"{path}: has {len(boxes)} boxes for {len(sequence)} frames; write NaN where the"
                " target is absent"
            )
        if not present(boxes).any():
            raise InputError(f"{path}: the target is absent from every frame")
        return Target(sequence, boxes)

    @property
    def fps(self) -> float:
        return self.sequence.fps or ASSUMED_FPS

    def sampled(self, fps: float | None) -> Array:
        """Return the indices of the frames nearest to a rate, none twice, from the first with a box."""
        first, step = int(present(self.boxes).argmax()), max(self.fps / fps, 1) if fps else 1
        return np.unique(np.floor(np.arange(first, len(self.boxes) - 0.5, step) + 0.5).astype(int))

    def read(self, index: int) -> Array:
        return self.sequence.read(self.sequence.numbers[index])
