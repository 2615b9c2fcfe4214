"""What earlier releases wrote must open for good. Never remake an archive: mend the reader.

Commits c31445f and 7a9b231 each made one by these commands. `media/`, `.lock` and these runs'
`best.ckpt` were then left out.

    wamitrack simulate --out data --train 1 --val 1 --width 72 --height 72 --frames 5 --gsd 0.8 --hardship 0.1
    wamitrack pipeline detector --run detector --data data --config smoke --trainer.max_steps 3
    wamitrack pipeline tracker --run tracker --config smoke --trainer.max_steps 3 \
        --cvae.model.encoding.width 0.05

7a9b231 also ran HALF_DONE_PIPELINE and HALF_DONE_SWEEP, and SIGTERM stopped each between two validations.
"""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from footage import STAGES, checkpoint, rows_of
from wamitrack.model_files.folder import kind_of
from wamitrack.model_files.runners import OnnxRunner, TorchRunner
from wamitrack.model_files.weights import read_weights
from wamitrack.training import config_names
from wamitrack.training.sweeps.study import open_study
from wamitrack.training.sweeps.sweep_file import SweepFile

ARCHIVES = {"c31445f": "format_1.tar.xz", "7a9b231": "format_1_7a9b231.tar.xz"}
HALF_DONE_PIPELINE = (
    "pipeline detector --run tuned --data data --config smoke --init detector"
    " --keypoints.trainer.max_steps 9 --roi.trainer.max_steps 2"
)
HALF_DONE_SWEEP = "sweep sweep.yaml --run sweep"


