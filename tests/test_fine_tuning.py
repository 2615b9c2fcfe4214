"""`--init`: the result is never worse than the weights that it began from."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from lightning.pytorch import Trainer
from stock_training import QUIET

import processes
from wamitrack.data.vehicles import Vehicles
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.augmentation import ClipAugmenter, LabelledClip
from wamitrack.errors import InputError
from wamitrack.evaluation.gains import Gain
from wamitrack.lightning_modules import KeypointTransformer
from wamitrack.lightning_modules.keypoint_reading import read
from wamitrack.lightning_modules.stage import restoring
from wamitrack.model_files.folder import ModelFolder
from wamitrack.model_files.outcome import Outcome
from wamitrack.model_files.weights import StageWeights, read_checkpoint, read_weights
from wamitrack.networks.architecture import TransformerArchitecture, VqVaeArchitecture
from wamitrack.networks.keypoints import KeypointNetwork
from wamitrack.training import export, fine_tuned_detector
from wamitrack.training.fine_tuned_detector import Candidate, interpolated, weighed_against
from wamitrack.training.held_out import validation_footage
from wamitrack.training.kept_detail import has_stale_branch, with_starting_detail
from wamitrack.training.onnx_forms import for_onnx
from wamitrack.training.pipeline import Pipeline
from wamitrack.training.runs import RunFolder

GENTLE = "--model.lr=1e-7", "--model.schedule=constant", "--trainer.val_check_interval=1"


def fit(stage, run, *flags, init="shipped"):
    return "fit", f"--config={stage}", "--config=smoke", f"--run={run}", f"--init={init}", *flags


def same_weights(one, other, stage):
    first, second = (read_weights(each, stage).network().state_dict() for each in (one, other))
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.fixture(scope="module")
def deaf(tmp_path_factory):
    """The shipped detector with a threshold that nearly nothing passes, so that there is much to gain."""
    folder = tmp_path_factory.mktemp("deaf") / "model"
    ModelFolder.open("shipped", "detector").copy_to(folder, 0.9)
    return folder


@pytest.fixture(scope="module")
def no_val(flight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-val")
    for name in "ab":
        shutil.copytree(flight, folder / name)
    return folder


@pytest.mark.parametrize(("stage", "figure"), [("keypoints", "f1"), ("roi", "loss"), ("tracker", "success")])
def test_training_that_does_harm_keeps_the_starting_weights(cli, refused, tmp_path, stage, figure):
    said = cli(*fit(stage, tmp_path, "--model.lr=0.1", "--trainer.max_steps=2")).err
    before, after = RunFolder(tmp_path).logged(f"val/{figure}")
    assert "Kept the starting weights" in said
    assert f"from {before:#.3g} to {after:#.3g}, which is no gain" in said
    assert RunFolder(tmp_path).metric_rows()[0]["step"] == "0"
    assert same_weights("shipped", tmp_path, stage)
    assert not same_weights("shipped", RunFolder(tmp_path).latest, stage)
    kept, shipped = (read_weights(each, stage).settings for each in (tmp_path, "shipped"))
    assert kept.get("threshold") == shipped.get("threshold")
    assert kept["trained_on"] == shipped["trained_on"]


def test_a_clear_gain_is_kept_and_a_resumed_run_ends_as_an_unbroken_one(cli, deaf, tmp_path):
    def train(run, steps):
        flags = *GENTLE, "--data.val_samples=48", f"--trainer.max_steps={steps}"
        return cli(*fit("keypoints", tmp_path / run, *flags, init=deaf)).err

    assert "Fine-tuned: on the simulator" in train("whole", 2)
    train("parts", 1)
    assert "resuming" in train("parts", 2)
    whole, parts = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "parts")
    assert read_weights(whole.path, "keypoints").settings["threshold"] < 0.7
    assert same_weights(whole.path, parts.path, "keypoints")
    assert Outcome.read(whole.path) == Outcome.read(parts.path)
    assert whole.metric_rows() == parts.metric_rows()


def test_two_ranks_compare_the_same_clusters_as_one(cli, deaf, tmp_path):
    flags = *GENTLE, "--data.val_samples=40", "--trainer.max_steps=1"  # five batches, so one rank idles
    cli(*fit("keypoints", tmp_path / "one", *flags, init=deaf))
    words = fit("keypoints", tmp_path / "two", *flags, "--trainer.devices=2", init=deaf)
    assert processes.run(["wamitrack", *words], tmp_path).count("Fine-tuned") == 1
    one, two = (read_checkpoint(RunFolder(tmp_path / name).best)["callbacks"] for name in ("one", "two"))
    assert one["KeepStartingWeights"]["start"] == two["KeepStartingWeights"]["start"]


def test_the_defaults_lie_under_the_users_settings_and_warm_start_has_none(cli, refused, tmp_path):
    def settings(*words):
        config = yaml.safe_load(cli("fit", "--config=keypoints", *words, "--print_config").out)
        return config["model"]["init_args"]["lr"], "KeepStartingWeights" in str(config)

    scratch, tuning = settings(), settings("--init=shipped")
    assert tuning[0] < scratch[0] and tuning[1] and not scratch[1]
    assert settings("--init=shipped", "--model.lr=0.5") == (0.5, True)
    assert settings("--init=shipped", "--config=warm-start") == scratch
    assert "warm-start" in refused(*fit("roi", tmp_path, "--trainer.limit_val_batches=0"))


@pytest.mark.usefixtures("no_int8")
def test_a_pipeline_takes_only_the_changes_that_help_the_whole_detector(
    cli, deaf, no_val, tmp_path, monkeypatch
):
    """The new ROI threshold lets nothing through, which the keypoint stage's validation cannot see."""
    graphs = export._graphs  # of which footage this coarse needs only the first
    monkeypatch.setattr(export, "_graphs", lambda weights: graphs(weights)[:1])
    flags = [*GENTLE, "--trainer.max_steps=1", f"--data.root={no_val}", "--data.val_samples=128"]
    pipeline = Pipeline("detector", tmp_path, ["smoke"], str(deaf), [*flags, "--roi.model.threshold=50"])
    for job in pipeline.jobs().values():
        cli(*job.words())
    pipeline.write_model()

    outcome, stages = (
        Outcome.read(tmp_path),
        json.loads((pipeline.model / "model.json").read_bytes())["stages"],
    )
    assert outcome.adapted
    assert "the held-back end of each training sequence" in outcome.reason
    assert stages["keypoints"]["threshold"] < 0.7
    assert "a" in stages["keypoints"]["trained_on"]
    assert stages["roi"] == ModelFolder.open("shipped", "detector").stages["roi"]
    assert read_weights(tmp_path, "roi").settings == stages["roi"]  # for `export`, and the next `--init`
    assert stages["keypoints"]["architecture"]["detail"]["own_base"]


