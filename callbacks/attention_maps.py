"""Pictures of what a network attends to and predicts, at each validation."""

import sys
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.trainer.states import TrainerFn

from wamitrack.evaluation.validation import Panel
from wamitrack.geometry.pixels import Window
from wamitrack.io.atomic import whole_file

PANEL_INCHES = 1.5


@runtime_checkable
class Illustrated(Protocol):
    def figures(self, batch: Any) -> dict[str, list[list[Panel]]]: ...


class LogAttentionMaps(Callback):
    def __init__(self, samples: int = 4) -> None:
        """Draws validation samples, with vehicles where there are any, into the run's `media/` and W&B.

        The keypoint stage shows its queries' attention beside the heatmap and the truth, the
        tracker its response maps, the two VAEs their reconstructions, and the ROI stage its regions.

        Args:
            samples: Rows of each figure.
        """
        self.samples = samples
        self._rows: dict[str, list[list[Panel]]] = {}
        self._drawn: dict[str, Path] = {}

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if (
            not batch
            or trainer.sanity_checking
            or not trainer.is_global_zero
            or not isinstance(pl_module, Illustrated)
        ):
            return
        # Most of a wide area is empty, so look on until every row has a vehicle.
        if not self._rows or any(_marks(rows[-1]) == 0 for rows in self._rows.values()):
            for name, rows in pl_module.figures(batch).items():
                seen = self._rows.get(name, []) + rows
                self._rows[name] = sorted(seen, key=lambda row: -(_marks(row) or 0))[: self.samples]

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fitting = trainer.state.fn == TrainerFn.FITTING
        moment = f"{trainer.global_step:07d}" if fitting else "validate"
        for name, rows in self._rows.items():
            path = Path(trainer.default_root_dir) / "media" / f"{name}-{moment}.png"
            _draw(rows, path)
            for logger in trainer.loggers:
                if isinstance(logger, WandbLogger):
                    logger.log_image(name, [str(path)], step=trainer.global_step)
            self._drawn[name] = path
        self._rows = {}

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        for name, path in self._drawn.items():
            print(f"Drew the {name} in {path}", file=sys.stderr)


def _marks(row: list[Panel]) -> int | None:
    """Return how many vehicles a row marks, or None if its stage marks none."""
    truth, (height, width) = row[0].truth, row[0].image.shape[:2]
    return None if truth is None else int(Window(0, 0, width, height).contains(truth).sum())


def _draw(rows: list[list[Panel]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((PANEL_INCHES * len(rows[0]), PANEL_INCHES * len(rows) + 0.25))
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    figure.subplots_adjust(0.005, 0.005, 0.995, 1 - 0.25 / figure.get_figheight(), 0.03, 0.03)
    for axes_row, panels in zip(grid, rows, strict=True):
        for axes, panel in zip(axes_row, panels, strict=True):
            axes.imshow(panel.image, cmap="gray")
            extent = (*axes.get_xlim(), *axes.get_ylim())
            if panel.heat is not None:
                heat = np.nan_to_num(panel.heat).clip(0, 1)
                axes.imshow(heat, cmap="autumn", vmin=0, vmax=1, alpha=0.85 * heat**0.7, extent=extent)
            if panel.truth is not None:
                axes.scatter(*panel.truth.T, s=70, facecolors="none", edgecolors="cyan", linewidths=0.8)
            axes.axis(extent)
            axes.set_axis_off()
    for axes, panel in zip(grid[0], rows[0], strict=True):
        axes.set_title(panel.title, fontsize=8, pad=3)
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)
