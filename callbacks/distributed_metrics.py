"""More figures of a validation or a test, over all ranks."""

from typing import Any, Protocol, runtime_checkable

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from .code_counts import CodeCounts


@runtime_checkable
class MatchesPoints(Protocol):
    match_radius_px: float


class DistributedMetrics(Callback):
    def __init__(self, radius: float = 5.0) -> None:
        """Adds the codebook's use and perplexity, from all ranks' counts, to the module's own figures.

        Args:
            radius: A detection within this many working pixels of a vehicle may match it.
        """
        self.radius = radius

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if isinstance(pl_module, MatchesPoints):
            pl_module.match_radius_px = self.radius

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._code_counts = CodeCounts(pl_module)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._code_counts.add(outputs)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (counts := self._code_counts.over_all_ranks()) is None:
            return
        split = "test" if trainer.testing else "val"
        logged = {f"{split}/{name}": value for name, value in codebook_metrics(counts).items()}
        # Every rank has the same figures already, and the maximum leaves them exact.
        pl_module.log_dict(logged, sync_dist=True, reduce_fx="max")

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end


def codebook_metrics(counts: Tensor) -> dict[str, float]:
    """Return the share of codes in use, and how many equally used codes that amounts to in each group."""
    shares = counts.double() / counts.sum(dim=1, keepdim=True).clamp(min=1)
    perplexity = torch.special.entr(shares).sum(dim=1).exp().mean()
    return {"codebook_use": float((counts > 0).double().mean()), "perplexity": float(perplexity)}
