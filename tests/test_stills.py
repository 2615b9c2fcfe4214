"""Labelled stills, in each format as its own description gives it."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layouts import PLACE, write_raster, write_text
from wamitrack import InputError
from wamitrack.data.datasets import find_dataset
from wamitrack.data.datasets.stills import find_labelled_stills

WIDTH, HEIGHT = 200, 120


def noise(seed):
    return cv2.blur(np.random.default_rng(seed).integers(256, size=(HEIGHT, WIDTH), dtype=np.uint8), (3, 3))


def write_pictures(folder, *names, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for n, name in enumerate(names):
        cv2.imwrite(str(folder / name), noise(seed + n))


def outline(x, y, length, width, turn):
    """OpenCV's corners of a box whose length lies `turn` degrees clockwise from +x."""
    return cv2.boxPoints(((x, y), (length, width), turn)).astype(float)


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


# Each writes, for pictures 1.png and 2.png in images/, a car, a person and an ignored region on the first.
REGION = (20, 15, 30, 10, 0)


def table(root, car):
    shapes = {"car": car, "person": car, "ignore": REGION}
    rows = [f"images/1.png,{','.join(map(str, box))},{name}" for name, box in shapes.items()]
    write_text(
        root / "labels.csv", ["image,cx,cy,width,height,angle,class", *rows, "images/2.png,,,,,,", ",,,,,,"]
    )


def yolo(root, car):
    write_text(root / "data.yaml", ["names: {0: person, 1: car, 2: ignore}"])
    rows = (f"{n} {words(outline(*box) / (WIDTH, HEIGHT))}" for n, box in enumerate((car, car, REGION)))
    write_text(root / "labels/1.txt", rows)


def dota(root, car):
    shapes = {"car 0": car, "tennis-court 0": car, "small-vehicle 1": REGION}
    rows = [f"{words(outline(*box))} {rest}" for rest, box in shapes.items()]
    write_text(root / "labelTxt/1.txt", ["imagesource:GoogleEarth", "gsd:null", *rows])
    write_text(root / "labelTxt/2.txt", [])


def coco(root, car):
    shape = {"image_id": 7, "bbox": [0, 0, 1, 1], "segmentation": [outline(*car).ravel().tolist()]}
    crowd = {"image_id": 7, "category_id": 1, "bbox": [5, 10, 30, 10], "iscrowd": 1}
    content = {
        "images": [{"id": 7, "file_name": "1.png"}, {"id": 3, "file_name": "2.png"}],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "person"}],
        "annotations": [shape | {"category_id": 1}, shape | {"category_id": 2}, crowd],
    }
    write_text(root / "annotations/instances.json", [json.dumps(content)])


def cvat(root, car):
    boxes = "".join(
        f'<box label="{name}" xtl="{x - w / 2}" ytl="{y - h / 2}" xbr="{x + w / 2}" ybr="{y + h / 2}"'
        f' rotation="{turn % 360}"/>'
        for name, (x, y, w, h, turn) in {"car": car, "person": car, "ignore": REGION}.items()
    )
    images = f'<image name="1.png">{boxes}</image><image name="2.png"/>'
    write_text(root / "annotations.xml", [f"<annotations>{images}</annotations>"])


FORMATS = {"wamitrack": table, "YOLO": yolo, "DOTA": dota, "COCO": coco, "CVAT": cvat}
CAR = (100, 60, 30, 12, 30)


