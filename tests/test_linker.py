"""The linker on made-up detections and poses: gaps, phantoms, smoothing, segments and stored states."""

import io

import numpy as np
import pytest

from traffic import carelessly_detected, motorway, one_vehicle, pushed, tracked
from wamitrack import Detections, InputError
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import as_table
from wamitrack.data.results.ground import FramePose
from wamitrack.evaluation.metrics.tracks import score_tracks
from wamitrack.geometry.pixels import Window, transform, translation
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker
from wamitrack.tracking.timeline import Timeline


def new_linker(fps, gsd=1, stationary=False, **config):
    return Linker(Resolution.of(gsd, fps), TrackerConfig(**config), stationary)


def detections(number, xy, registered=True):
    xy = np.reshape(xy, (-1, 2)).astype(float)
    return Detections(number, xy, np.ones(len(xy)), np.ones(len(xy), bool), registered)


def linked(linker, frames):
    """`frames` holds the arguments of each call."""
    return [tracks for frame in frames for tracks in linker.add(*frame)] + linker.flush()


def column(results, name):
    return np.concatenate([getattr(tracks, name) for tracks in results])


def together(*tables):
    return PointTable.of(
        *(np.concatenate([getattr(each, name) for each in tables]) for name in ("frame", "xy"))
    )


def hidden(fps, speed, gap, seen=4.0, late=0.0, speed_after=None, noise=0.15):
    """Return the x of a vehicle seen, hidden for `gap` seconds and seen again; and the gap's mask."""
    seconds = np.arange(round((2 * seen + gap) * fps)) / fps
    since = seconds - seen - gap
    xs = np.where(since < 0, speed * seconds, speed * (seen + gap - late) + (speed_after or speed) * since)
    unseen = (seconds > seen - 1e-6) & (since < -1e-6)
    return np.where(unseen, np.nan, xs + np.random.default_rng(0).normal(0, noise, len(xs))), unseen


@pytest.mark.parametrize(
    ("fps", "speed", "gap"),
    [(30, 13.3, 1.3), (30, 13.3, 3), (25, 4, 3), (10, 33, 2.5), (5, 6.5, 3), (2, 20, 3)],
)
def test_a_vehicle_hidden_for_three_seconds_keeps_its_id_and_the_gap_is_filled(fps, speed, gap):
    xs, unseen = hidden(fps, speed, gap)
    results = pushed(one_vehicle(xs), gsd=1, fps=fps)
    assert column(results, "ids").tolist() == [1] * len(xs)
    assert column(results, "filled").tolist() == unseen.tolist()
    np.testing.assert_allclose(column(results, "xy")[:, 0], speed * np.arange(len(xs)) / fps, atol=0.5)


@pytest.mark.parametrize(
    "change", [{"gap": 4}, {"late": 1}, {"late": -1}, {"speed_after": 24}, {"speed_after": -13}]
)
def test_one_that_emerges_at_another_time_place_or_speed_is_another(change):
    xs, _ = hidden(15, 13, **{"gap": 2} | change)
    results = pushed(one_vehicle(xs), fps=15)
    assert set(column(results, "ids")) == {1, 2} and not column(results, "filled").any()


@pytest.mark.parametrize(("speed", "ids"), [(12, 2), (30, 4)])
def test_a_long_way_under_cover_is_not_guessed_among_rivals(speed, ids):
    xs, _ = hidden(10, speed, 2.5)
    found = together(one_vehicle(xs), one_vehicle(np.r_[[np.nan] * 15, xs], y=24))
    assert len(set(tracked(found, fps=10).ids)) == ids


@pytest.mark.parametrize(
    ("fps", "speed", "metres", "seconds"), [(2, 4, 14, 87), (10, 3, 18, 20), (1, 6, 13, 40)]
)
def test_a_car_that_leaves_a_garage_is_not_the_one_that_went_in(fps, speed, metres, seconds):
    way = speed * np.arange(8 * fps) / fps
    xs = np.r_[way, [np.nan] * (seconds * fps), way[-1] + metres + way]
    assert set(tracked(one_vehicle(xs), fps=fps, stationary=True).ids) == {1, 2}


def test_a_waiting_track_does_not_hop_along_false_alarms():
    xs = np.full(200, np.nan)
    xs[:40], xs[60::20] = np.arange(40) * 0.4, 19 + 3 * np.arange(7)
    assert tracked(one_vehicle(xs), fps=10).frame.tolist() == list(range(1, 41))


