"""What `fit`, `validate` and `test` make of their options and devices."""

import json
import shutil

import pytest
import torch

from footage import rows_of
from wamitrack import InputError
from wamitrack.model_files.runners import choose_device, choose_devices


def test_validate_scores_the_checkpoint_that_is_named_and_keeps_its_figures(cli, refused, tmp_path):
    config = tmp_path / "first_is_best.yaml"
    config.write_text(
        "trainer: {callbacks: [{class_path: wamitrack.callbacks.Checkpoints, init_args: {mode: max}}]}"
    )
    cli("fit", "--config=roi", "--config=smoke", f"--config={config}", "--run", tmp_path)
    losses = [float(row["val/loss"]) for row in rows_of(tmp_path / "metrics.csv") if row["val/loss"]]
    assert losses[0] > 1.01 * losses[1]
    for flags, loss in [([], losses[0]), (["--ckpt_path", "last"], losses[1])]:
        cli("validate", "--run", tmp_path, *flags)
        kept = json.loads((tmp_path / "validate.json").read_text())
        assert kept["figures"]["val/loss"] == pytest.approx(loss, rel=1e-4)
    assert kept["weights"].endswith("latest.ckpt")
    assert "give one" in refused("validate", "--run", tmp_path, "--ckpt_path=best", "--init=shipped")


@pytest.mark.parametrize(
    ("working", "one", "every"), [([], "cpu", ["cpu"]), (["cuda:1"], "cuda:1", ["cuda:1"])]
)
def test_auto_passes_over_a_gpu_that_torch_has_no_kernels_for(monkeypatch, caplog, working, one, every):
    def ones(size, device):
        if device not in working:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\n...")
        return torch.zeros(size)

    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones)
    assert (choose_device("auto"), choose_devices("auto")) == (one, every)
    assert "cuda:0 is passed over" in caplog.text
    with pytest.raises(InputError, match="no kernel image"):
        choose_device("cuda:0")
