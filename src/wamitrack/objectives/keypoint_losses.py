"""The keypoint losses. Each is a sum, so that ranks can divide by one global count."""

import functools
import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from wamitrack.objectives.batches import Points

# CenterNet's alpha: the power by which easy pixels count for less.
FOCAL_ALPHA = 2
# CenterNet's beta: the power by which the penalty is reduced near a vehicle.
FOCAL_BETA = 4


def focal_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The penalty-reduced focal loss, for targets that are exactly 1 at each vehicle."""
    predicted = logits.sigmoid()
    penalty = (1 - targets).square() ** (FOCAL_BETA // 2)  # squaring is quicker than a general power
    positive = (1 - predicted) ** FOCAL_ALPHA * logsigmoid(logits)
    negative = penalty * predicted**FOCAL_ALPHA * logsigmoid(-logits)
    return -(torch.where(targets == 1, positive, negative) * weights).sum()


def quality_focal_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Li and others' focal loss for soft targets.

    It asks for the whole Gaussian, and not for one pixel of it. So a vehicle whose centre is hard to place,
    such as a bus, scores as high as one whose centre is plain.
    """
    errors = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (errors * (targets - logits.sigmoid()) ** FOCAL_ALPHA * weights).sum()


def cross_entropy_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")


def shape_prior(predicted: Tensor, points: Points, object_threshold: float, diameter_px: int) -> Tensor:
    """Sum |P(p) - P(q)| over each vehicle's pixels p, and the pixels q between p and its centre.

    `predicted` is (images, height, width). A pair counts if both are predicted as object. A
    vehicle's pixels are those within half its length of its centre, and no further than
    `diameter_px` across.
    """
    reach = diameter_px // 2
    centres = points.xy.round().long()
    inside = ((centres >= 0) & (centres < centres.new_tensor(predicted.shape[:0:-1]))).all(dim=1)
    points, centres = points.where(inside), centres[inside]
    steps = torch.arange(2 * reach + 1, device=predicted.device)
    rows = centres[:, 1, None, None] + steps[:, None]
    columns = centres[:, 0, None, None] + steps
    padded = torch.nn.functional.pad(predicted, (reach,) * 4)
    patches = padded[points.image[:, None, None], rows, columns].flatten(1)
    outer, inner, distance = (table.to(predicted.device) for table in _rays(reach))
    p, q = patches[:, outer], patches[:, inner]
    counted = (p > object_threshold) & (q > object_threshold) & (distance <= points.length_px[:, None] / 2)
    return ((p - q).abs() * counted).sum()


@functools.cache
def _rays(reach: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each pair's p and q as indices into a flat patch, and p's distance from the centre."""
    side, pairs = 2 * reach + 1, []
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            steps = max(abs(x), abs(y)) if math.hypot(x, y) <= reach else 0
            for step in range(steps):
                inner = (round(y * step / steps) + reach) * side + round(x * step / steps) + reach
                pairs.append(((y + reach) * side + x + reach, inner, math.hypot(x, y)))
    with torch.inference_mode(False):  # the tables outlive the validation that may first ask for them
        outer, inner_pixels, distance = torch.tensor(pairs).T
        return outer.long(), inner_pixels.long(), distance
