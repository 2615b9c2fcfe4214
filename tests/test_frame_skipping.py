"""`track` searches a few frames a second, and still gives every frame its rows."""

import threading

import cv2
import numpy as np
import pytest
import videos
from hypothesis import given
from hypothesis import strategies as st

from footage import texture, write_frames
from wamitrack import Detections, Detector, InputError, Tracker, open_sequence
from wamitrack.detection.schedule import FEWEST_SEARCHES, Schedule
from wamitrack.detection.stream import DetectionStream

GSD, FPS, FRAMES = 0.8, 30, 58
# Pixels a frame: 43 and 108 km/h.
PACES = np.array([[0.5, 0], [-1.25, 0]])
STARTS = np.array([[30, 30], [110, 62]])


def shake(index):
    return np.array([2 * np.sin(1.3 * index), 2 * np.cos(0.9 * index)]).round()


def cars_in(index):
    return STARTS + PACES * index + shake(index)


@pytest.fixture(scope="module")
def images():
    """Two cars, from a camera that shakes faster than frames are searched."""
    ground, images = texture(160, 120), []
    for y in STARTS[:, 1]:
        ground[y + 2 : y + 19] = 100
    for index in range(FRAMES):
        left, top = (10 - shake(index)).astype(int)
        fine = cv2.resize(ground[top : top + 96, left : left + 128], None, fx=4, fy=4)
        for x, y in (4 * cars_in(index) + 2).astype(int):
            fine[y - 5 : y + 5, x - 11 : x + 11] = 240
        images.append(cv2.resize(fine, (128, 96), interpolation=cv2.INTER_AREA))
    return images


@pytest.fixture
def searched(monkeypatch):
    numbers, add = [], DetectionStream.add
    monkeypatch.setattr(DetectionStream, "add", lambda *given: numbers.append(given[1].number) or add(*given))
    return numbers


def assert_follows_the_cars(results, numbers):
    assert [tracks.frame for tracks in results] == list(numbers)
    assert len({vehicle for tracks in results for vehicle in tracks.ids.tolist()}) == 2
    for tracks in results:
        car = (tracks.xy[:, 1] > STARTS[:, 1].mean()).astype(int)
        np.testing.assert_allclose(tracks.xy, cars_in(tracks.frame - 1)[car], atol=0.8)
        np.testing.assert_allclose(tracks.speed, np.take([43.2, 108], car), rtol=0.1)
        assert tracks.time == pytest.approx((tracks.frame - 1) / FPS)
    # The detector misses a car in up to a quarter of the frames. Skipped ones as misses would be 5 in 6.
    assert sum((~tracks.filled).sum() for tracks in results) > 0.6 * 2 * len(results)


def test_skipped_frames_have_rows_that_shake_with_the_camera(images, searched, tmp_path):
    results = list(Tracker().track(open_sequence(write_frames(tmp_path, images), GSD, FPS)))
    assert searched == list(range(1, FRAMES, 6))
    assert_follows_the_cars(results, range(1, FRAMES + 1))


@pytest.mark.parametrize(("frames", "every"), [(FRAMES, 6), (26, 1)])
def test_a_pushed_stream_skips_too_unless_it_is_short(images, searched, frames, every):
    tracker = Tracker(GSD, FPS)
    results = [tracks for image in images[:frames] for tracks in tracker.push(image)] + tracker.flush()
    assert searched == list(range(1, frames + 1, every))
    assert_follows_the_cars(results, range(1, frames + 1))


def test_a_detector_that_skips_gives_the_same_for_the_frames_that_it_searches(images):
    def pushed(detect_every):
        detector, results = Detector.load(gsd=GSD, fps=FPS, passes=1, detect_every=detect_every), []
        for count, image in enumerate(images, 1):
            results += detector.push(image)
            assert len(results) >= count - detector.lag
        return results + detector.flush()

    for whole, part in zip(pushed(1), pushed(None), strict=True):
        assert (part.frame, part.searched) == (whole.frame, whole.frame % 6 == 1)
        np.testing.assert_array_equal(part.xy, whole.xy if part.searched else np.empty((0, 2)))