@pytest.fixture(scope="module", params=FORMATS)
def written(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("stills") / "lot"
    write_pictures(root / "images", "1.png", "2.png")
    return root, request.param


turns = st.integers(-180, 360).filter(lambda turn: turn % 90)


@given(
    car=st.tuples(st.integers(60, 140), st.integers(40, 80), st.integers(20, 50), st.integers(5, 18), turns)
)
def test_any_turned_car_survives_each_format(written, car):
    root, layout = written
    FORMATS[layout](root, car)
    x, y, length, width, turn = car
    first, second = find_labelled_stills(root.parent, gsd=0.2)
    assert (first.path.name, first.source, first.gsd, first.classes.tolist()) == (
        "1.png",
        "lot",
        0.2,
        ["car"],
    )
    np.testing.assert_allclose(
        np.c_[first.xy, first.sizes], [[x - 0.5, y - 0.5, length, width, (turn + 90) % 180]], atol=0.01
    )
    np.testing.assert_allclose([first.ignored[0].min(0), first.ignored[0].max(0)], [[4.5, 9.5], [34.5, 19.5]])
    assert first.oriented.tolist() == [True]
    assert (second.xy.shape, second.sizes.shape, second.ignored.shape) == ((0, 2), (0, 3), (0, 4, 2))


def test_a_folder_of_stills_is_no_sequence(written):
    root, layout = written
    FORMATS[layout](root, CAR)
    dataset = find_dataset(root)
    assert (dataset.recordings, [each.layout for each in dataset.stills]) == ([], [layout])
    assert [still.gsd for still in dataset.labelled_stills()] == pytest.approx([4.5 / 30] * 2)


@pytest.mark.parametrize("sign", ["overlap", "ids", "sequence.json"])
def test_frames_with_yolo_labels_are_still_a_sequence(tmp_path, sign):
    write_pictures(tmp_path / "images", "1.png", "2.png", "3.png")
    for n in (1, 2, 3):
        write_text(tmp_path / f"labels/{n}.txt", ["0 .5 .5 .1 .1" + " 4" * (sign == "ids")])
        if sign == "overlap":
            turning = cv2.getRotationMatrix2D((100 + 9 * n, 60), 12 * n, 1)
            cv2.imwrite(str(tmp_path / f"images/{n}.png"), cv2.warpAffine(noise(0), turning, (WIDTH, HEIGHT)))
    if sign == "sequence.json":
        write_text(tmp_path / sign, ['{"fps": 2}'])
    dataset = find_dataset(tmp_path)
    assert ([each.layout for each in dataset.recordings], dataset.stills) == (["YOLO"], [])


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}"])
def test_yolo_splits_go_by_folder_and_one_without_labels_is_not_background(tmp_path, pattern):
    for n, split in enumerate(("train", "valid", "test")):
        write_pictures(
            tmp_path / "lot" / pattern.format(kind="images", split=split), "a.png", "b.png", seed=2 * n
        )
        if split != "test":
            write_text(
                tmp_path / "lot" / pattern.format(kind="labels", split=split) / "a.txt", ["0 .5 .5 .1 .25"]
            )
    stills = find_dataset(tmp_path / "lot").labelled_stills()
    assert [(each.source, each.split, len(each.xy)) for each in stills] == [
        ("lot", split, count) for split in ("train", "val") for count in (1, 0)
    ]
    assert (stills[0].sizes.tolist(), stills[0].oriented.tolist()) == ([[30, 20, 0]], [False])
    inner = tmp_path / "lot" / pattern.format(kind="images", split="valid")
    assert {each.split for each in find_labelled_stills(inner)} == {"val"}


def test_darknets_lists_give_the_split_whatever_the_folder_is_called(tmp_path):
    tmp_path /= "test"
    write_pictures(tmp_path / "obj_train_data", "a.png", "b.png")
    write_text(tmp_path / "obj_train_data/a.txt", ["0 .5 .5 .1 .25"])
    write_text(tmp_path / "train.txt", ["data/obj_train_data/a.png"])
    write_text(tmp_path / "test.txt", ["data\\obj_train_data\\b.png"])
    assert [each.split for each in find_labelled_stills(tmp_path)] == ["train", "test"]


@pytest.mark.parametrize(
    ("labels", "folder"), [("annotations/instances_{}2017.json", "{}2017"), ("{}.json", "images")]
)
def test_each_coco_file_finds_its_own_pictures(tmp_path, caplog, labels, folder):
    for n, split in enumerate(("train", "val")):
        names = [f"{split * (folder == 'images')}{k}.png" for k in range(3)]
        write_pictures(tmp_path / folder.format(split), *names[:2], seed=2 * n)
        images = [{"id": k, "file_name": name} for k, name in enumerate(names)]
        boxes = [{"image_id": k, "bbox": [0, 0, 10 + n, 4], "segmentation": []} for k in range(3)]
        write_text(tmp_path / labels.format(split), [json.dumps({"images": images, "annotations": boxes})])
    stills = find_dataset(tmp_path).labelled_stills()
    assert [(each.split, each.path.parent.name, each.sizes[0, 0]) for each in stills] == [
        (split, folder.format(split), length) for split, length in [("train", 10)] * 2 + [("val", 11)] * 2
    ]
    assert "1 of the pictures that it labels are not there" in caplog.text


