"""What every training stage shares: the optimiser, step seeds, scores and self-describing checkpoints."""

import itertools
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any, Literal, Self, TypeVar

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.trainer.states import TrainerFn
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from wamitrack.errors import InputError
from wamitrack.evaluation.figures import Example
from wamitrack.evaluation.validation import ValidationOutput
from wamitrack.model_files.folder import FORMAT_VERSION, kind_of
from wamitrack.model_files.weights import (
    CHECKPOINT_KEY,
    StageWeights,
    as_plain_data,
    mismatch_error,
    read_checkpoint,
    read_weights,
)

from .loaders import as_list, check_samples, check_scale, provenance_of
from .muon import MuonAdamW, suits_muon
from .scores import MeanLoss, SumMetric

# The learning rate rises over this share of the steps.
WARMUP_SHARE = 0.04
# But over no more than this many: a Trainer with no limit has 1,000 epochs, and is stopped long before.
MOST_WARMUP_STEPS = 600
# The cosine ends at this share of the highest learning rate.
FINAL_LR_SHARE = 0.01
# How a detector prepares frames, for one trained on a loader that does not say: as they come.
FRAMES_AS_GIVEN = {"working_gsd": None, "detail_gsd": None, "refine_registration": True}

Options = TypeVar("Options")

_restored: ContextVar[StageWeights | None] = ContextVar("restored", default=None)


@contextmanager
def restoring(weights: StageWeights | None) -> Iterator[None]:
    """A module built in here takes its network from these weights, and opens none that its arguments name."""
    token = _restored.set(weights)
    try:
        yield
    finally:
        _restored.reset(token)


