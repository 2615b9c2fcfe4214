"""Real processes, stopped in every way that a scheduler or a user stops them."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from footage import assert_same_run, checkpoint
from processes import run
from wamitrack.errors import Stopped
from wamitrack.training import children


def command(folder, name, *more):
    config = folder / "probe.yaml"
    config.write_text(
        "trainer: {max_steps: 12, accelerator: cpu, callbacks: [probes.Interrupt]}\n"
        "data: {init_args: {batch_size: 2, samples_per_epoch: 8, val_samples: 2}}"
    )
    return [
        "wamitrack",
        "fit",
        "--config=vqvae",
        "--config=smoke",
        f"--config={config}",
        f"--run={folder / name}",
        *more,
    ]


def test_one_rank_resumes_bit_for_bit_after_every_kind_of_stop(cli, tmp_path):
    cli(*command(tmp_path, "whole")[1:])
    words = command(tmp_path, "run", "--data.num_workers=2")
    for name, step, target, saved in [
        ("SIGINT", 2, "group", 2),
        ("SIGUSR1", 6, "0", 6),
        ("SIGKILL", 11, "0", 9),
    ]:
        status = -signal.SIGKILL if name == "SIGKILL" else 128 + getattr(signal, name)
        assert "Traceback" not in run(words, tmp_path, status, INTERRUPT=f"{name},{step},{target}")
        assert checkpoint(tmp_path / "run")["global_step"] == saved
    cli(*words[1:])
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_two_ranks_resume_bit_for_bit_after_either_is_signalled_or_killed(cli, tmp_path):
    run(command(tmp_path, "whole", "--trainer.devices=2"), tmp_path)
    words = command(tmp_path, "run", "--trainer.devices=2")
    for interrupt, status, saved in [
        ("SIGTERM,2,1", 128 + signal.SIGTERM, 2),
        ("SIGKILL,5,1", None, 3),
        ("SIGKILL,10,0", None, 9),
    ]:
        run(words, tmp_path, status, INTERRUPT=interrupt)
        assert checkpoint(tmp_path / "run")["global_step"] == saved
    run(words, tmp_path)
    assert_same_run(tmp_path / "run", tmp_path / "whole")
    assert (
        "resuming from step 12" in cli(*command(tmp_path, "run", "--trainer.max_steps=13")[1:]).err
    )  # on one rank


def test_a_stop_during_the_start_up_ends_the_other_rank_quietly(tmp_path):
    words = command(tmp_path, "run", "--trainer.devices=2")
    assert "Traceback" not in run(words, tmp_path, status=None, INTERRUPT="SIGTERM,0,0")


def test_on_windows_ctrl_c_is_left_to_the_console_which_gives_it_to_the_child_too(monkeypatch):
    class WindowsChild:
        """It saves and exits by itself, soon after the console's Ctrl-C."""

        returncode = None

        def __init__(self, *_, **__):
            signal.raise_signal(signal.SIGINT)

        def wait(self, seconds=None):
            self.returncode = 130

        def poll(self):
            return self.returncode

        def send_signal(self, number):
            raise ValueError(f"Unsupported signal: {number}")

        terminate = poll

    on_sigterm = signal.getsignal(signal.SIGTERM)
    with monkeypatch.context() as windows, pytest.raises(Stopped, match="SIGINT"):
        windows.setattr(sys, "platform", "win32")
        windows.setattr(subprocess, "Popen", WindowsChild)
        children.run_child(["fit"])
    signal.signal(signal.SIGTERM, on_sigterm)


@pytest.mark.parametrize(("status", "is_requeued"), [(0, False), (2, False), (128 + 10, True)])
def test_the_slurm_example_requeues_only_after_the_warning_of_its_time_limit(tmp_path, status, is_requeued):
    for name, ending in {"srun": f"exit {status}", "scontrol": ""}.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@"\n{ending}\n')
        (tmp_path / name).chmod(0o755)
    script = Path(__file__).parents[1] / "docs/examples/train.sbatch"
    output = run(["bash", script, "data", "run"], tmp_path, status, PATH=f"{tmp_path}:/usr/bin:/bin")
    assert output.startswith("srun --kill-on-bad-exit=1 wamitrack")
    assert ("scontrol requeue" in output) == is_requeued