@pytest.mark.parametrize("gap", [1.5, 20])
def test_a_vehicle_that_has_left_the_view_is_not_one_that_pulls_away_inside_it(gap):
    leaving = [(50, y) for y in np.arange(16, 0, -0.4)]
    places = leaving + [[]] * round(10 * gap) + [(52 + 0.4 * n, 2) for n in range(40)]
    frames = [(detections(n + 1, xy), None, None, Window(0, 0, 99, 99)) for n, xy in enumerate(places)]
    assert column(linked(new_linker(10), frames), "ids").tolist() == [1] * 40 + [2] * 40


@pytest.mark.parametrize(("fps", "lane"), [(5, 3), (5, 4), (10, 3), (10, 4)])
@pytest.mark.parametrize("seen", [0.2, 0.4, 0.6, 0.8])
@pytest.mark.parametrize("gap", [0.2, 0.4])
def test_a_vehicle_that_leaves_the_view_does_not_turn_back_as_one_that_enters(fps, lane, seen, gap):
    """The first is `seen` for so many seconds. The second comes in the next lane, `gap` seconds later."""
    leaving = 49 - 10 * np.arange(round(seen * fps))[::-1] / fps
    unseen = np.full(len(leaving) + round(gap * fps) - 1, np.nan)
    entering = np.r_[unseen, 49 - 10 * np.arange(2 * fps) / fps]
    found = together(one_vehicle(2 * leaving, y=40), one_vehicle(2 * entering, y=40 + 2 * lane))
    tracks = tracked(found, gsd=0.5, fps=fps)
    lanes = [tracks.xy[tracks.ids == each, 1] / 2 - 20 for each in set(tracks.ids)]
    assert max(map(np.ptp, lanes)) < 0.1
    assert np.isclose(np.concatenate(lanes), lane).sum() == 2 * fps


@pytest.mark.parametrize("seed", range(3))
def test_a_track_that_is_mostly_guessed_is_no_vehicle(seed):
    frames, rng = np.arange(120), np.random.default_rng(seed)
    phantom = np.where((frames % 5 == 0) | (rng.random(120) < 0.1), 200 - 0.93 * frames, np.nan)
    table = tracked(together(one_vehicle(frames * 0.4), one_vehicle(phantom, y=60)), fps=30)
    assert set(table.ids) == {1} and table.xy[:, 1] == pytest.approx(20)


def test_a_track_ends_where_it_thins_out_into_guesses():
    frames = np.arange(240)
    table = tracked(one_vehicle(np.where((frames < 90) | (frames % 5 == 0), frames * 0.5, np.nan)), fps=30)
    assert set(table.ids) == {1} and 90 <= len(table) <= 110


def test_no_track_has_more_guessed_rows_than_detected_ones():
    xs, unseen = hidden(30, 10, 2.8, seen=1.2)
    results = pushed(one_vehicle(xs), fps=30)
    assert column(results, "ids").tolist() == [1] * (~unseen).sum() and not column(results, "filled").any()


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_jittery_detections_give_a_path_that_never_goes_backwards(fps):
    rng, xs = np.random.default_rng(0), np.arange(5 * fps) * 6 / fps
    found = xs + rng.normal(0, 0.3, len(xs))
    path = tracked(one_vehicle(np.where(rng.random(len(xs)) < 0.1, np.nan, found)), fps=fps)
    assert (np.diff(found) < 0).mean() > 0.1 and (np.diff(path.xy[:, 0]) > 0).all()
    assert np.std(path.xy[:, 0] - xs[path.frame - 1]) < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_smoothing_is_a_straight_line_fitted_to_the_weighted_rows_nearby(seed):
    rng = np.random.default_rng(seed)
    ids, seconds = np.sort(rng.integers(4, size=60)), 1e4 + rng.uniform(0.02, 0.25, 60).cumsum()
    position, weight = rng.normal(5e3, 3, (60, 2)), rng.choice([0, 0.2, 1], 60)
    trusted = weight > 0
    expected = position.copy()
    for row in np.flatnonzero(trusted):
        near = trusted & (ids == ids[row]) & (np.abs(seconds - seconds[row]) <= 0.4)
        if near.sum() > 1:
            expected[row] = np.polyfit(
                seconds[near] - seconds[row], position[near], 1, w=weight[near] ** 0.5
            )[1]
    smoothed = Timeline(ids, seconds).smooth(position, weight, np.arange(60), 0.4)
    np.testing.assert_allclose(smoothed, expected, atol=1e-6)


def test_a_badly_registered_frame_does_not_swap_lanes():
    truth = motorway(1.25, 24, lanes=2, gaps=(22, 70), speeds=(14, 15))
    jolts = np.where(truth.frame[:, None] % 10 == 0, (0, 3), 0)
    truth = PointTable.of(truth.frame, truth.xy + jolts, ids=truth.ids)
    assert score_tracks(tracked(truth, fps=1.25), truth, 1).idf1 > 0.98


