"""Boxes and classes through tracking: steady sizes, one id for a bus, standing vehicles, and every format."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import rows_of, texture
from traffic import one_vehicle, tracked
from wamitrack import Detections, InputError, Tracker
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import read_points
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import as_table, write_detections
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.shaped import size_fields
from wamitrack.geometry.oriented_boxes import long_side_first, upright_extent
from wamitrack.geometry.pixels import Window, transform
from wamitrack.io.journal import JobFolder, Journal
from wamitrack.tracking.classes import by_length, usual_car
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker
from wamitrack.tracking.projection import Projection

FPS = 5
VIEW = Window(0, 0, 1000, 600)


def boxed(number, *vehicles, **fields):
    """Each vehicle is x, y, length, width and angle, in pixels of 0.1 m."""
    rows = np.reshape(vehicles, (-1, 5)).astype(float)
    ones = np.ones(len(rows))
    return Detections(number, rows[:, :2], ones, ones > 0, **size_fields(rows[:, 2:]), **fields)


def linked(frames, poses=None, searched=None):
    linker = Linker(Resolution.of(0.1, FPS), TrackerConfig(), stationary=True)
    poses = poses or [None] * len(frames)
    results = [linker.add(found, None, pose, searched) for found, pose in zip(frames, poses, strict=True)]
    return [tracks for finished in [*results, linker.flush()] for tracks in finished]


def pushed(frames, **options):
    """`frames` holds the arguments of each call."""
    tracker = Tracker(0.1, FPS, **options)
    return [tracks for frame in frames for tracks in tracker.push_boxes(*frame)] + tracker.flush()


def column(results, name):
    return np.concatenate([getattr(tracks, name) for tracks in results])


@pytest.fixture
def street(tmp_path):
    """A bus, a car that is once called a truck, a parked car and a person."""
    lines = ["frame,left,top,width,height,class"]
    for n in range(1, 16):
        lines += [
            f'{n},{24 * n},140,120,25,"=banana, 100%"',
            f"{n},{30 * n},100,45,18,{'truck' if n == 1 else 'car'}",
            f"{n},150,40,18,45,car",
            f"{n},{280 + 3 * n},200,6,6,person",
        ]
    (path := tmp_path / "found.csv").write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".json"])
def test_anyones_boxes_and_classes_reach_every_format(cli, street, tmp_path, suffix):
    out = tmp_path / f"tracks{suffix}"
    said = cli("track", "--detections", street, "--gsd=0.1", f"--fps={FPS}", "--stationary", "--out", out).err
    assert "15 person" in said and "3 vehicles (2 car, 1 =banana, 100%)" in said
    tracks = read_points(out)
    np.testing.assert_allclose(tracks.boxes, read_points(street).boxes, atol=0.01)
    assert tracks.ids.tolist() == [1, 2, 3] * 15
    if suffix == ".csv":
        assert {(row["class"], row["length"], row["width"], row["moving"]) for row in rows_of(out)} == {
            ("'=banana, 100%", "120.0", "25.0", "1"),
            ("car", "45.0", "18.0", "1"),
            ("car", "45.0", "18.0", "0"),
        }
    if suffix == ".json":
        assert [kind["name"] for kind in json.loads(out.read_text())["categories"]] == [
            "=banana, 100%",
            "car",
        ]
        assert tracks.classes.tolist() == ["=banana, 100%", "car", "car"] * 15


@pytest.mark.parametrize("suffix", [".txt", ".json"])
def test_a_detection_is_written_as_the_box_around_it_or_else_as_a_car_sized_square(tmp_path, suffix):
    found = boxed(1, (99.5, 99.5, 50, 10, np.degrees(np.arctan2(3, 4))), (9.5, 9.5, *[np.nan] * 3))
    write_detections([found], out := tmp_path / f"found{suffix}", Resolution.of(0.5))
    if suffix == ".txt":
        boxes = np.loadtxt(out, delimiter=",")[:, 2:6] - (1, 1, 0, 0)
    else:
        boxes = [each["bbox"] for each in json.loads(out.read_text())["annotations"]]
    np.testing.assert_allclose(boxes, [[81, 77, 38, 46], [5.5, 5.5, 9, 9]])


def test_cars_whose_measured_lengths_scatter_widely_are_not_heavy():
    assert by_length(np.array([*np.linspace(2.8, 6.2, 30), 12]), 4.5).tolist() == ["car"] * 30 + ["heavy"]


def test_scatter_is_seen_where_most_short_cars_are_near_the_usual_one():
    lengths = np.array([*np.linspace(4.3, 4.5, 8), 2.9, 3, 3.3, *np.linspace(5, 6.1, 19), 12])
    assert by_length(lengths, 4.5).tolist() == ["car"] * 30 + ["heavy"]


@pytest.mark.parametrize(("cars", "lorries", "shortest"), [(40, 20, 6), (30, 30, 6.5), (30, 30, 7)])
def test_lorries_are_heavy_where_they_are_much_of_the_traffic(cars, lorries, shortest):
    lengths = np.array([*np.linspace(3.9, 4.9, cars), *np.linspace(shortest, 8, lorries)])
    classes = by_length(lengths, usual_car(lengths, np.full(60, 2.0), 1))
    assert classes.tolist() == ["car"] * cars + ["heavy"] * lorries


def test_a_parked_car_that_is_lost_does_not_become_one_that_sets_off_two_lanes_away():
    frames = [boxed(n, (300, 300, 45, 18, 90)) for n in range(1, 21)] + [boxed(n) for n in range(21, 31)]
    frames += [boxed(n, (300 + 8 * (n - 30), 370, 45, 18, 90)) for n in range(31, 51)]
    assert column(linked(frames, searched=VIEW), "ids").tolist() == [1] * 20 + [2] * 20


def test_a_standing_bus_keeps_its_id_when_its_detection_shifts_along_it():
    frames = [boxed(n, (500 + 22 * (n > 15), 300, 110, 25, 90)) for n in range(1, 31)]
    assert set(column(linked(frames), "ids")) == {1}


def test_a_scale_that_makes_cars_far_too_large_is_pointed_out(cli, street, tmp_path):
    words = "track", "--detections", street, f"--fps={FPS}", "--stationary", "--out", tmp_path / "tracks.csv"
    assert "the scale is nearer 0.1" in cli(*words, "--gsd=0.25").err
    assert "the scale is nearer" not in cli(*words, "--gsd=0.1").err


def test_a_journal_keeps_sizes_and_classes(tmp_path):
    found = boxed(3, (1, 2, 50, 10, 30), (5, 6, *[np.nan] * 3), classes=["公交", ""], oriented=False)
    with JobFolder(tmp_path / "job", {}) as folder:
        folder.make()
        journal = Journal(folder, "found")
        journal.append(found.to_record())
        journal.complete()
        (again,) = map(Detections.from_record, Journal(folder, "found"))
    np.testing.assert_equal(vars(again), vars(found))


def test_a_size_is_not_that_of_the_boxes_that_the_frames_edge_cuts_off():
    fronts = np.minimum(15 + 6 * np.arange(20), 126)
    frames = [
        boxed(n + 1, ((max(x - 120, 0) + x) / 2, 300, min(x, 120), 25, 90)) for n, x in enumerate(fronts)
    ]
    frames += [boxed(n + 21, (78 + 6 * n, 300, 120, 25, 90)) for n in range(3)]
    results = linked(frames, searched=VIEW)
    assert column(results, "ids").tolist() == [1] * 23
    assert column(results, "length") == pytest.approx(120) and results[5].box_length == pytest.approx(45)


@pytest.mark.parametrize("way", [1, -1])
def test_a_vehicle_whose_middle_is_out_of_view_is_not_placed_on_the_edge(way):
    xs = (20 * np.arange(-2, 12) + 8)[::way]
    results = linked([boxed(n, (max(x, 1), 300, 45, 18, 90)) for n, x in enumerate(xs, 1)], searched=VIEW)
    np.testing.assert_allclose(column(results, "xy")[:, 0], xs[xs > 0], atol=0.01)


def test_a_vehicle_does_not_seem_to_slow_down_as_the_edge_cuts_it_off():
    ends = [np.clip([left, left + 45], 0, VIEW.width) for left in range(-35, VIEW.width, 12)]
    frames = [boxed(n, (x.mean() - 0.5, 300, np.ptp(x), 18, 90)) for n, x in enumerate(ends, 1)]
    np.testing.assert_allclose(column(linked(frames, searched=VIEW), "speed"), 1.2 * FPS * 3.6, rtol=0.05)


@pytest.mark.parametrize(("last_x", "last_frame"), [(900, 32), (985, 31)])
def test_skipped_frames_carry_a_track_past_its_last_detection_unless_that_is_at_the_edge(last_x, last_frame):
    frames = [
        boxed(n, (last_x + 4 * (n - 31), 300, 45, 18, 90)) if n % 3 == 1 else Detections.skipped(n)
        for n in range(1, 33)
    ]
    assert max(tracks.frame for tracks in linked(frames, searched=VIEW) if len(tracks)) == last_frame


def test_a_size_holds_as_the_camera_climbs_and_turns_and_a_missed_box_turns_with_it():
    frames, poses, expected = [], [], []
    for n in range(1, 21):
        zoom, sin, cos = 1 + n / 10, np.sin(np.radians(3 * n)), np.cos(np.radians(3 * n))
        to_plane = np.array([[cos * zoom, -sin * zoom, 0], [sin * zoom, cos * zoom, 0], [0, 0, 1]])
        expected.append((45 / zoom, 18 / zoom, 90 - 3 * n))
        xy = transform(np.linalg.inv(to_plane), np.array([[20.0 * n, 300]]))[0]
        frames.append(boxed(n, *[(*xy, *expected[-1])] * (n not in (9, 10))))
        poses.append(FramePose(n, to_plane=to_plane))
    results = linked(frames, poses)
    assert column(results, "length") == pytest.approx(45) and column(results, "width") == pytest.approx(18)
    np.testing.assert_allclose(column(results, "sizes"), expected)


@given(st.floats(0, 360), st.sampled_from([(4.5, 1.8), (6.5, 2.2), (12, 2.5)]))
def test_an_upright_box_and_a_heading_give_the_vehicles_length(heading, size):
    extent = upright_extent(np.array([[*size, heading]])) / 0.1
    way = np.array([[np.sin(np.radians(heading)), -np.cos(np.radians(heading))]])
    views = Projection(0.1, None, None).views(np.zeros((1, 2)))
    footprint, fits = views.footprints(long_side_first(extent[:, 0], extent[:, 1], 90), way)
    assert fits.all() and footprint[0, 0] == pytest.approx(size[0], rel=0.15)


def test_under_a_tilted_camera_a_car_that_drives_away_is_no_longer_than_one_that_crosses():
    """At 30° under the horizon, its box holds half its length, and some of its height."""
    views = Projection(
        0.1, FramePose(1, to_plane=np.array([[1, 0, 0], [0, 2, 0], [0, 1e-9, 1]])), None
    ).views(np.zeros((2, 2)))
    footprints, _ = views.footprints(np.array([[45, 17, 90], [30.5, 18, 0]]), np.full((2, 2), np.nan))
    np.testing.assert_allclose(footprints, [[4.5, 1.8]] * 2, rtol=0.06)


@pytest.mark.parametrize("wrong_by", [0.7, 1, 1.8, 2.5])
def test_heavy_is_judged_by_the_usual_car_even_if_the_scale_is_off(wrong_by):
    cars, vans, heavy = [*np.linspace(3.9, 4.9, 30)], [5.0, 5.1], [6.2, 7.5, 12, 16.5]
    lengths = np.array([*cars, *vans, *heavy, np.nan]) / 0.1
    classes = by_length(lengths, usual_car(lengths, np.minimum(0.4 * lengths, 25), 0.1 * wrong_by))
    assert classes.tolist() == ["car"] * 32 + ["heavy"] * 4 + [""]


@pytest.mark.parametrize("metres", [[7], [12, 12], [4.4, *[16] * 20]])
def test_lorries_alone_are_still_heavy(metres):
    assert usual_car(np.array(metres), np.full(len(metres), 2.5), 1) == pytest.approx(4.5)


@pytest.mark.parametrize(("gsd", "classes"), [(0.1, ["heavy", "car"]), (None, ["", ""])])
def test_boxes_without_classes_are_classed_by_length_if_the_scale_is_known(gsd, classes):
    tracker = Tracker(gsd, FPS)
    for n in range(1, 13):
        assert not tracker.push(boxed(n, (8 * n, 100, 120, 25, 90), (9 * n, 200, 45, 18, 90)))
    assert column(tracker.flush(), "classes").tolist() == classes * 12


@pytest.mark.parametrize("extra", [(40, 0, 40, 22), (-45, 3, 30, 22), (1, 1, 118, 24)])
def test_a_bus_that_is_detected_twice_has_one_id_and_its_neighbours_keep_theirs(extra):
    dx, dy, *size = extra
    frames = [
        boxed(
            n,
            (x + dx, 100 + dy, *size, 90),
            (x, 100, 120, 25, 90),
            (x, 130, 45, 18, 90),
            (x - 95, 100, 45, 18, 90),
        )
        for n, x in enumerate(200 + 15 * np.arange(15), 1)
    ]
    assert column(linked(frames), "length") == pytest.approx([120, 45, 45] * 15)


def test_a_car_inside_the_upright_box_of_a_bus_that_lies_aslant_is_a_vehicle():
    frames = [([[100, 100, 202, 202], [150, 108, 194, 152]],)] * 12
    assert column(pushed(frames, stationary=True), "ids").tolist() == [1, 2] * 12


def test_size_tells_which_of_two_vehicles_comes_out_from_under_a_bridge():
    frames = []
    for n in range(1, 41):
        lanes = (100, 130) if n < 15 else (118, 112)  # each is now nearer the other's lane
        vehicles = (20 * n, lanes[0], 45, 18, 90), (20 * n, lanes[1], 110, 25, 90)
        frames.append(boxed(n, *vehicles * (n < 15 or n > 24)))
    table = as_table(linked(frames, searched=VIEW))
    assert len(set(zip(table.ids, table.sizes[:, 0].round(), strict=True))) == 2


@pytest.mark.parametrize("searched", [None, Window(0, 0, 400, 300)])
def test_a_slow_vehicle_that_drove_out_of_the_view_is_not_waited_for(searched):
    frames = [boxed(n, (200, 20, 45, 18, 90), (200, 280, 45, 18, 90)) for n in range(1, 61)]
    for n, x in enumerate(range(250, 370, 6)):
        frames[n] = boxed(n + 1, (200, 20, 45, 18, 90), (200, 280, 45, 18, 90), (x, 150, 45, 18, 90))
    assert np.bincount(column(linked(frames, searched=searched), "ids")).tolist() == [0, 60, 60, 20]


@pytest.mark.parametrize(("fps", "speed"), [(2, 10), (5, 10), (10, 20)])
def test_a_vehicle_that_stops_dead_and_starts_at_full_speed_keeps_its_id(fps, speed):
    seconds = np.arange(0, 14, 1 / fps)
    xs = speed * (np.minimum(seconds, 4) + np.maximum(seconds - 10, 0))
    assert tracked(one_vehicle(xs), fps=fps, stationary=True).ids.tolist() == [1] * len(xs)


@pytest.mark.parametrize(
    ("step", "parked", "rows"), [(8, False, 60), (8, True, 20), (2, True, 60), (0, True, 20)]
)
def test_a_detector_that_sees_parked_cars_has_not_lost_one_because_it_stopped(step, parked, rows):
    other = [(500, 100 + (0 if parked else 6 * n), 45, 18, 0) for n in range(60)]
    frames = [boxed(n + 1, *[(100 + step * n, 300, 45, 18, 90)] * (n < 20), other[n]) for n in range(60)]
    assert (column(linked(frames, searched=VIEW), "xy")[:, 0] < 400).sum() == rows


def test_a_vehicle_does_not_turn_round_onto_one_that_comes_out_where_it_vanished():
    xs = 0.9 * np.r_[np.arange(30), 29 - np.arange(30)]
    assert set(tracked(one_vehicle(xs), fps=10).ids) == {1, 2}


def test_a_track_must_average_the_least_score_that_is_asked_for():
    tracker = Tracker(1, 2, config=TrackerConfig(min_mean_score=0.4))
    for n in range(9):
        tracker.push(
            np.array([[9.0 * n, 10], [9.0 * n, 90]]), np.array([0.2, 0.5] if n % 3 == 0 else [0.8, 0.2])
        )
    assert column(tracker.flush(), "xy")[:, 1].tolist() == [10] * 9


@pytest.mark.parametrize(
    ("step", "scores", "rows"), [(10, [0.35] * 80, 80), (0, [0.35] * 80, 0), (0, [0.2] * 50 + [0.6] * 30, 0)]
)
def test_a_track_that_never_moves_needs_a_higher_score_over_all_its_detections(step, scores, rows):
    config = TrackerConfig(min_mean_score=0.3, min_standing_score=0.4)
    frames = [([[step * n, 0, step * n + 45, 18]], [score]) for n, score in enumerate(scores)]
    assert len(column(pushed(frames, stationary=True, config=config), "ids")) == rows


def test_no_vehicle_waits_in_a_place_that_another_drives_through():
    frames = [boxed(n, *[(300 + 4 * n, 300, 45, 18, 90)] * (n <= 20)) for n in range(1, 41)]
    frames += [boxed(n, (20 * (n - 40), 300, 45, 18, 90)) for n in range(41, 89)]
    table = as_table(linked(frames, searched=VIEW))
    assert table.frame[table.ids == 1].max() <= 59 and (table.ids == 2).sum() == 48


def test_boxes_with_their_images_are_tracked_over_the_ground():
    ground, tracker = texture(260, 120), Tracker(0.5, 2, stationary=True)
    for n in range(8):
        boxes = [[100 - 8 * n, 20, 109 - 8 * n, 24], [50, 70, 59, 74], [5, 5, 6, 6]]
        tracker.push_boxes(boxes, [0.9] * 3, ["car", "van", "person"], image=ground[:, 8 * n : 8 * n + 160])
    with pytest.raises(InputError, match="with every frame"):
        tracker.push_boxes([])
    tracks = tracker.flush()[4]
    assert tracks.classes.tolist() == ["car", "van"] and tracks.speed == pytest.approx([0, 28.8], abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[50, 50, 45, 18]],), "ends before it begins"),
        (([[1, 2, 3, 4, 0.9]],), r"\(n, 4\)"),
        (([[1, 2, 3, np.nan]],), "finite"),
        (([[0.1, 0.2, 0.13, 0.22], [0.9, 0.5, 1.002, 0.6]],), "must be in pixels"),
        (([[1, 2, 3, 4]], None, ["car", "bus"]), "classes must have one value"),
    ],
)
def test_bad_boxes_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Tracker().push_boxes(*arguments)


@pytest.mark.parametrize("text", ["frame,x,y\n1,0.3,0.9", "frame,left,top,width,height\n1,0.3,0.9,0.02,0.01"])
def test_a_file_of_shares_of_the_frame_is_refused(refused, tmp_path, text):
    (path := tmp_path / "found.csv").write_text(text)
    said = refused("track", "--detections", path, "--out", tmp_path / "tracks.csv")
    assert "found.csv" in said and "must be in pixels" in said


@pytest.mark.parametrize("first", [[], ["--stationary"]])
def test_linking_tracks_again_does_not_hide_that_they_lack_standing_vehicles(cli, tmp_path, flight, first):
    tracks, again = tmp_path / "tracks.csv", tmp_path / "again.csv"
    cli("track", flight, *first, "--out", tracks)
    for footage in ([], [flight]):
        cli("track", *footage, "--detections", tracks, "--stationary", "--out", again)
        assert TracksFile.read(again).ground.stationary is bool(first)


def test_a_linker_with_boxes_and_classes_goes_on_from_its_state():
    frames = [
        boxed(n, (9 * n, 100, 45 + n % 3, 18, 90), classes=["van" if n > 30 else "car"]) for n in range(1, 71)
    ]
    linker, results = Linker(Resolution.of(0.1, FPS), TrackerConfig(), True), []
    for found in frames:
        if found.frame % 16 == 0:
            state, linker = linker.state(), Linker(linker.resolution, TrackerConfig(), True)
            linker.restore(state)
        results += linker.add(found)
    np.testing.assert_equal(list(map(vars, results + linker.flush())), list(map(vars, linked(frames))))


@pytest.mark.parametrize(("first_x", "first_frame"), [(10, 3), (100, 1)])
def test_a_track_does_not_begin_on_faint_boxes_that_the_edge_cuts(first_x, first_frame):
    linker, results = Linker(Resolution.of(0.1, FPS), TrackerConfig(min_mean_score=0.3), False), []
    for n in range(1, 21):
        found = boxed(n, (first_x + 10 * (n - 1), 300, 45, 18, 90))
        results += linker.add(replace(found, score=np.array([0.2 if n < 3 else 0.9])), None, None, VIEW)
    assert min(tracks.frame for tracks in results + linker.flush() if len(tracks)) == first_frame
