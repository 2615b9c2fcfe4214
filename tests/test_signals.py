"""Real processes, stopped in every way that a scheduler or a user stops them."""

import signal

from footage import assert_same_run, checkpoint
from processes import run


def command(folder, name, *more):
    config = folder / "probe.yaml"
    config.write_text("trainer: {max_steps: 12, accelerator: cpu, callbacks: [probes.Interrupt]}")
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
