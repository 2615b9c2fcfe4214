"""Scoring validation and test runs over all ranks."""

from typing import Any, Protocol, cast, runtime_checkable

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.trainer.states import TrainerFn

from .scores import BoxScore, CodebookUse, DetectionScore, MeanLoss, RegionScore, SumMetric

THRESHOLDS = [round(0.1 + 0.02 * n, 2) for n in range(31)]


class Measured(Protocol):
    measures: tuple[str, ...]
    network: Any


@runtime_checkable
class Thresholded(Protocol):
    threshold: float
    tunes_threshold: bool


class DistributedMetrics(Callback):
    def __init__(self, radius: float = 5.0) -> None:
        """Sums each rank's evidence, and logs the same figures on every rank.

        While fitting, it also gives the module the threshold with the best F1, unless the module's
        is fixed. `validate` and `test` keep the threshold that was stored.

        Args:
            radius: A detection within this many working pixels of a vehicle may match it.
        """
        self.radius = radius
        self.metrics: list[SumMetric] = []

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        module = cast(Measured, pl_module)
        self.metrics = [MeanLoss()]
        if isinstance(pl_module, Thresholded):
            tuning = pl_module.tunes_threshold and trainer.state.fn == TrainerFn.FITTING
            self.metrics.append(DetectionScore(THRESHOLDS if tuning else [pl_module.threshold], self.radius))
        if "boxes" in module.measures:
            self.metrics.append(BoxScore())
        if "regions" in module.measures:
            self.metrics.append(RegionScore())
        if "code_counts" in module.measures:
            self.metrics.append(CodebookUse(*module.network.codebook.use.shape))
        if pl_module.device.type == "cuda":  # NCCL reduces nothing else
            for metric in self.metrics:
                metric.to(pl_module.device)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        for metric in self.metrics:
            metric.update(outputs)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        figures = {name: value for metric in self.metrics for name, value in metric.compute().items()}
        if isinstance(pl_module, Thresholded):
            pl_module.threshold = figures["threshold"]
        split = "test" if trainer.testing else "val"
        logged = {f"{split}/{name}": value for name, value in figures.items()}
        if trainer.state.fn == TrainerFn.FITTING:
            logged["step"] = float(trainer.global_step)
        # Every rank has the same figures already; the maximum leaves them exact. They are floats,
        # which Lightning puts on the device, where NCCL needs them.
        pl_module.log_dict(logged, sync_dist=True, reduce_fx="max")

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
