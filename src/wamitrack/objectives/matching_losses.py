"""The tracker's pair losses. Offsets are (batch, 2), in cells from the middle of a response."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, log_softmax, pad

# SiamFC counts a cell as the target within 16 px of it.
POSITIVE_RADIUS_CELLS = 2.0
# The presence label's Gaussian is narrow, so that the response has one sharp peak.
PRESENCE_SIGMA_CELLS = 0.55
# The box is learned a little further out, since the peak may fall on a neighbouring cell.
BOX_SIGMA_CELLS = 0.8


def logistic_loss(logits: Tensor, offsets: Tensor, present: Tensor) -> Tensor:
    """SiamFC's loss, in which the few cells on the target weigh as much as all the others."""
    positive = (_to_target(offsets, logits).norm(dim=1) <= POSITIVE_RADIUS_CELLS) & present[:, None, None]
    weights = sum(side / side.sum(dim=(1, 2), keepdim=True).clamp(min=1) for side in (positive, ~positive))
    errors = binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
    return (errors * weights).sum() / (2 * len(logits))


def presence_loss(logits: Tensor, offsets: Tensor, present: Tensor) -> Tensor:
    """Cross-entropy over the cells and one more class, "absent", whose logit is 0."""
    wanted = _gaussian_label(offsets, logits, PRESENCE_SIGMA_CELLS).flatten(1) * present[:, None]
    wanted = torch.cat([wanted, (~present[:, None]).float()], dim=1)
    return -(wanted * log_softmax(pad(logits.flatten(1), (0, 1)), dim=1)).sum(dim=1).mean()


def box_loss(
    boxes: Tensor, offsets: Tensor, log_sizes: Tensor, present: Tensor, target_cells: float
) -> Tensor:
    """The L1 error, in target sizes, of (batch, 4, cells, cells) boxes in the cells near the target."""
    errors = (boxes[:, :2] - _to_target(offsets, boxes)).abs().sum(dim=1) / target_cells
    errors = errors + (boxes[:, 2:] - log_sizes[..., None, None]).abs().sum(dim=1)
    weights = _gaussian_label(offsets, boxes, BOX_SIGMA_CELLS)
    return (errors * weights * present[:, None, None]).sum() / len(boxes)


def overlap_loss(
    logits: Tensor, boxes: Tensor, offsets: Tensor, log_sizes: Tensor, present: Tensor, target_cells: float
) -> Tensor:
    """Teach each cell near the target the IoU of its own box."""
    with torch.no_grad():
        sizes, true_sizes = boxes[:, 2:].clamp(-3, 3).exp(), log_sizes.exp()[..., None, None]
        apart = (boxes[:, :2] - _to_target(offsets, boxes)).abs() / target_cells
        sides = ((sizes + true_sizes) / 2 - apart).clamp(min=0).minimum(sizes.minimum(true_sizes))
        shared = sides.prod(dim=1)
        overlaps = shared / (sizes.prod(dim=1) + true_sizes.prod(dim=1) - shared)
    errors = binary_cross_entropy_with_logits(logits, overlaps, reduction="none")
    weights = _gaussian_label(offsets, boxes, BOX_SIGMA_CELLS)
    return (errors * weights * present[:, None, None]).sum() / len(boxes)


def _to_target(offsets: Tensor, like: Tensor) -> Tensor:
    """Return (batch, 2, cells, cells): the way from each cell to the target."""
    steps = torch.arange(like.shape[-1], device=like.device) - (like.shape[-1] - 1) / 2
    return offsets[..., None, None] - torch.stack(torch.meshgrid(steps, steps, indexing="xy"))


def _gaussian_label(offsets: Tensor, like: Tensor, sigma: float) -> Tensor:
    """Return (batch, cells, cells) weights around the target, which sum to 1."""
    distances = _to_target(offsets, like).square().sum(dim=1)
    return (-distances / (2 * sigma**2)).flatten(1).softmax(dim=1).view_as(distances)