@pytest.mark.parametrize("fps", [2, 30])
def test_a_new_segment_ends_every_track_and_no_id_comes_again(fps):
    segments = np.repeat([1, 2, 1], 4 * fps).tolist()
    frames = [
        (detections(n + 1, (n * 10 / fps, 5)), None, FramePose(n + 1, s)) for n, s in enumerate(segments)
    ]
    results = linked(new_linker(fps), frames)
    assert [tracks.segment for tracks in results] == segments
    assert column(results, "ids").tolist() == np.repeat([1, 2, 3], 4 * fps).tolist()
    assert [tracks.time for tracks in results] == pytest.approx(np.arange(12 * fps) / fps)


@pytest.mark.parametrize(
    ("fps", "missing"), [(2, range(8, 10)), (30, range(70, 130)), (30, range(2, 300, 2))]
)
def test_frames_may_be_missing(fps, missing):
    numbers = [n for n in range(1, 10 * fps) if n not in missing]
    results = linked(new_linker(fps), [(detections(n, (n * 10 / fps, 5)),) for n in numbers])
    assert [tracks.frame for tracks in results] == numbers
    assert column(results, "ids").tolist() == [1] * len(numbers)
    assert column(results, "speed") == pytest.approx(36)


def test_frames_that_were_not_searched_are_no_misses():
    frames = [(detections(n + 1, [] if n % 5 > 1 else (n / 3, 5), n % 5 < 2),) for n in range(122)]
    assert column(linked(new_linker(30), frames), "ids").tolist() == [1] * 122


def test_traffic_that_was_detected_in_only_some_frames_is_not_taken_for_guesses():
    truth = motorway(24, 6, lanes=2)
    sampled = truth[np.isin(truth.frame % 12, (0, 1, 3, 6, 9))]
    assert score_tracks(tracked(sampled, fps=24), truth, 1).idf1 > 0.85


@pytest.mark.parametrize("fps", [2, 30])
def test_an_unregistered_frame_has_its_vehicles_but_no_speeds_and_spoils_no_others(fps):
    frames, lost = [], range(4 * fps, 4 * fps + 2)
    for n in range(1, 8 * fps):
        # The camera flies on, and a lost frame has the last good pose.
        pose = FramePose(
            n, to_plane=translation(0, (lost[0] - 1 if n in lost else n) / 2), registered=n not in lost
        )
        frames.append((detections(n, (n * 10 / fps, 200 - n / 2)), None, pose))
    results = linked(new_linker(fps), frames)
    assert column(results, "ids").tolist() == [1] * len(frames)
    np.testing.assert_allclose(column(results, "xy"), [frame[0].xy[0] for frame in frames], atol=1e-6)
    np.testing.assert_allclose(
        column(results, "speed"), [np.nan if f[0].frame in lost else 36 for f in frames]
    )


def test_footage_that_never_registers_still_has_tracks():
    frames = [(detections(n, (n * 5, 5)), None, FramePose(n, registered=False)) for n in range(1, 30)]
    results = linked(new_linker(2), frames)
    assert column(results, "ids").tolist() == [1] * 29 and np.isnan(column(results, "speed")).all()


# A camera whose horizon is at y = 100, and whose pixel (0, 400) is about a unit of the plane across.
OBLIQUE = np.array([[1, 0, 0], [0, 1.5, -600], [0, 1 / 300, -1 / 3]])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("y", [40, 100, 105])
def test_a_vehicle_at_or_beyond_the_horizon_has_a_track_but_no_speed(y, sign):
    frames = []
    for n in range(1, 25):
        near = transform(np.linalg.inv(OBLIQUE), np.array([[3.0 * n, -4.0 * n]]))[0]
        pose = FramePose(n, 1, sign * OBLIQUE, np.linalg.inv(OBLIQUE))
        frames.append((detections(n, [near, (6 * n, y)]), None, pose, Window(-400, 0, 801, 540)))
    for tracks, (found, *_) in zip(linked(new_linker(2), frames), frames, strict=True):
        order = np.argsort(-tracks.xy[:, 1])
        assert tracks.ids.tolist() == [1, 2] and tracks.moving.all()
        np.testing.assert_allclose([tracks.xy[order], tracks.ground[order]], [found.xy] * 2, atol=1e-5)
        np.testing.assert_allclose(tracks.speed[order], [36, np.nan])
        np.testing.assert_allclose(tracks.heading[order], [np.degrees(np.arctan2(3, 4)), np.nan])


