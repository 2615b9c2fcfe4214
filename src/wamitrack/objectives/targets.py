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


class KeypointTargets(NamedTuple):
    heatmaps: Tensor
    """(images, 2, size, size): moving, then stationary. Each vehicle's nearest pixel is exactly 1."""
    weights: Tensor
    """The same shape: 0 where the truth is not known."""


def sigmas(points: Points) -> Tensor:
    return (points.length_px / SIGMAS_PER_LENGTH).clamp(min=LEAST_SIGMA_PX)


def draw_gaussians(
    image: Tensor, xy: Tensor, sigma: Tensor, shape: torch.Size, combine: Literal["sum", "amax"]
) -> Tensor:
    """Return (images, height, width) maps with a Gaussian for each point.

    Summed Gaussians are exact. Those combined by maximum have their nearest pixel raised to 1.
    """
    canvas = xy.new_zeros(shape)
    if not len(xy):
        return canvas
    reach = math.ceil(REACH_SIGMAS * float(sigma.max()))
    pixels = xy.round().long()[..., None] + torch.arange(-reach, reach + 1, device=xy.device)
    distances = (pixels - xy[..., None]) / sigma[:, None, None]
    profiles = torch.exp(-0.5 * distances**2) * (distances.abs() <= REACH_SIGMAS)
    values = profiles[:, 1, :, None] * profiles[:, 0, None, :]
    if combine == "amax":
        values[:, reach, reach] = 1
    x, y = pixels[:, 0, None, :], pixels[:, 1, :, None]
    inside = (x >= 0) & (x < shape[2]) & (y >= 0) & (y < shape[1])
    places = (image[:, None, None] * shape[1] + y) * shape[2] + x
    return canvas.view(-1).scatter_reduce_(0, places[inside], values[inside], combine).view(shape)


def keypoint_targets(batch: ClipBatch, unlabelled_weight: float = 0.0) -> KeypointTargets:
    def draw(points: Points, spread: float = 1) -> Tensor:
        return draw_gaussians(points.image, points.xy, sigmas(points) * spread, batch.valid.shape, "amax")

    sure = batch.points.where(~batch.points.doubtful)
    moving = draw(sure.where(sure.moving))
    stationary = draw(sure.where(~sure.moving))
    heatmaps = torch.stack([moving, stationary], dim=1)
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
