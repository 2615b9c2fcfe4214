"""What release 0.1.0 wrote must open for good. Never remake the archive: mend the reader.

Commit c31445f made it by these commands. `media/`, `.lock` and `best.ckpt` were then left out.

    wamitrack simulate --out data --train 1 --val 1 --width 72 --height 72 --frames 5 --gsd 0.8 --hardship 0.1
    wamitrack pipeline detector --run detector --data data --config smoke --trainer.max_steps 3
    wamitrack pipeline tracker --run tracker --config smoke --trainer.max_steps 3 \
        --cvae.model.encoding.width 0.05
"""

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

ARCHIVE = Path(__file__).with_name("format_1.tar.xz")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # the runs name their data and each other by relative paths


@pytest.mark.parametrize("stage", STAGES)
def test_an_old_run_resumes(cli, stage):
    run = Path(kind_of(stage), stage)
    before = rows_of(run / "metrics.csv")[2]
    assert "resuming from step 3" in cli("fit", "--run", run, "--trainer.max_steps=4").err
    assert checkpoint(run)["global_step"] == 4
    assert rows_of(run / "metrics.csv")[2].items() >= before.items()


def test_a_run_resumes_as_it_began_though_its_stage_has_new_defaults(cli, tmp_path, monkeypatch):
    path = shutil.copytree(config_names.CONFIGS, tmp_path / "configs") / "stages/vqvae.yaml"
    config = yaml.safe_load(path.read_text())
    config["model"]["init_args"]["architecture"]["encoder"] = "added.Later"
    config["trainer"]["callbacks"] = [{"class_path": "wamitrack.callbacks.FreezeCodebook"}]
    path.write_text(yaml.safe_dump(config))
    monkeypatch.setattr(config_names, "CONFIGS", tmp_path / "configs")
    cli("fit", "--run=detector/vqvae", "--trainer.max_steps=4")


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
