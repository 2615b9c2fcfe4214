"""Training clips that are made of labelled stills, and the detail that goes with fine footage."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from safetensors.torch import save_file
from stock_training import QUIET, module_for

from wamitrack.data.vehicles import Vehicles
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.augmentation import LabelledClip
from wamitrack.datamodules.clip_cutting import ClipSamples
from wamitrack.datamodules.night import at_night
from wamitrack.errors import InputError
from wamitrack.geometry import oriented_boxes
from wamitrack.geometry.pixels import Window
from wamitrack.lightning_modules import KeypointTransformer
from wamitrack.lightning_modules.keypoint_reading import Reading, decode, read
from wamitrack.lightning_modules.rehearsal import Rehearsal
from wamitrack.networks.architecture import ClipSpec, RoiArchitecture
from wamitrack.networks.detail import ResNetTrunk
from wamitrack.networks.heads import Maps
from wamitrack.objectives.batches import ClipBatch
from wamitrack.objectives.size_losses import size_loss
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight

DETAILED = ClipSpec(5, 64, detail=True)
SMALL_BRANCH = {"detail": {"blocks": (1, 1), "widths": (16, 12), "context": 0}}
# At 0.15 m: two cars and a bus, white on grey.
XY = np.array([[70.0, 60], [200, 90], [140, 210]])
SIZES = np.array([[30.0, 12, 20], [30, 12, 115], [80, 17, 70]])


def picture():
    image = np.full((300, 300), 80, np.uint8)
    for outline in oriented_boxes.corners(XY, SIZES):
        cv2.fillConvexPoly(image, np.rint(outline).astype(np.int32), 240)
    return image


def write_stills(folder, count=4, ignored=""):
    folder.mkdir(parents=True)
    rows = ["image,gsd,cx,cy,width,height,angle,class"]
    for n in range(count):
        cv2.imwrite(str(folder / f"{n}.png"), picture())
        rows += [
            f"{n}.png,0.15,{x + 0.5},{y + 0.5},{length},{width},{angle - 90},car"
            for (x, y), (length, width, angle) in zip(XY, SIZES, strict=True)
        ]
        rows += [f"{n}.png,0.15,{ignored},,ignore"] * bool(ignored)
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    return write_stills(tmp_path_factory.mktemp("stills") / "set")


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """The same picture as a sequence, over textured ground."""
    folder = tmp_path_factory.mktemp("footage") / "train/yard"
    (folder / "frames").mkdir(parents=True)
    rng, rows = np.random.default_rng(0), ["frame,id,x,y,moving,length,width,angle"]
    ground = cv2.resize(rng.integers(0, 30, (40, 40), np.uint8), (300, 300), interpolation=cv2.INTER_CUBIC)
    for frame in range(1, 5):
        noise = rng.integers(0, 14, (60, 60), np.uint8).repeat(5, 0).repeat(5, 1)
        cv2.imwrite(str(folder / f"frames/{frame}.png"), cv2.add(picture(), ground + noise))
        rows += [",".join(map(str, [frame, n, *XY[n], int(n == 0), *SIZES[n]])) for n in range(3)]
    (folder / "truth.csv").write_text("\n".join(rows))
    (folder / "sequence.json").write_text('{"gsd": 0.15, "fps": 2}')
    return folder.parents[1]


def samples(count, spec=DETAILED, **options):
    data = WamiDataModule(detail_share=1, num_workers=0, **options)
    data.sample_spec = spec
    dataset = data.train_dataloader().dataset
    return [dataset[index] for index in range(count)]


def painted(clip, zoom):
    """Return where the labels' boxes lie, in a picture of `zoom` times the clip's size."""
    mask = np.zeros(np.multiply(clip.frames.shape[1:], zoom), np.uint8)
    for outline in oriented_boxes.corners(clip.vehicles.xy, clip.vehicles.sizes):
        cv2.fillConvexPoly(mask, np.rint(((outline + 0.5) * zoom - 0.5) * 16).astype(np.int32), 1, shift=4)
    return mask > 0


def bright(image):
    return image > (np.nanmedian(image) + np.nanmax(image)) / 2


@pytest.mark.parametrize("source", ["stills", "footage"])
def test_boxes_stay_on_their_vehicles_in_the_detail_through_augmentation(source, request):
    clips = samples(16, root=request.getfixturevalue(source), anywhere_share=0)
    pairs = [(bright(clip.detail), painted(clip, 2)) for clip in clips if len(clip.vehicles)]
    overlaps = [(seen & boxes).sum() / (seen | boxes).sum() for seen, boxes in pairs]
    assert len(overlaps) > 10
    assert np.median(overlaps) > 0.68


def test_only_vehicles_labelled_as_moving_leave_their_place(stills):
    changes = {True: [], False: []}
    for clip in samples(30, root=stills, augment=False):
        whole = clip.vehicles[~clip.vehicles.doubtful & (np.abs(clip.vehicles.xy - 31.5) < 24).all(axis=1)]
        for row in range(len(whole)):
            box = painted(replace(clip, vehicles=whole[[row]]), 1)
            changes[bool(whole.moving[row])].append(np.abs(clip.frames[2] - clip.frames[0])[box].mean())
    assert min(map(len, changes.values())) > 8
    assert np.percentile(changes[True], 20) > np.percentile(changes[False], 80)


def test_headlights_travel_ahead_of_their_vehicle_at_night():
    paths = np.array([[[12.0 + 10 * n, 30]] for n in range(5)])
    car = Vehicles.at(paths[2], np.array([True]), 8).with_sizes(np.array([[8, 3, 90.0]]), np.array([True]))
    frames, detail = np.zeros((5, 64, 64), np.float32), np.zeros((128, 128), np.float32)
    day = LabelledClip(frames, np.ones((2, 64, 64), bool), car, np.array([0]), detail=detail, paths=paths)
    nights = [at_night(day, np.random.default_rng(seed)) for seed in range(9)]
    frames, detail = (
        np.median([getattr(each, name) for each in nights], axis=0) for name in ("frames", "detail")
    )
    assert np.allclose(frames.max(axis=1).argmax(axis=1), paths[:, 0, 0] + 3.5, atol=1)
    assert detail.max(axis=0).argmax() == pytest.approx(2 * 35.5 + 0.5, abs=1.5)


def test_unlabelled_ground_of_a_still_is_not_taught(tmp_path):
    clips = samples(4, root=write_stills(tmp_path / "set", ignored="150,150,320,320"), augment=False)
    assert not any(clip.masks[0].any() for clip in clips)


def test_stills_make_clips_for_the_roi_stage_too(stills):
    spec = RoiArchitecture().clips
    clips = samples(6, spec, labelled_stills=[str(stills)])
    assert {clip.frames.shape for clip in clips} == {(5, spec.size, spec.size)}
    assert all(clip.detail is None for clip in clips)
    assert 1 < np.median(np.concatenate([clip.vehicles.length_px for clip in clips])) < 5


def test_stills_of_val_and_test_are_not_trained_on(tmp_path):
    for split in ("train", "val", "test"):
        write_stills(tmp_path / split, count=2)
    data = WamiDataModule(root=tmp_path, num_workers=0)
    for split, loader in [
        ("train", data.train_dataloader),
        ("val", data.val_dataloader),
        ("test", data.test_dataloader),
    ]:
        assert {still.path.parent.name for still in loader().dataset.samples.mixture.mosaics.stills} == {
            split
        }


def test_without_a_val_split_some_stills_are_held_back(stills):
    data = WamiDataModule(root=stills, num_workers=0)
    loaders = data.train_dataloader(), data.val_dataloader()
    names = [[still.path.stem for still in each.dataset.samples.mixture.mosaics.stills] for each in loaders]
    assert names == [["0", "1", "2"], ["3"]]
    with pytest.raises(InputError, match="test/"):
        data.test_dataloader()


def fit(module, steps, **options):
    data = WamiDataModule(batch_size=4, val_samples=2, num_workers=0, **options)
    Trainer(max_steps=steps, **QUIET | {"num_sanity_val_steps": 0}, enable_checkpointing=False).fit(
        module, data
    )
    return module.eval()


def test_freeze_base_trains_the_branch_and_leaves_coarse_results_as_they_were(stills):
    module = KeypointTransformer(init="shipped", architecture=SMALL_BRANCH, freeze_base=True)
    clips, detail = torch.randn(2, 5, 64, 64) / 9, torch.randn(2, 1, 128, 128) / 9
    before = module.network.detail.sizes.weight.clone()
    fit(module, 2, root=stills, detail_share=1)
    assert torch.equal(module(clips), KeypointTransformer(init="shipped").eval()(clips))
    assert not torch.equal(module.network.detail.sizes.weight, before)
    assert module.learned()["detail_gsd"] == 0.3
    assert [each.shape for each in module.network(clips, detail)] == [(2, 2, 64, 64), (2, 4, 32, 32)]


@pytest.fixture
def one_rank():
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def test_every_parameter_has_a_gradient_on_a_rank_with_no_detail(one_rank):
    """Or DDP would wait for that rank's gradients for ever."""
    module = KeypointTransformer(init="shipped", architecture=SMALL_BRANCH)
    data = WamiDataModule(batch_size=2, detail_share=0, num_workers=0)
    data.sample_spec = module.sample_spec
    module.global_mean = torch.Tensor.float
    module.losses(next(iter(data.train_dataloader())))["loss"].backward()
    gradients = [weight.grad for weight in module.parameters() if weight.requires_grad]
    assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients)
    assert all(buffer.isfinite().all() for buffer in module.buffers())


