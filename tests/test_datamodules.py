import math
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning.pytorch import Trainer
from scipy.spatial.distance import cdist
from stock_training import QUIET

from footage import checkpoint, read_frames, rows_of, texture, write_frames
from wamitrack import Detector, open_sequence
from wamitrack.data.datasets import find_dataset
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Source
from wamitrack.data.vehicles import Vehicles
from wamitrack.datamodules import WamiDataModule, calibration, prepared, vehicle_targets
from wamitrack.datamodules.augmentation import ClipAugmenter, LabelledClip
from wamitrack.datamodules.chips import cached_chips
from wamitrack.datamodules.clip_samples import ClipMixture, RandomClips
from wamitrack.datamodules.pair_samples import PairMixture, RandomPairs
from wamitrack.datamodules.sampling import EvaluationSampler, Rank
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.detection.frame_buffer import FrameBuffer
from wamitrack.geometry.oriented_boxes import corners
from wamitrack.geometry.pixels import transform
from wamitrack.lightning_modules import KeypointTransformer, RoiRegressor
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.clips import MOST_REPEATS
from wamitrack.preprocessing.crops import CropSpec
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import register
from wamitrack.preprocessing.shots import read_shot

SMOKE = "--config=smoke", "--trainer.max_steps=2"


def centroid(weights):
    return [(axis * weights).sum() / weights.sum() for axis in np.indices(weights.shape)[::-1]]


@given(st.integers(0, 10_000), st.booleans())
def test_one_geometry_moves_all_frames_masks_and_points(seed, resample):
    augmenter, rng = ClipAugmenter(64, resample), np.random.default_rng(seed)
    augmenter.noise, side = 0, augmenter.input_size
    xy = side / 2 + rng.uniform(-11, 11, (3, 2))
    rows, columns = np.indices((side, side))
    frames = np.exp(-((columns - xy[:, :1, None]) ** 2 + (rows - xy[:, 1:, None]) ** 2) / 8).astype(
        np.float32
    )
    clip = augmenter(
        LabelledClip(frames, frames > 0.1, Vehicles.at(xy, np.ones(3, bool), 6.0), np.arange(3)), rng
    )
    for frame, mask, point in zip(clip.frames, clip.masks, clip.vehicles.xy, strict=True):
        np.testing.assert_allclose(centroid((frame - np.median(frame)).clip(0.003) - 0.003), point, atol=0.05)
        np.testing.assert_allclose(centroid(mask), point, atol=0.5)


@given(st.floats(-360, 360), st.floats(0.2, 5), st.sampled_from([-1, 1]), st.floats(0, 179.9))
def test_a_box_turns_and_mirrors_with_its_clip(degrees, zoom, mirror, angle):
    similarity = np.vstack([cv2.getRotationMatrix2D((7, 3), degrees, zoom), [0, 0, 1]]) * [mirror, 1, 1]
    car = Vehicles.at(np.array([[5.0, 9.0]]), np.ones(1, bool), 0)
    car = car.with_sizes(np.array([[8, 3, angle]]), np.ones(1, bool))
    moved = car.mapped(similarity)
    expected = transform(similarity, corners(car.xy, car.sizes)[0])
    assert cdist(corners(moved.xy, moved.sizes)[0], expected).min(axis=1).max() < 1e-6
    assert 0 <= moved.sizes[0, 2] < 180


def test_augmentation_shows_a_clip_in_all_eight_orientations_and_most_zoomed_and_turned():
    augmenter, xy = ClipAugmenter(8, resample=True), np.array([[8.5, 7.5]])
    clip = LabelledClip(np.zeros((1, 14, 14)), np.ones((2, 14, 14), bool), Vehicles.at(xy, [True], 1), [0])
    shown = [augmenter(clip, np.random.default_rng(seed)).vehicles for seed in range(300)]
    plain = [tuple(each.xy[0]) for each in shown if each.length_px[0] == 1]
    zooms = [each.length_px[0] for each in shown]
    assert len(set(plain)) == 8 and 100 < len(plain) < 140
    assert 0.68 < min(zooms) < 0.7 and 1.38 < max(zooms) < 1.4


