from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import edit_rows, hovering, line_at, view, write_survey

from footage import rows_of
from traffic import carelessly_detected, motorway, write_table
from wamitrack.counting.crossings import find_crossings
from wamitrack.counting.places import Line
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import ground_path, write_ground
from wamitrack.data.results.tracks import Tracks, write_tracks

UPRIGHT = Line(np.array([[0.0, -10], [0, 10]]))


def trajectories(*paths):
    frames, ids = np.array(
        [(n + 1, vehicle) for vehicle, path in enumerate(paths) for n in range(len(path))]
    ).T
    return PointTable.of(frames, np.concatenate(paths).astype(float), ids=ids)


def crossed(*paths, line=UPRIGHT):
    crossings = find_crossings(Trajectories.of(trajectories(*paths), Resolution.of(1, 1)), line)
    return [line.directions[way] for way in crossings.direction]


@pytest.mark.parametrize(
    ("xs", "y", "expected"),
    [
        ([-20, 20], 0, ["right"]),
        ([20, 0, -20], 9, ["left"]),
        ([-20, 20], 11, []),
        ([-20, -1, 1, -1, 2, -0.5, 1, 20], 0, ["right"]),
        ([-20, -1, 1, -1, 1, -20], 0, []),
        ([-20, 20, -20], 0, ["right", "left"]),
        ([-9, 1, -1, 1], 0, ["right"]),
        ([-0.3, 0.2, -0.1, 0.3], 0, []),
    ],
)
def test_a_vehicle_counts_once_for_each_real_crossing(xs, y, expected):
    assert crossed([(x, y) for x in xs]) == expected


def test_towards_the_top_of_the_frame_is_up():
    level = Line(np.array([[-10.0, 0], [10, 0]]))
    assert crossed([(0, 20), (0, -20), (0, 20)], line=level) == ["up", "down"]


def test_one_vehicles_end_and_the_next_ones_start_are_no_crossing():
    assert crossed([(-30, 0), (-20, 0)], [(20, 0), (30, 0)], [(-5, 0)]) == []


@given(
    st.lists(
        st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=1, max_size=8),
        min_size=1,
        max_size=3,
    )
)
def test_net_crossings_equal_the_change_of_side_whichever_way_the_line_is_drawn(paths):
    paths = [np.array(path) * (6, 1) + (3, 0.5) for path in paths]
    ways = crossed(*paths)
    assert ways.count("right") - ways.count("left") == sum(
        int(path[-1, 0] > 0) - int(path[0, 0] > 0) for path in paths
    )
    assert crossed(*paths, line=Line(UPRIGHT.points[::-1])) == ways


def test_counts_from_tracked_detections_match_those_of_the_true_tracks(cli, tmp_path):
    truth, hints = motorway(2, 30), ("--gsd=1", "--fps=2")
    found = write_table(tmp_path / "found.csv", carelessly_detected(truth))
    cli("track", "--detections", found, *hints, "--out", tmp_path / "tracks.json")
    lines = "--line", "100,0,100,90", "--line", "300,0,300,90", "--interval=15"
    cli("count", tmp_path / "tracks.json", *lines, "--out", tmp_path / "ours.csv")
    cli("count", write_table(tmp_path / "truth.csv", truth), *lines, *hints, "--out", tmp_path / "true.csv")
    for name, columns in (
        ("", ("line", "start_s", "count", "mean_speed_kmh")),
        ("-turns", ("from_line", "count")),
    ):
        ours, true = (
            np.array(
                [
                    [float(row[column]) for column in columns]
                    for row in rows_of(tmp_path / f"{source}{name}.csv")
                ]
            )
            for source in ("ours", "true")
        )
        assert true[:, columns.index("count")].min() > 5
        np.testing.assert_allclose(ours, true, atol=3)


def test_turns_go_from_each_line_to_the_next_and_nothing_is_guessed(cli, tmp_path):
    west, north, east = (-30, 0), (0, -30), (30, 0)
    table = trajectories(
        [west, (0, 0), north], [west, (0, 0), north], [west, (0, 0), east], [east, (0, 0), west]
    )
    lines = "--line", "-15,-5,-15,5", "--line", "-5,-15,5,-15", "--line", "15,-5,15,5"
    cli("count", write_table(tmp_path / "a.csv", table), *lines, "--out", tmp_path / "counts.csv")
    turns = {
        (row["from_line"], row["to_line"]): row["count"] for row in rows_of(tmp_path / "counts-turns.csv")
    }
    assert {pair: count for pair, count in turns.items() if count != "0"} == {
        ("1", "2"): "2",
        ("1", "3"): "1",
        ("3", "1"): "1",
    }
    assert list(rows_of(tmp_path / "counts.csv")[0]) == [
        "line",
        "direction",
        "start_frame",
        "end_frame",
        "count",
        "mean_speed_px_per_frame",
    ]


