import json
import shutil
import sys

import pytest

from footage import assert_same_run
from wamitrack.errors import InputError
from wamitrack.model_files.folder import ModelFolder
from wamitrack.model_files.weights import read_weights
from wamitrack.networks.plugins import TRUST_VARIABLE
from wamitrack.training.export import write_model

SOURCE = """
from pathlib import Path
from torch import nn

Path("imported").touch()

class Pair(nn.Module):
    def __init__(self, in_channels, width=5, stride=2):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(in_channels, width, 2, 2), nn.BatchNorm2d(width))
        self.second = nn.Conv2d(width, 7, stride, stride)

    def forward(self, features):
        fine = self.first(features).relu()
        return fine, self.second(fine)
"""
OWN = "--model.architecture.encoder=mine.Pair"


def fit(stage, run, *more):
    return "fit", f"--config={stage}", "--config=smoke", f"--run={run}", "--model.schedule=constant", *more


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(TRUST_VARIABLE, "")
    yield tmp_path
    sys.modules.pop("mine", None)


def test_an_own_encoder_resumes_bit_for_bit_but_not_with_other_arguments(cli, refused, folder):
    cli(*fit("vqvae", "whole", OWN))
    cli(*fit("vqvae", "run", OWN, "--trainer.max_steps=3"))
    assert "width is new" in refused(*fit("vqvae", "run", OWN, "--model.architecture.encoder_args.width=6"))
    cli(*fit("vqvae", "run", OWN))
    assert_same_run(folder / "run", folder / "whole")
    (folder / "mine.py").write_text(SOURCE.replace("width=5", "width=12"))
    del sys.modules["mine"]
    assert "has its code changed" in refused(*fit("vqvae", "run", OWN, "--trainer.max_steps=9"))


def test_weights_import_their_encoder_only_once_it_is_trusted(cli, refused, folder, monkeypatch):
    cli(*fit("vqvae", "vqvae", OWN, "--model.architecture.encoder_args.width=6", "--trainer.max_steps=1"))
    monkeypatch.setenv(TRUST_VARIABLE, "")
    del sys.modules["mine"]
    (folder / "imported").unlink()
    keypoints = fit("keypoints", "keypoints", "--model.vqvae=vqvae", "--trainer.max_steps=1")
    assert TRUST_VARIABLE in refused(*keypoints)
    assert not (folder / "imported").exists()
    monkeypatch.setenv(TRUST_VARIABLE, "other.Class,mine.Pair")
    cli(*keypoints)


def test_a_strangers_model_folder_detects_on_a_cpu_and_imports_nothing(cli, refused, folder, flight):
    description = shutil.copytree(ModelFolder.find("shipped", "detector"), folder / "model") / "model.json"
    content = json.loads(description.read_text())
    content["stages"]["keypoints"]["encoding"]["encoder"] = "mine.Pair"
    description.write_text(json.dumps(content))
    detect = "detect", flight, "--model=model", "--out=found.csv"
    cli(*detect, "--device=cpu")
    for words in ([*detect, "--device=cpu:0"], ["export", "model", "--out=copy"]):
        assert TRUST_VARIABLE in refused(*words)
    assert not (folder / "imported").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["encoder=absent.Pair"], "No module named 'absent'"),
        (["encoder=mine.Path"], "not a subclass"),
        (["encoder=mine.Pair", "encoder_args.depth=2"], "unexpected keyword argument 'depth'"),
        (["encoder=mine.Pair", "encoder_args.stride=4"], "at half and at quarter size"),
        (["encoder_args.width=2"], "is not set"),
    ],
)
def test_an_encoder_that_does_not_suit_is_refused_with_the_cause(refused, flags, message):
    assert message in refused(*fit("vqvae", "run", *(f"--model.architecture.{flag}" for flag in flags)))


@pytest.mark.parametrize("policy", [{"class_path": "mine.Pair"}, '{"class_path": "mine.Pair"}'])
def test_settings_that_init_inherits_import_nothing(refused, folder, monkeypatch, policy):
    monkeypatch.syspath_prepend(folder)
    description = shutil.copytree(ModelFolder.find("shipped", "tracker"), folder / "model") / "model.json"
    content = json.loads(description.read_text())
    content["stages"]["tracker"]["policy"] = policy
    description.write_text(json.dumps(content))
    refused(*fit("tracker", "run", "--init=model"))
    assert not (folder / "imported").exists()


def test_an_encoder_that_onnx_cannot_hold_gets_a_short_error(cli, capfd, folder):
    (folder / "mine.py").write_text(SOURCE.replace("return fine,", "return fine if fine.sum() else -fine,"))
    own = "--model.encoding.encoder=mine.Pair", "--model.architecture.features=cnn"
    cli(*fit("keypoints", "run", *own, "--trainer.max_steps=1"))
    with pytest.raises(InputError, match="cannot be written as ONNX"):
        write_model([read_weights("run", "keypoints")], folder / "model")
    assert "def forward" not in capfd.readouterr().err and not (folder / "model").exists()
