import itertools
import json
import pickle

import motmetrics
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from footage import read_frames, rows_of, texture, write_frames
from traffic import carelessly_detected, motorway, one_vehicle, pushed, tracked, write_table
from wamitrack import InputError, Tracker, open_sequence
from wamitrack.data.labels import PointTable, read_points
from wamitrack.data.results.detections import as_table
from wamitrack.evaluation.metrics.tracks import score_tracks
from wamitrack.geometry import assignment


@pytest.mark.parametrize(("fps", "seconds"), [(1, 40), (5, 15), (30, 6)])
def test_one_set_of_defaults_serves_any_rate(fps, seconds):
    truth = motorway(fps, seconds)
    scores = score_tracks(tracked(carelessly_detected(truth), fps=fps), truth, 3)
    assert scores.idf1 > 0.9 and scores.mota > 0.9


@pytest.mark.parametrize("fps", [2, 15])
def test_a_crawling_queue_is_not_taken_for_parked_cars(fps):
    truth = motorway(fps, 20, lanes=2, length=150, gaps=(6, 9), speeds=(2.5, 4))
    assert score_tracks(tracked(carelessly_detected(truth), fps=fps), truth, 3).idf1 > 0.85


def test_the_scale_changes_the_pixels_and_not_the_tracks():
    truth = motorway(2, 12)
    found = carelessly_detected(truth)
    fine = tracked(PointTable.of(found.frame, found.xy * 5), gsd=0.2, fps=2)
    assert score_tracks(PointTable.of(fine.frame, fine.xy / 5, ids=fine.ids), truth, 3).idf1 > 0.9


@pytest.mark.parametrize(
    ("gsd", "fps", "unit", "speed"),
    [
        (0.5, 2, "kmh", 36),
        (0.5, None, "m_per_frame", 5),
        (None, 2, "px_per_s", 20),
        (None, None, "px_per_frame", 10),
    ],
)
def test_a_gap_is_filled_and_marked_and_speeds_are_in_the_units_that_are_known(gsd, fps, unit, speed):
    xs = np.arange(12) * 10.0
    results = pushed(one_vehicle(np.where(np.isin(xs, (50, 60)), np.nan, xs)), gsd, fps)
    assert Tracker(gsd, fps).speed_unit == unit
    assert [tracks.filled.tolist() for tracks in results] == [[x in (50, 60)] for x in xs]
    values = [[*tracks.ids, *tracks.xy[0], *tracks.speed, *tracks.heading] for tracks in results]
    np.testing.assert_allclose(values, [[1, x, 20, speed, 90] for x in xs], atol=1e-6)
    assert results[4].time == (2 if fps else None)


@pytest.mark.parametrize(("step", "heading"), [((0, -10), 0), ((7, 7), 135), ((-7, -7), 315)])
def test_headings_go_clockwise_from_up(step, heading):
    found = PointTable.of(np.arange(8) + 1, 100.0 + np.arange(8)[:, None] * step)
    assert pushed(found, fps=2)[4].heading == pytest.approx([heading])


@pytest.mark.parametrize("fps", [1.25, 30])
@pytest.mark.parametrize("stationary", [False, True])
def test_a_vehicle_keeps_its_id_at_a_light_while_others_drive_past(fps, stationary):
    seconds = np.arange(0, 52, 1 / fps)
    xs = 100 - np.minimum(seconds - 6, 0) ** 2 + np.maximum(seconds - 46, 0) ** 2
    waits = (seconds > 5) & (seconds < 47)
    stopping, passing = one_vehicle(np.where(waits, np.nan, xs)), one_vehicle((seconds * 12) % 200, y=24)
    found = PointTable.of(np.r_[stopping.frame, passing.frame], np.r_[stopping.xy, passing.xy])
    table = tracked(found, fps=fps, stationary=stationary)
    ours = table[table.xy[:, 1] < 22]
    assert len(set(ours.ids)) == 1
    assert len(ours) == (len(seconds) if stationary else (~waits).sum())
    assert (~ours.moving).sum() == waits.sum() * stationary


