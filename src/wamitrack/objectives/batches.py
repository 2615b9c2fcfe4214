"""What a DataModule hands to a LightningModule."""

from typing import NamedTuple

import numpy as np
import torch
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
    sizes: Tensor | None = None
    """Length, width and angle; NaN where a label is only a point."""
    oriented: Tensor | None = None
    """False where a box only bounds its vehicle."""

    @property
    def surely_moving(self) -> Tensor:
        return self.moving & ~self.doubtful

    def where(self, rows: Tensor) -> "Points":
        return Points(*(column[rows] for column in self if column is not None))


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
    detail: Tensor | None = None
    """(n, 1, 2 * size, 2 * size): the reference frames of the clips that are of fine footage."""
    detailed: Tensor | None = None
    """(n,): which clips those are."""

    def with_detail_only(self) -> "ClipBatch":
        """Return the clips that have detail, which may be none."""
        side = 2 * self.frames.shape[-1]
        detail = self.frames.new_zeros(0, 1, side, side) if self.detail is None else self.detail
        rows = self.points.image.new_zeros(0) if self.detailed is None else self.detailed
        points = self.points.where(torch.isin(self.points.image, rows))
        points = points._replace(image=torch.searchsorted(rows, points.image))
        masks = self.valid[rows], self.fully_labelled[rows]
        return ClipBatch(self.frames[rows], *masks, points, detail=detail, detailed=rows)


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
