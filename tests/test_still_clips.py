"""Training clips that are made of labelled stills, and the detail that goes with fine footage."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from stock_training import QUIET

from wamitrack.data.vehicles import Vehicles
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.augmentation import LabelledClip
from wamitrack.datamodules.night import at_night
from wamitrack.errors import InputError
from wamitrack.geometry import oriented_boxes
from wamitrack.lightning_modules import KeypointTransformer
from wamitrack.networks.architecture import ClipSpec, RoiArchitecture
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
    Trainer(max_steps=steps, **QUIET | {"num_sanity_val_steps": 0}).fit(module, data)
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