@pytest.mark.parametrize("fps", [1.25, 4, 30])
def test_a_car_park_makes_no_traffic(fps):
    rng, frames = np.random.default_rng(0), round(12 * fps)
    bays = np.stack(np.meshgrid(np.arange(20) * 2.7, np.arange(5) * 6), axis=-1).reshape(-1, 2)
    xy = np.tile(bays, (frames, 1)) + rng.normal(0, 0.3, (frames * len(bays), 2))
    found = PointTable.of(np.repeat(np.arange(frames) + 1, len(bays)), xy)[rng.random(len(xy)) < 0.9]
    assert tracked(found, fps=fps).moving.sum() < 0.005 * len(found)


def test_a_vehicle_that_enters_where_a_slow_one_left_is_another():
    xs = [*np.arange(50, 0, -2.5), *[np.nan] * 30, *np.arange(2, 50, 2.5)]
    assert set(tracked(one_vehicle(xs), fps=2).ids) == {1, 2}


def test_strays_and_detections_that_go_nowhere_make_no_track():
    rng = np.random.default_rng(0)
    xy = np.r_[rng.uniform(0, 1000, (120, 2)), rng.normal(500, 0.3, (60, 2))]
    assert not len(tracked(PointTable.of(np.arange(180) % 60 + 1, xy), fps=2))


@pytest.mark.parametrize("fps", [1, 30])
def test_results_come_within_the_stated_lag_and_memory_stays_level(fps):
    tracker, finished, sizes = Tracker(1, fps), [], []
    for frame in range(1, 601):
        finished += tracker.push(np.c_[(np.arange(20) * 31 + frame * 12 / fps) % 620, np.arange(20) % 4 * 30])
        assert len(finished) >= frame - tracker.lag
        sizes.append(len(pickle.dumps(tracker)))
    assert [tracks.frame for tracks in finished + tracker.flush()] == list(range(1, 601))
    assert max(sizes[400:]) < 1.1 * max(sizes[:200])


def test_bad_detections_are_refused():
    with pytest.raises(InputError, match="frame 1: each detection needs a finite"):
        Tracker().push(np.array([[1, np.nan]]))


def test_a_crowded_frame_is_tracked_as_a_sparse_one_is(monkeypatch):
    found = carelessly_detected(motorway(1.25, 16))
    expected = tracked(found, fps=1.25)
    monkeypatch.setattr(assignment, "LARGEST_DENSE", 0)
    monkeypatch.setattr(assignment, "PAIRS_AT_ONCE", 10)
    assert score_tracks(tracked(found, fps=1.25), expected, 0.1).idf1 > 0.999


@given(st.dictionaries(st.tuples(st.integers(0, 9), st.integers(0, 9)), st.integers(-3, 9), max_size=25))
def test_sparse_assignment_gains_as_much_as_a_dense_one(pairs):
    (rows, columns), gains = (
        np.array(list(pairs), int).reshape(-1, 2).T,
        np.array(list(pairs.values()), float),
    )
    matrix = np.zeros((10, 10))
    matrix[rows, columns] = gains.clip(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assignment, "LARGEST_DENSE", 0)
        patch.setattr(assignment, "PAIRS_AT_ONCE", 3)
        chosen = assignment.assign(rows, columns, gains)
    assert len(set(rows[chosen])) == len(set(columns[chosen])) == len(chosen)
    assert gains[chosen].sum() == matrix[linear_sum_assignment(matrix, maximize=True)].sum()


@pytest.mark.parametrize("seed", range(4))
def test_track_scores_agree_with_motmetrics(seed):
    rng, truth = np.random.default_rng(seed), motorway(2, 8, seed)
    found = truth[rng.random(len(truth)) > 0.2]
    found = PointTable.of(
        found.frame, found.xy + rng.normal(0, 2, found.xy.shape), ids=found.ids * 9 + found.frame // 6
    )
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for a, b in ((truth.in_frame(n), found.in_frame(n)) for n in range(1, 17)):
        accumulator.update(a.ids, b.ids, np.sqrt(motmetrics.distances.norm2squared_matrix(a.xy, b.xy, 25)))
    names = ["idf1", "mota", "num_switches"]
    theirs = motmetrics.metrics.create().compute(accumulator, metrics=names).iloc[0]
    assert list(score_tracks(found, truth, 5).metrics().values()) == pytest.approx(theirs.tolist())


