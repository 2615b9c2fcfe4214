import json
import shutil

import numpy as np
import pytest

from footage import read_frames, texture, write_frames, write_video
from layouts import TRAFFIC_FORMATS, convert, moving_rows, write_mot, write_text
from wamitrack import InputError, open_sequence
from wamitrack.data.datasets import find_dataset
from wamitrack.datamodules import WamiDataModule
from wamitrack.lightning_modules import KeypointTransformer


def shades(folder, count, pattern="{:04d}.jpg"):
    images = [np.full((24, 32), 10 * n, np.uint8) for n in range(1, count + 1)]
    write_frames(folder, images, [pattern.format(n) for n in range(1, count + 1)])


def summary(root):
    found = {}
    for recording in find_dataset(root).recordings:
        target = recording.target()
        first_shown = round(target.read(0).mean() / 10)
        lefts = np.nan_to_num(target.boxes[:, 0], nan=-1).tolist()
        found[recording.name.split("/")[-1]] = (recording.labels.layout, recording.split, first_shown, lefts)
    return found


def test_otb_has_two_targets_in_one_video_and_labels_part_of_another(tmp_path):
    shades(tmp_path / "Jogging/img", 2)
    write_text(tmp_path / "Jogging/groundtruth_rect.1.txt", ["5,5,4,4", "6,5,4,4"])
    write_text(tmp_path / "Jogging/groundtruth_rect.2.txt", ["9\t5\t4\t4", "8\t5\t4\t4"])
    write_frames(tmp_path / "Football1/img", [np.full((24, 32), 10, np.uint8)] * 81)
    write_text(tmp_path / "Football1/groundtruth_rect.txt", ["3 5 4 4"] * 74)
    assert summary(tmp_path) == {
        "Football1": ("OTB", "train", 1, [2] * 74),
        "Jogging.1": ("OTB", "train", 1, [4, 5]),
        "Jogging.2": ("OTB", "train", 1, [8, 7]),
    }


def test_uav123_cuts_a_video_into_the_parts_that_its_config_lists(tmp_path):
    shades(tmp_path / "data_seq/UAV123/car1", 5)
    write_text(tmp_path / "anno/UAV123/car1_1.txt", ["5,5,4,4", "NaN,NaN,NaN,NaN", "7,5,4,4"])
    write_text(tmp_path / "anno/UAV123/car1_2.txt", ["7,5,4,4", "8,5,4,4", "9,5,4,4"])
    with pytest.raises(InputError, match=r"configSeqs\.m must say which"):
        find_dataset(tmp_path)
    part = "struct('name','car1_{}','path','D:\\car1\\','startFrame',{},'endFrame',{},'nz',6),..."
    lists = ["seqUAV123={" + part.format(1, 1, 3), part.format(2, 3, 5), "seqUAV20L={" + part.format(2, 1, 9)]
    write_text(tmp_path / "configSeqs.m", lists)
    assert summary(tmp_path) == {
        "car1_1": ("UAV123", "train", 1, [4, -1, 6]),
        "car1_2": ("UAV123", "train", 3, [6, 7, 8]),
    }


def test_got10k_lasot_vot_and_uavdt_mark_absence_and_splits_their_own_ways(tmp_path):
    boxes = ["5,5,4,4", "6,5,4,4", "7,5,4,4"]
    for folder in ("got/val/GOT-10k_Val_000001", "lasot/car/car-1", "lasot/car/car-2", "vot/ball"):
        shades(tmp_path / folder / {"g": "", "l": "img", "v": "color"}[folder[0]], 3)
        write_text(tmp_path / folder / "groundtruth.txt", boxes)
    write_text(tmp_path / "got/val/GOT-10k_Val_000001/absence.label", "010")
    for name in ("car-1", "car-2"):
        write_text(tmp_path / f"lasot/car/{name}/full_occlusion.txt", ["0,1,0"])
        write_text(tmp_path / f"lasot/car/{name}/out_of_view.txt", ["0,0,1"])
    write_text(tmp_path / "lasot/testing_set.txt", ["car-2"])
    write_text(tmp_path / "vot/ball/sequence", ["fps=25"])
    shades(tmp_path / "uavdt/UAV-benchmark-S/S0101", 3, "img{:06d}.jpg")
    write_text(tmp_path / "uavdt/UAV-benchmark-SOT_v1.0/anno/S0101_gt.txt", boxes)
    assert [summary(tmp_path / name) for name in ("got", "lasot", "vot", "uavdt")] == [
        {"GOT-10k_Val_000001": ("GOT-10k", "val", 1, [4, -1, 6])},
        {"car-1": ("LaSOT", "train", 1, [4, -1, -1]), "car-2": ("LaSOT", "test", 1, [4, -1, -1])},
        {"ball": ("VOT", "train", 1, [5, 6, 7])},
        {"S0101": ("UAVDT", "train", 1, [4, 5, 6])},
    ]


