import json
import signal
import socket

import pytest
import wandb
import yaml

from footage import rows_of
from processes import run
from wamitrack.errors import Stopped
from wamitrack.training.config_names import CONFIGS
from wamitrack.training.wandb_runs import before_the_trials_run, log_model
from wandb_server import WandbServer

FIT = "fit", "--config=roi", "--config=smoke", "--config=wandb", "--trainer.callbacks+=probes.Interrupt"


@pytest.fixture
def server(monkeypatch):
    """A server that this process's W&B talks to."""
    with WandbServer() as server:
        wandb.teardown()  # it reads the environment once
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
        wandb.teardown()


@pytest.fixture
def trial(server, monkeypatch):
    """The run of a trial that an agent has started in this process."""
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "trial")
    return server.runs["trial"]


def assert_whole_history(history, folder, metric):
    logged = [(row["trainer/global_step"], f"{row[metric]:.9g}") for row in history if metric in row]
    assert logged == [
        (int(row["step"]), row[metric]) for row in rows_of(folder / "metrics.csv") if row[metric]
    ]
    assert [step for step, _ in logged] == [3, 6]
    assert [row["_step"] for row in history] == list(range(len(history)))


@pytest.mark.slow
def test_a_real_agent_resumes_a_preempted_ddp_trial_and_lets_a_pruned_one_go(tmp_path):
    sweep = yaml.safe_load((CONFIGS / "sweeps/vqvae.yaml").read_text())
    sweep["command"] += ["--config=smoke", "--trainer.accelerator=cpu"]
    sweep["command"] += ["--trainer.callbacks+=probes.Record", "--trainer.callbacks+=probes.Interrupt"]
    values = {"model.lr": 0.00123, "data.augment": False, "data.working_gsd": None, "trainer.devices": 2}
    trials = [("trial", values), ("hopeless", {"trainer.max_steps": 99999})]
    # Lightning alone would kill rank 0 within 5 s of rank 1's exit, before the first sitting is closed.
    with WandbServer(yaml.safe_dump(sweep), trials, pruned=["hopeless"], closing_seconds=7) as server:
        agent = ["wandb", "agent", "--forward-signals", "--count=3", "team/wamitrack/sweep"]
        environment = server.environment | {"WANDB_AGENT_DISABLE_FLAPPING": "true"}
        output = run(agent, tmp_path, INTERRUPT="SIGTERM,4,1", **environment)

    assert "Traceback" not in output
    assert {name: run.exits for name, run in server.runs.items()} == {
        "trial": [(128 + signal.SIGTERM, True), (0, False)],
        "hopeless": [(128 + signal.SIGTERM, False)],
    }
    folder, history = tmp_path / "runs/sweeps/vqvae/trial", server.runs["trial"].history
    for rank in range(2):
        notes = json.loads((folder / f"rank{rank}.json").read_text())
        assert (notes["lr"], notes["augment"], len(notes["steps"])) == (0.00123, False, 2)
    assert yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]["working_gsd"] is None
    assert_whole_history(history, folder, sweep["metric"]["name"])
    assert {"reconstructions", "val/codebook_use"} <= {name for row in history for name in row}
    assert "CreateArtifact" in dict(server.operations)


def test_a_resumed_run_adds_to_its_history_and_then_gets_the_model(cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERRUPT", "SIGTERM,4,0")
    cli(*FIT, "--run", tmp_path, status=128 + signal.SIGTERM)
    cli(*FIT, "--run", tmp_path)
    log_model(tmp_path / "checkpoints", tmp_path)
    (logged,) = server.runs.values()
    assert_whole_history(logged.history, tmp_path, "val/loss")
    assert "RoiRegressor" in logged.config["wamitrack"]["value"]["model"]["class_path"]
    artifacts = [variables for operation, variables in server.operations if operation == "CreateArtifact"]
    assert ["model-" in json.dumps(artifact) for artifact in artifacts] == [False, True]


@pytest.mark.parametrize(("name", "is_requeued"), [("SIGINT", False), ("SIGUSR1", True)])
def test_a_schedulers_warning_requeues_a_trial_and_a_users_stop_does_not(
    cli, trial, tmp_path, monkeypatch, name, is_requeued
):
    monkeypatch.setenv("INTERRUPT", f"{name},1,0")
    cli(*FIT, "--run", tmp_path, status=(status := 128 + getattr(signal, name)))
    assert trial.exits == [(status, is_requeued)]


def test_a_pipeline_that_is_preempted_before_its_last_stage_is_requeued(trial, tmp_path):
    with pytest.raises(Stopped), before_the_trials_run(tmp_path):
        raise Stopped(signal.SIGTERM, "the same command resumes")
    assert trial.exits == [(128 + signal.SIGTERM, True)]


def test_offline_each_sitting_is_a_part_of_one_run_and_the_model_adds_none(
    cli, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("INTERRUPT", "SIGTERM,4,0")
    cli(*FIT, "--run", tmp_path, status=128 + signal.SIGTERM)
    cli(*FIT, "--run", tmp_path)
    parts = sorted(tmp_path.glob("wandb/offline-*"))
    log_model(tmp_path / "checkpoints", tmp_path)
    assert sorted(tmp_path.glob("wandb/offline-*")) == parts
    assert "wandb artifact put" in caplog.text
    with WandbServer() as server:
        run(["wandb", "sync", *parts], tmp_path, **server.environment)
    (logged,) = server.runs.values()
    assert_whole_history(logged.history, tmp_path, "val/loss")


def test_without_it_nothing_touches_the_network(cli, tmp_path, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: attempts.append(address))
    cli("fit", "--config=roi", "--config=smoke", "--run", tmp_path)
    assert not attempts
    assert sorted(path.name for path in tmp_path.iterdir() if path.name != ".lock") == [
        "checkpoints",
        "config.yaml",
        "media",
        "metrics.csv",
    ]