@pytest.fixture(autouse=True, params=ARCHIVES)
def release(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(ARCHIVES[request.param]), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # the runs name their data and each other by relative paths


def stored_by(release):
    return pytest.mark.parametrize("release", [release], indirect=True)


def assert_went_on(run, before, steps=9):
    """The old rows stay, no step is missing, and the learning rate keeps to the cosine that it was on."""
    rows = rows_of(run / "metrics.csv")
    assert all(new.items() >= old.items() for new, old in zip(rows, before, strict=False))
    shares = [0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
    highest = float(before[0]["train/lr"])
    assert [float(row["train/lr"]) / highest for row in rows] == pytest.approx(shares, rel=1e-4)
    assert [row["step"] for row in rows if row["val/loss"]] == ["3", "6", "9"]


@stored_by("c31445f")
@pytest.mark.parametrize("stage", STAGES)
def test_an_old_run_resumes(cli, stage):
    run = Path(kind_of(stage), stage)
    before = rows_of(run / "metrics.csv")[2]
    assert "resuming from step 3" in cli("fit", "--run", run, "--trainer.max_steps=4").err
    assert checkpoint(run)["global_step"] == 4
    assert rows_of(run / "metrics.csv")[2].items() >= before.items()


@stored_by("7a9b231")
@pytest.mark.parametrize(
    ("stage", "flags"),
    [
        ("vqvae", "--data.root=data --data.roi=detector/roi"),
        ("cvae", "--model.encoding.width=0.05"),
        ("tracker", "--model.cvae=tracker/cvae"),
    ],
)
def test_an_old_run_is_made_longer_by_its_own_command(cli, stage, flags):
    run = Path(kind_of(stage), stage)
    words = "fit", f"--config={stage}", "--config=smoke", f"--run={run}", *flags.split()
    assert "resuming from step 3" in cli(*words, "--trainer.max_steps=4").err
    assert "already finished, at step 4" in cli(*words, "--trainer.max_steps=4").err


@stored_by("7a9b231")
def test_a_pipeline_that_was_stopped_in_mid_stage_goes_on_by_the_same_command(cli):
    before = rows_of(Path("tuned/keypoints/metrics.csv"))
    messages = cli(*HALF_DONE_PIPELINE.split()).err
    assert "roi: already finished" in messages
    assert "keypoints: resuming from step 4" in messages
    assert_went_on(Path("tuned/keypoints"), before)
    cli("detect", "data/val/flight_001", "--model=tuned", "--out=found.csv")


@stored_by("7a9b231")
def test_an_old_run_resumes_though_the_weights_that_it_began_from_have_gained_a_branch(cli):
    run = Path("tuned/keypoints")
    assert "resuming from step 4" in cli("fit", "--run", run, "--init=shipped", "--trainer.max_steps=5").err
    assert read_weights(run / "checkpoints/latest.ckpt", "keypoints").network().detail is None


@stored_by("7a9b231")
def test_a_sweep_that_was_stopped_in_mid_trial_goes_on_by_the_same_command(cli):
    before = rows_of(Path("sweep/trial-001/metrics.csv"))
    assert "trial-001: resuming from step 5" in cli(*HALF_DONE_SWEEP.split()).err
    assert_went_on(Path("sweep/trial-001"), before)
    trials = rows_of(Path("sweep/trials.csv"))
    assert [trial["state"] for trial in trials] == ["finished", "finished"]
    assert (trials[1]["model.lr"], trials[1]["model.weight_decay"]) == ("0.0041304", "0.056")
    study = open_study(file := SweepFile.read("sweep.yaml"), Path("sweep"))
    assert study.trials[1].params["model.lr"] == pytest.approx(0.0041304)
    assert study.ask(file.search_space).number == 2


@stored_by("7a9b231")
def test_an_old_run_is_refused_settings_that_the_user_has_changed(refused):
    words = "fit", "--config=roi", "--config=smoke", "--run=detector/roi", "--data.root=data"
    assert "model.lr was 0.01, now 0.5" in refused(*words, "--model.lr=0.5")


@stored_by("c31445f")
@pytest.mark.parametrize("command", [[], ["--config=vqvae", "--config=smoke"]])
def test_a_run_resumes_as_it_began_though_its_stage_has_new_defaults(cli, tmp_path, monkeypatch, command):
    path = shutil.copytree(config_names.CONFIGS, tmp_path / "configs") / "stages/vqvae.yaml"
    config = yaml.safe_load(path.read_text())
    config["model"]["init_args"]["architecture"]["encoder"] = "added.Later"
    config["trainer"]["callbacks"] = [{"class_path": "wamitrack.callbacks.FreezeCodebook"}]
    path.write_text(yaml.safe_dump(config))
    monkeypatch.setattr(config_names, "CONFIGS", tmp_path / "configs")
    cli("fit", "--run=detector/vqvae", *command, "--trainer.max_steps=4")


@pytest.mark.parametrize("source", ["model", "{stage}/checkpoints/latest.ckpt"])
@pytest.mark.parametrize("stage", ["roi", "keypoints", "tracker"])
def test_old_weights_compute_what_their_own_onnx_does(stage, source):
    old, rng = OnnxRunner(Path(kind_of(stage), "model", f"{stage}.onnx")), np.random.default_rng(0)
    inputs = []
    for described in old.session.get_inputs():
        shape = [2, *(side if isinstance(side, int) else 32 for side in described.shape[1:])]
        is_picture = "uint8" in described.type
        inputs.append(rng.integers(0, 255, shape, np.uint8) if is_picture else rng.random(shape, np.float32))
    network = read_weights(Path(kind_of(stage), source.format(stage=stage)), stage).network()
    expected = old(*inputs)
    # A near tie between two codes may fall either way, and moves the few pixels around it.
    assert np.quantile(np.abs(TorchRunner(network, "cpu")(*inputs) - expected), 0.95) < 1e-3 * expected.std()


def test_old_model_folders_detect_and_follow(cli):
    flight = "data/val/flight_001"
    cli("detect", flight, "--model=detector/model", "--stationary", "--threshold=0.001", "--out=found.csv")
    cli("follow", flight, "--model=tracker/model", "--box=30,30,12,12", "--out=followed.csv")
    for results in ("found.csv", "followed.csv"):
        assert {row["frame"] for row in rows_of(Path(results))} == set("12345")
    assert {row["length"] + row["width"] + row["angle"] for row in rows_of(Path("found.csv"))} == {""}
