"""What a DataModule hands to a LightningModule."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from wamitrack.arrays import Array
from wamitrack.data.sequences.targets import Target


class Points(NamedTuple):
    """The vehicles of a batch, a row each. Some lie just outside their clip."""

    image: Tensor
    """Which heatmap: sample * answered frames + frame."""
    xy: Tensor
    length_px: Tensor
    moving: Tensor
    doubtful: Tensor

    def where(self, rows: Tensor) -> "Points":
        return Points(*(column[rows] for column in self))


class ClipOrigin(NamedTuple):
    """Where a clip was cut."""

    sequence: str
    frame: int
    left: float
    top: float
    """Of the clip, in pixels of the clip's size."""
    pixel_size: float
    """A pixel of the clip, in the frame's own."""

    def to_frame(self, xy: Array) -> Array:
        return (np.add(xy, (self.left, self.top)) + 0.5) * self.pixel_size - 0.5


class ClipBatch(NamedTuple):
    frames: Tensor
    """(batch, frames, size, size)."""
    valid: Tensor
    """(batch * answered frames, size, size): where the frame has pixels of its own, and is not ignored."""
    fully_labelled: Tensor
    """The same shape: where every stationary vehicle is labelled too."""
    points: Points
    ignored: Tensor | None = None
    """The shape of `valid`: pixels of the frame's own that lie in an ignored region."""
    origins: tuple[ClipOrigin, ...] = ()
    """One for each clip, unless they are augmented."""


def frames_of(clips: Tensor | ClipBatch) -> Tensor:
    return clips.frames if isinstance(clips, ClipBatch) else clips


class PairBatch(NamedTuple):
    """Crops are (batch, side, side, 3) uint8 BGR."""

    first: Tensor
    recent: Tensor
    search: Tensor
    target: Tensor
    """(batch, 4): its offset from the middle of the search field, and its size, in pixels."""
    present: Tensor
    first_share: Tensor
    """How much of the memory is the first crop's embedding; the rest is the recent crop's."""


class TargetBatch:
    """A whole sequence to follow, at a rate. Not a dataclass, which Lightning would take apart."""

    def __init__(self, target: Target, fps: float | None) -> None:
        self.target = target
        self.fps = fps