def test_viso_gives_its_cars_and_not_its_trains(tmp_path):
    for kind in ("car", "ship", "train"):
        shades(tmp_path / f"mot/{kind}/001/img", 2)
        write_mot(tmp_path / f"mot/{kind}/001", [(1, 1, 5, 5, 4, 0)], None, " ")
    (recording,) = find_dataset(tmp_path).recordings
    sequence = recording.open()
    assert (recording.name, recording.labels.layout, sequence.gsd, sequence.fps) == (
        "mot/car/001",
        "VISO",
        0.92,
        10,
    )
    assert recording.truth(sequence).xy.tolist() == [[6.5, 4.5]]


def test_visdrone_keeps_its_splits_whichever_folder_is_named(tmp_path):
    rows = ["1,0,20,0,12,9,0,0,0,0", "1,1,4,4,4,2,1,4,0,0", "1,2,9,9,2,2,1,1,0,0", "2,3,1,1,3,3,1,10,0,1"]
    names = {"MOT-train": "train", "VID-val": "val", "MOT-test-dev": "test", "MOT-test-challenge": "test"}
    for name in names:
        shades(tmp_path / f"VisDrone2019-{name}/sequences/uav0000013_00000_v", 3, "{:07d}.jpg")
        if "challenge" not in name:
            write_text(tmp_path / f"VisDrone2019-{name}/annotations/uav0000013_00000_v.txt", rows)
    found = {each.name.split("/")[0][13:]: each for each in find_dataset(tmp_path).recordings}
    assert {name: each.split for name, each in found.items()} == names
    for inner in ("", "sequences", "sequences/uav0000013_00000_v"):
        (recording,) = find_dataset(tmp_path / "VisDrone2019-MOT-test-dev" / inner).recordings
        assert (recording.split, recording.labels.layout) == ("test", "VisDrone")
    truth = recording.truth(recording.open())
    assert truth.boxes.tolist() == [[4, 4, 4, 2]] and truth.ignored.frame.tolist() == [1, 2]
    assert recording.labelled_frames(recording.open(), truth).tolist() == [1, 2, 3]


def test_uavdt_keeps_its_labels_its_regions_and_its_split_in_three_places(tmp_path):
    toolkit = tmp_path / "UAV-benchmark-MOTD_v1.0/GT"
    for name in ("M0101", "M0701", "M9901"):
        shades(tmp_path / "UAV-benchmark-M" / name, 2, "img{:06d}.jpg")
        write_text(toolkit / f"{name}_gt_whole.txt", ["1,1,5,5,4,2,3,1,1", "2,2,22,2,4,2,1,1,3"])
        write_text(toolkit / f"{name}_gt_ignore.txt", ["2,9,21,1,12,9,1,-1,-1"] * (name != "M0101"))
    write_text(toolkit / "M9901_gt.txt", ["1,1,5,5,4,2,1,1,-1", "1,2,9,9,4,2,0,1,-1"])
    write_text(tmp_path / "M_attr/test/M9901 _attr.txt", ["1,0,0,0,1,0,1,1,0,0"])
    for root in (tmp_path, tmp_path / "UAV-benchmark-M"):
        recordings = find_dataset(root).recordings
        assert [each.split for each in recordings] == ["train", "test", "test"]
    truths = [each.truth(each.open()) for each in recordings]
    assert [truth.boxes[:, 0].tolist() for truth in truths] == [[4, 21], [4], [4]]
    assert truths[1].score is None and truths[1].ignored.boxes.tolist() == [[20, 0, 12, 9]]


def test_yolo_and_coco_keep_their_splits_inside_images(tmp_path):
    for split, x in (("train", 8), ("val", 16)):
        for layout in ("yolo", "coco"):
            shades(tmp_path / f"{layout}/images/{split}", 2)
        write_text(tmp_path / f"yolo/labels/{split}/0002.txt", [f"0 {x / 32} 0.5 0 0"])
        content = {
            "images": [{"id": 1, "file_name": "0002.jpg"}],
            "annotations": [{"image_id": 1, "bbox": [x, 12, 0, 0]}],
        }
        write_text(tmp_path / f"coco/annotations/instances_{split}.json", [json.dumps(content)])
    for layout in ("yolo", "coco"):
        truths = {each.split: each.truth(each.open()) for each in find_dataset(tmp_path / layout).recordings}
        assert {split: (truth.frame[0], truth.xy[0, 0]) for split, truth in truths.items()} == {
            "train": (2, 7.5),
            "val": (2, 15.5),
        }


