"""`latest.ckpt` and `best.ckpt`, and stopping cleanly when a signal comes."""

import math
import signal
import time
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.trainer.states import TrainerFn

from wamitrack.errors import STOP_SIGNALS, InputError, Stopped

from .loop_position import align_logged_steps, record_between_steps


@runtime_checkable
class GuardsBest(Protocol):
    """A callback with a say in `best.ckpt`."""

    admits_best: bool
    """Whether the weights that were just validated may become the best."""


class Checkpoints(Checkpoint):
    def __init__(
        self, monitor: str = "val/loss", mode: Literal["min", "max"] = "min", every_seconds: float = 60
    ) -> None:
        """Saves between steps, when all of the last step's logging and validation is done.

        Args:
            monitor: The figure that chooses `best.ckpt`.
            mode: Whether a lower or a higher one is better.
            every_seconds: The most work that a kill can lose, beyond the step in hand.
        """
        self.monitor = monitor
        self.every_seconds = every_seconds
        self.sign = 1 if mode == "max" else -1
        self.best = -math.inf
        self._due = math.inf
        self._signal = 0

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._due = time.monotonic() + self.every_seconds
        if not trainer.strategy.broadcast(_path(trainer, "best").is_file()):
            self.best = -math.inf  # the run began from another's checkpoint, and so has no best yet
        # Lightning's own handlers exit with 0, save nothing, and hang if only one rank is signalled.
        for number in STOP_SIGNALS:
            signal.signal(number, self._note_signal)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        align_logged_steps(trainer)
        if batch_idx % trainer.accumulate_grad_batches:
            return
        wishes = torch.tensor([self._signal, time.monotonic() >= self._due], device=pl_module.device)
        stop_signal, due = trainer.strategy.reduce(wishes, reduce_op="max").tolist()
        if stop_signal or due:
            self.save(trainer, "latest")
            self._due = time.monotonic() + self.every_seconds
        if stop_signal:
            raise Stopped(stop_signal, f"saved at step {trainer.global_step}; the same command resumes")

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _require_finite(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != TrainerFn.FITTING or trainer.sanity_checking:
            return
        if self.monitor not in trainer.callback_metrics:
            raise InputError(
                f"Checkpoints monitors {self.monitor}, but the figures are"
                f" {', '.join(trainer.callback_metrics)}"
            )
        # A tie goes to the later weights, which have trained for longer.
        score = self.sign * float(trainer.callback_metrics[self.monitor])
        guards = [each for each in trainer.callbacks if isinstance(each, GuardsBest)]  # type: ignore[attr-defined]
        if score >= self.best and all(guard.admits_best for guard in guards):
            self.best = score
            self.save(trainer, "best")
        self._due = -math.inf

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.save(trainer, "latest")

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        record_between_steps(trainer, checkpoint)
        checkpoint["callbacks"].pop("Timer", None)  # `max_time` is for each sitting, not for the whole run

    def _note_signal(self, number: int, frame: object) -> None:
        self._signal = number

    def save(self, trainer: Trainer, name: str) -> None:
        _require_finite(trainer)
        trainer.save_checkpoint(_path(trainer, name), weights_only=False)


def _path(trainer: Trainer, name: str) -> Path:
    return Path(trainer.default_root_dir) / "checkpoints" / f"{name}.ckpt"


def _require_finite(trainer: Trainer) -> None:
    finite = torch.stack(
        [tensor.isfinite().all() for tensor in trainer.lightning_module.state_dict().values()]
    ).all()
    if not trainer.strategy.reduce_boolean_decision(bool(finite)):
        raise InputError(
            f"{trainer.default_root_dir}: training diverged by step {trainer.global_step}; try a"
            " lower --model.lr"
        )
