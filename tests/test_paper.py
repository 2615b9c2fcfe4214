"""The `paper` preset. These take minutes and several gigabytes: `make test-slow`."""

import math

import pytest

from footage import rows_of, write_chase
from wamitrack.model_files.weights import read_weights

pytestmark = pytest.mark.slow


def fit(cli, folder, stage, *more):
    cli(
        "fit", f"--config={stage}", "--config=paper", f"--run={folder / stage}", "--data.num_workers=0", *more
    )
    return rows_of(folder / stage / "metrics.csv")


def test_each_stage_takes_a_step_at_its_published_size(cli, tmp_path):
    wired = {
        "keypoints": [f"--model.vqvae={tmp_path / 'vqvae'}"],
        "tracker": [f"--model.cvae={tmp_path / 'cvae'}"],
    }
    for stage in ("roi", "vqvae", "keypoints", "cvae", "tracker"):
        (row,) = fit(
            cli, tmp_path, stage, "--trainer.max_steps=1", "--data.val_samples=2", *wired.get(stage, [])
        )
        assert math.isfinite(float(row["train/loss"]))
    keypoints = read_weights(tmp_path / "keypoints", "keypoints").network()
    assert keypoints.codebook.codes.shape == (1, 1024, 256)
    assert keypoints.queries.shape == (150, 384)
    assert (
        len(keypoints.transformer.layers),
        len(keypoints.decoder),
        len(keypoints.transformer.positions),
    ) == (6, 6, 5120)
    assert read_weights(tmp_path / "tracker", "tracker").network().template_shape == (256, 6, 6)


def test_at_reduced_width_the_detector_overfits_eight_clips(cli, tmp_path):
    # Eight frames of one tile each, in both splits.
    cli(
        "simulate",
        "--out",
        tmp_path / "data/train/a",
        "--width=64",
        "--height=64",
        "--frames=8",
        "--gsd=0.5",
        "--hardship=0",
        "--seed=4",
    )
    (tmp_path / "data/val").symlink_to(tmp_path / "data/train")
    data = (
        f"--data.root={tmp_path / 'data'}",
        "--data.augment=false",
        "--data.refine_registration=true",
        "--data.batch_size=4",
        "--model.lr=2e-3",
    )
    sizes = '--model.architecture={"tile": 64, "widths": [16, 32], "latent": 16}'
    fit(cli, tmp_path, "vqvae", *data, sizes, "--trainer.max_steps=150")
    sizes = (
        '--model.architecture={"width": 24, "feedforward": 48, "encoder_layers": 1, "decoder_layers": 1,'
        ' "head_widths": [32, 16]}'
    )
    rows = fit(
        cli,
        tmp_path,
        "keypoints",
        *data,
        sizes,
        f"--model.vqvae={tmp_path / 'vqvae'}",
        "--model.schedule=cosine",
        "--trainer.max_steps=600",
        "--trainer.val_check_interval=100",
    )
    assert float(rows[-1]["val/f1"]) > 0.9


def test_the_tracker_learns_to_follow_a_simulated_target(cli, tmp_path):
    write_chase(tmp_path / "data/train/a", seed=3, frames=60)
    (tmp_path / "data/val").symlink_to(tmp_path / "data/train")
    data = f"--data.root={tmp_path / 'data'}", "--data.augment=false"
    fit(
        cli,
        tmp_path,
        "cvae",
        *data,
        "--model.encoding.width=0.17",
        "--model.encoding.embedding=32",
        "--trainer.max_steps=20",
        "--data.val_samples=8",
    )
    rows = fit(
        cli,
        tmp_path,
        "tracker",
        *data,
        f"--model.cvae={tmp_path / 'cvae'}",
        "--trainer.max_steps=150",
        "--model.lr=3e-3",
    )
    assert float(rows[-1]["train/loss"]) < 0.8 * float(rows[0]["train/loss"])
    assert float(rows[-1]["val/precision_20"]) > 0.9
