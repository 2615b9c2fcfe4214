"""What a DataModule hands to a LightningModule."""

from typing import NamedTuple

from torch import Tensor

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


class ClipBatch(NamedTuple):
    frames: Tensor
    """(batch, frames, size, size)."""
    valid: Tensor
    """(batch * answered frames, size, size): where the frame has pixels of its own."""
    fully_labelled: Tensor
    """The same shape: where every stationary vehicle is labelled too."""
    points: Points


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
        self.target, self.fps = target, fps
