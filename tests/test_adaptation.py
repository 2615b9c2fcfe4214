"""Model-labelling, pasted vehicles, and `adapt`."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from footage import texture, write_frames
from wamitrack import open_sequence
from wamitrack.data.labels import PointTable, read_points
from wamitrack.datamodules.clip_samples import ClipMixture, RandomClips
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.detection.model import DetectorModel
from wamitrack.evaluation.gains import Gain
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.io.video_writer import video_writer
from wamitrack.model_files.folder import ModelFolder
from wamitrack.networks.architecture import ClipSpec
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight
from wamitrack.training.adaptation import excerpts, registered, rounds
from wamitrack.training.adaptation.comparing import LabelComparison, compare
from wamitrack.training.adaptation.confirming import (
    ModelLabels,
    apart_from,
    choose_threshold,
    confirm,
    label_vehicles,
)

FRAMES, STEP_PX, PAN_PX = 10, 9, 6
NOTHING = PointTable.of(np.empty(0), np.empty((0, 2)))


def cars_at(index):
    return np.array([[25 + 30 * n + STEP_PX * index, 30 + 12 * n] for n in range(5)])


def flashes_at(index):
    return np.random.default_rng(index).integers((20, 115), (260, 165), (4, 2))


def draw(points, ground, shade=250):
    image = ground.copy()
    for x, y in points:
        image[y - 1 : y + 2, x - 2 : x + 3] = shade
    return image


def table(points_at):
    points = [points_at(index) for index in range(FRAMES)]
    return PointTable.of(np.repeat(np.arange(FRAMES) + 1, len(points[0])), np.vstack(points).astype(float))


@pytest.fixture(scope="module")
def flashing(tmp_path_factory):
    """Five cars, and flashes that look just like them in any one frame."""
    ground = texture(280, 180)
    frames = [draw(np.vstack([cars_at(n), flashes_at(n)]), ground) for n in range(FRAMES)]
    return write_frames(tmp_path_factory.mktemp("flashing"), frames)


def test_tracks_confirm_vehicles_and_refute_flashes(flashing):
    model = DetectorModel.load()
    labels = label_vehicles(model, registered.RegisteredExcerpt.of(open_sequence(flashing, 0.8, 2), model))
    cars, flashes = table(cars_at), table(flashes_at)
    assert len(apart_from(flashes, labels.proposed)) < len(flashes) / 2
    assert len(apart_from(cars, labels.confirmed)) <= 2
    assert not len(apart_from(labels.confirmed, cars))
    assert len(apart_from(flashes, labels.doubtful)) > 0.8 * len(flashes)


@pytest.fixture(scope="module")
def panning(tmp_path_factory):
    """Bare ground at 0.4 m, which slides 6 px to the left in each frame."""
    ground = texture(400, 200)
    frames = [ground[:, PAN_PX * n :][:, :300] for n in range(FRAMES)]
    sequence = open_sequence(write_frames(tmp_path_factory.mktemp("panning"), frames), 0.4, 2)
    return registered.RegisteredExcerpt.of(sequence, DetectorModel.load())


def proposals(start, step, scores, lengths=12.0):
    """A detector's view of one thing on the panning ground. It calls everything stationary."""
    index = np.arange(FRAMES)
    xy = start + index[:, None] * np.array([step - PAN_PX, 0.0])
    sizes = np.column_stack([np.broadcast_to(lengths, FRAMES), np.full(FRAMES, 5), 179 * (index % 2)])
    found = PointTable.of(index + 1, xy, np.zeros(FRAMES), score=np.broadcast_to(scores, FRAMES), sizes=sizes)
    return found[found.score > 0]


def together(*things):
    columns = ("frame", "xy", "moving", "score", "sizes")
    return PointTable.of(**{name: np.concatenate([getattr(t, name) for t in things]) for name in columns})