def test_options_win_over_the_file_and_a_foreign_time_is_passed_over(cli, tmp_path):
    def speed(tracks, *options):
        cli("count", tracks, "--line=45,0,45,50", "--out", tmp_path / "counts.csv", *options)
        return float(max(row["mean_speed_kmh"] for row in rows_of(tmp_path / "counts.csv")))

    lines = [f"{n + 1},7,{10 * n},20,12:00:{n:02d}\n" for n in range(10)]
    (foreign := tmp_path / "foreign.csv").write_text("frame,id,x,y,time\n" + "".join(lines))
    cli("track", "--detections", foreign, "--gsd=0.5", "--fps=2", "--out", ours := tmp_path / "ours.csv")
    assert [
        speed(foreign, "--gsd=0.5", "--fps=2"),
        speed(ours),
        speed(ours, "--gsd=1"),
        speed(ours, "--fps=1"),
    ] == [36, 36, 72, 18]


def test_count_refuses_what_it_cannot_count(refused, tmp_path):
    (found := tmp_path / "found.csv").write_text("frame,x,y\n1,2,3\n")
    out = "--out", tmp_path / "counts.csv"
    assert "has no ids" in refused("count", found, "--line=0,0,5,5", *out)
    assert "two ends must be different" in refused("count", found, "--line=5,5,5,5", *out)
    assert "would be overwritten" in refused("count", found, "--line=0,0,5,5", "--out", found)


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_a_tracks_files_own_columns_stay_with_their_rows(tmp_path, suffix):
    def in_frame(frame):
        zero, one = np.zeros(1), np.ones(1)
        return Tracks(
            frame,
            None,
            one,
            np.zeros((1, 2)),
            one,
            np.array([[10.0 * frame, 5]]),
            frame * one,
            zero,
            zero,
            one,
        )

    write_tracks(map(in_frame, (3, 1, 2)), path := tmp_path / f"tracks{suffix}", Ground.still(Resolution()))
    ground_path(path).unlink()
    found = Trajectories.of(TracksFile.read(path), Resolution())
    assert (found.xy[:, 0].tolist(), found.speed.tolist()) == ([10, 20, 30], [1, 2, 3])
    assert (found.time.tolist(), found.time_unit) == ([1, 2, 3], "frame")


@pytest.fixture
def count(cli, tmp_path):
    """Run `count`; return its rows, their total, their mean speeds and what it said."""

    def run(tracks, *options):
        said = cli("count", tracks, "--out", tmp_path / "counts.csv", *options).err
        rows = rows_of(tmp_path / "counts.csv")
        speeds = {float(speed) for row in rows if (speed := list(row.values())[5])}
        return SimpleNamespace(
            rows=rows, total=sum(int(row["count"]) for row in rows), speeds=speeds, said=said
        )

    return run


ACROSS = "--line=121,-50,121,250"
FLIGHTS = {
    "hovering": hovering(20),
    "climbing": [view(zoom=3 ** max(1 - n / 5, 0)) for n in range(30)],
    "tilted": [view(y=-8 * n, tilt=35) for n in range(40)],
    "tilted and far": [view(y=-20 * n, tilt=20) for n in range(100)],
}


@pytest.mark.parametrize("flight", FLIGHTS)
@pytest.mark.parametrize("has_ground_file", [True, False])
def test_the_scale_and_rate_that_tracks_were_made_at_change_nothing(count, tmp_path, flight, has_ground_file):
    tracks = write_survey(tmp_path / "tracks.csv", FLIGHTS[flight])
    if not has_ground_file:
        ground_path(tracks).unlink()
    plain = count(tracks, ACROSS)
    assert plain.speeds == {36}
    assert count(tracks, ACROSS, "--gsd=0.5", "--fps=2").rows == plain.rows
    coarser = count(tracks, ACROSS, "--gsd=1")
    if "tilted" in flight and not has_ground_file:
        assert coarser.speeds == {36}
        assert "its speeds are kept" in coarser.said
    else:
        assert coarser.speeds == {72}
    slower = count(tracks, ACROSS, "--fps=1", "--interval=1000")
    assert (slower.speeds, float(slower.rows[0]["end_s"])) == ({18}, len(FLIGHTS[flight]) - 1)


def test_a_rows_own_speed_is_believed_over_its_places(count, tmp_path):
    tracks = edit_rows(write_survey(tmp_path / "a.csv", hovering(20)), lambda row: row | {"speed_kmh": 90})
    assert count(tracks, ACROSS).speeds == count(tracks, ACROSS, "--gsd=0.5").speeds == {90}


