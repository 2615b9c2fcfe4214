"""A run folder: its files, who may write to it, and whether a command may resume it."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import yaml

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file
from wamitrack.training.config_names import read_config

# The first line of a saved config, and what stands for the release in one that lacks it.
RELEASE_LINE = "# Begun by wamitrack "
UNRECORDED = "before releases were recorded"

# Settings that may change when a run resumes: hardware, logging, where files are, and its length.
FREE_TO_CHANGE = re.compile(
    r"trainer\.(accelerator|devices|num_nodes|strategy|precision|sync_batchnorm|plugins|benchmark|logger|profiler"
    r"|log_every_n_steps|enable_progress_bar|enable_model_summary|default_root_dir|max_steps|max_time"
    r"|max_epochs|check_val_every_n_epoch)\b"
    r"|trainer\.callbacks\..*(every_seconds|LogAttentionMaps)"
    r"|data\.(num_workers|cache)"
)
# These may point somewhere else, but not appear or go away.
MOVABLE = re.compile(r"data\.(root|stills|labelled_stills|roi)$|model\.(init|vqvae|cvae)$|ckpt_path$")

# The user chooses the keys here, so a new one is a change.
OPEN_ENDED = re.compile(r"trainer\.callbacks|model\.\w+\.encoder_args|optimizer|lr_scheduler")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def latest(self) -> Path:
        return self.path / "checkpoints/latest.ckpt"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints/best.ckpt"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def began_in(self) -> str:
        """Return the release that began the run that there is to resume, or else this one."""
        if not (self.latest.is_file() and self.config.is_file()):
            return version("wamitrack")
        first_line = self.config.read_text(encoding="utf-8", errors="replace").partition("\n")[0]
        return first_line.removeprefix(RELEASE_LINE) if first_line.startswith(RELEASE_LINE) else UNRECORDED

    @property
    def began_in_another_release(self) -> bool:
        """Whether it began under packaged defaults that may differ from ours."""
        return self.began_in != version("wamitrack")

    def logged(self, name: str, from_step: int = 0) -> list[float]:
        """Return the values of one figure so far."""
        rows = (row for row in self.metric_rows() if int(row["step"]) >= from_step)
        return [float(row[name]) for row in rows if row.get(name)]

    def metric_rows(self) -> list[dict[str, str]]:
        """Return the whole rows of `metrics.csv`: a kill, or a write under way, may leave part of one."""
        if not self.metrics.is_file():
            return []
        lines = self.metrics.read_text(encoding="utf-8").splitlines(keepends=True)
        return list(csv.DictReader(line for line in lines if line.endswith("\n")))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. The system lifts the lock if this one is killed."""
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(f"{self.path}: another process is training in this run folder") from error
        except OSError as error:
            raise InputError(f"{self.path}: cannot be a run folder ({error.strerror})") from error
        try:
            yield
        finally:
            lock.release()

    def check_resumable(self, config_text: str) -> None:
        """Refuse settings that would make the rest of the run unlike its start."""
        saved = _flatten(read_config(self.config))
        given = _flatten(yaml.safe_load(config_text))
        changes = [
            f"{key} was {saved[key]}, now {given.get(key)}" if key in saved else f"{key} is new"
            for key in sorted(saved.keys() | given.keys())
            if _changes_the_run(key, saved, given)
        ]
        if changes:
            raise InputError(
                f"{self.path}: holds a run with other settings ({'; '.join(changes)})."
                f"\n`wamitrack fit --run {self.path}` resumes it as it began; or use another --run, with"
                f" --init {self.path} to start from its weights."
            )

    def save_config(self, config_text: str) -> None:
        heading = f"{RELEASE_LINE}{self.began_in}\n"
        with atomic_file(self.config) as draft:
            draft.write_text(heading + config_text, encoding="utf-8")


# For commands that only print their options.
NO_RUN = RunFolder(Path(os.devnull))


def _changes_the_run(key: str, saved: dict[str, Any], given: dict[str, Any]) -> bool:
    if saved.get(key) == given.get(key) or FREE_TO_CHANGE.match(key):
        return False
    if MOVABLE.match(key) and saved.get(key) and given.get(key):
        return False
    # An option that a later release added has its default, and the run is none the worse.
    return key in saved or bool(OPEN_ENDED.match(key))


def _flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    if prefix == "trainer.callbacks." and isinstance(config, list):
        config = {callback["class_path"]: callback for callback in config}
    if not isinstance(config, dict):
        return {prefix[:-1]: config}
    parts = (
        _flatten(value, prefix if key == "init_args" else f"{prefix}{key}.") for key, value in config.items()
    )
    return {key: value for part in parts for key, value in part.items()}