def test_a_place_behind_the_first_camera_has_a_speed_but_no_ground_position():
    first = np.linalg.inv(OBLIQUE)
    frames = [
        (detections(n, (50, 50)), None, FramePose(n, 1, translation(0, 300 + 10 * n), first))
        for n in range(1, 21)
    ]
    results = linked(new_linker(1), frames)
    assert column(results, "speed") == pytest.approx([36] * 20)
    assert np.isnan(column(results, "ground")).all(axis=1)[[0, 8, 10, 19]].tolist() == [
        False,
        False,
        True,
        True,
    ]


def test_headings_are_from_up_in_the_first_frame_however_the_plane_lies():
    turned = np.array([[0.6, -0.8, 7], [0.8, 0.6, 3], [0, 0, 1]])
    frames = [
        (detections(n, (10 * n, 5)), None, FramePose(n, 1, turned, np.linalg.inv(turned)))
        for n in range(1, 9)
    ]
    assert column(linked(new_linker(1), frames), "heading") == pytest.approx([90] * 8)


def test_coarse_pixels_high_above_the_ground_lose_no_vehicle():
    rng, high = np.random.default_rng(0), np.diag([8.0, 8, 1])
    frames = [
        (detections(n, rng.normal((n / 2, 5), 0.5)), None, FramePose(n, to_plane=high)) for n in range(1, 101)
    ]
    results = linked(new_linker(5, gsd=0.5), frames)
    assert column(results, "ids").tolist() == [1] * 100 and not column(results, "filled").any()


@pytest.mark.parametrize(("fps", "seconds", "stationary"), [(1.25, 32, False), (15, 10, True)])
def test_a_linker_goes_on_from_its_state_to_the_very_rows_of_an_unbroken_run(fps, seconds, stationary):
    found, frames = carelessly_detected(motorway(fps, seconds, lanes=2, speeds=(5, 15))), []
    for n in range(1, found.frame[-1] + 1):
        pose = FramePose(n, 1 + (n > 0.85 * found.frame[-1]), translation(n / 9, 0), registered=n % 17 > 0)
        frames.append((detections(n, found.in_frame(n).xy), None, pose, Window(0, 0, 400, 400)))
    expected, results = linked(new_linker(fps, stationary=stationary), frames), []
    linker = new_linker(fps, stationary=stationary)
    for n, frame in enumerate(frames):
        if n % 7 == 0:
            np.savez(file := io.BytesIO(), **linker.state())
            linker = new_linker(fps, stationary=stationary)
            linker.restore(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
        results += linker.add(*frame)
    assert len(as_table(expected)) > len(found) / 2
    np.testing.assert_equal(list(map(vars, results + linker.flush())), list(map(vars, expected)))


def test_a_state_of_other_settings_is_refused():
    with pytest.raises(ValueError, match="other settings"):
        new_linker(2).restore(new_linker(2, process_noise=3).state())
    with pytest.raises(ValueError, match="incomplete"):
        new_linker(2).restore({})


@pytest.mark.parametrize(
    "setting",
    [{"process_noise": 0}, {"occlusion_seconds": -1}, {"max_speed": np.nan}, {"detection_probability": 1}],
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        TrackerConfig(**setting)


def test_settings_change_the_tracks():
    xs, _ = hidden(10, 13, 4.5, seen=6)
    frames = [(detections(n + 1, [] if np.isnan(x) else (x, 5)),) for n, x in enumerate(xs)]
    longer = linked(new_linker(10, occlusion_seconds=np.int64(5), smoothing_seconds=0), frames)
    assert set(column(linked(new_linker(10), frames), "ids")) == {1, 2} and set(column(longer, "ids")) == {1}
    assert column(longer, "xy")[~np.isnan(xs), 0] == pytest.approx(xs[~np.isnan(xs)])


def test_headings_keep_their_north_when_a_segment_comes_back_under_a_turned_camera():
    turned = np.array([[0.6, -0.8, 7], [0.8, 0.6, 3], [0, 0, 1]])
    poses = [FramePose(n, 1 + (n // 6 == 1), turned if n > 11 else np.eye(3)) for n in range(1, 19)]
    seen = [transform(np.linalg.inv(pose.to_plane), np.array([[10.0 * pose.frame, 5]])) for pose in poses]
    frames = [(detections(pose.frame, xy), None, pose) for pose, xy in zip(poses, seen, strict=True)]
    assert column(linked(new_linker(1), frames), "heading") == pytest.approx([90] * 18)


def test_in_an_unregistered_frame_only_a_bridged_row_has_a_place_on_the_ground():
    frames = [
        (detections(n, [] if n == 5 else (n * 5, 5)), None, FramePose(n, registered=n not in (5, 10)))
        for n in range(1, 15)
    ]
    expected = [np.nan if n == 10 else n * 5 for n in range(1, 15)]
    np.testing.assert_allclose(column(linked(new_linker(2), frames), "ground")[:, 0], expected)
