import json
import signal
import socket

import yaml

from footage import rows_of
from processes import run
from wamitrack.training.config_names import CONFIGS
from wandb_server import WandbServer


def test_a_real_agent_runs_a_ddp_trial_that_resumes_after_being_preempted(tmp_path):
    sweep = yaml.safe_load((CONFIGS / "sweeps/vqvae.yaml").read_text())
    sweep["command"] += ["--config=smoke", "--trainer.devices=2", "--trainer.accelerator=cpu"]
    sweep["command"] += ["--trainer.callbacks+=probes.Record", "--trainer.callbacks+=probes.Interrupt"]
    values = {"model.lr": 0.00123, "data.augment": False, "data.working_gsd": None}
    requeued = values | {"wamitrack": {"model": {"class_path": "as it was logged"}}, "_wandb": {}}
    server = WandbServer(yaml.safe_dump(sweep), [("trial", values), ("trial", requeued)])
    online = {"WANDB_BASE_URL": server.url, "WANDB_MODE": "online", "WANDB_API_KEY": "0" * 40}
    try:
        run(
            ["wandb", "agent", "--count=2", "team/wamitrack/sweep"],
            tmp_path,
            INTERRUPT="SIGTERM,4,1",
            **online,
        )
    finally:
        server.shutdown()

    folder = tmp_path / "runs/sweeps/vqvae/trial"
    for rank in range(2):
        notes = json.loads((folder / f"rank{rank}.json").read_text())
        assert (notes["lr"], notes["augment"], len(notes["steps"])) == (0.00123, False, 2)
    assert yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]["working_gsd"] is None
    assert any(body.get("preempting") for _, body in server.streamed)
    assert {name for name, _ in server.streamed} == {"trial"}
    metric, history = sweep["metric"]["name"], server.history("trial")
    logged = {row["trainer/global_step"]: f"{row[metric]:.9g}" for row in history if metric in row}
    assert logged == {int(row["step"]): row[metric] for row in rows_of(folder / "metrics.csv") if row[metric]}
    assert len(logged) == 2
    assert {"reconstructions", "val/codebook_use"} <= {name for row in history for name in row}
    assert "CreateArtifact" in dict(server.operations)


def test_offline_a_resumed_run_is_the_same_run(cli, tmp_path, monkeypatch):
    words = (
        "fit",
        "--config=roi",
        "--config=smoke",
        "--config=wandb",
        "--run",
        tmp_path,
        "--trainer.callbacks+=probes.Interrupt",
    )
    monkeypatch.setenv("INTERRUPT", "SIGTERM,4,0")
    cli(*words, status=128 + signal.SIGTERM)
    cli(*words)
    parts = list(tmp_path.glob("wandb/offline-*/*.wandb"))
    assert {part.name for part in parts} == {
        f"run-{yaml.safe_load((tmp_path / 'wandb.yaml').read_text())['id']}.wandb"
    }
    assert any(
        b"val/vehicles_kept" in part.read_bytes() and b"RoiRegressor" in part.read_bytes() for part in parts
    )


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
