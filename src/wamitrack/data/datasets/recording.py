"""One sequence of a data set: where its footage and its labels are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable, read_boxes, read_truth
from wamitrack.data.labels.coco import listed_frames
from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.geometry.boxes import present


@dataclass(frozen=True)
class Labels:
    path: Path
    layout: str
    """The name of the format, or of the data set whose habits it follows."""
    one_target: bool = False
    origin: int = 0
    """What a one-target file calls the first row and column."""
    frames: str | None = None
    """`A:B`, where the labels are of only part of the footage."""
    part: str | None = None
    """A name of their own, where the footage has several."""


@dataclass(frozen=True)
class Recording:
    name: str
    split: str
    footage: Path
    labels: Labels | None
    frames: str | None = None
    """`A:B`, where it is only part of the footage."""

    @property
    def layout(self) -> str | None:
        return self.labels.layout if self.labels else None

    @property
    def has_target(self) -> bool:
        return self.labels is not None and self.labels.one_target

    @property
    def has_traffic(self) -> bool:
        return self.labels is not None and not self.labels.one_target

    def open(self, gsd: float | None = None, fps: float | None = None) -> Sequence:
        return open_frames(self.footage, gsd, fps, frames=self.frames)

    def truth(self, sequence: Sequence) -> PointTable:
        """Return the vehicles in the sequence's frames and area, with the ignored regions."""
        assert self.labels is not None
        return read_truth(self.labels.path, sequence).within(sequence, self.labels.path, self.frames)

    def labelled_frames(self, sequence: Sequence, truth: PointTable) -> Array:
        """Return those that a COCO file lists; of other formats, all from the first label to the last."""
        numbers = np.array(sequence.numbers)
        if self.labels and self.labels.layout == "COCO":
            return np.intersect1d(numbers, listed_frames(self.labels.path, sequence))
        marked = np.append(truth.frame, truth.ignored.frame)
        # VisDrone labels every frame, though some have only people.
        if not len(marked) or (self.labels and self.labels.layout == "VisDrone"):
            return numbers
        return numbers[(numbers >= marked.min()) & (numbers <= marked.max())]

    def target(self, fps: float | None = None) -> Target:
        assert self.labels is not None
        path, origin = self.labels.path, self.labels.origin
        sequence = self.open(fps=fps)
        boxes = read_boxes(path) - (origin, origin, 0, 0)
        if len(boxes) != len(sequence):
            raise InputError(
                f"{path}: has {len(boxes)} boxes for {len(sequence)} frames; write NaN where the"
                " target is absent"
            )
        if not present(boxes).any():
            raise InputError(f"{path}: the target is absent from every frame")
        return Target(sequence, boxes)
