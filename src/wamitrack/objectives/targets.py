"""The heatmaps that the networks learn to draw."""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from wamitrack.objectives.batches import ClipBatch, Points

# A vehicle's Gaussian ends where the vehicle does, three sigmas from its centre.
SIGMAS_PER_LENGTH = 6
# A narrower Gaussian would be a lone pixel, and a label one pixel off would be all wrong.
LEAST_SIGMA_PX = 1.0
# A Gaussian is drawn out to this many sigmas, where it has fallen to 1%.
REACH_SIGMAS = 3
# A soft target's sigmas, as shares of its vehicle's length and width.
SOFT_SIGMA_SHARES = (0.19, 0.28)


class KeypointTargets(NamedTuple):
    heatmaps: Tensor
    """(images, 2, size, size): moving, then stationary."""
    weights: Tensor
    """The same shape: 0 where the truth is not known."""


def sigmas(points: Points) -> Tensor:
    return (points.length_px / SIGMAS_PER_LENGTH).clamp(min=LEAST_SIGMA_PX)


def draw_gaussians(
    image: Tensor,
    xy: Tensor,
    sigma: Tensor,
    shape: torch.Size,
    combine: Literal["sum", "amax"],
    angle: Tensor | None = None,
) -> Tensor:
    """Return (images, height, width) maps with a Gaussian for each point.

    With an `angle` for each, `sigma` is (n, 2): along it and across it. Those and summed Gaussians are
    exact. Round ones that are combined by maximum have their nearest pixel raised to 1.
    """
    canvas = xy.new_zeros(shape)
    if not len(xy):
        return canvas
    reach = min(math.ceil(REACH_SIGMAS * float(sigma.max())), max(shape[1:]))
    pixels = xy.round().long()[..., None] + torch.arange(-reach, reach + 1, device=xy.device)
    offsets = pixels - xy[..., None]
    if angle is None:
        distances = offsets / sigma[:, None, None]
        profiles = torch.exp(-0.5 * distances**2) * (distances.abs() <= REACH_SIGMAS)
        values = profiles[:, 1, :, None] * profiles[:, 0, None, :]
        if combine == "amax":
            values[:, reach, reach] = 1
    else:
        right, down = offsets[:, 0, None, :], offsets[:, 1, :, None]
        sin, cos = angle.deg2rad().sin()[:, None, None], angle.deg2rad().cos()[:, None, None]
        along = (right * sin - down * cos) / sigma[:, 0, None, None]
        across = (right * cos + down * sin) / sigma[:, 1, None, None]
        squares = along.square() + across.square()
        values = torch.exp(-0.5 * squares.clamp(max=REACH_SIGMAS**2)) * (squares <= REACH_SIGMAS**2)
    x, y = pixels[:, 0, None, :], pixels[:, 1, :, None]
    inside = (x >= 0) & (x < shape[2]) & (y >= 0) & (y < shape[1]) & (values > 0)
    places = (image[:, None, None] * shape[1] + y) * shape[2] + x
    return canvas.view(-1).scatter_reduce_(0, places[inside], values[inside], combine).view(shape)


def _soft_gaussians(points: Points, shape: torch.Size) -> Tensor:
    """Each has its vehicle's shape, or is round where that is not known."""
    sigma, angle = sigmas(points)[:, None].expand(-1, 2), torch.zeros_like(points.length_px)
    if points.sizes is not None:
        shaped = (points.sizes[:, :2] * sigma.new_tensor(SOFT_SIGMA_SHARES)).clamp(min=LEAST_SIGMA_PX)
        sigma, angle = torch.where(shaped.isnan(), sigma, shaped), points.sizes[:, 2].nan_to_num()
    return draw_gaussians(points.image, points.xy, sigma, shape, "amax", angle)


def keypoint_targets(batch: ClipBatch, unlabelled_weight: float = 0.0, soft: bool = False) -> KeypointTargets:
    """`soft` targets are for the quality focal loss, and need no pixel that is exactly 1."""

    def draw(points: Points, spread: float = 1) -> Tensor:
        return draw_gaussians(points.image, points.xy, sigmas(points) * spread, batch.valid.shape, "amax")

    sure = batch.points.where(~batch.points.doubtful)
    states = sure.where(sure.moving), sure.where(~sure.moving)
    heatmaps = torch.stack(
        [_soft_gaussians(each, batch.valid.shape) if soft else draw(each) for each in states], dim=1
    )
    known = batch.valid & (draw(batch.points.where(batch.points.doubtful), spread=1.5) < 0.1)
    # Elsewhere an unlabelled parked car may stand, but not right on top of a labelled vehicle.
    stationary_known = known & (batch.fully_labelled | (heatmaps.amax(dim=1) > 0))
    peaks = (heatmaps == 1) & batch.valid[:, None]
    weights = (torch.stack([known, stationary_known], dim=1) | peaks).float()
    return KeypointTargets(heatmaps, weights.maximum(known[:, None] * unlabelled_weight))


def density_targets(points: Points, shape: torch.Size, stride: int, sigma_cells: float) -> Tensor:
    """Return summed Gaussians on a coarse grid, in units of one normalised Gaussian's peak."""
    cells = (points.xy + 0.5) / stride - 0.5
    return draw_gaussians(points.image, cells, torch.full_like(points.length_px, sigma_cells), shape, "sum")
