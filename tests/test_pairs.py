"""The tracker's training pairs: from photographs, stills and tracks."""

import json

import cv2
import numpy as np
import pytest
import torch

from footage import write_frames
from wamitrack import InputError
from wamitrack.datamodules import RtDataModule, pair_samples
from wamitrack.datamodules.pair_photos import coco_objects, still_objects
from wamitrack.datamodules.pair_samples import PairMixture, RandomPairs
from wamitrack.datamodules.pair_scenes import PairScenes
from wamitrack.geometry.boxes import around, centres, iou
from wamitrack.objectives.matching_losses import overlap_loss
from wamitrack.preprocessing.crops import CropSpec

SPEC = CropSpec(65, 129, True)
TRIANGLE = [120, 100, 170, 110, 130, 160]


def write_photos(folder, labels="annotations.json", pictures=".", **changes):
    """One white triangle on black."""
    for each in (folder / pictures, (folder / labels).parent):
        each.mkdir(parents=True, exist_ok=True)
    image = cv2.fillPoly(np.zeros((260, 300), np.uint8), [np.reshape(TRIANGLE, (3, 2)) * 2 - 1], 255, shift=1)
    cv2.imwrite(str(folder / pictures / "a.png"), image)
    thing = {"id": 7, "image_id": 1, "category_id": 3, "bbox": [120, 100, 50, 60], "segmentation": [TRIANGLE]}
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [thing | changes],
        "categories": [{"id": 3, "name": "kite"}],
    }
    (folder / labels).write_text(json.dumps(content))
    return folder


def bright_box(crop):
    return np.array(cv2.boundingRect((crop[..., 0] > 127).astype(np.uint8)), float)


def label_of(pair):
    return around(pair.target[:2] + len(pair.search) / 2, pair.target[2:])


def is_inside(box, crop):
    return box[:2].min() > 1 and (box[:2] + box[2:]).max() < len(crop) - 1


def unaugmented(**options):
    data = RtDataModule(augment=False, absent_share=0, simulated_validation=True, **options)
    return data, data.train_dataloader().dataset.samples


def test_a_photographed_object_fills_its_label_but_for_a_margin_however_it_is_turned(tmp_path):
    data, samples = unaugmented(photos=[str(write_photos(tmp_path))], photo_share=1)
    pairs = [pair for pair in map(samples.sample, range(25)) if is_inside(label_of(pair), pair.search)]
    assert len(pairs) > 12
    objects, labels = np.array([(bright_box(pair.search), label_of(pair)) for pair in pairs]).swapaxes(0, 1)
    assert np.abs((centres(labels) - centres(objects)) / objects[:, 2:]).max() < 0.1
    margins = np.log(labels[:, 2:] / objects[:, 2:])
    assert 0.02 < margins.mean() < 0.12
    assert margins.std() < 0.1
    assert f"pictures: {tmp_path.name}" in data.provenance()["trained_on"]


def test_a_vehicle_of_a_still_fills_its_label_at_any_heading(tmp_path):
    corners = cv2.boxPoints(((99.5, 89.5), (44, 18), 30))
    image = cv2.fillConvexPoly(np.zeros((200, 200), np.uint8), (corners * 8).astype(np.int32), 255, shift=3)
    cv2.imwrite(str(tmp_path / "a.png"), image)
    (tmp_path / "labels.csv").write_text(
        "image,gsd,cx,cy,width,height,angle,class\na.png,0.1,100,90,44,18,30,car\n"
    )
    (car,) = still_objects(tmp_path)
    views = [PairScenes(SPEC, np.random.default_rng(n)).photographed(car, None)[-1] for n in range(20)]
    overlaps = [iou(bright_box(view.crop), view.box) for view in views if is_inside(view.box, view.crop)]
    assert len(overlaps) > 10
    assert min(overlaps) > 0.7  # the label is of a car, whose corners are round


def test_first_boxes_are_mostly_right_and_sometimes_too_large_too_small_or_on_a_part(tmp_path):
    (thing,) = coco_objects(write_photos(tmp_path, segmentation=[]))
    scenes = [PairScenes(SPEC, np.random.default_rng(n)) for n in range(150)]
    boxes = np.array([each.as_drawn(each.photographed(thing, None)[0]).box for each in scenes])
    sizes = boxes[:, 2:] / SPEC.target_px
    assert np.mean(iou(boxes, around(np.full(2, 32.5), np.full(2, 32.0))) > 0.85) > 0.6
    assert (sizes < 0.8).all(axis=1).any()
    assert (sizes > 1.3).all(axis=1).any()
    assert (sizes.max(axis=1) > 1.4 * sizes.min(axis=1)).any()


def test_cocos_own_layout_is_read_without_its_val_split_unless_that_is_named(tmp_path):
    for split in ("train2017", "val2017"):
        write_photos(tmp_path, f"annotations/instances_{split}.json", split)
    assert [each.path.parent.name for each in coco_objects(tmp_path)] == ["train2017"]
    (named,) = coco_objects(tmp_path / "annotations/instances_val2017.json")
    assert named.path.parent.name == "val2017"


