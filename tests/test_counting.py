import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import rows_of
from traffic import carelessly_detected, motorway, write_table
from wamitrack.counting.crossings import find_crossings
from wamitrack.counting.lines import Line
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.tracks import Tracks, write_tracks

UPRIGHT = Line(np.array([0.0, -10]), np.array([0.0, 10]))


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
    level = Line(np.array([-10.0, 0]), np.array([10.0, 0]))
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
    assert crossed(*paths, line=Line(UPRIGHT.end, UPRIGHT.start)) == ways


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

    write_tracks(map(in_frame, (3, 1, 2)), "px_per_frame", path := tmp_path / f"tracks{suffix}", None, None)
    found = Trajectories.of(TracksFile.read(path), Resolution())
    assert (found.xy[:, 0].tolist(), found.speed.tolist()) == ([10, 20, 30], [1, 2, 3])
    assert (found.time.tolist(), found.time_unit) == ([1, 2, 3], "frame")
