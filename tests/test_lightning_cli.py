"""What users of LightningCLI expect of `fit`: epochs, optimisers by class, and `--ckpt_path`."""

import json
import shutil
import signal

import pytest
import torch
import yaml

from footage import assert_same_run, checkpoint, rows_of
from wamitrack.detection.model import DetectorModel
from wamitrack.model_files.folder import ModelFolder
from wamitrack.training.job import StageJob, whole_config
from wamitrack.training.lightning_cli import build_stage
from wamitrack.training.runs import RunFolder

INTERRUPTIBLE = "--trainer.callbacks+=probes.Interrupt"
SGD = "--optimizer=torch.optim.SGD", "--optimizer.lr=0.01", "--optimizer.momentum=0.9"


def fit(run, *more):
    return "fit", "--config=roi", "--config=smoke", f"--run={run}", *more


def logged(run, name):
    return {int(row["step"]): float(row[name]) for row in rows_of(run / "metrics.csv") if row.get(name)}


def fit_with_stops(cli, monkeypatch, words, steps):
    for step in steps:
        monkeypatch.setenv("INTERRUPT", f"SIGTERM,{step},0")
        cli(*words, status=128 + signal.SIGTERM)
    monkeypatch.delenv("INTERRUPT")
    cli(*words)


def test_a_run_in_epochs_resumes_bit_for_bit_from_anywhere_in_an_epoch(cli, tmp_path, monkeypatch):
    more = INTERRUPTIBLE, "--trainer.max_epochs=3", "--data.samples_per_epoch=24"
    more += "--trainer.accumulate_grad_batches=2", "--trainer.log_every_n_steps=2"
    cli(*fit(tmp_path / "whole", *more))
    assert list(logged(tmp_path / "whole", "val/loss")) == [3, 6, 9]
    assert list(logged(tmp_path / "whole", "train/loss")) == [2, 4, 6, 8, 9]
    fit_with_stops(cli, monkeypatch, fit(tmp_path / "run", *more), [2, 3, 4])
    assert_same_run(tmp_path / "run", tmp_path / "whole")
    assert "already finished" in cli(*fit(tmp_path / "run", *more)).err
    cli("fit", "--run", tmp_path / "run", "--trainer.max_epochs=4")
    assert list(logged(tmp_path / "run", "val/loss")) == [3, 6, 9, 12]


def test_a_run_extended_in_mid_epoch_sees_the_samples_of_a_longer_one(cli, tmp_path):
    more = "--model.schedule=constant", "--trainer.max_epochs=2", "--trainer.val_check_interval=3"
    cli(*fit(tmp_path / "whole", *more))
    cli(*fit(tmp_path / "run", *more, "--trainer.max_steps=3"))
    cli(*fit(tmp_path / "run", *more))
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_validation_is_counted_in_optimiser_steps_and_a_limit_of_one_is_one_batch(cli, tmp_path):
    more = "--trainer.accumulate_grad_batches=2", "--trainer.max_steps=4", "--trainer.val_check_interval=2"
    cli(*fit(tmp_path, *more))
    assert list(logged(tmp_path, "val/loss")) == [2, 4]
    limited = cli("validate", "--run", tmp_path, "--data.val_samples=24", "--trainer.limit_val_batches", "1")
    printed = dict(line.split() for line in limited.out.splitlines())
    # The run itself validated on one batch.
    assert float(printed["val/loss"]) == pytest.approx(min(logged(tmp_path, "val/loss").values()), rel=1e-5)


@pytest.mark.parametrize(
    ("flags", "rates"),
    [
        (
            ["--lr_scheduler=StepLR", "--lr_scheduler.step_size=2", "--lr_scheduler.gamma=0.5"],
            [8, 8, 4, 4, 2, 2],
        ),
        (
            ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.5", "--trainer.max_epochs=2"],
            [8, 8, 8, 8, 4, 4, 4, 4],
        ),
        (
            [
                "--lr_scheduler=ReduceLROnPlateau",
                "--lr_scheduler.init_args={monitor: val/loss, mode: max, threshold: 99}",
                "--lr_scheduler.factor=0.5",
                "--lr_scheduler.patience=0",
                "--trainer.val_check_interval=2",
            ],
            [8, 8, 8, 8, 4, 4],
        ),
    ],
)
def test_an_optimiser_and_a_scheduler_are_chosen_by_class_and_resumed(
    cli, tmp_path, monkeypatch, flags, rates
):
    fit_with_stops(cli, monkeypatch, fit(tmp_path, INTERRUPTIBLE, *SGD, *flags), [3])
    assert list(logged(tmp_path, "train/lr").values()) == pytest.approx([rate / 800 for rate in rates])
    assert checkpoint(tmp_path)["optimizer_states"][0]["param_groups"][0]["momentum"] == 0.9


