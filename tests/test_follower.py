import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import processes
from footage import rows_of
from wamitrack import Follower, InputError, open_sequence
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.following.matching import Matcher
from wamitrack.following.policy import FollowPolicy
from wamitrack.geometry.boxes import around, centres, iou
from wamitrack.model_files.folder import ModelFolder
from wamitrack.preprocessing.crops import CropSpec
from wamitrack.simulation.chase import Chase
from wamitrack.simulation.ground import coloured_ground
from wamitrack.simulation.solids import Car, Viewpoint

GROUND = coloured_ground(np.random.default_rng(2), 900, 600)
CAR = Car(**vars(Car.sample(np.random.default_rng(2))) | {"paint": np.array([30, 30, 210])}).render(
    Viewpoint(0.5, 0.6)
)


def scene(*boxes, camera=(0, 0)):
    image = GROUND.copy()
    for box in boxes:
        CAR.paste(image, np.array(box, float))
    return image[camera[1] : camera[1] + 360, camera[0] : camera[0] + 640]


def started(box, **options):
    follower = Follower.load(**options)
    follower.init(scene(box), box)
    return follower


def overlap(result, box):
    return iou(np.array(result.box), np.array(box, float))


@given(st.floats(80, 120), st.floats(80, 120), st.floats(8, 70), st.floats(8, 70), st.booleans())
def test_a_crop_shows_a_target_where_locate_says(x, y, width, height, stretch):
    crops, box = CropSpec(65, 129, stretch), around(np.array([x, y]), np.array([width, height]))
    target = around(centres(box) + 0.4 * box[2:] * (1, -1), box[2:] / 4)
    rows, columns = np.indices((200, 200)) + 0.5
    spot = 255 * np.exp(
        -(((columns - centres(target)[0]) / target[2]) ** 2) - ((rows - centres(target)[1]) / target[3]) ** 2
    )
    crop = crops.cut(spot.astype(np.uint8), box, 129)[..., 0].astype(float)
    centre = [(axis * crop).sum() / crop.sum() - 64 for axis in np.indices(crop.shape)[::-1]]
    np.testing.assert_allclose(centre, crops.locate(target, box)[:2], atol=0.15)


def usual_success(follow):
    """The median over a few chases, since any one may be hard."""
    chases = [Chase(seed, frames=30) for seed in range(5)]
    found = [follow(map(chase.read, range(30)), chase.boxes()[0]) for chase in chases]
    scores = (score_boxes(np.array(boxes), chase.boxes()) for boxes, chase in zip(found, chases, strict=True))
    return np.median([each.metrics()["success"] for each in scores])


@pytest.mark.parametrize("grey", [False, True])
def test_a_car_is_held_among_look_alikes(grey):
    def follow(images, box):
        images = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image for image in images)
        return [targets[0].box for targets in Follower.load().follow(images, box[None])]

    assert usual_success(follow) > 0.65


@pytest.mark.parametrize(("width", "growth"), [(7, 1.0), (30, 1.04), (100, 0.97), (480, 0.985)])
def test_targets_of_any_size_are_held_as_they_grow_and_shrink(width, growth):
    boxes = [
        around(np.array([300 + 1.5 * n, 180]), np.array([1, 0.7]) * width * growth**n) for n in range(25)
    ]
    follower = started(boxes[0])
    results = [follower.update(scene(box)) for box in boxes[1:]]
    assert overlap(results[-1], boxes[-1]) > 0.55
    assert not any(result.lost for result in results)


def test_a_hidden_target_is_lost_is_not_remembered_and_is_found_again_far_away():
    follower = started((100, 100, 40, 28))
    memory = follower.targets[0].memory.copy()
    assert all(follower.update(scene()).lost for _ in range(12))
    np.testing.assert_array_equal(follower.targets[0].memory, memory)
    result = [follower.update(scene((500, 280, 40, 28))) for _ in range(30)][-1]
    assert not result.lost
    assert overlap(result, (500, 280, 40, 28)) > 0.6


def test_searching_for_a_lost_target_has_a_bounded_cost(monkeypatch):
    follower, fields = started((100, 100, 8, 6)), []
    match = follower.matcher.match
    monkeypatch.setattr(
        follower.matcher,
        "match",
        lambda image, queries, policy: fields.extend(queries) or match(image, queries, policy),
    )
    for _ in range(20):
        follower.update(np.zeros((360, 640, 3), np.uint8))
    assert 20 < len(fields) <= 20 * (3 + follower.policy.extra_fields)