@pytest.mark.parametrize(
    ("unit", "options", "column", "speed"),
    [
        ("px_per_frame", [], "px_per_frame", 7),
        ("px_per_frame", ["--fps=2"], "px_per_s", 14),
        ("px_per_frame", ["--gsd=2"], "m_per_frame", 14),
        ("px_per_frame", ["--gsd=2", "--fps=10"], "kmh", 504),
        ("m_per_frame", ["--fps=10"], "kmh", 252),
        ("px_per_s", ["--gsd=0.5"], "kmh", 12.6),
        ("kmh", ["--gsd=3", "--fps=5"], "kmh", 7),
    ],
)
def test_a_scale_or_a_rate_completes_a_files_unit(count, tmp_path, unit, options, column, speed):
    (tracks := tmp_path / "a.csv").write_text(f"frame,id,x,y,speed_{unit}\n1,1,100,9,7\n2,1,140,9,7\n")
    counted = count(tracks, ACROSS, *options)
    assert (list(counted.rows[0])[-1], counted.speeds) == (f"mean_speed_{column}", {speed})


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_a_rate_does_not_override_times_that_vary(count, tmp_path, has_ground_file):
    seconds = np.r_[np.arange(30) / 30, 1 + np.arange(40) / 4]
    tracks = write_survey(tmp_path / "tracks.csv", [view()] * 70, seconds=seconds)
    if not has_ground_file:
        ground_path(tracks).unlink()
    counted = count(tracks, ACROSS, "--fps=30")
    assert counted.rows == count(tracks, ACROSS).rows
    assert (counted.speeds, counted.rows[0]["end_s"]) == ({36}, "10.75")
    assert "frame rate varies" in counted.said


