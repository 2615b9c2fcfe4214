"""One progress bar for a whole run, counted in steps."""

import sys
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from wamitrack.progress import progress_bar


class StepProgress(ProgressBar):
    """Shows steps with a rate and a time left, and prints each validation's figures."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: tqdm[Any] | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._enabled:
            self._bar = progress_bar(
                type(pl_module).__name__, "step", trainer.max_steps, trainer.global_step, delay=0
            )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._bar is not None:
            if (loss := trainer.callback_metrics.get("train/loss")) is not None:
                self._bar.set_postfix_str(f"loss {float(loss):.4g}", refresh=False)
            self._bar.update(trainer.global_step - self._bar.n)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._bar is not None:
            figures = [
                f"{name} {float(value):.4g}"
                for name, value in trainer.callback_metrics.items()
                if name.startswith("val/")
            ]
            self._bar.write(f"step {trainer.global_step}: {', '.join(figures)}", file=sys.stderr)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)