@pytest.mark.parametrize("follow_camera", [True, False])
def test_a_jump_of_the_camera_is_followed(follow_camera):
    follower = started((400, 200, 24, 17), fps=1, follow_camera=follow_camera, extra_fields=0)
    result = follower.update(scene((400, 200, 24, 17), camera=(130, 60)))
    assert (overlap(result, (270, 140, 24, 17)) > 0.6) == follow_camera


def test_a_hidden_target_is_not_swapped_for_the_twin_that_drives_beside_it():
    target, twin = ([(100 + 3 * n, top, 40, 28) for n in range(30)] for top in (100, 145))
    follower = Follower.load()
    follower.init(scene(target[0], twin[0]), target[0])
    hidden = range(10, 20)
    results = {n: follower.update(scene(twin[n], *[target[n]] * (n not in hidden))) for n in range(1, 30)}
    assert all(results[n].lost for n in hidden)
    assert overlap(results[29], target[29]) > 0.6


class Painted:
    """In a network's place: it matches the brightest spot, with a logit of a twentieth of its grey level."""

    def __init__(self, overlap=0.9):
        self.overlap = overlap

    def __call__(self, crops):
        return np.ones((len(crops), 1), np.float32)

    def outputs(self, fields, memory, first):
        grey = fields[:, None, ::8, ::8, 0].astype(np.float32)
        logits = np.where(grey > 0, grey / 20 - 3, -20)
        responses = np.concatenate([logits, *[np.zeros_like(grey)] * 4], axis=1)
        return [responses, np.full_like(grey, np.log(self.overlap / (1 - self.overlap)))]


def spots(*places):
    image = np.zeros((300, 300), np.uint8)
    for x, y, level in places:
        image[y - 3 : y + 3, x - 3 : x + 3] = level
    return image


def on_spots(network, *places, crowd_margin=4.0):
    matcher = Matcher(network, network, CropSpec(65, 129, True), "hourglass")
    follower = Follower(matcher, FollowPolicy(crowd_margin=crowd_margin))
    follower.init(spots(*places), (140, 140, 20, 20))
    return follower


@pytest.mark.parametrize(("overlap", "lost", "written"), [(0.85, 0, 1), (0.54, 0, 0), (0.35, 1, 0)])
def test_a_poor_predicted_overlap_stops_the_memory_and_then_loses_the_target(overlap, lost, written):
    follower = on_spots(Painted(overlap), target := (150, 150, 250))
    memory = follower.targets[0].memory
    result = [follower.update(spots(target)) for _ in range(follower.policy.write_every)][-1]
    assert (result.lost, follower.targets[0].memory is not memory) == (lost, written)


@pytest.mark.parametrize(
    ("crowded", "level", "taken"), [(False, 170, True), (True, 170, False), (True, 250, True)]
)
def test_after_a_long_loss_a_fair_match_is_taken_only_if_there_were_no_look_alikes(crowded, level, taken):
    others = [(90, 150, 120), (210, 90, 120)] * crowded
    follower = on_spots(Painted(), target := (150, 150, 250), *others)
    assert not [follower.update(spots(target, *others)) for _ in range(4)][-1].lost
    assert all(follower.update(spots()).lost for _ in range(150))
    restored = on_spots(Painted())
    restored.restore(follower.state())
    assert restored.update(spots((150, 150, level))).lost != taken


@pytest.mark.parametrize(
    ("margin", "place", "taken"),
    [(4.0, (150, 150), True), (4.0, (150, 185), False), (None, (150, 185), True)],
)
def test_with_a_crowd_margin_a_target_lost_among_look_alikes_is_found_only_on_its_path(margin, place, taken):
    others = [(90, 150, 200), (210, 90, 200)]
    follower = on_spots(Painted(), target := (150, 150, 200), *others, crowd_margin=margin)
    assert not [follower.update(spots(target, *others)) for _ in range(12)][-1].lost
    assert all(follower.update(spots()).lost for _ in range(10))
    assert follower.update(spots((*place, 200))).lost != taken