def test_a_network_that_saw_only_points_does_not_claim_sizes(tmp_path):
    write_flight(Flight(FlightPlan(96, 96, 4, drift_px=2), 3), tmp_path / "train/a")
    options = {"vqvae": "shipped", "architecture": {"sizes": True}}
    assert fit(KeypointTransformer(**options), 1, root=tmp_path).learned()["knows_sizes"]
    truth = tmp_path / "train/a/truth.csv"
    truth.write_text("\n".join(line.rsplit(",", 3)[0] for line in truth.read_text().splitlines()))
    assert not fit(KeypointTransformer(**options), 1, root=tmp_path).learned()["knows_sizes"]


def write_yolo(folder, image, rows, count=2):
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    for n in range(count):
        cv2.imwrite(str(folder / f"images/{n}.png"), image)
        (folder / f"labels/{n}.txt").write_text("\n".join(f"0 {row}" for row in rows))
    return [str(folder)]


CARS = ["0.25 0.2 0.1 0.04", "0.6 0.7 0.04 0.1"]


def car_metres(clips, gsd):
    sizes = np.concatenate([clip.vehicles.sizes for clip in clips])
    return np.median(sizes[sizes[:, 0] < 2.8 * sizes[:, 1], 0]) * gsd


@pytest.mark.parametrize("working_gsd", [0.3, 2.0])
def test_stills_are_shown_at_the_working_scale(tmp_path, working_gsd):
    folders = write_yolo(tmp_path, picture(), CARS)
    clips = samples(10, ClipSpec(5, 32), labelled_stills=folders, working_gsd=working_gsd, anywhere_share=0)
    assert car_metres(clips, working_gsd) == pytest.approx(4.5, rel=0.3)