def test_times_rounded_to_milliseconds_do_not_vary(count, tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", [view()] * 200, seconds=np.arange(200) / 120)
    ground_path(tracks).unlink()
    assert count(tracks, ACROSS, "--fps=120").speeds == {36}
    assert list(count(tracks, ACROSS, "--fps=60").speeds) == [pytest.approx(18, abs=0.02)]


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_a_line_counts_only_in_its_segment(count, tmp_path, has_ground_file):
    views = hovering(40)
    tracks = write_survey(tmp_path / "tracks.csv", views, [1] * 10 + [2] * 30)
    if not has_ground_file:
        ground_path(tracks).unlink()
    first, second = count(tracks, ACROSS), count(tracks, f"{ACROSS},segment=2")
    assert "1 more segment with no line" in first.said
    assert first.total == count(write_survey(tmp_path / "before.csv", views[:10]), ACROSS).total
    after = write_survey(tmp_path / "after.csv", views[10:], seconds=np.arange(10, 40) / 2)
    assert second.total == count(after, ACROSS).total > first.total > 0


def test_a_line_that_has_no_place_is_refused(refused, tmp_path):
    tracks, out = write_survey(tmp_path / "tracks.csv", FLIGHTS["tilted"]), f"--out={tmp_path / 'a.csv'}"
    assert "no segment after 1" in refused("count", tracks, f"{ACROSS},segment=2", out)
    assert "segments count from 1" in refused("count", tracks, f"{ACROSS},segment=0", out)
    assert "frame 99 has no place" in refused("count", tracks, f"{ACROSS},frame=99", out)
    assert "above the horizon" in refused("count", tracks, "--line=0,0,0,-900", out)
    ground_path(tracks).unlink()
    assert "needs the ground file" in refused("count", tracks, f"{ACROSS},frame=3", out)


def test_a_line_behind_the_first_camera_is_given_in_a_later_frame(count, tmp_path):
    views = [view(y=20 * min(n, 40), tilt=35) for n in range(58)]
    tracks = write_survey(tmp_path / "tracks.csv", views)
    assert rows_of(tracks)[-1]["ground_x"] == ""
    counted = count(tracks, f"--line={line_at(views[-1], (1, 800), (1, 820))},frame=58")
    # Its road comes into view 10.5 s before the end, and a car passes every 4.5 s.
    assert (counted.total, counted.speeds) == (2, {36})


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_hysteresis_is_in_metres_far_from_where_a_tilted_camera_began(count, tmp_path, has_ground_file):
    def cars(seconds, _):
        """One drives 10 m over the line. Another drives 1 m past it, and back."""
        if seconds < 1:
            return [], np.empty((0, 2))
        ys = (
            np.interp(seconds, [1, 2], [-1990, -2010]),
            np.interp(seconds, [1, 1.5, 2], [-1992, -2002, -1992]),
        )
        return [1, 2], np.column_stack([(0, 20), ys])

    views = [view(tilt=35)] * 2 + [view(y=-2000, tilt=35)] * 3
    tracks = write_survey(tmp_path / "tracks.csv", views, cars=cars)
    if not has_ground_file:
        ground_path(tracks).unlink()
    counted = count(tracks, f"--line={line_at(views[0], (-50, -2000), (50, -2000))}")
    assert [(row["direction"], row["count"]) for row in counted.rows] == [("up", "1"), ("down", "0")]


def test_empty_cells_cost_only_themselves(count, tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", hovering(40))
    ground_path(tracks).unlink()
    whole = count(tracks, ACROSS)

    def blanked(row):
        row |= {"speed_kmh": "" if int(row["id"]) % 2 or row["frame"] == "9" else 50}
        return row | ({"ground_x": "", "ground_y": "", "time": ""} if int(row["frame"]) % 5 == 3 else {})

    counted = count(edit_rows(tracks, blanked), ACROSS)
    assert (counted.total, counted.speeds) == (whole.total, {50})
    assert "no place on the ground" in counted.said
    counted = count(edit_rows(tracks, lambda row: row | {"speed_kmh": ""}), ACROSS, "--gsd=1")
    assert (counted.total, counted.speeds) == (whole.total, set())


def test_mots_rows_get_their_ground_and_their_units_from_the_ground_file(count, tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", FLIGHTS["tilted"])
    boxes = (f"{row['frame']},{row['id']},{row['x']},{row['y']},3,3,1,-1,-1,-1\n" for row in rows_of(tracks))
    (mot := tmp_path / "tracks.txt").write_text("".join(boxes))
    ground_path(mot).write_bytes(ground_path(tracks).read_bytes())
    counted = count(mot, ACROSS)
    assert counted.total == count(tracks, ACROSS).total
    assert list(counted.speeds) == pytest.approx([36] * len(counted.speeds), abs=0.1)


@pytest.mark.parametrize("writes_filled_rows", [True, False])
@pytest.mark.parametrize(
    ("fps", "kmh", "hidden_seconds", "hidden_metres", "total"),
    [
        pytest.param(2, 14, 87, 14, 0, id="a garage"),
        pytest.param(30, 48, 1.3, 17, 1, id="behind a bus"),
        pytest.param(30, 48, 3, 12, 1, id="braking unseen"),
        pytest.param(0.5, 48, 8, 40, 1, id="three slow frames"),
        pytest.param(2, 14, 60, 5, 1, id="a red light"),
        pytest.param(10, 50, 8, 105, 1, id="under a bridge"),
        pytest.param(10, 20, 8, 300, 0, id="an id used again"),
    ],
)
def test_a_gap_has_a_crossing_only_if_the_vehicle_is_surely_the_same(
    count, tmp_path, writes_filled_rows, fps, kmh, hidden_seconds, hidden_metres, total
):
    driven = hidden_metres / 2 + np.arange(10) * kmh / 3.6 / fps
    guessed = np.linspace(-hidden_metres / 2, hidden_metres / 2, round(hidden_seconds * fps) + 1)[1:-1]
    rows = [*((-x, 0) for x in driven[::-1]), *((x, 1) for x in guessed), *((x, 0) for x in driven)]
    lines = [
        f"{n},1,{x},0,{filled}\n" for n, (x, filled) in enumerate(rows, 1) if writes_filled_rows or not filled
    ]
    (tracks := tmp_path / "tracks.csv").write_text("frame,id,x,y,filled\n" + "".join(lines))
    counted = count(tracks, "--line=0.1,-9,0.1,9", "--gsd=1", f"--fps={fps}")
    assert counted.total == total
    assert ("may have changed are left out (1 of them)" in counted.said) == (not total)


def test_frames_that_could_not_be_registered_cross_no_line_unless_they_are_few(cli, tmp_path):
    """The camera flies on from the line, and the frames that it loses are left where it last was."""
    views = [view(8.0 * n) for n in range(40)]
    tracks = write_survey(tmp_path / "tracks.csv", views)
    ground, line = TracksFile.read(tracks).ground, line_at(views[0], (0, -90), (0, 90))

    def count(lost):
        registered = ~np.isin(ground.frames, lost)
        last = np.maximum.accumulate(np.where(registered, np.arange(40), 0))
        write_ground(tracks, replace(ground, registered=registered, to_plane=ground.to_plane[last]))
        said = cli("count", tracks, "--line", line, "--out", tmp_path / "counts.csv").err
        assert ("no place on the ground" in said) == bool(lost) and "is not used" not in said
        return sum(int(row["count"]) for row in rows_of(tmp_path / "counts.csv"))

    whole = count([])
    assert count([4, 5, 6]) == whole > 3
    edit_rows(tracks, lambda row: row | {"ground_x": "", "ground_y": ""} if int(row["frame"]) > 17 else row)
    assert count(list(range(18, 41))) == whole
