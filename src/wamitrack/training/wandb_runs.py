"""Tying a run folder to one Weights & Biases run, inside a sweep or outside."""

import base64
import json
import logging
import os
import secrets
import shlex
import signal
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from wamitrack.errors import InputError, Stopped
from wamitrack.io.atomic import atomic_file
from wamitrack.training.overrides import LOGGED_CONFIG_KEY
from wamitrack.training.runs import RunFolder

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger
    from wandb import Run

log = logging.getLogger(__name__)

IDENTITY_FILE = "wandb.yaml"
SWEEP_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
# Set for a pipeline's stages, whose run folders are already the trial's own.
INSIDE_TRIAL = "WAMITRACK_INSIDE_TRIAL"
# A run's flags for early termination, and for a stop by a user.
STOP_FLAGS = ("shouldStop", "stopped")
STOP_QUERY = """query RunStoppedStatus($entityName: String, $projectName: String, $runId: String!) {
    project(name: $projectName, entityName: $entityName) { run(name: $runId) { shouldStop stopped } }
}"""
# The agent kills a trial 30 s after SIGTERM, and the run has yet to be closed.
STOP_QUERY_SECONDS = 5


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
    arguments = {"id": identity, "name": name, "project": project, "save_dir": str(run)}
    # jsonargparse lists `wandb.init`'s arguments too, and its `resume: null` would replace the logger's.
    if not any(given.get(way) for way in ("resume", "resume_from", "fork_from")):
        arguments["resume"] = "allow"
    return arguments


@contextmanager
def reporting(logger: "WandbLogger", run: Path, config_text: str) -> Iterator[None]:
    """On rank 0: log the config, and if the job gets done, its best checkpoint."""
    import wandb

    try:
        experiment = logger.experiment
    except wandb.Error as error:
        raise InputError(f"Weights & Biases: {error} (WANDB_MODE=offline needs no account)") from error
    identity = {
        "id": experiment.id,
        "project": experiment.project,
        "entity": experiment.entity or None,
        "group": experiment.group or None,
        "offline": bool(experiment.offline),
    }
    with atomic_file(run / IDENTITY_FILE) as draft:
        draft.write_text(yaml.safe_dump(identity), encoding="utf-8")
    experiment.config.update({LOGGED_CONFIG_KEY: yaml.safe_load(config_text)}, allow_val_change=True)
    yield
    if (best := RunFolder(run).best).is_file():
        experiment.log_artifact(best, name=f"checkpoint-{experiment.id}", type="checkpoint")
    experiment.finish()


def report_ending(status: int, stop_signal: int | None) -> None:
    """Close the open run of a job that was cut short. A sweep queues a pre-empted trial again."""
    import wandb

    if (experiment := wandb.run) is not None:
        if in_sweep() and stop_signal is not None and _is_preemption(stop_signal, experiment):
            experiment.mark_preempting()
        experiment.finish(exit_code=status)


@contextmanager
def before_the_trials_run(pipeline: Path) -> Iterator[None]:
    """Around a pipeline's earlier stages, which are other runs than the trial's and cannot speak for it."""
    try:
        yield
    except Stopped as stop:
        if in_sweep():
            import wandb

            wandb.init(dir=pipeline, resume="allow")
            report_ending(stop.exit_status, stop.exit_status - 128)
        raise


def _is_preemption(stop_signal: int, experiment: "Run") -> bool:
    """SIGINT is Ctrl-C or W&B's stop button. SIGTERM is a scheduler's, or the agent's on W&B's order."""
    if stop_signal != signal.SIGTERM:
        return stop_signal != signal.SIGINT
    try:
        return experiment.offline or experiment.disabled or not _was_told_to_stop(experiment)
    except (OSError, ValueError, LookupError, TypeError) as error:
        log.warning("W&B did not say whether it stopped this trial, so it is not queued again (%s)", error)
        return False


def _was_told_to_stop(experiment: "Run") -> bool:
    """Ask the server, since the client library has no public way to."""
    variables = {"entityName": experiment.entity, "projectName": experiment.project, "runId": experiment.id}
    credentials = base64.b64encode(f"api:{experiment.settings.api_key}".encode()).decode()
    request = urllib.request.Request(
        f"{experiment.settings.base_url}/graphql",
        json.dumps({"query": STOP_QUERY, "variables": variables}).encode(),
        {"Content-Type": "application/json"},
    )
    request.add_unredirected_header("Authorization", f"Basic {credentials}")
    with urllib.request.urlopen(request, timeout=STOP_QUERY_SECONDS) as response:
        flags = dict(json.load(response)["data"]["project"]["run"])
    return any(flags.get(name) for name in STOP_FLAGS)


def log_model(model: Path, last_stage: Path) -> None:
    """Add a pipeline's finished model to its last stage's W&B run, if that has one."""
    if not (identity := _read_identity(last_stage)):
        return
    if identity.pop("offline") or os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        # An offline run cannot be opened again: `wandb.init` would write a second, empty one.
        name = f"{identity['project']}/model-{identity['id']}"
        command = ["wandb", "artifact", "put", "--type", "model", "--name", name, str(model)]
        log.warning("W&B is offline. To upload the model later: %s", shlex.join(command))
        return
    import wandb

    with wandb.init(dir=last_stage, resume="allow", **identity) as experiment:
        experiment.log_artifact(model, name=f"model-{experiment.id}", type="model")


def _read_identity(run: Path) -> dict[str, Any]:
    path = run / IDENTITY_FILE
    return dict(yaml.safe_load(path.read_bytes())) if path.is_file() else {}