def test_starting_weights_that_are_kept_are_scored_at_their_own_scale(cli, refused, tmp_path):
    cli(*fit(tmp_path, "--init=shipped", "--data.working_gsd=0.5", "--trainer.max_steps=1", "--model.lr=0"))
    assert checkpoint(tmp_path, "best")["wamitrack"]["settings"]["working_gsd"] == 0.8
    assert "val/loss" in cli("validate", "--run", tmp_path).out
    assert "trained with working_gsd=0.8" in refused("validate", "--run", tmp_path, "--data.working_gsd=0.5")


def test_a_misspelt_option_is_named_first(refused, tmp_path):
    assert refused(*fit(tmp_path, "--model.lrr=1")).startswith("wamitrack: model: Option 'lrr'")


def test_a_scheduler_alone_steers_the_modules_own_optimiser(cli, tmp_path):
    config = {
        "lr_scheduler": {"class_path": "torch.optim.lr_scheduler.ExponentialLR", "init_args": {"gamma": 0.5}}
    }
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(config))
    cli(*fit(tmp_path / "run", f"--config={tmp_path / 'a.yaml'}", "--trainer.max_steps=2"))
    assert logged(tmp_path / "run", "train/lr") == pytest.approx({1: 0.01, 2: 0.005})


def test_a_callback_and_a_logger_come_from_the_working_folder(cli, tmp_path, monkeypatch):
    (tmp_path / "my_parts.py").write_text(
        "from lightning.pytorch import Callback, loggers\n"
        "class Greet(Callback):\n"
        "    def on_train_end(self, trainer, pl_module): print('hello')\n"
        "class Log(loggers.CSVLogger): pass\n"
    )
    monkeypatch.chdir(tmp_path)
    parts = (
        "--trainer.callbacks+=my_parts.Greet",
        "--trainer.logger=my_parts.Log",
        "--trainer.logger.save_dir=logs",
    )
    assert "hello" in cli(*fit("run", *parts, "--trainer.max_steps=1")).out
    assert "lr: 0.01" in next(tmp_path.rglob("hparams.yaml")).read_text()


def test_ckpt_path_begins_a_run_from_anothers_checkpoint(cli, refused, tmp_path, monkeypatch):
    cli(*fit(tmp_path / "whole", INTERRUPTIBLE))
    monkeypatch.setenv("INTERRUPT", "SIGTERM,3,0")
    cli(*fit(tmp_path / "first", INTERRUPTIBLE), status=128 + signal.SIGTERM)
    start = f"--ckpt_path={tmp_path / 'first/checkpoints/best.ckpt'}"
    assert "another optimiser" in refused(*fit(tmp_path / "run", start, *SGD))
    fit_with_stops(cli, monkeypatch, fit(tmp_path / "run", INTERRUPTIBLE, start), [5])
    ours, theirs = (checkpoint(tmp_path / name)["state_dict"] for name in ("run", "whole"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert list(logged(tmp_path / "run", "train/loss")) == [4, 5, 6]
    assert checkpoint(tmp_path / "run", "best")["global_step"] == 6
    assert "needs another --run" in refused(*fit(tmp_path / "whole", INTERRUPTIBLE, start))
    assert "no such checkpoint" in refused(*fit(tmp_path / "none", "--ckpt_path=nowhere.ckpt"))


def test_the_paper_preset_validates_within_five_metres(upstream, tmp_path):
    job = StageJob(
        "fit", RunFolder(tmp_path), ["keypoints", "paper", "smoke"], None, [*upstream["keypoints"]]
    )
    stage = build_stage("fit", job.folder, job.lightning_arguments())
    stage.trainer.validate(stage.model, datamodule=stage.datamodule, verbose=False)
    assert stage.model.scores()[-1].radius * stage.datamodule.working_gsd == 5
    assert stage.model.network.architecture.is_published


def test_a_model_of_the_papers_design_is_read_in_one_pass(tmp_path):
    paper = whole_config("keypoints", ["paper"])["model"]["init_args"]["architecture"]
    path = shutil.copytree(ModelFolder.open("shipped", "detector").path, tmp_path / "model") / "model.json"
    description = json.loads(path.read_text())
    description["stages"]["keypoints"]["architecture"] = paper
    path.write_text(json.dumps(description))
    assert DetectorModel.load(path.parent, "cpu").passes == 1
    assert DetectorModel.load(device="cpu").passes is None
