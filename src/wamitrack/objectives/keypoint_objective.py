"""What the keypoint network descends: its heatmap losses, the shape prior and the size loss, as sums."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from wamitrack.networks.heads import Maps
from wamitrack.objectives.batches import ClipBatch
from wamitrack.objectives.keypoint_losses import (
    cross_entropy_loss,
    focal_loss,
    quality_focal_loss,
    shape_prior,
)
from wamitrack.objectives.size_losses import size_loss
from wamitrack.objectives.targets import keypoint_targets

HeatmapLoss = Literal["focal", "cross_entropy"]
HEATMAP_LOSSES = {"focal": focal_loss, "cross_entropy": cross_entropy_loss}
# Soft targets are counted in vehicles of this many pixels, which gives their loss the focal loss's size.
SOFT_VEHICLE_PX = 4.0
# The quality focal loss draws all scores towards a half, so it is given the logits over this.
SOFT_TEMPERATURE = 2.0
# Its even odds are put at this logit, a score of 0.25, where the focal loss has its own. So one threshold
# serves the detail branch and the head.
EVEN_ODDS_LOGIT = -1.1
# Weight of the detail branch's choice between moving and stationary, on a vehicle's own pixels.
STATE_WEIGHT = 0.1


class LossSum(NamedTuple):
    total: Tensor
    vehicles: Tensor
    """What to divide it by, once the ranks have pooled theirs."""


@dataclass(frozen=True)
class KeypointObjective:
    """The fields are `KeypointTransformer`'s arguments of the same names."""

    loss: HeatmapLoss
    object_threshold: float
    largest_diameter: int
    stationary_weight: float
    unlabelled_weight: float

    def of_clips(self, logits: Tensor, batch: ClipBatch, with_shape: bool) -> dict[str, LossSum]:
        logits = logits.float()
        targets, weights = keypoint_targets(batch, self.unlabelled_weight)
        weights = weights * weights.new_tensor([1, self.stationary_weight])[:, None, None]
        vehicles, shape = torch.sum((targets == 1) * weights), logits.new_zeros(())
        if with_shape:
            moving = batch.points.where(batch.points.surely_moving)
            shape = shape_prior(logits[:, 0].sigmoid(), moving, self.object_threshold, self.largest_diameter)
        heatmap = HEATMAP_LOSSES[self.loss](logits, targets, weights)
        return {"heatmap": LossSum(heatmap, vehicles), "shape": LossSum(shape, vehicles)}

    def of_detail(self, maps: Maps, batch: ClipBatch, parked: Tensor | None = None) -> dict[str, LossSum]:
        """`batch` holds the clips that have detail, and no others.

        Where parked vehicles have no labels, only the product of the two is taught: that nothing moves.
        Any `parked`, which are an earlier network's `parked_scores`, stand in for the labels there.
        """
        assert maps.sizes is not None
        vehicle, moves = _as_taught(maps.logits)
        log_moving = (logsigmoid(vehicle) + logsigmoid(moves)).clamp(max=-1e-6)
        logits = torch.stack([log_moving - (-log_moving.expm1()).log(), vehicle], dim=1)
        states, weights = keypoint_targets(batch, self.unlabelled_weight, soft=True)
        targets = torch.stack([states[:, 0], states.amax(dim=1)], dim=1)
        vehicles = torch.sum(targets * weights) / SOFT_VEHICLE_PX
        if parked is not None:
            targets[:, 1] = torch.where(weights[:, 1] < weights[:, 0], parked, targets[:, 1])
            weights[:, 1] = weights.amax(dim=1)
        is_moving = (states[:, 0] > states[:, 1]).float()
        on_vehicles = targets[:, 1] * weights[:, 0]
        state = binary_cross_entropy_with_logits(moves, is_moving, on_vehicles, reduction="sum")
        total = quality_focal_loss(logits, targets, weights) + STATE_WEIGHT * state
        return {
            "detail_heatmap": LossSum(total, vehicles),
            "detail_size": LossSum(*size_loss(maps.sizes, batch.points)),
        }


def parked_scores(logits: Tensor) -> Tensor:
    """Return how sure the detail branch is of a vehicle that stands, on the scale of its targets."""
    vehicle, moves = _as_taught(logits)
    return vehicle.sigmoid() * (2 * (-moves).sigmoid()).clamp(max=1)


def _as_taught(logits: Tensor) -> tuple[Tensor, Tensor]:
    vehicle, moves = logits.float().unbind(dim=1)
    return (vehicle - EVEN_ODDS_LOGIT) / SOFT_TEMPERATURE, moves / SOFT_TEMPERATURE
