import errno
import json
import shutil
import signal
from pathlib import Path

import cv2
import pytest
import torch
import yaml

from footage import STAGES, assert_same_run, checkpoint, rows_of
from wamitrack import InputError
from wamitrack.model_files.weights import read_checkpoint, read_weights
from wamitrack.training.config_names import CONFIGS, layer_paths, stage_paths
from wamitrack.training.pipeline import Pipeline
from wamitrack.training.runs import RunFolder

PICTURES = {
    "roi": "regions",
    "vqvae": "reconstructions",
    "keypoints": "attention",
    "cvae": "reconstructions",
    "tracker": "responses",
}


def fit(stage, run, *more):
    return "fit", f"--config={stage}", "--config=smoke", f"--run={run}", *more


def callback_file(folder, name, **arguments):
    path = folder / f"{name}.yaml"
    path.write_text(
        yaml.safe_dump({"trainer": {"callbacks": [{"class_path": name, "init_args": arguments}]}})
    )
    return f"--config={path}"


def test_the_stage_comes_first_and_the_other_configs_as_given():
    layers = stage_paths("roi") + layer_paths("roi", ["wandb", "roi", "smoke"])
    paths = [path.relative_to(CONFIGS).as_posix() for path in layers]
    assert paths == [
        "stages/all.yaml",
        "stages/roi.yaml",
        "logging/wandb.yaml",
        "presets/smoke/all.yaml",
        "presets/smoke/roi.yaml",
    ]


@pytest.mark.parametrize("config", ["paper", "large", "ddp", "recipe"])
@pytest.mark.parametrize("kind", ["detector", "tracker"])
def test_every_packaged_config_and_recipe_suits_every_stage(tmp_path, config, kind):
    name = str(Path(__file__).parents[1] / "recipes" / kind) if config == "recipe" else config
    pipeline = Pipeline(kind, tmp_path, [name], None, [])
    pipeline.check()
    assert all(layer_paths(stage, [name]) for stage in pipeline.jobs())


def test_a_pipelines_option_goes_to_the_stage_that_it_names(tmp_path):
    jobs = Pipeline(
        "detector",
        tmp_path,
        [],
        None,
        ["--keypoints.model.lr", "1e-4", "--model.lr=0.5", "--trainer.devices", "2"],
    ).jobs()
    assert jobs["roi"].flags == ["--model.lr=0.5", "--trainer.devices", "2"]
    assert jobs["keypoints"].flags == [
        f"--model.vqvae={tmp_path / 'vqvae'}",
        *jobs["roi"].flags,
        "--model.lr",
        "1e-4",
    ]