def test_the_scale_is_the_files_own_or_the_one_given_or_measured_on_cars(tmp_path):
    write_pictures(tmp_path, "few.png", "many.png", "stated.png")
    write_raster(tmp_path / "mapped.tif", noise(9), **PLACE)
    rows = ["few.png,,9,9,20,5,car", "stated.png,0.3,9,9,20,5,car", "mapped.tif,,9,9,20,5,car"]
    rows += ["many.png,,9,9,45,5,car", "many.png,,9,9,120,25,bus"] * 5
    write_text(tmp_path / "labels.csv", ["image,gsd,cx,cy,width,height,class", *rows, *rows[:1] * 3])
    for given_gsd, few, many in [(0.5, 0.5, 0.5), (None, 4.5 / 20, 0.1)]:
        scales = {each.path.stem: each.gsd for each in find_labelled_stills(tmp_path, given_gsd)}
        assert scales == pytest.approx({"few": few, "many": many, "stated": 0.3, "mapped": 0.8}, rel=0.01)
    write_text(tmp_path / "d/labelTxt/a.txt", ["gsd:0.146", "0 0 9 0 9 4 0 4 large-vehicle"])
    write_pictures(tmp_path / "d/images", "a.png", "unlabelled.png")
    assert [each.gsd for each in find_labelled_stills(tmp_path / "d", 0.5)] == [0.146]


HEADER = "image,gsd,cx,cy,width,height"


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("labels.csv", ["image,x,y", "a.png,1,1"], "no header line names the columns image, cx"),
        ("labels.csv", [HEADER, "a.png,1,5,5,,4"], "a.png: a box needs all"),
        ("labels.csv", [HEADER, "a.png,1,5,5,-4,4"], "a.png: .* negative size"),
        ("labels.csv", [HEADER, "a.png,0,5,5,4,4"], "a.png: gsd must be above 0"),
        ("labels.csv", [HEADER, "a.png,1,5,5,4,4", "a.png,2,5,5,4,4"], "a.png: .* two different gsd"),
        ("labels.csv", [HEADER, "a.png,1,five,5,4,4"], "line 2: cx is 'five'"),
        ("labels.csv", [HEADER, "b.png,1,5,5,4,4"], "not there, such as b.png"),
        ("labels.csv", [HEADER, "a.png,,,,,"], "no boxes of cars to measure its scale by"),
        ("labelTxt/a.txt", ["gsd:fine"], "a.txt, line 1: expected numbers"),
        ("labelTxt/a.txt", ["gsd:1", "1 2 3 4 car 0"], "a.txt, line 2: expected the x and y of four corners"),
        ("notes.txt", ["no labels"], "holds no pictures with a labels.csv"),
    ],
)
def test_faulty_stills_are_refused_with_the_cause(tmp_path, name, lines, message):
    write_pictures(tmp_path, "a.png")
    write_text(tmp_path / name, lines)
    with pytest.raises(InputError, match=message):
        find_labelled_stills(tmp_path)


def test_inspect_describes_stills_and_score_refuses_them(cli, refused, tmp_path):
    for split in ("train", "val"):
        write_pictures(tmp_path / "lot" / split / "images", "1.png", "2.png")
        table(tmp_path / "lot" / split, (400 if split == "val" else 100, *CAR[1:]))
    write_pictures(tmp_path / "lot/other", "a.png")
    write_text(tmp_path / "lot/other/labels.csv", [HEADER, "a.png,1,five,5,4,4"])
    report = json.loads(
        cli("inspect", tmp_path / "lot", "--gsd=1", "--json", "--out", tmp_path / "a.png").out
    )
    facts = [report["stills"][1][name] for name in ("split", "pictures", "empty", "oriented", "left_out")]
    assert (report["sequences"], facts) == ([], ["train", 2, 1, 1, "person 1"])
    for problem in ("cx is 'five'", "1 labels lie outside", "median car is 30.0 m", "share 2 of their files"):
        assert problem in " ".join(report["problems"])
    assert "holds labelled stills" in refused("score", tmp_path / "lot")
