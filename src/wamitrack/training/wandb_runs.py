"""Tying a run folder to one Weights & Biases run, inside a sweep or outside."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from wamitrack.errors import InputError, Stopped
from wamitrack.io.atomic import whole_file
from wamitrack.training.overrides import LOGGED_CONFIG_KEY
from wamitrack.training.runs import RunFolder

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

IDENTITY_FILE = "wandb.yaml"
SWEEP_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
# Set for a pipeline's stages, whose run folders are already the trial's own.
INSIDE_TRIAL = "WAMITRACK_INSIDE_TRIAL"


def in_sweep() -> bool:
    return "WANDB_SWEEP_ID" in os.environ and "WANDB_RUN_ID" in os.environ


def trial_folder(run: Path) -> Path:
    """An agent gives every trial the same command, so each gets a folder named by its run id."""
    return run / os.environ["WANDB_RUN_ID"] if in_sweep() and INSIDE_TRIAL not in os.environ else run


def stage_environment(pipeline: Path, is_last: bool) -> dict[str, str]:
    """A pipeline's stages are runs of one group. In a sweep, the last is the trial's own run."""
    inherited = {name: value for name, value in os.environ.items() if is_last or name not in SWEEP_VARIABLES}
    return {"WANDB_RUN_GROUP": pipeline.resolve().name, INSIDE_TRIAL: "1"} | inherited


def logger_arguments(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Return the `WandbLogger` arguments that make a resumed run the same W&B run."""
    stored = _read_identity(run).get("id")
    identity = (
        given.get("id")
        or given.get("version")
        or stored
        or os.environ.get("WANDB_RUN_ID")
        or secrets.token_hex(6)
    )
    name = given.get("name") or os.environ.get("WANDB_NAME") or run.resolve().name
    project = os.environ.get("WANDB_PROJECT") or given.get("project")
    return {"id": identity, "name": name, "project": project, "save_dir": str(run)}


@contextmanager
def reporting(logger: "WandbLogger", run: Path, config_text: str) -> Iterator[None]:
    """On rank 0: log the config; afterwards the best checkpoint, or that the job was cut short."""
    import wandb

    try:
        experiment = logger.experiment
    except wandb.Error as error:
        raise InputError(f"Weights & Biases: {error} (WANDB_MODE=offline needs no account)") from error
    identity = {"id": experiment.id, "project": experiment.project, "entity": experiment.entity or None}
    with whole_file(run / IDENTITY_FILE) as draft:
        draft.write_text(
            yaml.safe_dump(
                identity | {"group": experiment.group or None, "offline": bool(experiment.offline)}
            )
        )
    experiment.config.update({LOGGED_CONFIG_KEY: yaml.safe_load(config_text)}, allow_val_change=True)
    try:
        yield
    except BaseException as error:
        if isinstance(error, Stopped) and in_sweep():
            experiment.mark_preempting()  # the sweep then queues this trial again
        experiment.finish(exit_code=1)
        raise
    if (best := RunFolder(run).best).is_file():
        experiment.log_artifact(best, name=f"checkpoint-{experiment.id}", type="checkpoint")
    experiment.finish()


def log_model(model: Path, last_stage: Path) -> None:
    """Add a pipeline's finished model to its last stage's W&B run, if that has one."""
    if identity := _read_identity(last_stage):
        import wandb

        mode: dict[str, Any] = {"mode": "offline"} if identity.pop("offline") else {"resume": "allow"}
        with wandb.init(dir=last_stage, **identity, **mode) as experiment:
            experiment.log_artifact(model, name=f"model-{experiment.id}", type="model")


def _read_identity(run: Path) -> dict[str, Any]:
    path = run / IDENTITY_FILE
    return dict(yaml.safe_load(path.read_bytes())) if path.is_file() else {}