def test_the_whole_sequence_decides_what_is_a_vehicle_and_whether_it_moves(panning):
    missed_once = [0.6] * 4 + [0] + [0.6] * 5
    things = {
        "parked": proposals((200, 20), 0, missed_once, [12, 12, 30, *[12] * 7]),
        "driving": proposals((60, 50), 14, missed_once),
        "creeping": proposals((200, 80), 1.9, 0.6),
        "faint": proposals((200, 110), 0, [0.25] * 4 + [0.5] + [0.25] * 5),
        "marking": proposals((200, 170), 0, 0.13),
        "glint": proposals((200, 140), 0, [0] * 4 + [0.25] * 3 + [0] * 3),
    }
    found = together(*things.values())
    labels = confirm(found, 0.3, panning, stationary=True)

    def rows(table, name):
        return table[np.abs(table.xy[:, 1] - things[name].xy[0, 1]) < 5]

    for name, whole in ("parked", proposals((200, 20), 0, 1)), ("driving", proposals((60, 50), 14, 1)):
        sure = rows(labels.confirmed, name)
        np.testing.assert_allclose(sure.xy, whole.xy, atol=0.3)
        assert sure.moving.tolist() == [name == "driving"] * FRAMES
        assert len(set(sure.ids)) == 1
        np.testing.assert_allclose(sure.sizes[:, :2], whole.sizes[:, :2])
        assert ((sure.sizes[:, 2] + 1) % 180 < 2).all()
    assert len(labels.confirmed) == 2 * FRAMES
    assert [len(rows(labels.doubtful, name)) for name in things] == [0, 0, FRAMES, FRAMES, 0, 0]
    assert confirm(found, 0.3, panning, stationary=False).confirmed.moving.all()
    assert not len(confirm(found[:0], 0.3, panning, stationary=True).doubtful)


@pytest.mark.parametrize("clutter_up_to", [0.2, 0.45])
def test_the_threshold_goes_down_to_the_clutter_though_no_track_confirms_the_faint_vehicles(
    panning, clutter_up_to
):
    rng = np.random.default_rng(0)
    bright = proposals((60, 50), 14, 0.8)
    # Each is seen once, at a place where the bright one drives in another frame.
    seen_in = np.array([5, 9, 4, 8, 7, 0, 3, 1, 6, 2])
    faint = bright.xy[seen_in] + np.outer(seen_in - np.arange(FRAMES), (PAN_PX, 0))
    clutter = rng.uniform((30, 90), (270, 170), (6 * FRAMES, 2))
    found = PointTable.of(
        np.r_[bright.frame, bright.frame, np.repeat(bright.frame, 6)],
        np.r_[bright.xy, faint, clutter],
        score=np.r_[bright.score, np.full(FRAMES, clutter_up_to + 0.05), rng.uniform(0.1, clutter_up_to, 60)],
    )
    labels = confirm(found, 0.3, panning, stationary=False)
    assert set(labels.confirmed.frame) == set(bright.frame) and len(labels.confirmed) == FRAMES
    assert clutter_up_to - 0.02 < choose_threshold([labels]) < clutter_up_to + 0.05


@pytest.mark.parametrize(("frames_driven", "is_road"), [(4, False), (FRAMES, True)])
def test_only_a_long_track_shows_a_road_and_the_edge_is_no_excuse(panning, frames_driven, is_road):
    driving = proposals((60, 50), 14, 0.6)[:frames_driven]
    last_only = [0] * (FRAMES - 1) + [0.6]
    in_its_wake, at_the_edge = proposals((74, 50), 0, last_only), proposals((57, 120), 0, last_only)
    found = together(driving, in_its_wake, at_the_edge)
    labels = confirm(found, 0.3, panning, stationary=False)
    assert len(labels.confirmed) == frames_driven
    refuted = found[labels.refuted]
    assert not len(apart_from(at_the_edge, refuted))
    assert len(apart_from(in_its_wake, refuted)) == is_road


def test_dense_clutter_that_scores_high_makes_no_labels_by_chance(panning, monkeypatch):
    rng, count = np.random.default_rng(0), 40 * FRAMES
    frames, xy = np.arange(count) // 40 + 1, rng.uniform((10, 70), (290, 190), (count, 2))
    clutter = PointTable.of(frames, xy, score=rng.uniform(0.4, 0.6, count), sizes=np.ones((count, 3)))
    found = replace(together(proposals((60, 50), 14, 0.8), clutter), moving=np.ones(count + FRAMES, bool))
    monkeypatch.setattr(registered.RegisteredExcerpt, "detect", lambda *_: found)
    model = DetectorModel.load()
    assert len(confirm(found, model.threshold, panning, stationary=False).confirmed) > 2 * FRAMES
    np.testing.assert_allclose(label_vehicles(model, panning).confirmed.xy[:, 1], [50] * FRAMES, atol=0.5)


