"""What `Tracker` hands to its detector, and how its streams keep apart."""

import numpy as np
import pytest
from surveys import climb

from footage import read_frames, rows_of, write_frames, write_video
from wamitrack import Detector, InputError, Tracker, TrackerConfig, open_sequence


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert (one.frame, one.time) == (other.frame, other.time)
        for name in ("ids", "xy", "speed"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def bare(flight, tmp_path_factory):
    """A corner of the flight, with no scale or rate."""
    return write_frames(tmp_path_factory.mktemp("bare"), [image[:96, :128] for image in read_frames(flight)])


def test_a_trackers_scale_and_rate_reach_its_detector(bare):
    tracker = Tracker(gsd=np.float32(0.5), fps=np.int64(5))
    detector = tracker.for_sequence(open_sequence(bare)).detector
    assert (detector.scale, detector.spacing, detector.choice) == (0.625, 2, "")
    ours = list(tracker.track(open_sequence(bare)))
    assert_same(ours, Tracker().track(open_sequence(bare, 0.5, 5)))
    assert ours[-1].time == 1.4


def test_fps_is_the_rate_before_the_stride_everywhere(bare):
    sequence = open_sequence(bare, stride=2)
    assert Detector.load(gsd=0.8, fps=10).for_sequence(sequence).spacing == 2
    assert Tracker(0.8, 10).for_sequence(sequence).detector.spacing == 2
    pushing = Tracker(0.8, 10, stride=2)
    pushed = [tracks for number in sequence.numbers for tracks in pushing.push(sequence.read(number))]
    times = [(tracks.frame, tracks.time) for tracks in pushed + pushing.flush()]
    assert times == [(1, 0), (3, 0.2), (5, 0.4), (7, 0.6)]


def test_a_tracker_of_stationary_vehicles_has_its_detector_look_for_them(flight):
    sequence = open_sequence(flight, frames="1:4")
    assert Tracker(stationary=True).for_sequence(sequence).detector.stationary
    tracks = list(Tracker.load(stationary=True, passes=1).track(sequence))
    assert (~tracks[2].moving).any()


def test_tracking_a_sequence_leaves_a_pushed_stream_and_its_appearance_memory_alone(bare):
    sequence = open_sequence(bare, frames="1:4")
    tracker = Tracker.load(gsd=0.8, fps=0.5, passes=1, appearance="shipped")

    def pushed(interrupt):
        results = []
        for index, image in enumerate([*map(sequence.whole().read, range(1, 9))] * 2):
            results += tracker.push(image)
            if interrupt and index == 13:
                assert any(tracker.track(sequence))
        return results + tracker.flush()

    assert_same(pushed(interrupt=True), pushed(interrupt=False))


def test_faint_detections_are_linked_unless_the_user_sets_a_threshold(flight):
    sequence, threshold = open_sequence(flight), Detector.load().model.threshold
    own, given = (Tracker.load(threshold=each).for_sequence(sequence) for each in (None, 0.5))
    assert own.for_sequence(sequence).scan(sequence).model.threshold == own.scan(sequence).model.threshold
    assert own.scan(sequence).model.threshold < threshold < own.settings.config.min_mean_score
    assert (given.scan(sequence).model.threshold, given.settings.config.min_mean_score) == (0.5, 0)


def test_images_and_points_do_not_mix_in_one_stream(flight):
    tracker, image = Tracker(0.8, 2, config=TrackerConfig()), read_frames(flight)[0]
    tracker.push(image)
    with pytest.raises(InputError, match="call flush"):
        tracker.push(np.ones((3, 2)))
    tracker.flush()
    tracker.push(np.ones((3, 2)))
    with pytest.raises(InputError, match="call flush"):
        tracker.push(image)


def test_a_flight_in_two_files_gives_the_tracks_of_one(cli, flight, tmp_path):
    images = [image[:96, :128].copy() for image in read_frames(flight)]
    parts = {"whole": images, "part_1": images[:5], "part_2": images[5:]}
    paths = [write_video(tmp_path / f"{name}.mp4", part, 2, qp="0") for name, part in parts.items()]
    results = []
    for inputs in (paths[:1], paths[1:], [tmp_path / "part_*.mp4"]):
        cli("track", *inputs, "--gsd=0.8", "--passes=1", "--out", tmp_path / "tracks.csv")
        results.append(rows_of(tmp_path / "tracks.csv"))
    assert results[0] and results[0] == results[1] == results[2]


def assert_sees_the_cars_from_above(results):
    speeds = np.concatenate([tracks.speed for tracks in results[-6:]])
    assert len(speeds) > 45 and np.median(speeds) == pytest.approx(36, abs=1)


def test_a_live_stream_keeps_its_vehicles_after_a_climb():
    tracker = Tracker.load(gsd=0.2, fps=2, passes=1)
    results = [tracks for image in climb() for tracks in tracker.push(image)] + tracker.flush()
    assert [tracks.frame for tracks in results] == list(range(1, 33))
    assert_sees_the_cars_from_above(results)


def test_frames_far_above_the_height_held_longest_are_searched_at_their_own_scale(tmp_path):
    sequence = open_sequence(write_frames(tmp_path, climb()), 0.2, 2)
    assert_sees_the_cars_from_above(list(Tracker.load(passes=1).track(sequence)))
