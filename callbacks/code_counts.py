"""How often each code occurs in a validation or a test."""

from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from wamitrack.networks.codebook import Codebook


class CodeCounts:
    def __init__(self, module: LightningModule) -> None:
        self.module = module
        codebook = next((layer for layer in module.modules() if isinstance(layer, Codebook)), None)
        self._counts = None if codebook is None else torch.zeros(codebook.use.shape, dtype=torch.int64)

    def add(self, output: Any) -> None:
        if self._counts is not None and getattr(output, "code_counts", None) is not None:
            self._counts += torch.from_numpy(output.code_counts)

    def over_all_ranks(self) -> Tensor | None:
        """Return (groups, codes) counts, or None if there is no codebook. Every rank must ask."""
        if self._counts is None:
            return None
        return self.module.trainer.strategy.reduce(self._counts.to(self.module.device), reduce_op="sum").cpu()