def test_a_detector_beats_another_only_by_a_clear_gain_on_held_back_frames(panning):
    cars = table(cars_at)

    def detector(false_frames):
        false = table(lambda index: np.random.default_rng(index).uniform((0, 100), (300, 200), (9, 2)))
        false = false[np.isin(false.frame, false_frames)]
        found = PointTable.of(np.r_[cars.frame, false.frame], np.r_[cars.xy, false.xy])
        unrefuted = np.zeros(len(found), bool)
        return [ModelLabels(replace(found, score=np.ones(len(found))), cars, NOTHING, 0.3, unrefuted)]

    def gains(before, after):
        return compare(detector(before), detector(after), [panning], [range(8, 11)], 0.3).gain.is_clear

    assert gains([8, 9, 10], [])
    assert not gains([], [8, 9, 10])
    assert not gains([8, 9, 10], [8, 9])
    assert not gains([1, 2, 3, 4, 5, 6, 7], [])

    # The labels suggest a threshold that would lose the first one its cars, but that is not the one in use.
    (clean,) = detector([])
    misjudged = replace(clean, proposed=replace(cars, score=np.full(len(cars), 0.5)), refuted=~clean.refuted)
    assert not compare([misjudged], [clean], [panning], [range(1, 11)], 0.3).gain.is_clear


@pytest.mark.parametrize("spec", [ClipSpec(5, 64), ClipSpec(5, 40, 2), ClipSpec(3, 64, every_frame=True)])
def test_pasted_vehicles_are_where_their_labels_say(tmp_path, spec):
    ground = texture(280, 180) // 8 + 90
    sequence = open_sequence(write_frames(tmp_path, [draw(cars_at(n), ground) for n in range(FRAMES)]), 0.8)
    truth = replace(table(cars_at), ids=np.tile(np.arange(5), FRAMES))
    frames = [(scene, n) for scene in [RecordedScene(sequence, truth, 0.8, True)] for n in range(FRAMES)]
    plain, pasted = (
        RandomClips(spec, ClipMixture(frames, 0, 1, None, pasted_share=share), 0, 0, augment=False)
        for share in (0, 1)
    )
    at_labels, overall = [], []
    for index in range(20):
        before, after = plain.sample(index), pasted.sample(index)
        change = np.abs(after.frames - before.frames)
        added = slice(len(before.vehicles), None)
        slots = after.frame_of[added] if spec.every_frame else np.full(len(after.vehicles), 2)[added]
        x, y = np.rint(after.vehicles.xy[added]).astype(int).T
        shown = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < spec.size)
        at_labels += change[slots[shown], y[shown], x[shown]].tolist()
        overall.append(np.median(change))
    assert len(at_labels) > 30
    assert np.percentile(at_labels, 15) > 0.01
    assert max(overall) < 1e-4


def test_faint_pasting_lowers_the_contrast_of_real_vehicles(tmp_path, monkeypatch):
    monkeypatch.setattr("wamitrack.datamodules.pasting.REAL_SHARE", 1)
    ground = texture(280, 180) // 8 + 90
    write_frames(tmp_path, [draw(cars_at(n), ground) for n in range(FRAMES)])
    truth = replace(table(cars_at), ids=np.tile(np.arange(5), FRAMES))
    scene = RecordedScene(open_sequence(tmp_path, 0.8), truth, 0.8, True)

    def pixels(**pasting):
        mixture = ClipMixture([(scene, n) for n in range(FRAMES)], 0, 1, None, **pasting)
        clips = RandomClips(ClipSpec(5, 64), mixture, 0, 0, augment=False)
        return np.array([clips.sample(index).frames for index in range(10)])

    usual, faint = (
        np.abs(pixels(pasted_share=1, paste_faint=each) - pixels()).sum() for each in (False, True)
    )
    assert 0.5 < faint / usual < 0.85


def test_pasted_vehicles_keep_the_sensors_noise_and_clips_show_the_frames_edges(tmp_path):
    rng, ground = np.random.default_rng(0), texture(400, 400) // 2 + 60
    noisy = [(ground + rng.integers(-9, 10, ground.shape)).astype(np.uint8) for _ in range(5)]
    scene = RecordedScene(open_sequence(write_frames(tmp_path, noisy), 0.8), NOTHING, 0.8, True)
    plain, pasted = (
        RandomClips(ClipSpec(5, 64), ClipMixture([(scene, 2)], 0, 1, None, pasted_share=share), 0, 0, False)
        for share in (0, 1)
    )
    clips, noises = [plain.sample(index) for index in range(60)], []
    for index, before in enumerate(clips[:20]):
        after = pasted.sample(index)
        x, y = after.vehicles.xy[~after.vehicles.moving].astype(int).T
        noises.append([clip.frames[:, y, x].std(axis=0) for clip in (before, after)])
    without, under_parked = np.median(np.hstack(noises), axis=1)
    assert under_parked == pytest.approx(without, rel=0.15)
    assert sum(not clip.masks[0].all() for clip in clips) >= 14


