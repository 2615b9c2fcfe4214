"""Two real gloo ranks against one, each stage through another launcher."""

import json
import sys
from pathlib import Path

import pytest
import torch

from footage import checkpoint, rows_of
from processes import finish, free_port, run, start
from wamitrack.training.runs import RunFolder


def notes(folder, rank):
    return json.loads((folder / f"rank{rank}.json").read_text())["steps"]


def torchrun(words):
    rendezvous = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    return [
        *(sys.executable, "-m", "torch.distributed.run"),  # `torchrun`, of this very environment
        "--nproc-per-node=2",
        *rendezvous,
        "--",
        Path(__file__).parents[1] / "train.py",
        *words,
    ]


def launch(launcher, words, folder, status=0, **environment):
    """Run two ranks to their end, and return their output."""
    if launcher == "devices":
        return run(["wamitrack", *words, "--trainer.devices=2"], folder, status, **environment)
    if launcher == "torchrun":  # whose own status is 1 for any failure
        return run(torchrun([*words, "--trainer.devices=2"]), folder, min(status, 1), **environment)
    # Two SLURM nodes of one task each, and no srun that would kill one for the other.
    environment |= {
        "SLURM_NTASKS": 2,
        "SLURM_NNODES": 2,
        "SLURM_NTASKS_PER_NODE": 1,
        "SLURM_JOB_NAME": "train",
        "SLURM_LOCALID": 0,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
    }
    command = ["wamitrack", *words, "--trainer.num_nodes=2"]
    tasks = [start(command, folder, SLURM_PROCID=n, SLURM_NODEID=n, **environment) for n in range(2)]
    try:
        return [finish(task, folder, status) for task in tasks][-1]
    finally:
        for task in tasks:
            task.kill()


@pytest.mark.parametrize(
    ("launcher", "rank", "kind"),
    [
        ("devices", 1, "input"),
        ("slurm", 0, "bug"),
        pytest.param("devices", 0, "bug", marks=pytest.mark.slow),
        pytest.param("slurm", 1, "input", marks=pytest.mark.slow),
        pytest.param("torchrun", 0, "input", marks=pytest.mark.slow),
        pytest.param("torchrun", 1, "bug", marks=pytest.mark.slow),
    ],
)
def test_a_rank_that_raises_ends_the_job_though_the_other_is_busy(tmp_path, launcher, rank, kind):
    words = ["fit", "--config=roi", "--config=smoke", f"--run={tmp_path}", "--trainer.accelerator=cpu"]
    words += ["--trainer.callbacks+=rank_probes.Fail", "--data.num_workers=1"]
    output = launch(launcher, words, tmp_path, 2 if kind == "input" else 1, FAIL=f"{rank},{kind}")
    cause = "0007.png: is damaged" if kind == "input" else "ZeroDivisionError: a bug"
    assert f"wamitrack: rank {rank}: {cause}" in output
    if launcher != "torchrun":  # which adds one of its own
        assert output.count("Traceback") == (kind == "bug")


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["slurm", "torchrun"])
def test_a_rank_that_fails_before_the_ranks_have_met_ends_the_job(tmp_path, launcher):
    words = ["fit", "--config=roi", "--config=smoke", f"--run={tmp_path}", "--trainer.accelerator=cpu"]
    with RunFolder(tmp_path).claimed():  # which only rank 0 finds out
        assert "another process is training" in launch(launcher, words, tmp_path, status=2)


@pytest.mark.parametrize(
    ("stage", "launcher"),
    [
        ("roi", "slurm"),
        ("vqvae", "devices"),
        ("keypoints", "torchrun"),
        pytest.param("cvae", "devices", marks=pytest.mark.slow),
        ("tracker", "devices"),
    ],
)
def test_two_ranks_see_the_same_samples_and_reach_the_same_weights_and_metrics(
    cli, upstream, chase_data, tmp_path, stage, launcher
):
    config = tmp_path / "probes.yaml"
    config.write_text(
        "trainer: {accelerator: cpu, max_steps: 4, val_check_interval: 4, callbacks: [probes.Record,"
        " probes.FixedNorms,"
        " {class_path: wamitrack.callbacks.FreezeCodebook, init_args: {from_step: 2}}]}\n"
        "data: {init_args: {val_samples: 19}}"  # three batches, and an odd count
    )
    words = [
        "fit",
        f"--config={stage}",
        "--config=smoke",
        f"--config={config}",
        "--model.lr=1e-4",
        *upstream[stage],
    ]
    words += [f"--data.root={chase_data}"] if stage == "tracker" else []  # one val sequence for two ranks
    one, two = tmp_path / "one", tmp_path / "two"
    cli(*words, f"--run={one}")
    launch(launcher, [*words, f"--run={two}"], tmp_path)

    for alone, first, second in zip(notes(one, 0), notes(two, 0), notes(two, 1), strict=True):
        assert alone["samples"] == first["samples"] + second["samples"]
        assert first["codes"] == second["codes"]
    if stage in ("vqvae", "keypoints"):
        codes = [step["codes"] for step in notes(two, 1)]
        assert codes[0] != codes[1] == codes[2] == codes[3]
    if stage != "cvae":  # whose ranks each draw their own latent noise
        losses = [
            [float(row["train/loss"]) for row in rows_of(folder / "metrics.csv")] for folder in (one, two)
        ]
        assert losses[1] == pytest.approx(losses[0], rel=1e-4)
        ours, theirs = (
            torch.cat([w.flatten() for w in checkpoint(folder)["state_dict"].values()])
            for folder in (one, two)
        )
        # Adam turns the rounding of a gradient near zero into a whole step, for the odd weight.
        assert (ours - theirs).abs().quantile(0.98) < 1e-5
    logged = rows_of(two / "metrics.csv")[-1]
    validated = dict(
        line.split()
        for line in cli(
            "validate",
            "--run",
            two,
        ).out.splitlines()
    )
    assert validated == {name: f"{float(logged[name]):.6g}" for name in validated}


@pytest.mark.slow
def test_a_pipeline_under_torchrun_skips_what_is_finished_and_resumes_what_was_stopped(cli, tmp_path):
    words = [
        "pipeline",
        "tracker",
        "--config=smoke",
        f"--run={tmp_path / 'run'}",
        "--trainer.devices=2",
        "--trainer.accelerator=cpu",
    ]
    words += ["--tracker.trainer.callbacks+=probes.Interrupt"]
    run(torchrun(words), tmp_path, status=None, INTERRUPT="SIGTERM,2,1")
    assert not (tmp_path / "run/model").exists()
    messages = cli(*words, "--trainer.devices=1").err
    assert "cvae: already finished" in messages
    assert "tracker: resuming from step 2" in messages
    assert (tmp_path / "run/model/tracker.onnx").is_file()