@pytest.mark.parametrize("every", [1, 2, None])
def test_pushed_video_is_searched_beside_the_thread_that_pushes_it(images, monkeypatch, every):
    threads, detect = set(), DetectionStream._detect
    monkeypatch.setattr(
        DetectionStream, "_detect", lambda *given: threads.add(threading.get_ident()) or detect(*given)
    )
    detector = Detector.load(gsd=GSD, fps=FPS, passes=1, detect_every=every)
    results = [found for image in images for found in detector.push(image)] + detector.flush()
    assert [found.frame for found in results] == list(range(1, FRAMES + 1))
    assert threads and threading.get_ident() not in threads


@pytest.mark.parametrize("way", ["track", "detect"])
def test_the_next_frame_stands_in_for_a_damaged_one_that_was_to_be_searched(images, searched, tmp_path, way):
    write_frames(tmp_path, images)
    damaged = {1, 19, 20, 22}
    for number in damaged:
        (tmp_path / f"{number:04}.png").write_bytes(b"")
    sequence = open_sequence(tmp_path, GSD, FPS)
    if way == "track":
        assert_follows_the_cars(list(Tracker().track(sequence)), sorted(set(sequence.numbers) - damaged))
    else:
        list(Detector.load(passes=1, detect_every=6).detect(sequence))
    assert searched == [2, 7, 13, 21, *range(25, FRAMES, 6)]


def test_a_schedule_that_leaves_one_frame_is_refused_before_the_search(cli, images, searched, tmp_path):
    words = "--gsd=0.8", "--fps=30", "--detect-every=9", "--out", tmp_path / "tracks.csv"
    said = cli("track", write_frames(tmp_path / "in", images[:9]), *words, status=2).err
    assert "give a smaller --detect-every" in said and not searched


def test_the_user_may_have_every_frame_searched(cli, images, searched, tmp_path):
    words = "--gsd=0.8", "--fps=30", "--passes=1", "--out", tmp_path / "tracks.csv"
    cli("track", write_frames(tmp_path / "in", images[:16]), "--detect-every=1", *words)
    assert searched == list(range(1, 17))
    with pytest.raises(InputError, match="detect_every"):
        Tracker(detect_every=0)


def test_only_the_frames_around_a_miss_are_filled():
    tracker, results = Tracker(1, 30), []
    for number in range(1, 400):
        xy = np.array([[number / 3, 5.0]] * (number != 61)).reshape(-1, 2)
        found = Detections(number, xy, np.ones(len(xy)), np.ones(len(xy), bool))
        results += tracker.push(found if number % 6 == 1 else Detections.skipped(number))
    results += tracker.flush()
    assert [tracks.frame for tracks in results if tracks.filled.any()] == list(range(59, 65))
    np.testing.assert_allclose([tracks.xy[0, 0] for tracks in results], np.arange(1, 400) / 3, atol=0.01)


@pytest.mark.parametrize("online", [False, True])
def test_a_skipping_detectors_results_are_linked_at_the_rate_of_its_searches(online):
    tracker, results = Tracker(1, 30, online=online), []
    for number in range(1, 300):
        xy = np.array([[number / 3, 5.0], [number / 2, 90.0]])[: 1 + (60 < number < 120)]
        found = Detections(number, xy, np.ones(len(xy)), np.ones(len(xy), bool))
        results += tracker.push(found if number % 6 == 1 else Detections.skipped(number))
        assert len(results) >= number - tracker.lag
    assert tracker.lag < 250
    results += tracker.flush()
    assert [tracks.frame for tracks in results] == list(range(1, 300))
    assert results[100].ids.tolist() == [1, 2]


def test_fewer_frames_are_skipped_where_a_videos_rate_drops(tmp_path):
    stamps = [*range(30), *range(30, 80, 5), *range(80, 100)]
    sequence = open_sequence(videos.write(tmp_path / "plain.mp4", stamps))
    searched = sorted(Schedule.of(10).searched(sequence, sequence.numbers))
    assert [stamps[number - 1] for number in searched] == list(range(0, 100, 5))


@given(st.integers(1, 200), st.integers(2, 10_000))
def test_clips_keep_about_their_spacing_and_short_footage_is_searched_enough(spacing, frames):
    schedule = Schedule.of(spacing, frames=frames)
    assert schedule.every * schedule.spacing == pytest.approx(spacing, rel=0.21)
    assert frames // schedule.every >= min(frames, FEWEST_SEARCHES)