def test_the_shipped_follower_has_a_crowd_margin_and_a_model_that_stores_none_has_none(tmp_path):
    folder = shutil.copytree(ModelFolder.find("shipped", "tracker"), tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    del description["stages"]["tracker"]["policy"]["crowd_margin"]
    (folder / "model.json").write_text(json.dumps(description))
    assert [Follower.load(model).policy.crowd_margin for model in (None, folder)] == [4, None]


def test_a_second_frame_that_matches_too_well_does_not_lose_the_target_in_the_third():
    follower = on_spots(Painted(), (150, 150, 255))
    assert not any(follower.update(spots((150, 150, level))).lost for level in (255, 150))


@pytest.mark.parametrize(("step", "lost"), [(0, False), (5, True)])
def test_a_match_that_slowly_fades_is_believed_unless_the_target_is_leaving_the_frame(step, lost):
    follower = on_spots(Painted(), (150, 150, 255))
    assert not any(follower.update(spots((150 + step * n, 150, 255))).lost for n in range(30))
    fading = [follower.update(spots((150 + step * 29, 150, level))) for level in range(255, 110, -5)]
    assert fading[-1].lost == lost


def test_a_match_that_is_worse_than_usual_teaches_the_memory_less():
    def learned(level):
        follower = on_spots(Painted(), (150, 150, 200))
        for _ in range(2 * follower.policy.write_every - 1):
            follower.update(spots((150, 150, 200)))
        follower.targets[0].memory = np.zeros(1, np.float32)
        assert not follower.update(spots((150, 150, level))).lost
        return follower.targets[0].memory[0]

    assert 0 < learned(170) < learned(200) / 3


class Leaning(Painted):
    """It sees a white square's size, but like the real network it answers with a lean to its field's."""

    def outputs(self, fields, memory, first):
        responses, overlaps = super().outputs(fields, memory, first)
        responses[:, 0] = 6 - 3 * np.hypot(*np.indices(responses.shape[2:]) - responses.shape[2] // 2)
        responses[:, 3:] = 0.45 * np.log(np.sqrt((fields[..., 0] > 127).sum()) / 32)
        return [responses, overlaps]


@pytest.mark.parametrize(("drawn", "followed"), [(27, 40), (38, 39), (46, 43), (54, 40)])
def test_a_misdrawn_first_box_is_mended_and_a_slightly_loose_one_stays_loose(drawn, followed):
    image, box = np.pad(np.full((40, 40), 255, np.uint8), 130), around(np.full(2, 150), np.full(2, drawn))
    follower = Follower(Matcher(Leaning(), Leaning(), CropSpec(65, 129, True), "hourglass"), FollowPolicy())
    assert follower.init(image, box).box == tuple(box)
    assert [follower.update(image) for _ in range(30)][-1].box[2] == pytest.approx(followed, abs=1.5)


def test_a_size_that_changes_by_half_between_slow_frames_is_followed():
    boxes = [around(np.array([300 + 10 * n, 180]), np.array([30, 21]) * 1.5**n) for n in range(5)]
    follower = started(boxes[0], fps=1)
    assert all(overlap(follower.update(scene(box)), box) > 0.65 for box in boxes[1:])


def test_a_fast_target_is_followed_under_a_camera_that_jumps_in_every_slow_frame():
    follower = started((220, 200, 24, 17), fps=1, extra_fields=0)
    for n, left in enumerate(220 + np.cumsum([20, 30, 40, 50, 55, 60]), 1):
        camera = (120 * (n % 2), 50 * (n % 2))
        result = follower.update(scene((left, 200, 24, 17), camera=camera))
    assert overlap(result, (left, 200, 24, 17)) > 0.6


def test_a_result_unpacks_as_an_opencv_trackers_does():
    follower, image = started((100, 100, 40, 28)), scene((104, 101, 40, 28))
    ok, rect = follower.update(image)
    assert ok
    np.testing.assert_allclose(rect, (104, 101, 40, 28), atol=3)
    assert cv2.rectangle(np.zeros_like(image), rect, (255, 255, 255)).any()
    ok, _ = follower.update(scene())
    assert not ok


def test_the_memory_is_a_running_average_and_the_first_embedding_stays():
    follower = started((100, 100, 40, 28), write_rate=0.25, write_every=1)
    (target,), image = follower.targets, scene((104, 101, 42, 28))
    first, memory = target.first.copy(), target.memory.copy()
    follower.update(image)
    current = follower.matcher.embed(image, [target.box])[0]
    np.testing.assert_allclose(target.memory, 0.75 * memory + 0.25 * current, atol=1e-5)
    np.testing.assert_array_equal(target.first, first)


def test_several_targets_are_followed_as_each_would_be_alone():
    frames = [[(100 + 4 * n, 100, 40, 28), (400, 250 - 3 * n, 60, 42)] for n in range(8)]
    images = [scene(*boxes) for boxes in frames]
    together = list(Follower.load().follow(images, frames[0]))[-1]
    for result, box in zip(together, frames[0], strict=True):
        np.testing.assert_allclose(
            result.box, list(Follower.load().follow(images, [box]))[-1][0].box, atol=0.05
        )


@pytest.mark.parametrize(("options", "message"), [({"fps": np.nan}, "fps"), ({"write": 0}, "write_rate")])
def test_a_bad_setting_is_named(options, message):
    with pytest.raises(InputError, match=message):
        Follower.load(**options)


def test_the_manuals_bare_onnx_loop_holds_a_car(monkeypatch, tmp_path):
    page = (Path(__file__).parents[1] / "docs/follow.md").read_text(encoding="utf-8")
    (tmp_path / "model").symlink_to(ModelFolder.find("shipped", "tracker"))
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], program := {})
    assert usual_success(lambda images, box: [box, *program["follow"](images, box)]) > 0.65