def test_videos_in_one_folder_have_the_labels_named_like_them(tmp_path):
    for name in ("north", "south"):
        write_video(tmp_path / f"{name}.mp4", [texture(32, 32)] * 2)
    write_text(tmp_path / "south.csv", ["frame,x,y,score", "2,3,4,0.5"])  # results, and no labels
    write_text(tmp_path / "north.csv", ["frame,x,y", "2,3,4"])
    assert [(each.name, each.has_traffic) for each in find_dataset(tmp_path).recordings] == [
        ("north.mp4", True),
        ("south.mp4", False),
    ]


def test_a_test_folder_given_by_itself_is_still_not_trained_on(refused, traffic_data, tmp_path):
    words = (
        "fit",
        "--config=roi",
        "--config=smoke",
        f"--run={tmp_path}",
        f"--data.root={traffic_data / 'test'}",
    )
    assert "no sequence with labelled vehicles to train on" in refused(*words)


@pytest.mark.parametrize("layout", TRAFFIC_FORMATS)
def test_each_layout_is_inspected_and_scored_alike(cli, flight, tmp_path, layout):
    convert(flight, tmp_path / "data/test/a", layout)
    write_frames(tmp_path / "ours/frames", read_frames(flight))
    write_text(
        tmp_path / "ours/truth.csv",
        ["frame,id,x,y", *(f"{f},{i},{x + 2.5},{y + 2.5}" for f, i, x, y, _, _ in moving_rows(flight))],
    )
    report = json.loads(cli("inspect", tmp_path / "data", "--out", tmp_path / "sheet.png", "--json").out)
    (row,) = report["sequences"]
    assert (row["layout"], row["split"], row["frames"], row["labels"]) == (
        layout,
        "test",
        8,
        len(moving_rows(flight)),
    )
    assert row["gsd"].endswith(" m, measured")
    assert not report["problems"] and (tmp_path / "sheet.png").stat().st_size > 50_000
    (ours,), (theirs,) = (
        json.loads(cli("score", tmp_path / name, "--gsd=0.8", "--no-tracks", "--json").out)
        for name in ("ours", "data")
    )
    theirs = {name: value for name, value in theirs.items() if "iou" not in name}  # ours has no boxes
    assert theirs | {"name": "ours"} == ours and ours["f1"] > 0.7


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (
            lambda f, i, x, y, w, h: (f, i, x + 9, y - 6, w, h),
            "offset from the vehicles by about (+9, -6) px",
        ),
        (lambda f, i, x, y, w, h: (f - 1, i, x, y, w, h), "fit the frame after their own"),
        (lambda f, i, x, y, w, h: (f, i, x + 320, y, w, h), "labels lie outside their frame"),
        (lambda f, i, x, y, w, h: (f * (f != 4), i, x, y, w, h), "1 of 8 frames have no labels (4)"),
    ],
)
def test_inspect_names_what_is_wrong_with_labels(cli, flight, tmp_path, change, problem):
    rows = [change(*row) for row in moving_rows(flight)]
    convert(flight, tmp_path / "data", "MOT", [row for row in rows if row[0]])
    assert problem in cli("inspect", tmp_path / "data", "--out", tmp_path / "sheet.png").out


def test_inspect_finds_a_sequence_in_two_splits_and_goes_on_past_a_damaged_one(cli, traffic_data, tmp_path):
    data = shutil.copytree(traffic_data, tmp_path / "data")
    shutil.copytree(data / "train/flight_002", data / "test/other")
    (data / "val/flight_001/truth.csv").write_text("frame,x,y\n1,2,oops\n")
    out = cli("inspect", data, "--out", tmp_path / "sheet.png").out
    assert "test/other (test) and train/flight_002 (train) share 5 of their files" in out
    assert "truth.csv, line 2: y is 'oops'" in out


