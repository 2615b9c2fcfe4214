"""Muon (Jordan et al. 2024) for convolutions too; torch's own takes matrices alone."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Nesterov momentum, as published.
MOMENTUM = 0.95
# The published coefficients of the quintic Newton-Schulz iteration.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
# This many of its steps bring singular values near enough to 1.
ITERATIONS = 5
# Updates are scaled to the size of Adam's, so that one learning rate serves both (Liu et al. 2025).
ADAM_RMS = 0.2
# Thinner layers (depthwise kernels, and each network's last) are better left to Adam.
THINNEST = 12
# Elements. Up to this size, a matrix costs a GPU less than the call that handles it.
SMALL_ON_A_GPU = 2**17


def suits_muon(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[0], weight[0].numel()) >= THINNEST and weight.shape[1] > 1


class MuonAdamW(torch.optim.AdamW):
    """AdamW, except that groups marked `muon` step along their orthogonalised momentum."""

    orthogonalise_in: torch.dtype | None = None
    """A narrower type than the weights' is several times quicker, and exact enough for a direction."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        taken = []
        with torch.no_grad():
            for group in (group for group in self.param_groups if group["muon"]):
                for weights in _stacks([weight for weight in group["params"] if weight.grad is not None]):
                    self._muon_step(weights, group["lr"], group["weight_decay"])
                    for weight in weights:
                        taken.append((weight, weight.grad))
                        weight.grad = None  # so that AdamW passes over it
        super().step()
        for weight, gradient in taken:
            weight.grad = gradient
        return loss

    def _muon_step(self, weights: list[Tensor], lr: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW expects a `step` in every state that it loads
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        updates = orthogonalised([direction.flatten(1).to(self.orthogonalise_in) for direction in ahead])
        torch._foreach_mul_(weights, 1 - lr * decay)
        for weight, update in zip(weights, updates, strict=True):
            weight.add_(update.view_as(weight), alpha=-lr * ADAM_RMS * math.sqrt(max(update.shape)))


def orthogonalised(matrices: list[Tensor]) -> list[Tensor]:
    """Bring all singular values near to 1. The matrices go as one stack, whose padding stays 0."""
    rows, columns = (max(side(matrix.shape) for matrix in matrices) for side in (min, max))
    x = matrices[0].new_zeros(len(matrices), rows, columns)
    for place, matrix in zip(_places(x, matrices), matrices, strict=True):
        place.copy_(matrix)
    x /= torch.linalg.matrix_norm(x, keepdim=True).clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return _places(x, matrices)


def _places(stack: Tensor, matrices: list[Tensor]) -> list[Tensor]:
    """Return each matrix's part of a stack, in which the tall ones lie on their sides."""
    return [
        (layer.T if height > width else layer)[:height, :width]
        for layer, (height, width) in zip(stack, (matrix.shape for matrix in matrices), strict=True)
    ]


def _stacks(weights: list[Tensor]) -> list[list[Tensor]]:
    """A GPU pays for each call, so it takes all small matrices at once. A CPU would pay for the padding."""
    stacks: dict[object, list[Tensor]] = {}
    for weight in weights:
        is_small = weight.is_cuda and weight.numel() <= SMALL_ON_A_GPU
        stacks.setdefault(None if is_small else weight.shape, []).append(weight)
    return list(stacks.values())