def test_a_pipeline_with_too_few_labels_ends_with_a_copy_of_the_starting_model(cli, no_val, tmp_path):
    pipeline = Pipeline(
        "detector", tmp_path, ["smoke"], "shipped", ["--trainer.max_steps=1", f"--data.root={no_val}"]
    )
    for job in pipeline.jobs().values():
        cli(*job.words())
    pipeline.write_model()
    assert str(Outcome.read(tmp_path)).startswith("Kept the starting weights: on what was held back")
    assert ModelFolder.open(tmp_path, "detector").digest() == ModelFolder.open("shipped", "detector").digest()


def test_without_a_val_split_only_the_held_back_frames_are_compared(no_val, tmp_path):
    config = {"class_path": "wamitrack.datamodules.WamiDataModule", "init_args": {"root": str(no_val)}}
    assert [part.numbers.tolist() for part in validation_footage(config, tmp_path).parts] == [[7, 8], [7, 8]]


@pytest.mark.parametrize(("elsewhere", "is_taken"), [(0.85, True), (0.7, False)])
def test_a_gain_must_outweigh_what_is_forgotten(elsewhere, is_taken):
    gain = weighed_against(Gain("F1", 0.8, 0.9, ""), Gain("F1", 0.9, elsewhere, "which is no gain"))
    assert gain.is_clear == is_taken


@pytest.mark.parametrize(
    ("misses", "kept"), [((20, 19.5, 20), "mean"), ((20, 19.5, 19.5), "roi"), ((20, 10, 19), "trained")]
)
def test_a_new_roi_stage_needs_only_some_gain_once_the_keypoints_have_a_clear_one(monkeypatch, misses, kept):
    def candidate(name, missed):
        return Candidate(name, 0.3, [], np.tile([100.0 - missed, 0, missed], (8, 1)))

    candidates = iter(map(candidate, ("mean", "trained", "roi"), misses))
    monkeypatch.setattr(fine_tuned_detector, "_with", lambda *_: None)
    monkeypatch.setattr(Candidate, "on", lambda *_: next(candidates))
    changes = [StageWeights(stage, {}, {}) for stage in ("keypoints", "keypoints", "roi")]
    assert fine_tuned_detector._best_of(candidate("start", 50), changes, None, None, Path()).model == kept


def test_interpolated_weights_lie_between_the_two_and_keep_the_new_settings():
    start = read_weights("shipped", "keypoints")
    moved = {name: tensor + 10 for name, tensor in start.network().state_dict().items()}
    between = interpolated(
        start, replace(start, tensors=moved, settings=start.settings | {"threshold": 0.5}), 0.7
    )
    torch.testing.assert_close(between.network().queries, start.network().queries + 7)
    assert between.settings["threshold"] == 0.5


