"""`fit`, `validate` and `test`: a LightningCLI over layered configs and a run folder."""

import logging
import warnings
from argparse import ArgumentError
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.plugins.io import CheckpointIO

from wamitrack.callbacks import StepProgress
from wamitrack.errors import InputError
from wamitrack.model_files.weights import read_checkpoint
from wamitrack.networks.plugins import trust
from wamitrack.training.config_names import STAGE_NAMES
from wamitrack.training.run_files import MetricsCsv, WholeCheckpointIO
from wamitrack.training.runs import RunFolder
from wamitrack.training.wandb_runs import logger_arguments

# Lightning's advice on things that are as they are on purpose.
NEEDLESS_WARNINGS = (
    r"\s*(By default only one Jsonargparse|``instantiate_classes`` was|Changing class_path)",
    "LightningCLI's args parameter is intended",
    ".*does not have many workers",
    ".*resuming from a checkpoint that ended before the epoch ended",
    r"Found \d+ module\(s\) in eval mode",
    ".*isinstance.treespec, LeafSpec",
    "Grad strides do not match bucket view strides",
)


class StageCli(LightningCLI):
    """Builds a stage's module, data and trainer, and runs nothing."""

    def __init__(self, command: str, run: RunFolder, arguments: list[str]) -> None:
        self.command, self.run_folder = command, run
        self.resumed = read_checkpoint(run.latest) if command == "fit" and run.latest.is_file() else {}
        self.resumed_step = self.resumed.get("global_step", 0)
        self.resume_path = run.latest if self.resumed_step else None
        super().__init__(
            LightningModule,
            LightningDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"prog": f"wamitrack {command}", "exit_on_error": False},
            args=arguments,
            run=False,
        )

    @property
    def is_finished(self) -> bool:
        return bool(self.resumed_step >= self.trainer.max_steps)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--stage", choices=STAGE_NAMES, help="The stage that a config file is for.")

    def before_instantiate_classes(self) -> None:
        self.config_text = self.parser.dump(self.config, skip_unset=False)
        trainer = self.config.trainer
        if self.command == "fit" and (trainer.max_steps < 1 or trainer.max_epochs not in (None, -1)):
            raise InputError("training counts steps, not epochs: set --trainer.max_steps to 1 or more")
        if self.resumed_step and self.run_folder.config.is_file():
            self.run_folder.check_resumable(self.config_text)
        for sizes in ("architecture", "encoding"):
            # The tracker's encoders are chosen by a plain name.
            if "." in (encoder := self.config.get(f"model.init_args.{sizes}.encoder") or ""):
                trust(encoder)  # a config can import anything already, by `class_path`
        if self.command != "fit":
            trainer.logger = False  # the figures are printed, and the run's record is left as it was
        for logger in _as_list(trainer.logger):
            if logger is not True and logger.class_path.endswith(".WandbLogger"):
                for name, value in logger_arguments(self.run_folder.path, logger.init_args.as_dict()).items():
                    logger.init_args[name] = value

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        loggers = [logger for logger in _as_list(given.logger) if logger is not True]
        if self.command == "fit":
            loggers.append(MetricsCsv(self.run_folder, self.resumed_step))
        plugins = _as_list(given.plugins)
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(WholeCheckpointIO())
        callbacks = _as_list(given.callbacks) + (
            [] if given.enable_progress_bar is False else [StepProgress()]
        )
        try:
            return super().instantiate_trainer(
                default_root_dir=self.run_folder.path,
                logger=loggers or False,
                plugins=plugins,
                callbacks=callbacks,
            )
        except RuntimeError as error:  # it refuses the launcher or the devices
            raise InputError(str(error)) from error


class _ParseOnly(StageCli):
    def instantiate_classes(self) -> None:
        pass


def parse_config(command: str, run: RunFolder, arguments: list[str]) -> str:
    """Return the whole config as YAML. Nothing is built or written."""
    return _build(_ParseOnly, command, run, arguments).config_text


def build_stage(command: str, run: RunFolder, arguments: list[str]) -> StageCli:
    return _build(StageCli, command, run, arguments)


def _build(kind: type[StageCli], command: str, run: RunFolder, arguments: list[str]) -> StageCli:
    for name in ("lightning.pytorch", "lightning.pytorch.utilities.rank_zero", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in NEEDLESS_WARNINGS:
        warnings.filterwarnings("ignore", message)
    try:
        return kind(command, run, arguments)
    except (ArgumentError, ValueError, MisconfigurationException) as error:
        raise _as_input_error(error) from error


def _as_input_error(error: Exception) -> InputError:
    """jsonargparse wraps our errors in its own, and its own run to many lines."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            return cause
        cause = cause.__cause__ or cause.__context__
    return InputError(" ".join(str(error).split())[:400])


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