class StageModule(LightningModule, ABC):
    stage: str
    network: Any
    figure_name: str
    batch_types: tuple[type, ...]
    """What it trains and validates on."""

    def __init__(
        self,
        lr: float = 2e-3,
        optimiser: Literal["muon", "adam"] = "muon",
        weight_decay: float = 0.03,
        schedule: Literal["cosine", "constant"] = "cosine",
        init: str | Path | None = None,
    ) -> None:
        """
        Args:
            lr: The highest learning rate.
            optimiser: `muon` steps hidden layers by Muon, and the rest by Adam.
            weight_decay: Decoupled weight decay, on matrices and kernels.
            schedule: `cosine` warms up, and then decays until the trainer's last step.
            init: Weights to start from, which then set the architecture too: a run, a model
                folder, a checkpoint or `shipped`.
        """
        super().__init__()
        self.save_hyperparameters()
        require_choice("optimiser", optimiser, "muon", "adam")
        require_choice("schedule", schedule, "cosine", "constant")
        self.lr = float(lr)
        self.weight_decay = float(weight_decay)
        self.schedule = schedule
        self.muon = optimiser == "muon"
        self.is_restored = _restored.get() is not None
        self.initial = _restored.get() or (read_weights(init, self.stage) if init else None)
        self.trained_on: set[str] = set()
        self.frame_preparation: dict[str, Any] = {}
        """The keys of `FRAMES_AS_GIVEN`, as the weights were trained, once they are."""
        self._recall_training(self.initial.settings if self.initial else {})
        self._training_on: list[str] = []
        self._scores: list[list[SumMetric]] = []
        self._random_state = torch.get_rng_state()
        self.register_state_dict_post_hook(_store_learned)
        self.register_load_state_dict_pre_hook(_load_learned)

    @property
    def lr(self) -> float:
        """Kept among the hyperparameters, so that it may be changed in either place."""
        return float(self.hparams["lr"])

    @lr.setter
    def lr(self, value: float) -> None:
        self.hparams["lr"] = float(value)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path | IO[bytes], *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, from the checkpoint alone: the runs that it was built on need not exist."""
        weights = StageWeights.of(read_checkpoint(checkpoint_path))
        kwargs = cls.stage_arguments(weights, checkpoint_path) | kwargs
        with restoring(weights):
            return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    @classmethod
    def stage_arguments(cls, weights: StageWeights, source: object) -> dict[str, Any]:
        """Return the arguments that make this class the weights' stage; raise if none do."""
        weights.require_stage(cls.stage, source)
        return {}

    @property
    @abstractmethod
    def sample_spec(self) -> Any:
        """What the DataModule is to make."""

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Return the `loss` to descend, and any terms of it to log."""

    @abstractmethod
    def validation_output(self, batch: Any) -> ValidationOutput: ...

    @abstractmethod
    def examples(self, batch: Any) -> list[Example]:
        """Return the samples of a validation batch, each able to draw itself as a row of the figure."""

    def scores(self) -> list[SumMetric]:
        """Return new metrics for one validation or test."""
        return [MeanLoss()]

    def settings(self) -> dict[str, Any]:
        """Return what is needed to rebuild and use the network."""
        return {"architecture": asdict(self.network.architecture)}

    def learned(self) -> dict[str, Any]:
        """Return what training has settled beside the weights."""
        return self.frame_preparation | {"trained_on": sorted(self.trained_on)}

    def recall(self, learned: Mapping[str, Any]) -> None:
        """Take up what `learned` returned, for weights that are being loaded."""
        self._recall_training(learned)

    def _recall_training(self, settings: Mapping[str, Any]) -> None:
        self.trained_on.update(settings.get("trained_on", []))
        self.frame_preparation |= {name: settings[name] for name in FRAMES_AS_GIVEN if name in settings}

    def lr_share(self, name: str) -> float:
        """Return the share of `lr` at which the named parameter learns."""
        return 1.0

    def initial_setting(self, name: str, default: Any) -> Any:
        """Return a setting that came with the initial weights, if any did."""
        return self.initial.settings.get(name, default) if self.initial else default

    def read_upstream(self, source: str | Path, stage: str) -> Any:
        """Return an earlier stage's network, and remember what it was trained on."""
        weights = read_weights(source, stage)
        self.trained_on.update(weights.settings.get("trained_on", []))
        return weights.network()

    def adopt(self, network: nn.Module) -> None:
        """Take this as the network to train, and put its real sizes among the hyperparameters."""
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):  # a sixth faster on a CPU, and what tensor cores want
                layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = network.train()
        self.save_hyperparameters(as_plain_data({**self.hparams, **self.network_arguments()}))

    def network_arguments(self) -> dict[str, Any]:
        """Return the arguments that describe the network as it was built."""
        return {
            name: getattr(self.network, name) for name in ("architecture", "encoding") if name in self.hparams
        }

    def global_mean(self, values: Tensor) -> Tensor:
        """Return the mean over the ranks, so that a loss is the same on any number of them."""
        values = values.float()
        if not torch.distributed.is_initialized():
            return values
        return self.trainer.strategy.reduce(values, reduce_op="mean")

    def on_train_start(self) -> None:
        check_samples(self.trainer.train_dataloader, self.sample_spec)
        provenance = provenance_of(self.trainer)
        self._training_on = provenance.get("trained_on", [])
        self._recall_training(provenance | {"trained_on": []})  # those count from the first batch
        self._random_state = torch.get_rng_state()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Checkpoints hold no random state, so each batch draws from a seed of its own.
        seed = [
            int(os.environ.get("PL_GLOBAL_SEED", 0)),
            self.trainer.fit_loop.total_batch_idx,
            self.global_rank,
        ]
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        self.trained_on.update(self._training_on)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        losses = self.losses(self._checked(batch))
        means = self.global_mean(torch.stack([value.detach().float() for value in losses.values()]))
        for name, mean in zip(losses, means, strict=True):
            self.log(f"train/{name}", mean, prog_bar=name == "loss", batch_size=1)
        self.log("train/lr", self.trainer.optimizers[0].param_groups[0]["lr"], batch_size=1)
        # Loggers count the steps done, as checkpoints do, in place of the steps done before this one.
        self.log("step", self.global_step + 1.0, batch_size=1)
        return losses["loss"]

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.global_step == self.trainer.estimated_stepping_batches:
            self.trainer.should_stop = True  # makes Lightning validate, also in mid-epoch

    def on_train_end(self) -> None:
        # Else every fit of one length would leave the same state, and the next models would all be alike.
        torch.set_rng_state(self._random_state)

    def on_validation_epoch_start(self) -> None:
        trainer = self.trainer
        loaders = as_list(trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders)
        check_samples(loaders, self.sample_spec)
        if trainer.state.fn != TrainerFn.FITTING:
            check_scale(loaders, self.frame_preparation)
        self._scores = [self.scores() for _ in loaders]
        if self.device.type == "cuda":  # NCCL reduces nothing else
            for score in itertools.chain(*self._scores):
                score.to(self.device)

    def validation_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Any:
        is_idle = isinstance(batch, tuple | list) and not batch  # a rank may have run out of batches
        output = None if is_idle else self.validation_output(self._checked(batch))
        for score in self._scores[dataloader_idx]:
            score.update(output)
        return output

    def on_validation_epoch_end(self) -> None:
        self.log_metrics(
            [
                {name: value for score in scores for name, value in score.compute().items()}
                for scores in self._scores
            ]
        )

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Any:
        return self.validation_step(batch, batch_idx, dataloader_idx)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def on_predict_start(self) -> None:
        check_samples(self.trainer.predict_dataloaders, self.sample_spec)
        check_scale(self.trainer.predict_dataloaders, self.frame_preparation)

    def log_metrics(self, by_loader: list[dict[str, float]]) -> None:
        """Log a validation's or a test's figures, which must be the same on every rank."""
        split = "test" if self.trainer.testing else "val"
        # The maximum over the ranks leaves them exact. They are floats, which Lightning puts on the
        # device, where NCCL needs them.
        exact: dict[str, Any] = {"sync_dist": True, "reduce_fx": "max"}
        for index, metrics in enumerate(by_loader):
            suffix = f"/dataloader_idx_{index}" if len(by_loader) > 1 else ""
            for name, value in metrics.items():
                self.log(f"{split}/{name}{suffix}", value, name == "loss", add_dataloader_idx=False, **exact)
        if self.trainer.state.fn == TrainerFn.FITTING:
            self.log("step", float(self.global_step), **exact)

    def _checked(self, batch: Any) -> Any:
        if not isinstance(batch, self.batch_types):
            raise InputError(
                f"{type(self).__name__} takes a {self.batch_types[0].__name__}, not a {type(batch).__name__};"
                " give your DataLoader a collate_fn that makes one (see wamitrack.objectives.batches)"
            )
        return batch

    def build_optimizer(self) -> torch.optim.Optimizer:
        alike: dict[tuple[float, float, bool], list[Tensor]] = {}
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                is_kernel = weight.ndim > 1 and name.endswith("weight")
                share = self.lr_share(name)
                # Layers that are only being fine-tuned were trained by Adam, and stay with it.
                muon = self.muon and is_kernel and share == 1 and suits_muon(weight)
                alike.setdefault((self.lr * share, self.weight_decay * is_kernel, muon), []).append(weight)
        groups = [
            {"params": weights, "lr": lr, "weight_decay": decay, "muon": muon}
            for (lr, decay, muon), weights in sorted(alike.items(), reverse=True)
        ]
        optimiser = MuonAdamW(groups, self.lr, foreach=True)
        if self._trainer is not None and self.trainer.precision == "bf16-mixed":
            optimiser.orthogonalise_in = torch.bfloat16
        return optimiser

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimiser = self.build_optimizer()
        steps = self.trainer.estimated_stepping_batches if self.schedule == "cosine" else math.inf
        # OneCycleLR stores its length and raises past it, so a run could not be extended. It also needs
        # a length, and cannot load the schedule of a checkpoint that was written before.
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: warm_cosine(step, steps))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def load_state_dict(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().load_state_dict(*arguments, **options)
        except RuntimeError as error:
            raise mismatch_error(self.stage, error) from error

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assumed = FRAMES_AS_GIVEN if kind_of(self.stage) == "detector" else {}
        checkpoint[CHECKPOINT_KEY] = {
            "format_version": FORMAT_VERSION,
            "stage": self.stage,
            "settings": as_plain_data(self.settings() | assumed | self.learned()),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Format 1 had no detail, whatever the weights that this module was built from have.
        assumed = {"detail_gsd": None} if kind_of(self.stage) == "detector" else {}
        self.recall(assumed | StageWeights.of(checkpoint).settings)


def _store_learned(module: StageModule, state: Any, prefix: str, metadata: dict[str, Any]) -> None:
    """Only the state dict comes back from spawned ranks, so its metadata carries the threshold and scale."""
    metadata[CHECKPOINT_KEY] = as_plain_data(module.learned())


def _load_learned(module: StageModule, state: Any, prefix: str, metadata: dict[str, Any], *_: Any) -> None:
    if CHECKPOINT_KEY in metadata:
        module.recall(metadata[CHECKPOINT_KEY])


def warm_cosine(step: int, steps: float) -> float:
    """Return the share of the highest learning rate; 1 throughout a run whose length is not known."""
    if not 0 < steps < math.inf:
        return 1.0
    cosine = (1 + math.cos(math.pi * min(step, steps) / steps)) / 2
    warmed = min((step + 1) / min(WARMUP_SHARE * steps, MOST_WARMUP_STEPS), 1)
    return warmed * (FINAL_LR_SHARE + (1 - FINAL_LR_SHARE) * cosine)


def require_choice(name: str, given: str, *choices: str) -> None:
    if given not in choices:
        raise InputError(f"{name} must be {' or '.join(choices)}, not {given!r}")


def options_of(kind: type[Options], given: Options | Mapping[str, Any] | None) -> Options:
    """Return a dataclass of options, given as one, as the dict that hyperparameters hold, or not at all."""
    return given if isinstance(given, kind) else kind(**(given or {}))  # type: ignore[arg-type]


def as_array(tensor: Tensor) -> Any:
    return (tensor.float() if tensor.is_floating_point() else tensor).detach().cpu().numpy()