def test_a_reused_clip_is_cut_once_augmented_anew_and_the_same_after_a_resume(monkeypatch):
    mixture = ClipMixture([], 1, 0.3, None, flight_reuse=2, live_flights=2, clip_reuse=3)
    run, resumed = (RandomClips(ClipSpec(3, 32), mixture, 0, 0, augment=True) for _ in range(2))
    cuts, cut = [], run.cut
    monkeypatch.setattr(run, "cut", lambda scene, *rest: cuts.append(scene.name) or cut(scene, *rest))
    frames = [run.sample(index).frames for index in range(0, 24, 2)]
    assert len(cuts) == 4 and len(set(cuts)) == 2
    assert len({each.tobytes() for each in frames}) == 12
    np.testing.assert_array_equal(resumed.sample(22).frames, frames[-1])


@pytest.mark.parametrize("make", ["clips", "pairs"])
def test_a_sample_depends_only_on_the_seed_and_its_index(make):
    def batch(seed, indices):
        clips = RandomClips(ClipSpec(5, 32), ClipMixture([], 1, 0.3, None), seed, 0, augment=True)
        samples = (
            clips
            if make == "clips"
            else RandomPairs(CropSpec(49, 81, True), PairMixture([], 1, 0.2, None, None), seed, 0, True)
        )
        return samples.collate([samples.sample(index) for index in indices])[0]

    assert torch.equal(batch(0, [9000, 5, 517])[2], batch(0, [517])[0])
    assert not torch.equal(*batch(0, [5, 517]))
    assert not torch.equal(batch(0, [5]), batch(1, [5]))


@pytest.mark.parametrize(
    "spec", [ClipSpec(5, 64), ClipSpec(5, 40, reduction=2), ClipSpec(5, 64, every_frame=True)]
)
def test_labels_stay_on_their_vehicles_through_scale_registration_and_augmentation(tmp_path, spec):
    ground, xy = texture(460, 400) // 3, np.array([[160 + 20 * n, 200] for n in range(6)])
    images = [
        cv2.circle(ground[:, 9 * n : 9 * n + 400].copy(), point.tolist(), 5, 255, -1)
        for n, point in enumerate(xy)
    ]
    truth = PointTable(np.arange(1, 7), xy.astype(float), np.ones(6, bool), np.zeros(6, int))
    scene = RecordedScene(open_sequence(write_frames(tmp_path, images), gsd=0.4), truth, 0.8, refine=True)
    samples, checked = (
        RandomClips(spec, ClipMixture([(scene, n) for n in range(6)], 0, 0, None), 0, 0, augment=True),
        0,
    )
    for clip in map(samples.sample, range(30)):
        for point, slot in zip(clip.vehicles.xy, clip.frame_of, strict=True):
            if ((point > 5) & (point < spec.size - 6)).all():
                frame, checked = clip.frames[slot if spec.every_frame else 2], checked + 1
                np.testing.assert_allclose(
                    centroid((frame - (frame.max() + np.median(frame)) / 2).clip(0)), point, atol=0.4
                )
    assert checked >= 4


def test_a_pairs_target_is_where_its_label_says(tmp_path):
    boxes = np.array([[150 + 6 * n, 100, 30 + 2 * n, 20] for n in range(6)])
    images = [cv2.rectangle(np.zeros((240, 400), np.uint8), box.tolist(), 255, -1) for box in boxes]
    np.savetxt(write_frames(tmp_path, images) / "groundtruth.txt", boxes)
    spec, target = CropSpec(65, 129, True), find_dataset(tmp_path).recordings[0].target()
    samples = RandomPairs(
        spec,
        PairMixture(cached_chips(target.sequence, [target], spec), 0, 0, None, None),
        0,
        0,
        augment=False,
    )
    for pair in map(samples.sample, range(20)):
        if (np.abs(pair.target[:2]) + pair.target[2:] / 2 < 63).all():
            bright = pair.search[..., 0] > 215  # a pasted look-alike is darker
            np.testing.assert_allclose(np.subtract(centroid(bright), 64), pair.target[:2], atol=1.5)


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 5))
def test_validation_shards_are_neither_padded_nor_uneven(count, batch_size, ranks):
    shares = [list(EvaluationSampler(count, batch_size, Rank(rank, ranks))) for rank in range(ranks)]
    assert sorted(index for share in shares for index in share if index is not None) == list(range(count))
    assert len({math.ceil(len(share) / batch_size) for share in shares}) == 1


