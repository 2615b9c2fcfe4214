"""Running one `fit`, `validate` or `test` in its run folder."""

import json
import signal
import sys
from contextlib import ExitStack

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer
from lightning.pytorch.loggers import WandbLogger

from wamitrack.errors import InputError, Stopped
from wamitrack.io.atomic import atomic_file
from wamitrack.model_files.runners import device_fault
from wamitrack.training.lightning_cli import StageCli, build_stage
from wamitrack.training.ranks import Ending, ending_together
from wamitrack.training.runs import RunFolder
from wamitrack.training.wandb_runs import report_ending, reporting

# The signal whose exit status says that `max_time` ran out. Windows has no SIGALRM.
OUT_OF_TIME = getattr(signal, "SIGALRM", signal.SIGTERM)


def run_stage(command: str, run: RunFolder, arguments: list[str]) -> None:
    cli = build_stage(command, run, arguments)
    trainer = cli.trainer
    if trainer.world_size != trainer.num_devices * trainer.num_nodes:
        raise InputError(
            f"{trainer.num_devices * trainer.num_nodes} ranks were asked for, but the launcher started"
            f" {trainer.world_size}; under SLURM, --ntasks-per-node must equal --trainer.devices"
        )
    if fault := device_fault(str(trainer.strategy.root_device)):
        raise InputError(
            f"{trainer.strategy.root_device}: this torch cannot run on it ({fault}); install one that"
            " can, or give --trainer.accelerator cpu"
        )
    if command == "fit":
        _fit(cli, run)
    else:
        _score(cli, command, run)


def _fit(cli: StageCli, run: RunFolder) -> None:
    trainer = cli.trainer
    if state := cli.resumed.get(type(cli.datamodule).__qualname__):
        cli.datamodule.load_state_dict(state)  # refuses other data, before anything is written
    note = ", with the settings that another release began it with" if run.began_in_another_release else ""
    if cli.is_finished:
        if trainer.is_global_zero:
            print(f"{run.path}: already finished, at step {cli.resumed_step}{note}", file=sys.stderr)
        return
    wandb_loggers = [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]

    def report(ending: Ending) -> None:
        if wandb_loggers:
            report_ending(ending.status, ending.stop_signal)

    with ending_together(trainer, report), ExitStack() as stack:
        if trainer.is_global_zero:
            stack.enter_context(run.claimed())
            run.save_config(cli.config_text)
            for logger in wandb_loggers:
                stack.enter_context(reporting(logger, run.path, cli.config_text))
            if cli.resumed_step:
                print(f"{run.path}: resuming from step {cli.resumed_step}{note}", file=sys.stderr)
        trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.resume_path)
        if _ran_out_of_time(trainer):
            raise Stopped(
                OUT_OF_TIME, f"max_time ran out at step {trainer.global_step}; the same command resumes"
            )


def _ran_out_of_time(trainer: Trainer) -> bool:
    timers = [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
    is_late = any((timer.time_remaining() or 0) <= 0 for timer in timers)
    return is_late and trainer.global_step < trainer.estimated_stepping_batches


def _score(cli: StageCli, command: str, run: RunFolder) -> None:
    """Print the figures of `validate` or `test`, and keep them in the run folder."""
    trainer = cli.trainer
    with ending_together(trainer):
        (figures,) = getattr(trainer, command)(cli.model, datamodule=cli.datamodule, verbose=False)
    if not trainer.is_global_zero:
        return
    print("\n".join(f"{name:20} {value:.6g}" for name, value in figures.items()))
    record = {
        "weights": cli.config.get("model.init_args.init"),
        "data": cli.config.get("data.init_args.root"),
        "figures": figures,
    }
    with atomic_file(path := run.path / f"{command}.json") as draft:
        draft.write_text(json.dumps(record, indent=2, default=str) + "\n", encoding="utf-8")
    print(f"Wrote the figures to {path}", file=sys.stderr)