def test_an_object_with_a_run_length_mask_keeps_its_box(tmp_path):
    (thing,) = coco_objects(write_photos(tmp_path, segmentation={"counts": "a1", "size": [260, 300]}))
    np.testing.assert_allclose(thing.box, [120, 100, 50, 60])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"iscrowd": 1}, "no object to train on"),
        ({"segmentation": [], "bbox": [1, 2, 3]}, "annotation 7"),
        ({"segmentation": [], "bbox": [900, 100, 50, 60]}, "annotation 7.*outside"),
        ({"image_id": 5}, "annotation 7"),
    ],
)
def test_unusable_photographs_are_refused_with_the_cause(tmp_path, changes, message):
    write_photos(tmp_path, **changes)
    content = json.loads((tmp_path / "annotations.json").read_text())
    content["images"][0] |= {"width": 300, "height": 260}
    (tmp_path / "annotations.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        coco_objects(tmp_path)


def test_labels_of_pictures_that_were_since_resized_are_refused(tmp_path):
    content = json.loads((write_photos(tmp_path) / "annotations.json").read_text())
    content["images"][0] |= {"width": 600, "height": 520}
    (tmp_path / "annotations.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"a\.png.*300x260.*600x520"):
        coco_objects(tmp_path)[0].picture()


def test_a_run_does_not_resume_on_other_photographs(tmp_path):
    began = RtDataModule(photos=[str(write_photos(tmp_path / "a"))]).state_dict()
    RtDataModule(photos=[str(write_photos(tmp_path / "moved"))]).load_state_dict(began)
    with pytest.raises(InputError, match="other sequences or labels"):
        RtDataModule(
            photos=[str(write_photos(tmp_path / "b", segmentation=[], bbox=[9, 9, 40, 40]))]
        ).load_state_dict(began)


def test_each_track_of_a_train_split_gives_its_own_boxes(tmp_path, chase_data):
    rows = [(n, 1, 20 + 5 * n, 30, 30, 16) for n in range(1, 6)] + [
        (n, 2, 330, 220 + n, 14, 28) for n in range(3, 7)
    ]
    images = [np.zeros((300, 400), np.uint8) for _ in range(6)]
    for number, _, *box in rows:
        cv2.rectangle(images[number - 1], box, 255, -1)
    for split in ("train", "val"):
        header = "frame,id,left,top,width,height"
        np.savetxt(
            write_frames(tmp_path / split / "road", images) / "truth.csv",
            rows,
            "%d",
            ",",
            header=header,
            comments="",
        )
    data, samples = unaugmented(root=chase_data, tracks=[str(tmp_path)])
    tracks = [each for each in samples.mixture.sources if each.target.sequence.path.is_relative_to(tmp_path)]
    assert [len(each.target.boxes) for each in tracks] == [5, 4]
    for track in tracks:
        for index, box in enumerate(track.target.boxes):
            chip = track.chip(index)
            np.testing.assert_allclose([bright_box(chip.image)[2:], chip.box[2:]], [box[2:]] * 2, atol=0.01)
            np.testing.assert_allclose(bright_box(chip.image), chip.box, atol=0.01)
    assert "road" in data.provenance()["trained_on"]


def test_a_reused_pair_is_the_same_whether_or_not_it_was_kept(monkeypatch):
    monkeypatch.setattr(pair_samples, "REUSE_STEPS", 2)
    mixture = PairMixture([], 1, 0.2, None, None, near_share=0.5, batch_size=2, reuse=2)
    in_order, alone = (RandomPairs(SPEC, mixture, 0, 0, True) for _ in range(2))
    pairs = [in_order.sample(index) for index in range(8)]
    assert [len(pair.search) for pair in pairs] == [129, 129, 97, 97] * 2
    np.testing.assert_array_equal(pairs[6].search, alone.sample(6).search)
    assert sorted(pairs[6].target[2:]) == sorted(pairs[2].target[2:])
    assert not np.array_equal(pairs[6].search, pairs[2].search)


def test_the_overlap_that_is_taught_is_the_boxs_iou():
    rng = np.random.default_rng(0)
    for offset, log_size, true_log_size in rng.normal(0, 0.4, (20, 3, 2)):
        logit = torch.zeros(1, 1, 1, requires_grad=True)
        box, true = (
            torch.tensor([*(4 * offset), *log_size]).float(),
            torch.tensor(true_log_size[None]).float(),
        )
        overlap_loss(logit, box.view(1, 4, 1, 1), torch.zeros(1, 2), true, torch.tensor([True]), 4).backward()
        expected = iou(around(offset, np.exp(log_size)), around(np.zeros(2), np.exp(true_log_size)))
        assert 0.5 - logit.grad.item() == pytest.approx(expected, abs=1e-5)