def test_registration_is_cached_until_the_footage_changes(tmp_path, monkeypatch):
    ground, calls = texture(900, 700), []
    folder = write_frames(tmp_path, [ground[:, :850], ground[:, 30:880]])
    monkeypatch.setattr(prepared, "register", lambda *frames: calls.append(1) or register(*frames))
    points = np.array([[100.0, 100], [700, 500]])
    direct = register(Frame(ground[:, :850]), Frame(ground[:, 30:880])).apply(points)
    for _ in range(2):
        np.testing.assert_array_equal(
            prepared.PreparedFootage(open_sequence(folder), 1, True).motion(0, 1).apply(points), direct
        )
    assert len(calls) == 1
    write_frames(tmp_path, [ground[:, :850], ground[:, 10:860]])
    np.testing.assert_allclose(
        prepared.PreparedFootage(open_sequence(folder), 1, True).motion(0, 1).apply(points),
        points - (10, 0),
        atol=0.1,
    )


@pytest.mark.parametrize("stage", ["roi", "vqvae", "keypoints"])
def test_a_data_folder_is_read_and_not_written_and_only_the_vqvae_takes_unlabelled_footage(
    cli, traffic_data, flight, upstream, tmp_path, stage
):
    data = shutil.copytree(traffic_data, tmp_path / "data")
    write_frames(data / "unlabelled/extra/frames", read_frames(flight))
    before = sorted(data.rglob("*"))
    cli("fit", "--config", stage, *SMOKE, "--run", tmp_path / "run", "--data.root", data, *upstream[stage])
    extra = {"roi": [], "vqvae": ["extra"], "keypoints": ["simulator"]}[stage]  # the last from its upstream
    assert checkpoint(tmp_path / "run")["wamitrack"]["settings"]["trained_on"] == sorted(
        ["flight_001", "flight_002", *extra]
    )
    assert sorted(data.rglob("*")) == before
    assert "test/loss" in cli("test", "--run", tmp_path / "run").out


def test_without_a_val_split_frames_are_held_back(cli, refused, flight, tmp_path):
    cli("fit", "--config=roi", *SMOKE, "--run", tmp_path, "--data.root", flight)
    assert float(rows_of(tmp_path / "metrics.csv")[-1]["val/loss"]) > 0
    assert "no labelled sequences under test/" in refused("test", "--run", tmp_path)


@pytest.mark.parametrize("stage", ["cvae", "tracker"])
@pytest.mark.parametrize("recorded", [True, False])
def test_the_tracker_trains_on_vehicle_tracks(
    cli, traffic_data, upstream, tmp_path, stage, recorded, monkeypatch
):
    monkeypatch.setattr(vehicle_targets, "SIMULATED_PLAN", replace(vehicle_targets.SIMULATED_PLAN, frames=4))
    data = [
        "--data=wamitrack.datamodules.WamiDataModule",
        *([f"--data.root={traffic_data}"] if recorded else []),
    ]
    cli("fit", "--config", stage, *SMOKE, "--run", tmp_path, *data, *upstream[stage])
    assert ("flight_001" in checkpoint(tmp_path)["wamitrack"]["settings"]["trained_on"]) == recorded
    assert (
        float(rows_of(tmp_path / "metrics.csv")[-1]["val/success" if stage == "tracker" else "val/loss"]) > 0
    )


def test_the_trackers_training_never_opens_the_test_split(cli, refused, chase_data, tmp_path):
    data = shutil.copytree(chase_data, tmp_path / "data")
    (shutil.copytree(data / "val/c", data / "test/d") / "groundtruth.txt").write_text("1,2,3\n")
    cli("fit", "--config=cvae", *SMOKE, "--run", tmp_path / "run", "--data.root", data)
    assert "test/d/groundtruth.txt" in refused("test", "--run", tmp_path / "run")


def test_the_vqvae_trains_on_one_target_videos(cli, chase_data, tmp_path):
    cli(
        "fit",
        "--config=vqvae",
        *SMOKE,
        "--run",
        tmp_path,
        "--data=wamitrack.datamodules.RtDataModule",
        "--data.root",
        chase_data,
    )
    assert checkpoint(tmp_path)["wamitrack"]["settings"]["trained_on"] == ["a", "b"]
    assert float(rows_of(tmp_path / "metrics.csv")[-1]["val/perplexity"]) >= 1


