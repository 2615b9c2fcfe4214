"""What every training stage shares: the optimiser, step seeds, and self-describing checkpoints."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from wamitrack.evaluation.validation import Panel, ValidationOutput
from wamitrack.model_files.folder import FORMAT_VERSION
from wamitrack.model_files.weights import CHECKPOINT_KEY, StageWeights, misfit, read_weights

from .muon import MuonAdamW, suits_muon

WARMUP_SHARE = 0.04
FINAL_LR_SHARE = 0.01


@runtime_checkable
class KnowsProvenance(Protocol):
    def provenance(self) -> dict[str, Any]: ...


class StageModule(LightningModule, ABC):
    stage: str
    network: Any
    measures: tuple[str, ...] = ()
    """Which of `regions`, `code_counts` and `boxes` its evidence holds."""

    def __init__(
        self,
        lr: float = 2e-3,
        optimiser: Literal["muon", "adam"] = "muon",
        weight_decay: float = 0.03,
        schedule: Literal["cosine", "constant"] = "cosine",
        init: str | None = None,
    ) -> None:
        """
        Args:
            lr: The highest learning rate.
            optimiser: `muon` steps hidden layers by Muon, and the rest by Adam.
            weight_decay: Decoupled weight decay, on matrices and kernels.
            schedule: `cosine` warms up and then decays over `trainer.max_steps`.
            init: Weights to start from, which then set the architecture too: a run, a model
                folder, a checkpoint or `shipped`.
        """
        super().__init__()
        self.lr, self.weight_decay, self.schedule = lr, weight_decay, schedule
        self.muon = optimiser == "muon"
        self.inherited: list[str] = []
        self.initial = self.read(init, self.stage) if init else None

    @property
    @abstractmethod
    def sample_spec(self) -> Any:
        """What the DataModule is to make."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Return the `loss` to descend, and any terms of it to log."""

    @abstractmethod
    def evidence(self, batch: Any) -> ValidationOutput: ...

    @abstractmethod
    def figures(self, batch: Any) -> dict[str, list[list[Panel]]]:
        """Return named figures of a validation batch, each as rows of panels."""

    def settings(self) -> dict[str, Any]:
        """Return what is needed to rebuild and use the network, as JSON would hold it."""
        return {"architecture": asdict(self.network.architecture)}

    def lr_share(self, name: str) -> float:
        """Return the share of `lr` at which the named parameter learns."""
        return 1.0

    def read(self, source: str, stage: str) -> StageWeights:
        """Read weights to build on, and remember what they were trained on."""
        weights = read_weights(source, stage)
        self.inherited += weights.settings.get("trained_on", [])
        return weights

    def adopt(self, network: nn.Module) -> None:
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):  # a sixth faster on a CPU, and what tensor cores want
                layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = network.train()

    def global_mean(self, count: Tensor) -> Tensor:
        """Return a count's mean over the ranks, so that a loss is the same on any number of them."""
        return self.trainer.strategy.reduce(count.float(), reduce_op="mean")

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Checkpoints hold no random state, so each step draws from a seed of its own.
        seed = [int(os.environ.get("PL_GLOBAL_SEED", 0)), batch_idx, self.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        losses = self.losses(batch)
        if (self.global_step + 1) % self.trainer.log_every_n_steps == 0 or not self.global_step:  # type: ignore[attr-defined]
            logged = {f"train/{name}": value.detach() for name, value in losses.items()}
            self.log_dict(logged, sync_dist=True, batch_size=1)
            self.log_dict(
                {"train/lr": self.trainer.optimizers[0].param_groups[0]["lr"], "step": self.global_step + 1.0}
            )
        return losses["loss"]

    def validation_step(self, batch: Any, batch_idx: int) -> Any:
        return None if batch is None else self.evidence(batch)

    def test_step(self, batch: Any, batch_idx: int) -> Any:
        return self.validation_step(batch, batch_idx)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        alike: dict[tuple[float, float, bool], list[Tensor]] = {}
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                is_kernel, share = weight.ndim > 1 and name.endswith("weight"), self.lr_share(name)
                # Layers that are only being fine-tuned were trained by Adam, and stay with it.
                muon = self.muon and is_kernel and share == 1 and suits_muon(weight)
                alike.setdefault((self.lr * share, self.weight_decay * is_kernel, muon), []).append(weight)
        groups = [
            {"params": weights, "lr": lr, "weight_decay": decay, "muon": muon}
            for (lr, decay, muon), weights in sorted(alike.items(), reverse=True)
        ]
        optimiser = MuonAdamW(groups, self.lr, foreach=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: self._schedule_at(step))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _schedule_at(self, step: int) -> float:
        if self.schedule == "constant":
            return 1.0
        steps = self.trainer.max_steps
        decay = FINAL_LR_SHARE + (1 - FINAL_LR_SHARE) * (1 + math.cos(math.pi * step / steps)) / 2
        return min((step + 1) / (WARMUP_SHARE * steps), 1) * decay

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().load_state_dict(*arguments, **options)
        except RuntimeError as error:
            raise misfit(self.stage, error) from error

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        data = getattr(self.trainer, "datamodule", None)
        settings = self.settings() | (data.provenance() if isinstance(data, KnowsProvenance) else {})
        settings["trained_on"] = sorted({*self.inherited, *settings.get("trained_on", [])})
        checkpoint[CHECKPOINT_KEY] = {
            "format_version": FORMAT_VERSION,
            "stage": self.stage,
            "settings": settings,
        }


def as_array(tensor: Tensor) -> Any:
    return (tensor.float() if tensor.is_floating_point() else tensor).detach().cpu().numpy()