def test_large_and_long_footage_gives_excerpts_of_its_traffic(tmp_path, monkeypatch):
    for name, value in {"LARGEST_SIDE_PX": 256, "LABELLING_BUDGET_FRAMES": 6, "EXCERPT_FRAMES": 3}.items():
        monkeypatch.setattr(excerpts, name, value)
    ground = texture(900, 400).clip(1, 200)
    frames = write_frames(
        tmp_path / "in", [draw(cars_at(n) + np.array([620, 260]), ground) for n in range(FRAMES)]
    )
    written = excerpts.write_excerpts(DetectorModel.load(), open_sequence(frames, 0.8, 2), tmp_path)
    images = [[part.read(number) for number in part.numbers] for part in map(open_sequence, written)]
    assert np.shape(images) == (2, 3, 256, 256)
    assert ((np.array(images) == 250).sum(axis=(2, 3)) >= 4 * 15).all()


def test_label_writes_a_data_folder_and_leaves_a_full_one_alone(cli, refused, flashing, tmp_path):
    words = "label", flashing, "--gsd=0.8", "--fps=2", f"--out={tmp_path / 'data'}"
    assert "model-labelled" in cli(*words).err
    (folder,) = (tmp_path / "data").iterdir()
    assert not len(apart_from(read_points(folder / "truth.csv"), table(cars_at)))
    assert "is not empty" in refused(*words)


def test_fine_footage_is_labelled_with_its_detail_and_sizes(cli, tmp_path):
    write_flight(Flight(FlightPlan(256, 192, frames=6, gsd=0.25, fps=2, hardship=0), [3]), tmp_path / "in")
    cli("label", tmp_path / "in", "--stationary", f"--out={tmp_path / 'data'}")
    (folder,) = (tmp_path / "data").iterdir()
    assert open_sequence(folder).gsd == DetectorModel.load().detail_gsd
    labels, truth = (read_points(each / "truth.csv") for each in (folder, tmp_path / "in"))
    truth = replace(truth, xy=truth.xy * 0.25 / 0.3)
    for moving in (True, False):
        found = labels[labels.moving == moving]
        assert len(found) - len(apart_from(found, truth[truth.moving == moving], 6)) >= 8
    assert 3.5 < np.nanmean(labels.sizes[:, 0]) * 0.3 < 6


def test_damaged_frames_are_passed_over(cli, flashing, tmp_path):
    damaged = shutil.copytree(flashing, tmp_path / "damaged")
    for path in sorted(damaged.iterdir())[:: FRAMES - 1]:
        path.write_bytes(b"")
    words = damaged, "--gsd=0.8", "--fps=2"
    assert "2 frames were unreadable" in cli("label", *words, f"--out={tmp_path / 'data'}").err
    (folder,) = (tmp_path / "data").iterdir()
    assert len(open_sequence(folder)) == FRAMES - 2
    assert not len(apart_from(read_points(folder / "truth.csv"), table(lambda index: cars_at(index + 1))))
    assert "too few to learn" in cli("adapt", *words, "--frames=1:5", f"--run={tmp_path / 'run'}").err


def test_a_flight_in_several_files_is_labelled_as_one(cli, flashing, tmp_path):
    frames, parts = open_sequence(flashing), [tmp_path / "a.mp4", tmp_path / "b.mp4"]
    for path, numbers in zip(parts, (frames.numbers[:5], frames.numbers[5:]), strict=True):
        with video_writer(path, 2) as add:
            for number in numbers:
                add(cv2.cvtColor(frames.read(number), cv2.COLOR_GRAY2BGR))
    cli("label", *parts, "--gsd=0.8", f"--out={tmp_path / 'data'}")
    (path,) = tmp_path.glob("data/*/truth.csv")
    assert set(read_points(path).frame) == set(frames.numbers)


