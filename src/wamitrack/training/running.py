"""Running one `fit`, `validate` or `test` in its run folder."""

import signal
import sys
from contextlib import ExitStack

from lightning.pytorch.callbacks import Timer
from lightning.pytorch.loggers import WandbLogger

from wamitrack.errors import InputError, Stopped
from wamitrack.training.lightning_cli import StageCli, build_stage
from wamitrack.training.runs import RunFolder
from wamitrack.training.wandb_runs import reporting


def run_stage(command: str, run: RunFolder, arguments: list[str]) -> None:
    cli = build_stage(command, run, arguments)
    trainer = cli.trainer
    if trainer.world_size != trainer.num_devices * trainer.num_nodes:
        raise InputError(
            f"{trainer.num_devices * trainer.num_nodes} ranks were asked for, but the launcher started"
            f" {trainer.world_size}; under SLURM, --ntasks-per-node must equal --trainer.devices"
        )
    if command == "fit":
        _fit(cli, run)
        return
    (figures,) = getattr(trainer, command)(cli.model, datamodule=cli.datamodule, verbose=False)
    if trainer.is_global_zero:
        print("\n".join(f"{name:20} {value:.6g}" for name, value in figures.items()))


def _fit(cli: StageCli, run: RunFolder) -> None:
    trainer = cli.trainer
    if state := cli.resumed.get(type(cli.datamodule).__qualname__):
        cli.datamodule.load_state_dict(state)  # refuses other data, before anything is written
    if cli.is_finished:
        if trainer.is_global_zero:
            print(f"{run.path}: already finished, at step {cli.resumed_step}", file=sys.stderr)
        return
    with ExitStack() as stack:
        if trainer.is_global_zero:
            stack.enter_context(run.claimed())
            run.save_config(cli.config_text)
            for logger in trainer.loggers:
                if isinstance(logger, WandbLogger):
                    stack.enter_context(reporting(logger, run.path, cli.config_text))
            if cli.resumed_step:
                print(f"{run.path}: resuming from step {cli.resumed_step}", file=sys.stderr)
        trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.resume_path)
        timers = [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
        if trainer.global_step < trainer.estimated_stepping_batches and any(
            (timer.time_remaining() or 0) <= 0 for timer in timers
        ):
            raise Stopped(
                signal.SIGALRM, f"max_time ran out at step {trainer.global_step}; the same command resumes"
            )
