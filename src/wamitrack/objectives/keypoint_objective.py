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
from wamitrack.objectives.targets import KeypointTargets, keypoint_targets

HeatmapLoss = Literal["focal", "quality_focal", "cross_entropy"]
HEATMAP_LOSSES = {
    "focal": focal_loss,
    "quality_focal": quality_focal_loss,
    "cross_entropy": cross_entropy_loss,
}
# Soft targets are counted in vehicles of this many pixels, which gives their loss the focal loss's size.
SOFT_VEHICLE_PX = 4.0
# The quality focal loss draws all scores towards a half. It is given the logits over this, so that the
# network's own are spread as probabilities are.
SOFT_TEMPERATURE = 2.0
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

    def of_clips(self, maps: Maps, batch: ClipBatch, with_shape: bool) -> dict[str, LossSum]:
        logits = self._logits(maps)
        targets, weights = self._targets(batch)
        weights = weights * weights.new_tensor([1, self.stationary_weight])[:, None, None]
        vehicles, shape = self._count(targets, weights), logits.new_zeros(())
        if with_shape:
            moving = batch.points.where(batch.points.moving & ~batch.points.doubtful)
            shape = shape_prior(logits[:, 0].sigmoid(), moving, self.object_threshold, self.largest_diameter)
        heatmap = HEATMAP_LOSSES[self.loss](logits, targets, weights)
        sums = {"heatmap": LossSum(heatmap, vehicles), "shape": LossSum(shape, vehicles)}
        return sums if maps.sizes is None else sums | {"size": LossSum(*size_loss(maps.sizes, batch.points))}

    def of_detail(self, maps: Maps, batch: ClipBatch) -> dict[str, LossSum]:
        """`batch` holds the clips that have detail, and no others.

        Where parked vehicles have no labels, only the product of the two is taught: that nothing moves.
        """
        assert maps.sizes is not None
        vehicle, moves = self._logits(maps).unbind(dim=1)
        log_moving = (logsigmoid(vehicle) + logsigmoid(moves)).clamp(max=-1e-6)
        logits = torch.stack([log_moving - (-log_moving.expm1()).log(), vehicle], dim=1)
        states, weights = self._targets(batch)
        targets = torch.stack([states[:, 0], states.amax(dim=1)], dim=1)
        is_moving = (states[:, 0] > states[:, 1]).float()
        state = binary_cross_entropy_with_logits(
            moves, is_moving, targets[:, 1] * weights[:, 0], reduction="sum"
        )
        total = HEATMAP_LOSSES[self.loss](logits, targets, weights) + STATE_WEIGHT * state
        return {
            "detail_heatmap": LossSum(total, self._count(targets, weights)),
            "detail_size": LossSum(*size_loss(maps.sizes, batch.points)),
        }

    def _logits(self, maps: Maps) -> Tensor:
        return maps.logits.float() / (SOFT_TEMPERATURE if self.loss == "quality_focal" else 1)

    def _targets(self, batch: ClipBatch) -> KeypointTargets:
        return keypoint_targets(batch, self.unlabelled_weight, soft=self.loss == "quality_focal")

    def _count(self, targets: Tensor, weights: Tensor) -> Tensor:
        return torch.sum(
            (targets / SOFT_VEHICLE_PX if self.loss == "quality_focal" else targets == 1) * weights
        )
