"""What a DataModule hands to a LightningModule."""

from typing import NamedTuple

from torch import Tensor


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
