"""`fit`, `validate` and `test`: a LightningCLI over layered configs and a run folder."""

import logging
import os
import re
import sys
import warnings
from argparse import ArgumentError
from pathlib import Path
from typing import Any

from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.plugins.io import CheckpointIO

from wamitrack.callbacks import StepProgress
from wamitrack.errors import InputError
from wamitrack.lightning_modules.stage import restoring
from wamitrack.model_files.weights import StageWeights, read_checkpoint
from wamitrack.networks.plugins import trust
from wamitrack.training.config_names import CONFIGS, STAGE_NAMES, read_config
from wamitrack.training.optimizers import ChosenOptimizer
from wamitrack.training.run_files import AtomicCheckpointIO, MetricsCsv
from wamitrack.training.runs import UNRECORDED, RunFolder
from wamitrack.training.wandb_runs import logger_arguments

# Lightning's advice on things that are as they are on purpose.
NEEDLESS_WARNINGS = (
    r"\s*(By default only one Jsonargparse|``instantiate_classes`` was|Changing class_path)",
    "LightningCLI's args parameter is intended",
    ".*does not have many workers",
    ".*resuming from a checkpoint that ended before the epoch ended",
    "The number of training batches .* is smaller than the logging interval",
    r"Found \d+ module\(s\) in eval mode",
    ".*isinstance.treespec, LeafSpec",
    "Grad strides do not match bucket view strides",
)
# Lines of jsonargparse's errors that bury the one that names the mistake.
PARSER_BOILERPLATE = re.compile(
    "Does not validate against|Subtypes:|Errors:|Given value type|Given value: (NestedArg|Namespace)"
    "|Problem with given class_path|Expected a <class 'NoneType'>"
)


