"""Holding the codebook still."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch.optim import Optimizer

from wamitrack.networks.codebook import Codebook


class FreezeCodebook(Callback):
    def __init__(self, from_step: int | None = 0) -> None:
        """Once `from_step` steps are done, the codebook does not change by a bit.

        Args:
            from_step: 0 freezes it from the start, and null never does.
        """
        self.from_step = from_step

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        for codebook in _codebooks(pl_module):
            codebook.frozen = self.from_step is not None and trainer.global_step >= self.from_step

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, optimizer: Optimizer
    ) -> None:
        # DDP crashes if `requires_grad` changes under it. Adam passes over a parameter with no
        # gradient, momentum and weight decay included.
        for codebook in _codebooks(pl_module):
            if codebook.frozen:
                codebook.codes.grad = None


def _codebooks(module: LightningModule) -> list[Codebook]:
    return [layer for layer in module.modules() if isinstance(layer, Codebook)]
