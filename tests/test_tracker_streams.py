"""What `Tracker` hands to its detector, and how its streams keep apart."""

import numpy as np
import pytest

from footage import read_frames, rows_of, write_frames, write_video
from wamitrack import Detector, InputError, Tracker, TrackerConfig, open_sequence


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert (one.frame, one.time) == (other.frame, other.time)
        for name in ("ids", "xy", "speed"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def bare(flight, tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("bare"), read_frames(flight))


def test_a_trackers_scale_and_rate_reach_its_detector(bare):
    tracker = Tracker(gsd=np.float32(0.5), fps=np.int64(5))
    detector = tracker.for_sequence(open_sequence(bare)).detector
    assert (detector.scale, detector.spacing, detector.choice) == (0.625, 2, "")
    assert_same(tracker.track(open_sequence(bare)), Tracker().track(open_sequence(bare, 0.5, 5)))


def test_fps_is_the_rate_before_the_stride_everywhere(bare, flight):
    sequence = open_sequence(bare, stride=2)
    assert Detector.load(gsd=0.8, fps=10).for_sequence(sequence).spacing == 2
    assert Tracker(0.8, 10).for_sequence(sequence).detector.spacing == 2
    pushing = Tracker(0.8, 10, stride=2)
    pushed = [tracks for image in read_frames(flight)[::2] for tracks in pushing.push(image)] + pushing.flush()
    assert [(tracks.frame, tracks.time) for tracks in pushed] == [(1, 0), (3, 0.2), (5, 0.4), (7, 0.6)]


@pytest.mark.parametrize("make", [Tracker, Tracker.load])
def test_a_tracker_of_stationary_vehicles_has_its_detector_look_for_them(flight, make):
    parked = list(Detector.load(stationary=True).detect(open_sequence(flight)))[4]
    tracks = list(make(stationary=True).track(open_sequence(flight)))[4]
    assert (~tracks.moving).sum() > 0.5 * (~parked.moving).sum() > 0


def test_tracking_a_sequence_leaves_a_pushed_stream_and_its_appearance_memory_alone(flight):
    def pushed(interrupt):
        tracker, results = Tracker.load(gsd=0.8, fps=0.5, passes=1, appearance="shipped"), []
        for number, image in enumerate(read_frames(flight) * 2):
            results += tracker.push(image)
            if interrupt and number == 13:
                assert list(tracker.track(open_sequence(flight, frames="1:4")))
        return results + tracker.flush()

    assert_same(pushed(interrupt=True), pushed(interrupt=False))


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
    images = read_frames(flight)
    parts = {"whole": images, "part_1": images[:5], "part_2": images[5:]}
    paths = [write_video(tmp_path / f"{name}.mp4", part, 2, qp="0") for name, part in parts.items()]
    results = []
    for inputs in (paths[:1], paths[1:], [tmp_path / "part_*.mp4"]):
        cli("track", *inputs, "--gsd=0.8", "--passes=1", "--out", tmp_path / "tracks.csv")
        results.append(rows_of(tmp_path / "tracks.csv"))
    assert results[0] and results[0] == results[1] == results[2]