def test_a_head_that_the_starting_weights_lack_is_taken_as_it_was_trained():
    encoding = VqVaeArchitecture(tile=32, widths=(8, 8), latent=8)

    def weights(sizes):
        architecture = TransformerArchitecture(width=8, head_widths=(8, 8), sizes=sizes)
        settings = {"encoding": asdict(encoding), "architecture": asdict(architecture)}
        return StageWeights("keypoints", settings, KeypointNetwork(encoding, architecture).state_dict())

    start, trained = weights(False), weights(True)
    between, added = interpolated(start, trained, 0.7), trained.tensors.keys() - start.tensors.keys()
    assert added and all(torch.equal(between.tensors[name], trained.tensors[name]) for name in added)


@pytest.fixture(scope="module")
def moved():
    """The shipped keypoint weights, and the same after training has moved every one of them."""
    start, seeded = read_weights("shipped", "keypoints"), torch.Generator().manual_seed(0)
    tensors = {
        name: tensor * (1 + 0.3 * torch.rand(tensor.shape, generator=seeded)) if tensor.ndim > 1 else tensor
        for name, tensor in start.network().state_dict().items()
    }
    return start, replace(start, tensors=tensors)


@pytest.fixture(scope="module")
def fine_batch(moved):
    data = WamiDataModule(batch_size=3, detail_share=1, deserted_share=0, num_workers=0)
    data.sample_spec = moved[0].network().clips
    return next(iter(data.train_dataloader()))


@torch.no_grad()
@pytest.mark.parametrize("thresholds", [[0.15], [0.5], [0.5, 0.2]])
def test_tuning_on_coarse_footage_leaves_fine_footage_as_it_was(moved, fine_batch, thresholds):
    start, tuned = moved
    kept = start
    for threshold in thresholds:
        kept = with_starting_detail(kept, tuned, threshold)

    def found(weights):
        network = weights.network()
        heatmaps, sizes = network(fine_batch.frames, fine_batch.detail)
        assert torch.equal(read(network, fine_batch).heatmaps, heatmaps)
        return heatmaps.amax(dim=1) > weights.settings["threshold"], sizes

    assert found(start)[0].any() and not torch.equal(found(start)[0], found(tuned)[0])
    torch.testing.assert_close(found(kept), found(start))
    torch.testing.assert_close(kept.network()(fine_batch.frames), tuned.network()(fine_batch.frames))
    inputs = fine_batch.frames, fine_batch.detail
    torch.testing.assert_close(for_onnx(kept.network())(*inputs), kept.network()(*inputs), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("gsd", "is_stale"), [(0.8, True), (0.3, False)])
def test_a_branch_that_was_shown_fine_footage_is_taken_as_it_was_trained(moved, no_val, gsd, is_stale):
    assert has_stale_branch(*moved, {"root": no_val, "gsd": gsd}) == is_stale
    assert not has_stale_branch(*moved, {"root": None})


def test_further_training_leaves_the_branchs_own_base_alone(moved, tmp_path):
    kept = with_starting_detail(*moved, 0.3)
    with restoring(kept):
        module = KeypointTransformer()
    trainer = Trainer(max_steps=2, limit_val_batches=0, enable_checkpointing=False, **QUIET)
    trainer.fit(module, WamiDataModule(batch_size=2, detail_share=1, num_workers=0))
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    trained = KeypointTransformer.load_from_checkpoint(tmp_path / "last.ckpt").network
    torch.testing.assert_close(trained.detail_base.state_dict(), kept.network().detail_base.state_dict())
    assert not torch.equal(trained.detail.vehicle.weight, kept.network().detail.vehicle.weight)
    with pytest.raises(InputError, match="own_base is only for weights that have one"):
        KeypointTransformer(init="shipped", architecture={"detail": {"own_base": True}})


def test_gentle_augmentation_keeps_a_sensors_stripes_upright_and_labels_on_their_vehicles():
    frames = np.tile(np.arange(64, dtype=np.float32) % 2, (5, 64, 1))
    frames[:, 10, 20] = 9
    vehicle = Vehicles.at(np.array([[20.0, 10.0]]), np.ones(1, bool), 5)
    clip = LabelledClip(frames, np.ones((2, 64, 64), bool), vehicle, np.zeros(1, int))
    augment, places = ClipAugmenter(64, resample=True, gentle=True), set()
    for seed in range(16):
        changed = augment(clip, np.random.default_rng(seed))
        x, y = np.rint(changed.vehicles.xy[0]).astype(int)
        assert changed.frames[2, y, x] == changed.frames.max()
        assert np.count_nonzero(np.diff(changed.frames[2], axis=0)) == 2
        places.add((x, y))
    assert len(places) == 4
