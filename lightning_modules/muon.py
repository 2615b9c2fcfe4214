"""Muon (Jordan et al. 2024) for convolutions too; torch's own takes matrices alone."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
# Updates are scaled to the size of Adam's, so that one learning rate serves both (Liu et al. 2025).
ADAM_RMS = 0.2
# Thinner layers (depthwise kernels, and each network's last) are better left to Adam.
THINNEST = 12


def suits_muon(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[0], weight[0].numel()) >= THINNEST and weight.shape[1] > 1


class MuonAdamW(torch.optim.AdamW):
    """AdamW, except that groups marked `muon` step along their orthogonalised momentum."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        taken = []
        with torch.no_grad():
            for group in (group for group in self.param_groups if group["muon"]):
                for weight in (weight for weight in group["params"] if weight.grad is not None):
                    self._muon_step(weight, group["lr"], group["weight_decay"])
                    taken.append((weight, weight.grad))
                    weight.grad = None  # so that AdamW passes over it
        super().step()
        for weight, gradient in taken:
            weight.grad = gradient
        return loss

    def _muon_step(self, weight: Tensor, lr: float, decay: float) -> None:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:  # AdamW expects a `step` in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
        update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
        weight.mul_(1 - lr * decay).add_(
            update.reshape(weight.shape), alpha=-lr * ADAM_RMS * math.sqrt(max(update.shape))
        )


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x