def test_adapt_keeps_the_original_weights_where_nothing_moves(cli, refused, tmp_path):
    still = write_frames(tmp_path / "still", [texture(200, 150)[n:, n:][:128, :128] for n in range(6)])
    words = "adapt", still, "--gsd=0.8", f"--run={tmp_path / 'run'}"
    assert "Kept the original weights" in cli(*words).err
    kept, shipped = (ModelFolder.open(each, "detector") for each in (tmp_path / "run", "shipped"))
    assert kept.digest() == shipped.digest()
    assert "gsd" in refused(*words, "--gsd=0.5")
    other = write_frames(tmp_path / "other/still", [texture(128, 128, n) for n in range(6)])
    assert "first frame" in refused("adapt", other, *words[2:])
    assert "left alone" in refused(*words, f"--run={tmp_path}")
    assert "never written to" in refused(*words, f"--run={still / 'run'}")
    assert "keypoints stage" in refused(*words, f"--run={tmp_path / 'new'}", "--keypoints.model.lrr=1")
    assert not (tmp_path / "new").exists()


def test_excerpts_keep_to_the_area_and_find_traffic_after_a_blank_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "LARGEST_SIDE_PX", 256)
    ground = texture(900, 400).clip(1, 200)
    images = [ground * 0, *(draw(cars_at(n) + np.array([620, 260]), ground) for n in range(5))]
    frames = write_frames(tmp_path / ".in", images)

    def second_frame(name, **selection):
        sequence = open_sequence(f"{frames}/*.png", 0.8, 2, **selection)
        (path,) = excerpts.write_excerpts(DetectorModel.load(), sequence, tmp_path / name)
        assert path.name == "in-model-labelled-1"
        return open_sequence(path).read(2)

    assert (second_frame("whole") == 250).sum() >= 4 * 15
    np.testing.assert_array_equal(second_frame("part", area="30,40,200,100"), images[1][40:140, 30:230])


def test_footage_that_cannot_be_learned_from_is_named(cli, refused, flashing, tmp_path):
    out = f"--out={tmp_path / 'out'}"
    assert f"{flashing}: is too short" in refused("label", flashing, "--gsd=0.8", "--fps=30", out)
    blank = write_frames(tmp_path / "blank", [np.full((80, 80), 9, np.uint8)] * 2)
    assert f"{blank}: its frames cannot be" in cli("label", blank, "--gsd=0.8", out, status=2).err
    assert "never written to" in refused("label", f"{tmp_path}/**/*.png", out)
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_int8")
def test_a_better_model_is_kept_with_its_threshold(cli, flashing, tmp_path, monkeypatch):
    counts = DetectionCounts(50, 90, 10), DetectionCounts(55, 5, 5)
    monkeypatch.setattr(
        rounds, "compare", lambda *_: LabelComparison(Gain("F1", 0.5, 0.92, ""), *counts, 0.44)
    )
    words = "adapt", flashing, "--gsd=0.8", "--fps=2", f"--run={tmp_path}", "--config=smoke"
    assert "Adapted" in cli(*words).err
    assert DetectorModel.load(tmp_path).threshold == 0.44
    kept, trained = (folder / "model/keypoints.safetensors" for folder in (tmp_path, tmp_path / "round-2"))
    assert kept.read_bytes() == trained.read_bytes()
    assert read_points(next(tmp_path.glob("round-1/data/*/truth.csv"))).frame.max() == 7
    assert not list(tmp_path.glob("model/*detail*"))


def test_simulated_clips_take_on_the_footages_flicker_and_not_its_ground(tmp_path):
    rng, ground = np.random.default_rng(0), texture(200, 150) // 2 + 60
    striped = [(ground + rng.integers(-9, 10, 200)).astype(np.uint8) for _ in range(6)]
    scene = RecordedScene(open_sequence(write_frames(tmp_path, striped), 0.8), table(cars_at), 0.8, True)
    plain, flickering = (
        RandomClips(ClipSpec(5, 64), ClipMixture([(scene, 2)], 1, 0, None, flicker_share=share), 0, 0, False)
        for share in (0, 1)
    )
    for index in range(4):
        before, after = plain.sample(index), flickering.sample(index)
        stripes = [np.diff(np.diff(clip.frames, axis=0).mean(axis=1)).std() for clip in (before, after)]
        assert stripes[1] > 3 * stripes[0]
        grounds = (clip.frames.mean(axis=0).ravel() for clip in (before, after))
        assert abs(np.corrcoef(*grounds)[0, 1]) > 0.95