def test_validation_follows_whole_sequences_at_the_rate_asked_for(cli, chase_data, tmp_path):
    def success(*options):
        out = cli(
            "validate",
            "--config=tracker",
            "--init=shipped",
            "--run",
            tmp_path,
            "--data.root",
            chase_data,
            *options,
        ).out
        return float(out.split("val/success")[1].split()[0])

    assert success() > 0.65
    assert success("--data.sample_fps=0.1") == pytest.approx(20 / 21)  # only the first frame is left


def test_an_unreadable_frame_in_a_worker_gets_a_clear_error(refused, flight, tmp_path):
    data = shutil.copytree(flight, tmp_path / "data")
    (data / "frames/000003.png").write_text("not an image")
    assert "000003.png" in refused(
        "fit", "--config=roi", *SMOKE, "--run", tmp_path / "run", "--data.root", data, "--data.num_workers=1"
    )


def write_boxes(folder, side, frames=6):
    """A pale square that crosses still ground, and one that is parked, as a MOT file's boxes."""
    ground, lines, images = texture(384, 256) // 3, [], []
    for n in range(frames):
        images.append(ground.copy())
        for vehicle, left in enumerate([40 + 2 * side * n, 100], 1):
            top = 60 * vehicle
            images[-1][top : top + side // 2, left : left + side] = 255
            lines.append(f"{n + 1},{vehicle},{left},{top},{side},{side // 2}")
    write_frames(folder / "frames", images)
    (folder / "truth.csv").write_text("\n".join(["frame,id,left,top,width,height", *lines]))
    return folder


def test_footage_of_unstated_scale_is_shrunk_by_the_size_of_its_labels(tmp_path):
    data = WamiDataModule(root=write_boxes(tmp_path, side=18))
    (scene, _), *_ = data.training_frames()
    assert scene.sequence.resolution.gsd_source is Source.MEASURED
    assert 18 * scene.scale == pytest.approx(4.5 / 0.8, rel=0.05)
    assert scene.vehicles(0).length_px == pytest.approx(18 * scene.scale, rel=0.05)
    assert WamiDataModule(root=tmp_path, gsd=0.4).training_frames()[0][0].scale == 0.5
    assert WamiDataModule(root=tmp_path, calibrate=False).training_frames()[0][0].scale == 1


def test_footage_that_states_nothing_is_trained_on_as_detect_reads_it(flight, tmp_path, monkeypatch):
    enlarged = [cv2.resize(image, None, fx=3, fy=3) for image in read_frames(flight)]
    folder = write_frames(tmp_path / "unlabelled/a", enlarged)
    detector = Detector.load().for_sequence(open_sequence(folder))
    assert detector.scale < 0.6
    for _ in range(2):
        data = WamiDataModule(root=tmp_path)
        data.sample_spec = KeypointTransformer(init="shipped").sample_spec
        scene = data.scene(data.split("unlabelled")[0])
        assert (scene.scale, scene.spacing) == (detector.scale, detector.spacing)
        assert scene.sequence.resolution == detector.resolution
        monkeypatch.delattr(calibration, "Calibrator", raising=False)  # the second time, it is cached


def test_labels_that_do_not_say_which_vehicles_are_parked_are_judged_by_their_motion(tmp_path):
    (recording,) = find_dataset(write_boxes(tmp_path, side=8)).recordings
    sequence = recording.open(gsd=0.8, fps=2)
    scene = RecordedScene(sequence, recording.truth(sequence), 0.8, True, judge_motion=True)
    for index in (0, 3):
        assert scene.vehicles(index).moving.tolist() == [True, False]
        assert not scene.vehicles(index).doubtful.any()


def test_a_labelled_track_that_stands_still_is_not_taught_as_moving(tmp_path):
    with (write_boxes(tmp_path, side=8) / "truth.csv").open("a") as truth:
        truth.write("\n4,3,20,20,8,4")  # seen once, so it has no speed
    (scene, _), *_ = WamiDataModule(root=tmp_path, gsd=0.8, fps=2).training_frames()
    assert scene.vehicles(3).moving.tolist() == [True, False, True]
    assert not scene.vehicles(3).doubtful.any()
    assert not scene.fully_labelled(3)


@pytest.mark.parametrize("order", [range(12), range(11, -1, -1), [5, 10, 3, 7, 11, 0]])
def test_training_and_detection_agree_on_which_frames_are_repeats(tmp_path, order):
    ground = texture(200, 100)
    shifts = [0, 0, 3, *[6] * (MOST_REPEATS + 4), *range(9, 40, 3)]
    sequence = open_sequence(write_frames(tmp_path, [ground[:, n : n + 128] for n in shifts]))
    stream, footage = FrameBuffer(True), prepared.PreparedFootage(sequence, 1, True)
    for number in sequence.numbers:
        stream.add(read_shot(sequence, number, 1))
    assert [footage.original(index) for index in order] == [stream.original(index) for index in order]


@pytest.fixture
def half_ignored(flight, tmp_path):
    """The flight with its left half ignored; and the same with neither labels nor regions there."""
    ignored, unlabelled = (shutil.copytree(flight, tmp_path / name) for name in ("ignored", "unlabelled"))
    regions = "".join(f"{frame},0,0,160,240\n" for frame in range(1, 9))
    (ignored / "ignore.csv").write_text(f"frame,left,top,width,height\n{regions}")
    rows = [row for row in rows_of(flight / "truth.csv") if float(row["x"]) > 159.5]
    lines = [",".join(row) for row in (rows[0], *(row.values() for row in rows))]
    (unlabelled / "truth.csv").write_text("\n".join(lines))
    return ignored, unlabelled


@pytest.mark.parametrize("kind", [RoiRegressor, KeypointTransformer])
def test_an_ignored_region_teaches_nothing(half_ignored, kind):
    module, data = kind(init="shipped"), WamiDataModule(root=half_ignored[0], num_workers=0)
    data.sample_spec = spec = module.sample_spec
    batch = next(iter(data.val_dataloader()))
    for ignored, origin in zip(batch.ignored, batch.origins, strict=True):
        x = origin.to_frame(np.stack([np.arange(spec.size)] * 2, axis=1))[:, 0]
        assert ignored[0].tolist() == (x < 160).tolist()
    outputs = []
    head = module.network.head.last if kind is KeypointTransformer else module.network
    head.register_forward_hook(lambda _, __, output: outputs.append(output) or output.retain_grad())
    module.losses(batch)["loss"].backward()
    gradient = outputs[0].grad.reshape(len(batch.frames), -1, *outputs[0].shape[-2:]).abs().sum(dim=1)
    covered = torch.nn.functional.adaptive_avg_pool2d(batch.ignored.float(), gradient.shape[1:]) == 1
    assert gradient[covered].max() == 0 < gradient[~covered].max()


def test_an_ignored_region_moves_with_its_clips_augmentation(half_ignored):
    batch = next(
        iter(WamiDataModule(root=half_ignored[0], anywhere_share=1, num_workers=0).train_dataloader())
    )
    column, row = batch.points.xy.round().long().clamp(0, 63).T
    inside = ((batch.points.xy > 2) & (batch.points.xy < 61)).all(dim=1)
    assert batch.valid[batch.points.image, row, column][inside].float().mean() > 0.95
    assert 0.25 < batch.valid.float().mean() < 0.7


def test_vehicles_in_an_ignored_region_are_no_false_alarms(half_ignored):
    module, trainer = KeypointTransformer(init="shipped"), Trainer(**QUIET)
    ignored, unlabelled = (
        trainer.validate(module, WamiDataModule(root=root, num_workers=0), verbose=False)[0]
        for root in half_ignored
    )
    assert ignored["val/precision"] > unlabelled["val/precision"] + 0.15
    assert ignored["val/recall"] == unlabelled["val/recall"]


def test_validation_suppresses_a_vehicles_second_peak_as_detect_does(monkeypatch):
    module = KeypointTransformer(init="shipped").eval()
    batch = next(iter(WamiDataModule(val_samples=1, num_workers=0).val_dataloader()))
    heatmaps = torch.zeros(1, 2, 64, 64)
    heatmaps[0, 0, 30, [20, 22, 40, 44]] = torch.tensor([0.9, 0.8, 0.7, 0.6])
    monkeypatch.setattr(module.network, "heatmaps", lambda _: heatmaps)
    with torch.no_grad():
        (findings,) = module.validation_output(batch._replace(valid=torch.ones_like(batch.valid))).findings
    assert findings.found[:, 0].tolist() == [20, 40, 44]