@pytest.mark.parametrize("options", [{"gsd": 0.6}, {"working_gsd": 0.5}, {"detail_gsd": None}])
def test_no_clip_has_detail_where_detect_would_use_none(tmp_path, options):
    clips = samples(2, labelled_stills=write_yolo(tmp_path, picture(), CARS), **options)
    assert all(clip.detail is None for clip in clips)


def test_a_deep_still_whose_black_is_far_from_zero_keeps_its_contrast(tmp_path):
    noise = np.random.default_rng(0).integers(0, 20, (300, 300))
    folders = write_yolo(tmp_path, (picture() * 2.0 + noise + 20_000).astype(np.uint16), CARS)
    mosaics = WamiDataModule(labelled_stills=folders).train_dataloader().dataset.samples.mixture.mosaics
    mosaic = mosaics.make(128, 0.3, Window(0, 0, 128, 128), False, np.random.default_rng(0))
    assert 0.6 < np.ptp(mosaic.image) < 1.3


def test_a_still_too_small_to_use_is_named(tmp_path):
    with pytest.raises(InputError, match=r"0\.png.*too small"):
        samples(1, labelled_stills=write_yolo(tmp_path, picture()[:9, :9], CARS))


@pytest.mark.parametrize("spec", [replace(DETAILED, length=2), ClipSpec(5, 32, every_frame=True)])
def test_boxes_of_any_size_and_place_give_clips_and_a_finite_loss(tmp_path, spec):
    odd = ["0.5 0.5 1 1", "0 0 0.1 0.05", "1 1 0.1 0.05", "0.3 0.3 0.05 0"]
    folders = write_yolo(tmp_path, picture()[:90], odd + CARS)
    clips = samples(6, spec, labelled_stills=folders, gsd=0.15, night_share=1)
    batch = ClipSamples(spec).collate(clips)
    maps = torch.zeros(len(batch.valid), 4, spec.size // 2, spec.size // 2)
    total, vehicles = size_loss(maps, batch.points)
    assert vehicles > 0 and total.isfinite() and batch.frames.isfinite().all()


def test_points_in_stills_teach_no_sizes(stills):
    data = WamiDataModule(root=stills, anywhere_share=0)
    data.labelled_stills.train[:] = [
        replace(each, sizes=each.sizes * np.nan) for each in data.labelled_stills.train
    ]
    dataset = data.train_dataloader().dataset
    sizes = np.concatenate([dataset[index].vehicles.sizes for index in range(4)])
    known = sizes[np.isfinite(sizes[:, 0])]
    assert len(known) < len(sizes) and (known[:, 0] > 2 * known[:, 1]).all()  # the lorries that are drawn in


def test_each_set_of_stills_lends_some_to_validation(tmp_path):
    folders = [str(write_stills(tmp_path / name, count=2)) for name in "ab"]
    held = WamiDataModule(labelled_stills=folders).val_dataloader().dataset.samples.mixture.mosaics.stills
    assert [still.source for still in held] == ["a", "b"]


@pytest.mark.parametrize("as_root", [True, False])
def test_stills_under_val_alone_are_scored_and_not_trained_on(tmp_path, as_root):
    write_stills(tmp_path / "val", count=1)
    data = WamiDataModule(root=tmp_path) if as_root else WamiDataModule(labelled_stills=[str(tmp_path)])
    assert len(data.val_dataloader().dataset.samples.mixture.mosaics.stills) == 1
    with pytest.raises(InputError, match=f"{tmp_path.name}: has no"):
        data.train_dataloader()


def test_a_new_working_scale_keeps_detail_off_once_it_is_trained_at(stills):
    module = fit(KeypointTransformer(init="shipped", freeze_base=True), 1, root=stills, working_gsd=0.5)
    data = WamiDataModule(root=stills, val_samples=1, num_workers=0)
    Trainer(**QUIET).validate(module, data, verbose=False)
    assert (data.working_gsd, data.detail_gsd) == (0.5, None)
    with pytest.raises(InputError, match="detail_gsd=None"):
        Trainer(**QUIET).validate(module, WamiDataModule(root=stills, detail_gsd=0.3, num_workers=0))


def test_detail_for_a_network_with_no_branch_is_refused(stills):
    with pytest.raises(InputError, match=r"architecture\.detail"):
        fit(module_for("keypoints"), 1, root=stills, detail_gsd=0.3)


def test_predictions_have_sizes_in_the_frames_own_pixels(footage):
    module = KeypointTransformer(init="shipped", threshold=0.02)
    for head in (module.network.detail.sizes, module.network.detail.moves):
        torch.nn.init.zeros_(head.weight)
    module.network.detail.sizes.bias.data = torch.tensor([np.log(8), np.log(3), -1, 0]).float()
    module.network.detail.moves.bias.data.fill_(5)
    (tiles,) = Trainer(**QUIET, limit_predict_batches=1).predict(
        module, WamiDataModule(root=footage, num_workers=0)
    )
    sizes = np.concatenate([tile.sizes for tile in tiles])
    assert len(sizes) and np.allclose(sizes, [32, 12, 90], atol=0.01)


def test_with_detail_close_vehicles_stay_apart_and_one_that_stands_is_not_moving():
    heatmaps = torch.zeros(1, 2, 32, 32)
    heatmaps[0, 0, 5, [5, 8]] = 0.8
    heatmaps[0, :, 20, 20] = torch.tensor([0.5, 0.9])
    valid = torch.ones(1, 32, 32, dtype=torch.bool)
    batch = ClipBatch(torch.zeros(1, 5, 32, 32), valid, valid, None, detailed=torch.tensor([0]))
    (found,) = decode(Reading(None, Maps(heatmaps, None), heatmaps, None), batch, 0.3, False)
    assert found.xy.round().tolist() == [[5, 5], [8, 5]]


def test_loaders_made_with_no_module_in_sight_suit_one_with_a_branch(footage):
    loader = WamiDataModule(root=footage, val_samples=1, num_workers=0).val_dataloader()
    (figures,) = Trainer(**QUIET).validate(KeypointTransformer(init="shipped"), loader, verbose=False)
    assert np.isfinite(figures["val/loss"])


def test_a_checkpoint_goes_on_with_its_own_parts_whatever_init_has_gained(stills, tmp_path):
    old = KeypointTransformer(
        vqvae="shipped",
        architecture=KeypointTransformer(init="shipped").hparams.architecture
        | {"sizes": False, "detail": None},
    )
    options = QUIET | {"limit_val_batches": 0, "enable_checkpointing": False}
    data = {"root": stills, "batch_size": 1, "num_workers": 0}
    (trainer := Trainer(max_steps=1, **options)).fit(old, WamiDataModule(**data))
    trainer.save_checkpoint(tmp_path / "old.ckpt")
    module = KeypointTransformer(init="shipped")
    Trainer(max_steps=2, **options).fit(module, WamiDataModule(**data), ckpt_path=tmp_path / "old.ckpt")
    assert module.network.architecture == old.network.architecture
    assert module.learned()["detail_gsd"] is None
    assert not KeypointTransformer.load_from_checkpoint(
        tmp_path / "old.ckpt", architecture={"sizes": True}, pretrained="absent.safetensors"
    ).network.architecture.sizes


def test_pretrained_weights_fill_the_blocks_that_init_lacks(tmp_path):
    trunk = ResNetTrunk((2, 2)).state_dict()
    save_file(
        {name.removeprefix("stages."): each for name, each in trunk.items()},
        path := tmp_path / "a.safetensors",
    )
    grown = KeypointTransformer(
        init="shipped", architecture={"detail": {"blocks": (2, 2)}}, pretrained=str(path)
    )
    shipped = KeypointTransformer(init="shipped").network.detail.trunk.state_dict()
    for name, tensor in grown.network.detail.trunk.state_dict().items():
        assert torch.equal(tensor, shipped.get(name, trunk[name])), name


def test_rehearsal_teaches_the_starting_sizes_and_parked_vehicles_where_labels_have_none(footage):
    module = KeypointTransformer(init="shipped").eval()
    batch = ClipSamples(DETAILED).collate(samples(2, root=footage, augment=False, anywhere_share=0))
    moving = batch.points.where(batch.points.moving)
    batch = batch._replace(
        points=moving._replace(sizes=moving.sizes * np.nan), fully_labelled=batch.fully_labelled & False
    )
    taught, parked = Rehearsal(module.initial, module.device)(batch)
    maps = read(module.network, batch).detail
    total, vehicles = size_loss(maps.sizes, taught.points)
    assert total < size_loss(maps.sizes + 0.3, taught.points)[0] - 0.2 * vehicles
    drifted = maps._replace(logits=torch.tensor([4.0, -40])[:, None, None].expand_as(maps.logits))
    alone, rehearsed = (
        module.objective.of_detail(drifted, taught, each)["detail_heatmap"].total for each in (None, parked)
    )
    assert rehearsed > 10 * alone  # all the ground is called a parked car
