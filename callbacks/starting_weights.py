"""Fine-tuning that keeps the weights it began with, unless it finds clearly better ones."""

import sys
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch.distributed as distributed
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.trainer.states import TrainerFn
from tqdm import tqdm

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.evaluation.gains import F1, LOSS, SUCCESS, Gain, Measure
from wamitrack.evaluation.metrics.bootstrap import in_blocks
from wamitrack.evaluation.metrics.detections import match_detections
from wamitrack.evaluation.validation import ClipDetections, ValidationOutput
from wamitrack.model_files.outcome import Outcome
from wamitrack.model_files.weights import read_checkpoint

from .checkpoints import Checkpoints


@runtime_checkable
class HasSplits(Protocol):
    simulated_validation: bool

    def split(self, name: str) -> list[Any]: ...


class KeepStartingWeights(Callback):
    def __init__(self) -> None:
        """Saves step 0 as `best.ckpt`, and lets only weights that beat it by more than chance replace it.

        Step 0 is scored by the trainer's sanity check, which must be whole: `num_sanity_val_steps=-1`.
        """
        self.admits_best = False
        self._outputs: list[tuple[int, ValidationOutput]] = []
        self._start: list[list[float]] = []
        self._start_vehicles_kept = 0
        self._gains: dict[int, Gain] = {}

    def state_dict(self) -> dict[str, Any]:
        return {
            "start": self._start,
            "start_vehicles_kept": self._start_vehicles_kept,
            "gains": {step: asdict(gain) for step, gain in self._gains.items()},
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._start = state_dict["start"]
        self._start_vehicles_kept = state_dict["start_vehicles_kept"]
        self._gains = {step: Gain(**gain) for step, gain in state_dict["gains"].items()}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_whole = trainer.num_sanity_val_steps == float("inf")
        if not (is_whole and trainer.limit_val_batches and _checkpoints(trainer)):
            raise InputError(
                "fine-tuning compares validations with step 0's, so it needs validation, the Checkpoints"
                " callback and trainer.num_sanity_val_steps -1.\n--config warm-start compares nothing."
            )

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if outputs is not None and trainer.state.fn == TrainerFn.FITTING:
            self._outputs.append((batch_idx, outputs))

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != TrainerFn.FITTING:
            return
        outputs = _of_all_ranks(self._outputs)
        self._outputs = []
        measure, clusters = _clusters(outputs, pl_module)
        vehicles_kept = sum(output.regions.vehicles_kept for output in outputs if output.regions)
        if trainer.sanity_checking:
            self._start = clusters.tolist()
            self._start_vehicles_kept = vehicles_kept
            # Lightning logs nothing of a sanity check.
            figures = {name: float(value) for name, value in trainer.callback_metrics.items() if "/" in name}
            for logger in trainer.loggers:
                logger.log_metrics(figures, step=0)
            return
        if np.shape(self._start) != clusters.shape:
            raise InputError(
                f"{trainer.default_root_dir}: has no score of step 0 on this validation set;"
                " to fine-tune from a checkpoint, give it to --init"
            )
        gain = Gain.of(np.array(self._start), clusters, measure)
        # The next stage never sees a vehicle that the ROI stage drops, however low its loss.
        if gain.is_clear and vehicles_kept < self._start_vehicles_kept:
            lost = self._start_vehicles_kept - vehicles_kept
            gain = replace(gain, objection=f"but the regions hold {lost} vehicles fewer")
        self._gains[trainer.global_step], self.admits_best = gain, gain.is_clear

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.global_step:
            _checkpoints(trainer)[0].save(trainer, "best")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not (trainer.is_global_zero and self._gains):
            return
        run = Path(trainer.default_root_dir)
        best_step = read_checkpoint(run / "checkpoints/best.ckpt")["global_step"]
        step = best_step or max(self._gains)
        where = _validated_on(getattr(trainer, "datamodule", None))
        outcome = Outcome(best_step > 0, f"{where}, by step {step}, {self._gains[step]}")
        outcome.write(run)
        tqdm.write(str(outcome), sys.stderr)


def _checkpoints(trainer: Trainer) -> list[Checkpoints]:
    return [each for each in trainer.checkpoint_callbacks if isinstance(each, Checkpoints)]


def _validated_on(data: object) -> str:
    if not isinstance(data, HasSplits):
        return "in validation"
    if data.simulated_validation:
        return "on the simulator"
    return "on the val split" if data.split("val") else "on what was held back of the training footage"


def _of_all_ranks(outputs: list[tuple[int, ValidationOutput]]) -> list[ValidationOutput]:
    """Return the batches in the order that one rank would have had them: they are dealt in turn."""
    if distributed.is_initialized():
        shares: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(shares, outputs)
        outputs = [numbered for share in shares for numbered in share]
    return [output for _, output in sorted(outputs, key=lambda numbered: numbered[0])]


def _clusters(outputs: list[ValidationOutput], module: Any) -> tuple[Measure, Array]:
    """Return the stage's own measure, and its sums: by sequence, or by block of neighbouring samples."""
    if followed := [output.boxes for output in outputs if output.boxes]:
        return SUCCESS, np.array([(curves.metrics()["success"], 1) for curves in followed])
    if clips := [clip for output in outputs for clip in output.findings or []]:
        counts = [_counts(clip, module.threshold, module.match_radius_px) for clip in clips]
        return F1, in_blocks(np.array(counts))
    return LOSS, in_blocks(np.array([(output.loss_sum, output.loss_count) for output in outputs]))


def _counts(clip: ClipDetections, threshold: float, radius: float) -> tuple[int, ...]:
    return astuple(
        match_detections(clip.found[clip.scores > threshold], clip.wanted, clip.neutral, radius).counts
    )