def test_a_live_loop_needs_only_the_four_packages_that_the_tutorial_installs(flight, tmp_path):
    program = f"""
import glob, sys
before = set(sys.modules)
import cv2
from wamitrack import Detector, Follower
images = [cv2.imread(path) for path in sorted(glob.glob("{flight}/frames/*"))]
list(Follower.load().follow(images, [(50, 50, 20, 20)]))
detector = Detector.load(device="cpu")
assert sum(len(found) for found in [*sum(map(detector.push, images), []), *detector.flush()])
loaded = {{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names
print(*sorted(name for name in loaded if "cython" not in name and name[0] != "_"))
"""
    assert processes.run(["python", "-c", program], tmp_path).endswith(
        "cv2 numpy onnxruntime wamitrack yaml\n"
    )


def test_update_before_init_says_so():
    with pytest.raises(InputError, match="call init"):
        Follower.load().update(scene())


def test_follow_writes_tables_boxes_and_video_that_evaluate_agrees_on(cli, chase_data, tmp_path):
    folder = chase_data / "val/c"
    box, figures = (folder / "groundtruth.txt").read_text().split()[0], []
    for name in ("car.txt", "car.csv"):
        cli("follow", folder, "--box", box, "--out", tmp_path / name, "--video", tmp_path / "car.mp4")
        figures.append(
            json.loads(cli("evaluate", tmp_path / name, "--truth", folder / "groundtruth.txt", "--json").out)
        )
    assert figures[0] == figures[1]
    assert figures[0]["success"] > 0.65
    drawn, plain = open_sequence(tmp_path / "car.mp4"), open_sequence(folder)
    assert len(drawn) == 16
    assert cv2.absdiff(drawn.read(9), plain.read(9)).max() > 60


def test_a_chase_refuses_the_options_of_a_flight(refused, tmp_path):
    assert "--gsd" in refused("simulate", "--chase", "--gsd", "2", "--out", tmp_path)


def test_follow_numbers_its_targets_and_keeps_frame_numbers_and_pixels(cli, chase_data, tmp_path):
    boxes = "--box", "200,150,30,20", "--box", "300,100,30,30"
    cli(
        "follow",
        chase_data / "val/c",
        *boxes,
        "--out",
        tmp_path / "a.csv",
        "--frames",
        "3:9",
        "--stride",
        "3",
        "--area",
        "150,50,300,250",
    )
    rows = rows_of(tmp_path / "a.csv")
    assert [row["frame"] + row["id"] for row in rows] == ["31", "32", "61", "62", "91", "92"]
    assert list(rows[1].values()) == ["3", "2", "300.00", "100.00", "30.00", "30.00", "1.000", "0"]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ("900,10,20,20", "outside the 480x320 frame"),
        ("-50,10,20,20", "outside"),
        ("10,10,0,20", "no area"),
        ("0.4,0.3,0.1,0.05", "must be in pixels"),
        ("1,2,3", "four numbers"),
    ],
)
def test_a_bad_box_gets_a_clear_error_and_no_output(refused, chase_data, tmp_path, box, message):
    assert message in refused(
        "follow",
        chase_data / "val/c",
        "--box",
        box,
        "--out",
        tmp_path / "a.csv",
        "--video",
        tmp_path / "a.mp4",
    )
    assert list(tmp_path.iterdir()) == []