class StageCli(LightningCLI):
    """Builds a stage's module, data and trainer, and runs nothing."""

    def __init__(self, command: str, run: RunFolder, arguments: list[str]) -> None:
        self.command = command
        self.run_folder = run
        self.resume_path: Path | None = None
        self.resumed: dict[str, Any] = {}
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
    def resumed_step(self) -> int:
        return int(self.resumed.get("global_step", 0))

    @property
    def is_finished(self) -> bool:
        """Whether the checkpoint to resume is at the run's end already."""
        if not self.resumed:
            return False
        epochs = self.resumed["loops"]["fit_loop"]["epoch_progress"]["current"]["processed"]
        return 0 < self.trainer.max_steps <= self.resumed_step or 0 < (self.trainer.max_epochs or 0) <= epochs

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--stage", choices=STAGE_NAMES, help="The stage that a config file is for.")
        parser.add_argument(
            "--ckpt_path",
            type=str | None,
            help="A checkpoint for a new run to go on from, optimiser and all.",
        )
        parser.add_optimizer_args()
        parser.add_lr_scheduler_args()

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """A length or an interval in epochs takes the place of the packaged configs' own, in steps."""
        super().parse_arguments(parser, args)
        trainer, unset = self.config.trainer, {}
        if self._counts_epochs:
            unset["max_steps"] = "-1"
        if self._counts_epochs or trainer.check_val_every_n_epoch:
            unset["val_check_interval"] = "null"
        if unset:
            super().parse_arguments(parser, _without_packaged(unset, args))
        trainer = self.config.trainer
        if isinstance(trainer.val_check_interval, float | None) and not trainer.check_val_every_n_epoch:
            trainer.check_val_every_n_epoch = 1

    @property
    def _counts_epochs(self) -> bool:
        return bool((self.config.trainer.max_epochs or 0) > 0)

    def before_instantiate_classes(self) -> None:
        trainer = self.config.trainer
        if self.command == "fit":
            if trainer.max_steps < 1 and not self._counts_epochs:
                raise InputError("set --trainer.max_steps or --trainer.max_epochs to 1 or more")
            self._find_checkpoint()
        # The first release measured no footage, and counted the validation interval in batches.
        is_of_first_release = self.run_folder.began_in == UNRECORDED
        if is_of_first_release and "data.init_args.calibrate" in self.config:
            self.config["data.init_args.calibrate"] = False
        self.config_text = self.parser.dump(self.config, skip_unset=False)
        if self.resume_path == self.run_folder.latest and self.run_folder.config.is_file():
            self.run_folder.check_resumable(self.config_text)
        if isinstance(trainer.val_check_interval, int) and not is_of_first_release:
            trainer.val_check_interval *= trainer.accumulate_grad_batches  # Lightning counts batches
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

    def _find_checkpoint(self) -> None:
        """`ckpt_path` is where a run begins. Once it has a checkpoint of its own, it goes on from that."""
        run, given = self.run_folder, self.config.ckpt_path
        began_from = read_config(run.config).get("ckpt_path") if run.config.is_file() else None
        if given == "last" or (given and Path(given).resolve() == run.latest.resolve()):
            self.config.ckpt_path = given = began_from
        if run.latest.is_file():
            if given not in (None, began_from):
                raise InputError(
                    f"{run.path}: holds a run already, so --ckpt_path {given} needs another --run"
                )
            self.config.ckpt_path, self.resume_path = began_from, run.latest
        elif given:
            self.resume_path = Path(given)
        if self.resume_path:
            self.resumed = read_checkpoint(self.resume_path)
            StageWeights.of(self.resumed).require_stage(self.config.stage, self.resume_path)
            if "optimizer_states" not in self.resumed:
                raise InputError(f"{self.resume_path}: holds weights alone, which --init starts from")

    def instantiate_classes(self) -> None:
        with restoring(StageWeights.of(self.resumed) if self.resumed else None):
            super().instantiate_classes()

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self.config_init.trainer
        loggers = [logger for logger in _as_list(given.logger) if logger is not True]
        if self.command == "fit":
            loggers.append(MetricsCsv(self.run_folder, self.resumed_step))
        plugins = _as_list(given.plugins)
        if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
            plugins.append(AtomicCheckpointIO())
        callbacks = _as_list(given.callbacks) + (self._choose_optimizer() if self.command == "fit" else [])
        if given.enable_progress_bar is not False and not any(
            isinstance(each, ProgressBar) for each in callbacks
        ):
            callbacks.append(StepProgress())
        # W&B is given the whole config under one key, since it hands a requeued trial every key as an option.
        is_on_wandb = any(isinstance(logger, WandbLogger) for logger in loggers)
        try:
            return super().instantiate_trainer(
                default_root_dir=self.run_folder.path,
                logger=loggers or False,
                plugins=plugins,
                callbacks=callbacks,
                enable_autolog_hparams=given.enable_autolog_hparams and not is_on_wandb,
            )
        except RuntimeError as error:  # it refuses the launcher or the devices
            raise InputError(str(error)) from error

    def _choose_optimizer(self) -> list[Callback]:
        optimizer, scheduler = (self.config_init.as_dict().get(key) for key in ("optimizer", "lr_scheduler"))
        choice = ChosenOptimizer(optimizer, scheduler, self._counts_epochs)
        if self.resume_path and not choice.can_load(self.model, self.resumed["optimizer_states"][0]):
            raise InputError(
                f"{self.resume_path}: was trained with another optimiser, or other layers frozen; give the"
                " configs that it had, or start from its weights with --init"
            )
        return choice.apply(self.model)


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
    before = sys.path
    sys.path = [*before, os.getcwd()]  # for the user's callbacks and loggers; last, so that it hides nothing
    try:
        return kind(command, run, arguments)
    except (ArgumentError, ValueError, MisconfigurationException) as error:
        raise _as_input_error(error) from error
    finally:
        sys.path = before


def _without_packaged(unset: dict[str, str], arguments: list[str]) -> list[str]:
    """Follow each packaged config that sets one of these trainer options with a flag that unsets it."""
    result = []
    for argument in arguments:
        result.append(argument)
        if argument.startswith("--config=") and CONFIGS in (path := Path(argument.partition("=")[2])).parents:
            trainer = read_config(path).get("trainer", {})
            result += [f"--trainer.{name}={value}" for name, value in unset.items() if name in trainer]
    return result


def _as_input_error(error: Exception) -> InputError:
    """jsonargparse wraps our errors in its own, and its own run to many lines."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            return cause
        cause = cause.__cause__ or cause.__context__
    lines = (line.strip(" -") for line in str(error).splitlines())
    text = " ".join(line for line in lines if not PARSER_BOILERPLATE.match(line))
    return InputError(" ".join(re.sub(r'Parser key "(.*?)"', r"\1", text).split())[:400])


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
