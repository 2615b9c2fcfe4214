"""`Tracker(online=True)`, and what else a live loop needs: boxes to draw, dropped frames and no scale."""

import numpy as np
import pytest

from footage import read_frames, rows_of, texture, write_frames
from traffic import carelessly_detected, motorway, one_vehicle, pushed, tracked
from wamitrack import Detections, InputError, Tracker, TrackerConfig, open_sequence
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table
from wamitrack.evaluation.metrics.tracks import score_tracks


def car(left):
    return [left, 20, left + 45, 38]


def test_each_push_returns_its_own_frame_with_the_boxes_that_were_given():
    tracker = Tracker(0.1, 10, online=True, stationary=True)
    for n in range(12):
        boxes = [car(10 * n), [300, 200, 320, 260]]
        (tracks,) = tracker.push_boxes(boxes, classes=["car", "van"])
        assert (tracks.frame, len(tracks)) == (n + 1, 2 * (n >= 2))
    order = np.argsort(tracks.classes)
    np.testing.assert_allclose(tracks.xyxy[order], boxes, atol=1e-6)
    np.testing.assert_allclose(tracks.boxes[order[0]], [110, 20, 45, 18], atol=1e-6)
    assert tracks.ids.tolist() == [1, 2] and tracks.moving[order].tolist() == [True, False]
    assert tracks.speed[order] == pytest.approx([36, 0], abs=0.5)
    assert tracker.lag == 0 and tracker.flush() == []


@pytest.mark.parametrize(("fps", "seconds", "least"), [(2, 30, 0.8), (30, 4, 0.9)])
def test_traffic_keeps_its_ids_through_misses_and_false_alarms(fps, seconds, least):
    truth = motorway(fps, seconds)
    assert score_tracks(tracked(carelessly_detected(truth), fps=fps, online=True), truth, 5).idf1 > least


def test_a_short_miss_is_predicted_and_a_long_one_has_no_rows_but_keeps_the_id():
    xs = np.arange(60.0)
    xs[[20, *range(30, 45)]] = np.nan
    results = pushed(one_vehicle(xs), fps=10, online=True)
    assert results[20].filled.tolist() == [True] and results[20].xy[0] == pytest.approx([20, 20], abs=0.1)
    assert not any(map(len, results[33:45]))
    assert {each.ids[0] for each in results if len(each)} == {1} and len(results[-1])


def test_a_vehicle_that_vanishes_at_a_crawl_is_held_where_it_stopped():
    xs = np.r_[np.arange(0, 9, 0.4), np.full(15, np.nan), 9]
    last = pushed(one_vehicle(xs), fps=5, online=True, stationary=True)[-2]
    assert (last.moving.tolist(), last.speed.tolist()) == ([False], [0])
    assert last.xy[0] == pytest.approx([8.8, 20])


