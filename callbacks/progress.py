"""One progress bar for a whole run, counted in steps, and a passing one for each validation."""

import sys
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from wamitrack.io.progress import progress_bar


class StepProgress(ProgressBar):
    """Shows steps with a rate and a time left, and prints each validation's figures.

    `TQDMProgressBar` starts again at each epoch, and redraws at each batch, which floods a log file.
    """

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: tqdm[Any] | None = None
        self._scoring: tqdm[Any] | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._enabled:
            steps = int(trainer.estimated_stepping_batches)
            self._bar = progress_bar(type(pl_module).__name__, "step", steps, trainer.global_step, delay=0)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._bar is not None:
            if (loss := trainer.callback_metrics.get("train/loss")) is not None:
                self._bar.set_postfix_str(f"loss {float(loss):.4g}", refresh=False)
            self._bar.update(trainer.global_step - self._bar.n)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._enabled:
            batches = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
            batches = trainer.num_sanity_val_batches if trainer.sanity_checking else batches
            self._scoring = progress_bar(
                "test" if trainer.testing else "validate", "batch", int(sum(batches))
            )
            self._scoring.leave = False

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        if self._scoring is not None:
            self._scoring.update()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._scoring is not None:
            self._scoring.close()
        if self._bar is not None:
            figures = [
                f"{name} {float(value):.4g}"
                for name, value in trainer.callback_metrics.items()
                if name.startswith("val/")
            ]
            self._bar.write(f"step {trainer.global_step}: {', '.join(figures)}", file=sys.stderr)

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_end = on_validation_end

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        for bar in (self._scoring, self._bar):
            if bar is not None:
                bar.close()
