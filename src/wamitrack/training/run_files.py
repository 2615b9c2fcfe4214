"""How Lightning writes a run's checkpoints and its `metrics.csv`."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only

from wamitrack.io.atomic import atomic_file
from wamitrack.model_files.weights import read_checkpoint
from wamitrack.training.runs import RunFolder


class AtomicCheckpointIO(TorchCheckpointIO):
    """A kill or a full disk during a save leaves the previous checkpoint as it was."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()  # writing to a file itself, torch hides a full disk behind a vague error
        torch.save(checkpoint, content)
        with atomic_file(Path(path)) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class MetricsCsv(Logger):
    """One row for each logged step, on disk at once. Rows past the step resumed from are dropped."""

    def __init__(self, run: RunFolder, resumed_step: int) -> None:
        super().__init__()
        self.path = run.metrics
        self.rows = {int(row["step"]): row for row in run.metric_rows() if int(row["step"]) <= resumed_step}
        self.columns = list(next(iter(self.rows.values()), ["step"]))
        self._in_step_with_file = False

    @property
    def name(self) -> str:
        return "metrics"

    @property
    def version(self) -> int:
        return 0

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in `config.yaml`."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        step = int(step or 0)
        row = {"step": str(step)} | {
            name: f"{value:.9g}" for name, value in metrics.items() if name != "epoch"
        }
        new_columns = [name for name in row if name not in self.columns]
        appendable = self._in_step_with_file and not new_columns and step not in self.rows
        self.columns += new_columns
        self.rows[step] = self.rows.get(step, {}) | row
        if appendable:
            with self.path.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self.columns, lineterminator="\n").writerow(row)
            return
        with atomic_file(self.path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows.values())
        self._in_step_with_file = True