def test_tracks_from_footage_are_in_each_frames_pixels_and_on_the_first_ones_ground(cli, tmp_path):
    ground, frames = texture(420, 200), []
    for n in range(12):
        scene = ground.copy()
        scene[99:102, 148 + 9 * n : 153 + 9 * n] = 255
        frames.append(scene[n : n + 160, 14 * n : 14 * n + 240])
    flight = write_frames(tmp_path / "flight", frames)
    cli("track", flight, "--gsd=0.8", "--fps=2", "--out", tmp_path / "a.csv", "--video", tmp_path / "a.mp4")
    names = ("id", "x", "y", "ground_x", "ground_y", "time")
    rows = rows_of(tmp_path / "a.csv")
    expected = [[1, 150 - 5 * n, 100 - n, 150 + 9 * n, 100, n / 2] for n in range(12)]
    np.testing.assert_allclose([[float(row[name]) for name in names] for row in rows], expected, atol=0.9)
    assert [float(row["speed_kmh"]) for row in rows] == pytest.approx([9 * 0.8 * 2 * 3.6] * 12, rel=0.1)
    assert len(open_sequence(tmp_path / "a.mp4")) == 12


def test_the_command_the_stream_and_given_detections_agree(cli, flight, tmp_path):
    cli("track", flight, "--threshold=0.25", "--out", tmp_path / "tracks.csv")
    written, tracker = read_points(tmp_path / "tracks.csv"), Tracker.load(gsd=0.8, fps=1.5, threshold=0.25)
    streamed = as_table([*itertools.chain(*map(tracker.push, read_frames(flight))), *tracker.flush()])
    # A stream's poses are not yet final, which may tip a close call.
    assert score_tracks(streamed, written, 0.1).idf1 > 0.95
    figures = json.loads(
        cli("evaluate", tmp_path / "tracks.csv", "--truth", flight / "truth.csv", "--json").out
    )
    assert figures["moving_idf1"] > 0.75
    cli(
        "detect",
        flight,
        "--threshold=0.25",
        "--out",
        tmp_path / "found.txt",
        "--video",
        tmp_path / "found.mp4",
    )
    cli("track", flight, "--detections", tmp_path / "found.txt", "--out", tmp_path / "again.csv")
    assert score_tracks(read_points(tmp_path / "again.csv"), written, 1).idf1 > 0.93


def test_looks_end_the_wait_of_a_vehicle_that_has_gone(cli, tmp_path):
    xs, frames = [*(100 - (np.arange(10) - 10.0) ** 2 / 2), *[np.nan] * 49, 0], []
    for n, x in enumerate(np.nan_to_num(xs, nan=100).astype(int)):
        frames.append(texture(160, 120))
        frames[-1][58:62, x - 3 : x + 4] |= np.uint8(255 * (n < 30))
    words = (
        write_frames(tmp_path / "flight", frames),
        "--gsd=0.7",
        "--fps=2",
        "--stationary",
        "--out",
        tmp_path / "a.csv",
    )
    found = write_table(tmp_path / "found.csv", one_vehicle(xs, y=60))
    last = []
    for option in ([], ["--appearance"]):
        cli("track", *words, "--detections", found, *option)
        last.append(read_points(tmp_path / "a.csv").frame[-1])
    assert last[0] == 60 and 20 <= last[1] <= 31


def test_detections_made_with_a_stride_are_tracked_at_that_stride(cli, tmp_path):
    found = write_table(
        tmp_path / "found.csv", one_vehicle([n if n % 15 == 0 else np.nan for n in range(150)])
    )
    cli("track", "--detections", found, "--gsd=0.5", "--fps=30", "--out", tmp_path / "a.csv")
    assert {(row["id"], row["speed_kmh"], row["filled"]) for row in rows_of(tmp_path / "a.csv")} == {
        ("1", "54.00", "0")
    }


def test_no_detections_give_an_empty_table_and_the_input_is_not_overwritten(cli, refused, tmp_path):
    (found := tmp_path / "found.csv").write_text("frame,x,y\n")
    cli("track", "--detections", found, "--out", tmp_path / "a.csv")
    assert (
        (tmp_path / "a.csv")
        .read_text()
        .startswith("frame,id,x,y,score,time,ground_x,ground_y,speed_px_per_frame,")
    )
    assert "would be overwritten" in refused("track", "--detections", found, "--out", found)
    assert "give footage, or --detections" in refused("track", "--out", tmp_path / "a.csv")
