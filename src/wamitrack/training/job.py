"""One `fit`, `validate` or `test`, as the user asked for it."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from wamitrack.errors import InputError
from wamitrack.training.config_names import (
    FINE_TUNING_PRESET,
    PRESETS,
    STAGE_NAMES,
    WARM_START,
    layer_paths,
    layered_callbacks,
    preset_paths,
    read_config,
    stage_of,
    stage_paths,
)
from wamitrack.training.imports import import_lightning
from wamitrack.training.option_help import section_help
from wamitrack.training.overrides import as_flags, take_flag, with_nested_nulls
from wamitrack.training.runs import NO_RUN, RunFolder

# A run is scored on whatever is here, not on the cluster that trained it.
ONE_DEVICE = as_flags(
    {
        "trainer": {
            "accelerator": "auto",
            "strategy": "auto",
            "devices": 1,
            "num_nodes": 1,
            "precision": "32-true",
            "sync_batchnorm": False,
        }
    }
)
# Flags that ask in place of training, and the section that each asks about.
QUESTIONS = {"--print_config": None, **{f"--{name}.help": name for name in ("model", "data", "trainer")}}
# The settings that `--init` brings with the weights, and the section of each.
INHERITED = {"working_gsd": "data", "refine_registration": "data", "policy": "model"}
# Sizes and a detail branch may be added to weights that lack them.
SIZE_FLAG = re.compile(r"--model\.(init_args\.)?(architecture(?!\.(sizes|detail))|encoding)")
# The weights may be a stranger's, and jsonargparse would import a class that their text named.
PLAIN_FLAG = re.compile(r"--[\w.]+=(true|false|null|[-+\d.e]+)")


@dataclass(frozen=True)
class StageJob:
    command: str
    folder: RunFolder
    configs: list[str]
    init: str | None
    flags: list[str]
    """LightningCLI's own, which layer over the configs."""

    def run(self) -> None:
        job = self if self.command == "fit" else self._within_pipeline()._with_checkpoint_as_init()
        if job.questions:
            print(job.answers())
            return
        arguments = job.lightning_arguments()
        import_lightning()
        from wamitrack.training.running import run_stage

        run_stage(job.command, job.folder, arguments)

    def check(self) -> None:
        """Raise if an option is misspelt or has the wrong type. Nothing is built or written."""
        arguments = self.lightning_arguments()
        import_lightning()
        from wamitrack.training.lightning_cli import parse_config

        parse_config(self.command, self.folder, arguments)

    @property
    def questions(self) -> list[str]:
        return [flag for flag in self.flags if flag in QUESTIONS]

    def answers(self) -> str:
        """Return what `questions` ask for, under this job's configs and other flags."""
        flags = [flag for flag in self.flags if flag not in QUESTIONS]
        arguments = replace(self, flags=flags).lightning_arguments()
        import_lightning()
        from wamitrack.training.lightning_cli import parse_config

        text = parse_config(self.command, NO_RUN, arguments)  # whether the run could resume is not asked
        sections = [QUESTIONS[flag] for flag in self.questions]
        return "\n\n".join(section_help(yaml.safe_load(text), name) if name else text for name in sections)

    def words(self) -> list[str]:
        """Return the command line that asks a child process for this job."""
        init = [f"--init={self.init}"] if self.init else []
        return [
            self.command,
            f"--run={self.folder.path}",
            *(f"--config={name}" for name in self.configs),
            *init,
            *self.flags,
        ]

    def lightning_arguments(self) -> list[str]:
        """Return the saved config or else the stage's, what `--init` brings, other configs, and flags."""
        stage, is_fit = self._stage(), self.command == "fit"
        layers = layer_paths(stage, self.configs)
        if self._builds_on_saved_config():
            # A saved config is whole, and what a later release adds to the stage's is no part of that run.
            base = [self.folder.config]
            if self._repeats_another_releases_command():
                layers = [path for path in layers if PRESETS not in path.parents]
            implied = [] if is_fit else ONE_DEVICE + self._scale_of_weights() + self._inherited(stage)
        else:
            base = stage_paths(stage)
            if is_fit and self.init and WARM_START not in self.configs:
                base += preset_paths(FINE_TUNING_PRESET, stage)
            implied = self._inherited(stage)
        weights = self.init if is_fit else self.init or self.folder.path
        return [
            *(f"--config={path}" for path in base),
            *implied,
            *(f"--config={path}" for path in layers),
            f"--trainer.callbacks={json.dumps(self._callbacks(base + layers))}",
            *([f"--model.init={weights}"] if weights else []),
            *with_nested_nulls(self.flags),
        ]

    def _stage(self) -> str:
        saved = [str(self.folder.config)] if self._builds_on_saved_config() else []
        if stage := stage_of(saved + self.configs):
            return stage
        cause = "no stage is given" if self.folder == NO_RUN else f"{self.folder.path}: holds no stage's run"
        raise InputError(f"{cause}, so name one with --config: {', '.join(STAGE_NAMES)}")

    def _builds_on_saved_config(self) -> bool:
        """A fit that names its stage is rebuilt from the command alone, then compared with the saved one."""
        is_rebuilt = self.command == "fit" and stage_of(self.configs) is not None
        return self._repeats_another_releases_command() if is_rebuilt else self.folder.config.is_file()

    def _repeats_another_releases_command(self) -> bool:
        """The packaged configs that it names may have changed since, so the saved config stands for them."""
        return self.command == "fit" and bool(stage_of(self.configs)) and self.folder.began_in_another_release

    def _callbacks(self, paths: list[Path]) -> list[dict[str, Any]]:
        callbacks = layered_callbacks(paths)
        if not self._repeats_another_releases_command():
            return callbacks
        # The saved config holds what the command's flags appended, and they are about to do so again.
        values, _ = take_flag(self.flags, "--trainer.callbacks+")
        appended = {value.rpartition(".")[2] for value in values}
        return [each for each in callbacks if each["class_path"].rpartition(".")[2] not in appended]

    def _within_pipeline(self) -> "StageJob":
        """A pipeline's folder stands for its run of the stage that is named, or else of its last."""
        named = stage_of(self.configs)
        runs = [RunFolder(self.folder.path / stage) for stage in STAGE_NAMES if named in (None, stage)]
        folder = next((run for run in [self.folder, *reversed(runs)] if run.config.is_file()), self.folder)
        return replace(self, folder=folder)

    def _with_checkpoint_as_init(self) -> "StageJob":
        """To `validate` and `test`, LightningCLI's `--ckpt_path` names the weights, as `--init` does."""
        paths, flags = take_flag(self.flags, "--ckpt_path")
        if not paths:
            return self
        if self.init:
            raise InputError("--init and --ckpt_path both name the weights to score; give one of them")
        own = {"best": self.folder.best, "last": self.folder.latest}
        return replace(self, init=str(own.get(paths[-1], paths[-1])), flags=flags)

    def _scale_of_weights(self) -> list[str]:
        """A run at a new scale may have kept its starting weights, which are scored at their own."""
        saved = read_config(self.folder.config).get("data", {}).get("init_args", {})
        return [f"--data.{name}=auto" for name in ("working_gsd", "detail_gsd") if name in saved]

    def _inherited(self, stage: str) -> list[str]:
        """Return flags for the settings that belong with the weights of `init`."""
        if not (init := self.init):
            return []
        from wamitrack.model_files.weights import read_weights

        if sizes := list(filter(SIZE_FLAG.match, self.flags)):
            raise InputError(f"{sizes[0]}: cannot be changed with --init, whose weights fix the architecture")
        settings = read_weights(init, stage).settings
        sections = INHERITED | ({"threshold": "model"} if stage == "roi" else {})
        flags = as_flags(
            {f"{section}.{name}": settings[name] for name, section in sections.items() if name in settings}
        )
        if others := [flag for flag in flags if not PLAIN_FLAG.fullmatch(flag)]:
            raise InputError(
                f"{init}: is damaged; a setting is not a number or a switch ({others[0][2:80]!r})"
            )
        return flags


def whole_config(stage: str, configs: list[str], init: str | None = None) -> dict[str, Any]:
    """Return every setting that `fit` would have for a stage under these configs, defaults included."""
    job = StageJob("fit", NO_RUN, [stage, *configs], init, ["--print_config"])
    return dict(yaml.safe_load(job.answers()))