def test_score_gives_the_same_rows_from_two_processes_as_from_one(cli, chase_data):
    one, two = (
        cli("score", chase_data, "--split=train", "--json", "--device", device).out
        for device in ("cpu", "cpu,cpu")
    )
    a, b, mean = json.loads(one)
    assert one == two
    assert (mean["name"], mean["success"]) == (
        "mean",
        pytest.approx((a["success"] + b["success"]) / 2, abs=1e-4),
    )


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_prepare_makes_all_that_training_reads_and_notices_a_changed_frame(cli, traffic_data, tmp_path):
    data, cache = shutil.copytree(traffic_data, tmp_path / "data"), tmp_path / "cache"
    assert "15 frames of 3 sequences" in cli("prepare", data, "--cache", cache).out
    prepared = files_in(cache)
    min(path for path in prepared if "-" in path.name).unlink()  # as if it had been interrupted
    cli("prepare", data, "--cache", cache)
    assert sum(files_in(cache)[path] != made for path, made in prepared.items()) == 1
    prepared = files_in(cache)
    cli(
        "fit",
        "--config=roi",
        "--config=smoke",
        f"--run={tmp_path / 'run'}",
        f"--data.root={data}",
        f"--data.cache={cache}",
    )
    assert files_in(cache) == prepared
    write_frames(data / "val/flight_001/frames", [texture(180, 150)], ["000003.png"])
    assert "1 register with no neighbour" in cli("prepare", data, "--cache", cache).out


@pytest.mark.parametrize("flags", [[], ["--init=shipped"]])
def test_prepare_makes_the_detail_that_fine_tuning_reads(cli, traffic_data, tmp_path, flags):
    cli("prepare", traffic_data, "--cache", tmp_path, "--gsd=0.3", "--fps=2", *flags)
    prepared = files_in(tmp_path)
    assert (tmp_path / "frames").exists() == (not flags)
    module = KeypointTransformer(init="shipped")
    scales = module.frame_preparation
    data = WamiDataModule(root=traffic_data, cache=tmp_path, gsd=0.3, fps=2, num_workers=0, **scales)
    data.sample_spec = module.sample_spec
    assert len(next(iter(data.train_dataloader())).detail) == 16
    assert files_in(tmp_path) == prepared


def test_no_labelled_sequence_is_dropped_for_lying_beside_a_split(tmp_path):
    for name in ("a", "test_data/b", "train/train-1"):
        shades(tmp_path / name / "frames", 2)
        write_text(tmp_path / name / "truth.csv", ["frame,x,y"])
    shades(tmp_path / "previews", 2)
    found = {each.name: each.split for each in find_dataset(tmp_path).recordings}
    assert found == {"a": "train", "test_data/b": "test", "train/train-1": "train"}


def test_coco_labels_go_to_their_own_sequence_and_their_own_frames(cli, tmp_path):
    for name in "AB":
        shades(tmp_path / "data/images" / name, 5, "frame_{:06d}.jpg")
    images = [{"id": n, "file_name": f"A/frame_00000{n}.jpg"} for n in (2, 4)]
    content = {"images": images, "annotations": [{"image_id": 4, "bbox": [4, 4, 1, 1], "iscrowd": "0"}]}
    write_text(tmp_path / "data/annotations/instances.json", [json.dumps(content)])
    a, b = find_dataset(tmp_path / "data").recordings
    assert a.labelled_frames(a.open(), a.truth(a.open())).tolist() == [2, 4]
    with pytest.raises(InputError, match="none of its images"):
        b.truth(b.open())
    found, beside = (
        write_text(tmp_path / "found.csv", ["frame,x,y", "4,4,4"]),
        tmp_path / "data/images/A/a.json",
    )
    assert "F1 1.0000" in cli("evaluate", found, "--truth", write_text(beside, [json.dumps(content)])).out
    assert (
        "without the frames' own files"
        in cli("evaluate", found, "--truth", beside.rename(tmp_path / "a.json"), status=2).err
    )


def test_a_sequence_is_the_same_however_it_is_named(flight):
    sources = flight, flight / "frames", flight / "frames/*.png"
    assert {open_sequence(source).gsd for source in sources} == {0.8}
    assert find_dataset(flight / "frames").recordings[0].labels.path == flight / "truth.csv"


def test_rows_outside_the_footage_are_refused_unless_a_range_leaves_them_out(cli, refused, tmp_path):
    write_frames(tmp_path / "a/frames", [texture(64, 48)] * 2)
    rows = write_text(tmp_path / "a/truth.csv", ["frame,x,y", "2,5,5", "3,5,5"])
    message = "truth.csv: is of frames 2 to 3, but the footage has 1 to 2"
    report = "report", tmp_path / "a", "--results", rows, "--out", tmp_path / "report"
    assert message in refused("track", tmp_path / "a", "--detections", rows, "--out", tmp_path / "b.csv")
    assert message in refused("score", tmp_path / "a", "--split=train")
    assert message in refused(*report)
    cli(*report, "--frames=1:2")
    write_text(rows, ["frame,x,y", "0,5,5", "1,5,5"])
    assert "is of frames 0 to 1" in refused(*report, "--frames=1:2")
