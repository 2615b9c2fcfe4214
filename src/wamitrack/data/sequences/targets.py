"""Footage with the true boxes of one target."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.sequence import Sequence
from wamitrack.geometry.boxes import present
from wamitrack.geometry.pixels import Window


@dataclass(frozen=True)
class Target:
    sequence: Sequence
    boxes: Array
    """(frames, 4), NaN where the target is absent."""

    @property
    def fps(self) -> float:
        """Before any stride."""
        return self.sequence.resolution.as_video().fps

    def sampled(self, fps: float | None) -> Array:
        """Return the indices of the frames nearest to a rate, none twice, from the first with a box."""
        first = int(present(self.boxes).argmax())
        step = max(self.fps / fps, 1) if fps else 1
        return np.unique(np.floor(np.arange(first, len(self.boxes) - 0.5, step) + 0.5).astype(int))

    def read(self, index: int, window: Window | None = None) -> Array:
        return self.sequence.read(self.sequence.numbers[index], window)