@pytest.mark.parametrize("fps", [1, 5, 30])
def test_no_track_hops_along_a_row_of_parked_cars(fps):
    rng, bays = np.random.default_rng(0), np.c_[2.6 * np.arange(15), np.zeros(15)]
    xy = np.tile(bays, (30, 1)) + rng.normal(0, 0.15, (450, 2))
    table = tracked(PointTable.of(np.arange(450) // 15 + 1, xy), fps=fps, online=True, stationary=True)
    assert len(set(table.ids)) == 15 and not table.in_frame(30).moving.any()


def test_a_faint_track_gets_no_id():
    tracker = Tracker(0.1, 10, online=True, config=TrackerConfig(min_mean_score=0.5))
    for n in range(12):
        (tracks,) = tracker.push_boxes([car(10 * n), car(10 * n + 300)], [0.4, 0.6])
    assert tracks.score.tolist() == [0.6]


def test_a_skipped_frame_has_its_vehicles_moved_on_and_no_miss():
    tracker = Tracker(1, 10, online=True)
    for n in range(1, 21):
        found = Detections(n, np.array([[n, 20.0]]), np.ones(1), np.ones(1, bool))
        (tracks,) = tracker.push(found if n % 2 else Detections.skipped(n))
    assert tracks.xy[0] == pytest.approx([20, 20], abs=0.1) and not tracks.filled[0]


def test_the_cameras_motion_is_taken_out_and_a_cut_begins_new_ids():
    tracker, results = Tracker(0.5, 2, online=True, stationary=True), []
    for seed in range(2):
        ground = texture(260, 120, seed)
        for n in range(10):
            image = ground[:, 8 * n : 8 * n + 160]
            results += tracker.push_boxes([[100 - 8 * n, 20, 109 - 8 * n, 24]], image=image)
    assert [each.frame for each in results] == list(range(1, 21))
    assert (results[9].ids[0], results[9].moving[0]) == (1, False)
    assert results[-1].segment == 2 and results[-1].ids.tolist() == [2]


def test_pushed_images_wait_only_for_the_detector_and_a_sequence_is_never_online(flight):
    images = [image[:96, :128] for image in read_frames(flight)]
    tracker = Tracker.load(gsd=0.8, fps=2, online=True)
    results = [tracks for image in images for tracks in tracker.push(image)]
    assert len(images) - tracker.lag <= len(results) < len(images)
    sequence = open_sequence(flight, area="0,0,128,96")
    online, lagged = (as_table(each.track(sequence)) for each in (tracker, Tracker()))
    assert len(lagged) and np.array_equal(online.xy, lagged.xy)


@pytest.mark.parametrize("online", [False, True])
def test_a_loop_that_drops_frames_gets_true_speeds_from_their_times(online):
    times = np.cumsum(np.random.default_rng(0).choice([1, 2, 5], 30)) / 30
    tracker = Tracker(0.1, 15, online=online)
    results = [each for time in times for each in tracker.push_boxes([car(100 * time)], time=1.8e9 + time)]
    last = (results + tracker.flush())[-1]
    assert last.time == pytest.approx(times[-1] - times[0], abs=1e-5)
    assert last.ids.tolist() == [1] and last.speed == pytest.approx([36], abs=0.5)


@pytest.mark.parametrize(
    ("fps", "times", "cause"),
    [
        (10, [0, None], "with every frame"),
        (10, [None, 0], "with every frame"),
        (10, [2, 1], "never go back"),
        (10, [0, np.nan], "finite"),
        (None, [0], "needs fps"),
        (30, np.arange(6) * 33.3, "must be in seconds"),
    ],
)
def test_times_that_cannot_be_used_are_refused(fps, times, cause):
    tracker = Tracker(0.1, fps)
    with pytest.raises(InputError, match=cause):
        for time in times:
            tracker.push_boxes([], time=time)


def test_a_loop_that_is_slow_to_start_or_stalls_later_is_not_refused():
    times = np.cumsum([0, 20, 20, 20, 0.1, 0.1, *[20] * 8])
    tracker = Tracker(0.1, 10, online=True)
    assert [tracker.push_boxes([], time=time)[0].time for time in times] == pytest.approx(times)


def large_car(n):
    """At 0.04 m a pixel and 10 fps it does 54 km/h, which at the assumed scale no car could."""
    return [37.5 * n, 20, 37.5 * n + 112, 65]


@pytest.mark.parametrize("online", [False, True])
def test_without_a_scale_the_first_boxes_give_one_to_link_by(online):
    tracker = Tracker(fps=10, online=online)
    results = [each for n in range(20) for each in tracker.push_boxes([large_car(n)] * (n > 2))]
    last = (results + tracker.flush())[-1]
    assert tracker.speed_unit == "px_per_s"
    assert last.ids.tolist() == [1] and last.speed == pytest.approx([375], rel=0.01)
    np.testing.assert_allclose(last.xyxy, [large_car(19)], atol=0.1)


@pytest.mark.parametrize("has_footage", [False, True])
def test_a_file_of_boxes_gives_that_scale_too(cli, tmp_path, has_footage):
    rows = "".join(f"{n + 1},{large_car(n)[0]},20,112,45\n" for n in range(8))
    (tmp_path / "boxes.csv").write_text(f"frame,left,top,width,height\n{rows}")
    footage = [write_frames(tmp_path / "frames", [texture(400, 96)] * 8)] * has_footage
    cli("track", *footage, "--detections", tmp_path / "boxes.csv", "--fps=10", "--out", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [row["id"] for row in rows] == ["1"] * 8
    assert float(rows[4]["speed_px_per_s"]) == pytest.approx(375, rel=0.01)


@pytest.mark.parametrize(("fps", "has_image"), [(5, True), (30, False)])
def test_a_vehicle_that_enters_or_leaves_has_its_true_speed_or_none(fps, has_image):
    tracker, image, speeds = Tracker(0.1, fps, online=True), texture(400, 120), []
    corners = [[0, 0, 45, 18], [355, 102, 400, 120]]  # without the image, these show where the view ends
    for left in np.arange(-40, 395, 60 / fps):
        boxes = [*corners, [max(left, 0), 50, min(left + 45, 400), 68]]
        speeds += tracker.push_boxes(boxes, image=image if has_image else None)[0].speed.tolist()
    known = np.array(speeds)[~np.isnan(speeds)]
    assert known == pytest.approx(21.6, rel=0.05) and len(known) > 0.8 * len(speeds)
    assert speeds[-fps // 2] > 0  # it is leaving by then