def test_a_pipeline_refuses_a_misspelt_option_before_its_first_stage(refused, tmp_path):
    assert "keypoints stage" in refused(
        "pipeline", "detector", "--run", tmp_path / "run", "--keypoints.model.rl=1"
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_resumes_bit_for_bit_and_validates_as_it_logged(
    cli, upstream, tmp_path, monkeypatch, stage
):
    more = callback_file(tmp_path, "probes.Interrupt"), *upstream[stage]
    cli(*fit(stage, tmp_path / "whole", *more))
    for step in (2, 3):  # between validations, and at one
        monkeypatch.setenv("INTERRUPT", f"SIGTERM,{step},0")
        assert (
            f"saved at step {step}"
            in cli(*fit(stage, tmp_path / "run", *more), status=128 + signal.SIGTERM).err
        )
    assert "resuming from step 3" in cli(*fit(stage, tmp_path / "run", *more)).err
    assert_same_run(tmp_path / "run", tmp_path / "whole")
    rows = rows_of(tmp_path / "run/metrics.csv")
    assert [row["step"] for row in rows] == list("123456")
    assert cv2.imread(str(tmp_path / f"run/media/{PICTURES[stage]}-0000006.png")).std() > 10
    validated = dict(line.split() for line in cli("validate", "--run", tmp_path / "run").out.splitlines())
    best = rows[checkpoint(tmp_path / "run", "best")["global_step"] - 1]
    assert {name: float(value) for name, value in validated.items()} == pytest.approx(
        {name: float(best[name]) for name in validated}, rel=1e-5
    )


def test_the_best_checkpoint_is_the_best_and_the_last_step_is_validated(cli, tmp_path):
    worst_is_best = callback_file(tmp_path, "wamitrack.callbacks.Checkpoints", mode="max")
    cli(*fit("roi", tmp_path, worst_is_best, "--trainer.max_steps=7"))
    losses = {
        int(row["step"]): float(row["val/loss"])
        for row in rows_of(tmp_path / "metrics.csv")
        if row["val/loss"]
    }
    assert list(losses) == [3, 6, 7]
    assert checkpoint(tmp_path, "best")["global_step"] == max(losses, key=losses.get) != 7


def test_a_run_may_be_extended_and_moved_but_not_changed(cli, refused, traffic_data, tmp_path):
    cli(*fit("roi", tmp_path / "run", f"--data.root={traffic_data}"))
    same = fit("roi", tmp_path / "run", f"--data.root={shutil.copytree(traffic_data, tmp_path / 'moved')}")
    assert "already finished" in cli(*same).err
    assert "model.lr was 0.01, now 0.5" in refused(*same, "--model.lr=0.5")
    assert "data.root" in refused(*same[:-1])
    assert "other sequences" in refused(*same, f"--data.root={traffic_data / 'val'}")
    cli(*same, "--trainer.max_steps=8", "--data.num_workers=1")
    cli("fit", "--run", tmp_path / "run", "--trainer.max_steps=9")
    assert [row["step"] for row in rows_of(tmp_path / "run/metrics.csv")] == list("123456789")


def test_a_second_process_on_a_live_run_is_refused(refused, tmp_path):
    with RunFolder(tmp_path).claimed():
        assert "another process" in refused(*fit("roi", tmp_path))


def test_a_full_disk_leaves_the_previous_checkpoint(cli, tmp_path, monkeypatch):
    cli(*fit("roi", tmp_path))
    write = Path.write_bytes

    def fill_up(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert "No space left" in cli(*fit("roi", tmp_path, "--trainer.max_steps=9"), status=1).err
    assert checkpoint(tmp_path)["global_step"] == 6
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["best.ckpt", "latest.ckpt"]


@pytest.mark.parametrize("moving_average", [True, False])
def test_the_codebook_does_not_change_by_a_bit_once_frozen(cli, tmp_path, moving_average):
    configs = (
        callback_file(tmp_path, "probes.Record"),
        callback_file(tmp_path, "wamitrack.callbacks.FreezeCodebook", from_step=2),
    )
    cli(*fit("vqvae", tmp_path, *configs, f"--model.architecture.moving_average={moving_average}"))
    codes = [step["codes"] for step in json.loads((tmp_path / "rank0.json").read_text())["steps"]]
    assert codes[0] != codes[1]
    assert set(codes[1:]) == {codes[1]}


@pytest.mark.parametrize("train_encoder", [True, False])
def test_the_keypoint_stage_keeps_its_upstream_codebook_and_perhaps_its_encoder(
    cli, upstream, tmp_path, train_encoder
):
    cli(
        *fit(
            "keypoints",
            tmp_path,
            *upstream["keypoints"],
            f"--model.train_encoder={train_encoder}",
            "--trainer.max_steps=2",
        )
    )
    before, after = (
        read_weights(upstream["keypoints"][0].split("=")[1], "vqvae").tensors,
        read_weights(tmp_path, "keypoints").tensors,
    )
    changed = {
        name.split(".")[0]
        for name in before.keys() & after.keys()
        if not torch.equal(before[name], after[name])
    }
    assert changed == ({"encoder"} if train_encoder else set())


@pytest.mark.parametrize("stage", STAGES)
def test_init_starts_from_the_shipped_weights_at_their_size(cli, tmp_path, stage):
    cli(*fit(stage, tmp_path, "--init=shipped", "--trainer.max_steps=1", "--model.lr=1e-6"))
    shipped, tuned = (
        dict(read_weights(source, stage).network().named_parameters()) for source in ("shipped", tmp_path)
    )
    learned = [name for name, weight in shipped.items() if weight.requires_grad]
    torch.testing.assert_close(
        [tuned[name] for name in learned], [shipped[name] for name in learned], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--config=keypoints"], "--model.vqvae"),
        (["--config=tracker"], "--model.cvae"),
        (["--config=smoke"], "name one with --config"),
        (["--config=roi", "--config=smok"], "--config smok"),
        (["--config=roi", "--model.rl=1"], "rl"),
        (["--config=roi", "--model.lr=fast"], "lr"),
        (["--config=roi", "--data.root=nowhere"], "nowhere: no such data folder"),
        (["--config=roi", "--trainer.max_steps=-1"], "max_epochs"),
        (["--config=roi", "--init=nowhere"], "nowhere: no such run"),
        (["--config=vqvae", "--model.architecture.tile=50"], "multiple of 8"),
    ],
)
def test_a_mistake_in_a_training_command_gets_a_clear_error(refused, tmp_path, words, message):
    assert message in refused("fit", "--run", tmp_path / "run", *words)
    assert not (tmp_path / "run").exists()


def test_a_launcher_with_too_few_tasks_is_an_error(refused, tmp_path, monkeypatch):
    for name, value in {"NTASKS": 1, "JOB_NAME": "train", "PROCID": 0, "LOCALID": 0, "NODEID": 0}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert "2 ranks were asked for" in refused(
        *fit("roi", tmp_path, "--trainer.devices=2", "--trainer.accelerator=cpu")
    )


def test_a_damaged_checkpoint_is_named(refused, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/latest.ckpt").write_text("not a checkpoint")
    assert "latest.ckpt: not a readable checkpoint" in refused(*fit("roi", tmp_path))


def test_a_checkpoint_that_holds_more_than_tensors_and_plain_data_is_not_unpickled(tmp_path):
    torch.save({"wamitrack": {"format_version": 1}, "object": Path("any")}, path := tmp_path / "a.ckpt")
    with pytest.raises(InputError, match="not a readable checkpoint"):
        read_checkpoint(path)


def test_running_out_of_time_is_not_finishing_and_the_next_sitting_goes_on(cli, tmp_path):
    steps = [0]
    for _ in range(2):
        cli(
            *fit("roi", tmp_path, "--trainer.max_steps=9999", "--trainer.max_time=00:00:00:01"),
            status=128 + signal.SIGALRM,
        )
        steps.append(checkpoint(tmp_path)["global_step"])
    assert steps[0] < steps[1] < steps[2]


def test_a_diverged_run_says_so_and_saves_nothing(cli, tmp_path):
    assert "diverged" in cli(*fit("vqvae", tmp_path, "--model.lr=1e30"), status=2).err
    assert not (tmp_path / "checkpoints").exists()


def test_init_keeps_the_settings_that_belong_with_the_weights(cli, refused, tmp_path):
    cli(
        *fit(
            "roi", tmp_path / "a", "--data.working_gsd=0.5", "--model.threshold=0.05", "--trainer.max_steps=1"
        )
    )
    tune = fit("roi", tmp_path / "b", f"--init={tmp_path / 'a'}", "--trainer.max_steps=1")
    assert "--init" in refused(*tune, "--model.architecture.width=32")
    cli(*tune)
    assert read_weights(tmp_path / "b", "roi").settings == read_weights(tmp_path / "a", "roi").settings


def test_a_pipelines_folder_is_scored_on_its_own_data(cli, traffic_data, tmp_path):
    cli(*fit("roi", tmp_path / "roi", f"--data.root={traffic_data}", "--trainer.max_steps=1"))
    assert cli("test", "--run", tmp_path).out == cli("test", "--run", tmp_path / "roi").out


def test_a_model_replaces_nothing_but_a_model_of_its_kind(refused, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/roi.onnx").write_text("a detector")
    assert "left alone" in refused("pipeline", "tracker", "--run", tmp_path)
    assert "left alone" in refused("export", "shipped", "--out", tmp_path)
