"""Figures of what a network attends to and predicts, at each validation or test."""

import sys
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.trainer.states import TrainerFn

from wamitrack.evaluation.figures import Example, choose_examples

from .code_counts import CodeCounts
from .drawing import draw_figure, save_figure


@runtime_checkable
class Illustrated(Protocol):
    figure_name: str

    def examples(self, batch: Any) -> list[Example]: ...


class LogAttentionMaps(Callback):
    def __init__(self, samples: int = 4) -> None:
        """Draws samples of different scenes into `media/` and W&B; outside training, as PDF too.

        The keypoint stage shows its queries' attention beside the heatmap and the points, the
        tracker its response maps, the two VAEs their reconstructions, and the ROI stage its regions.

        Args:
            samples: Rows of each figure.
        """
        self.samples = samples
        self._examples: list[Example] = []
        self._drawn: dict[str, Path] = {}

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._examples = []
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
        if (
            outputs is not None
            and trainer.is_global_zero
            and not trainer.sanity_checking
            and isinstance(pl_module, Illustrated)
        ):
            self._examples = choose_examples(self._examples + pl_module.examples(batch), self.samples)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        counts = self._code_counts.over_all_ranks()
        examples = self._examples
        self._examples = []
        if not examples or not isinstance(pl_module, Illustrated):
            return
        name = pl_module.figure_name
        fitting = trainer.state.fn == TrainerFn.FITTING
        split = "test" if trainer.testing else "validation"
        figure = draw_figure(
            f"{type(pl_module).__name__}: {name}, " + (f"step {trainer.global_step}" if fitting else split),
            [example.caption for example in examples],
            [example.draw() for example in examples],
            counts.numpy() if counts is not None and name == "reconstructions" else None,
        )
        moment = f"{trainer.global_step:07d}" if fitting else "test" if trainer.testing else "validate"
        self._drawn[name] = path = Path(trainer.default_root_dir) / "media" / f"{name}-{moment}.png"
        save_figure(figure, path)
        if not fitting:
            save_figure(figure, path.with_suffix(".pdf"))
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.log_image(name, [str(path)], step=trainer.global_step)

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_end = on_validation_end

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        while self._drawn:
            name, path = self._drawn.popitem()
            print(f"Drew the {name} in {path}", file=sys.stderr)
