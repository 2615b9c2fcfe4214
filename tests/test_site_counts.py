"""Counting at a site: its file, classes, movements, clock times, zones and the workbook."""

import json
from dataclasses import replace
from datetime import datetime, time

import cv2
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import GSD, edit_rows, hovering, view, write_survey

from footage import rows_of
from wamitrack import count_traffic
from wamitrack.counting.places import Zone
from wamitrack.counting.site import Site
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.results.ground_file import ground_path, write_ground
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import transform


def upright(x, **more):
    return {"points": [[x, -50], [x, 50]], **more}


def box(left, top, right, bottom, **more):
    return {"points": [[left, top], [right, top], [right, bottom], [left, bottom]], **more}


def along_x(xs, y=0, first=1, **columns):
    """Return a vehicle's rows. Where its x is NaN, it has none."""
    return [{"frame": n, "x": x, "y": y, **columns} for n, x in enumerate(xs, first) if not np.isnan(x)]


def write_vehicles(path, *vehicles):
    rows = [{"id": number, **row} for number, each in enumerate(vehicles, 1) for row in each]
    path.write_text("".join(",".join(map(str, cells)) + "\n" for cells in [rows[0], *map(dict.values, rows)]))
    return path


@pytest.fixture
def survey(tmp_path):
    """Count vehicles at a metre a pixel and a frame a second."""

    def run(vehicles, lines=(), zones=(), **options):
        tracks = write_vehicles(tmp_path / "tracks.csv", *vehicles)
        return count_traffic(tracks, {"lines": lines, "zones": zones}, **{"gsd": 1, "fps": 1} | options)

    return run


def cells(table, *names):
    return [tuple(row[name] for name in names) for row in table]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_site_file_is_read_as_it_was_saved(tmp_path, encoding):
    lines = [upright(3.5, name="Straße 北"), upright(1, name="2", frame=9)]
    content = {"version": 1, "lines": lines, "zones": [box(0, 0, 4, 4, name="Straße 北", segment=2)]}
    (path := tmp_path / "site.json").write_text(
        json.dumps(content, ensure_ascii=False, indent="\t"), encoding
    )
    assert Site.read(path).as_json() == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"lines": [],}', "line 1 column"),
        ('{"lines": [], "lines": []}', "'lines' is given twice"),
        ("[]", "expected {...}"),
        ("{}", "no line and no zone"),
        ({"version": 2, "gates": []}, "version 2"),
        ({"line": [upright(1)]}, "has the key 'line'"),
        ({"lines": upright(1)}, "must be a list"),
        ({"lines": [upright(1, name="A"), upright(2, name=" A ")]}, "also named 'A'"),
        ({"lines": [upright(1, name="two\nlines")]}, "one line of"),
        ({"lines": [upright("1", name="A")]}, "line 'A': \"points\" must be pairs"),
        ({"lines": [upright(float("nan"))]}, "must be pairs"),
        ({"lines": [{"points": [[1, 2], [3]]}]}, "must be pairs"),
        ({"lines": [box(0, 0, 1, 1)]}, "two points, not 4"),
        ({"lines": [upright(1, segment=1, frame=1)]}, "not both"),
        ({"lines": [upright(1, segment=1.5)]}, "whole number"),
        ({"lines": [upright(1)] * 201}, "over 200 lines"),
        ({"zones": [box(0, 0, 9, 0)]}, "not in one line"),
        ({"zones": [{"points": [[0, 0], [9, 0], [0, 9], [9, 9]]}]}, "sides cross"),
    ],
)
def test_a_site_file_with_a_mistake_is_refused_by_name(refused, tmp_path, content, cause):
    (site := tmp_path / "site.json").write_text(content if isinstance(content, str) else json.dumps(content))
    said = refused("count", tmp_path / "tracks.csv", "--site", site, "--out", tmp_path / "counts.csv")
    assert cause in said and "site.json" in said


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2)
NESTED = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3), max_leaves=8)


@given(st.sampled_from(["lines", "zones"]), st.sampled_from(["name", "points", "segment", "frame"]), NESTED)
def test_any_value_in_a_site_is_refused_or_read_back_the_same(kind, key, value):
    place = upright(1) if kind == "lines" else box(0, 0, 2, 2)
    try:
        content = Site.from_json({kind: [place | {key: value}]}).as_json()
    except InputError:
        return
    assert Site.from_json(json.loads(json.dumps(content, allow_nan=False))).as_json() == content


@pytest.mark.parametrize("seed", range(10))
def test_a_zone_holds_the_points_that_opencv_finds_in_it(seed):
    random = np.random.default_rng(seed)
    angles = (np.arange(9) + random.random(9)) * 2 * np.pi / 9 * (-1) ** seed
    corners = (random.uniform(2, 9, (9, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])).astype("f4")
    zone, points = Zone(corners.astype(float)), random.uniform(-9, 9, (200, 2))
    zone.check()
    assert zone.contains(points).tolist() == [cv2.pointPolygonTest(corners, xy, False) > 0 for xy in points]


def test_a_vehicle_on_a_side_that_two_zones_share_is_in_one(survey):
    found = survey([along_x([5] * 3)], zones=[box(0, -5, 5, 5), box(5, -5, 9, 5)])
    assert sum(row["vehicles"] for row in found.tables["zones"]) == 1


def test_a_vehicle_has_its_commonest_class_and_classes_add_only_columns(survey):
    def driving(*names):
        return [row | {"class": name} for row, name in zip(along_x([-20, -10, 10, 20]), names, strict=True)]

    vehicles = [driving("bus", "car", "car", "van"), driving("", "", "", "bus"), driving(*[""] * 4)]
    found = survey([*vehicles, driving(*["person"] * 4)], [upright(0)])
    assert cells(found.tables["counts"], "direction", "count", "count_bus", "count_car", "count_unknown") == [
        ("right", 3, 1, 1, 1),
        ("left", 0, 0, 0, 0),
    ]
    assert cells(found.tables["crossings"], "vehicle", "class") == [(1, "car"), (2, "bus"), (3, "unknown")]
    assert "no vehicles are left out: person" in found.notes[-1]


def test_origins_go_from_the_first_line_to_the_last_and_each_crossing_has_a_row(survey):
    through, back, short = along_x(range(-5, 40, 10)), along_x([-5, 15, -5], first=11), along_x([25, 15])
    lines = [upright(x, name=name) for x, name in ((0, "A"), (10, "B"), (20, "C"))]
    tables = survey([through, back, short], lines, interval=10).tables

    def movements(name):
        return cells(
            (row for row in tables[name] if row["count"]), "from_line", "to_line", "start_s", "count"
        )

    assert movements("origins") == [("A", "A", 10, 1), ("A", "C", 0, 1)]
    assert len(movements("turns")) == 5
    assert cells(tables["crossings"][:4], "vehicle", "line", "direction", "time_s", "speed_kmh") == [
        (1, "A", "right", 0.5, 36),
        (3, "C", "left", 0.5, 36),
        (1, "B", "right", 1.5, 36),
        (1, "C", "right", 2.5, 36),
    ]


@pytest.mark.parametrize("gsd", [0.05, None])
def test_a_large_vehicle_that_waits_on_a_line_and_jitters_counts_once(survey, gsd):
    xs = [*range(-200, 0, 20), *np.random.default_rng(0).normal(0, 8, 200), *range(20, 200, 20)]
    found = survey([along_x(xs, length=90, width=36)], [upright(0)], gsd=gsd, fps=30)
    assert cells(found.tables["crossings"], "direction") == [("right",)]


@pytest.mark.parametrize("ends_at", [-0.3, 0.3])
@pytest.mark.parametrize("resumes_at", [-0.3, 0.3])
def test_a_vehicle_whose_id_breaks_while_it_stands_on_a_line_counts_once(survey, ends_at, resumes_at):
    arrives = along_x([-20, -10, *[ends_at] * 5])
    leaves = along_x([*[resumes_at] * 5, 10, 20], first=40)
    in_the_next_lane = along_x([*[-ends_at] * 5, *np.sign(-ends_at) * np.array([10, 20])], y=3, first=30)
    found = survey([arrives, leaves, in_the_next_lane], [upright(0)])
    assert cells(found.tables["counts"], "direction", "count") == [("right", 1), ("left", 0)]


def test_an_id_on_two_vehicles_at_once_makes_no_crossings(survey, caplog):
    driving = along_x(np.arange(200) - 99.5)
    slip = along_x([50], y=9, first=20)
    found = survey([driving + slip + driving[:50]], [upright(0)])
    assert cells(found.tables["crossings"], "direction", "time_s") == [("right", 99.5)]
    assert "as 1 is in frame 20" in caplog.text
    with pytest.raises(InputError, match="100 rows have an id that is in two places at once"):
        survey([driving + along_x([50] * 50)], [upright(0)])


def test_times_that_go_back_are_not_taken_for_the_clock(survey):
    def aged(rows):
        return [row | {"time": age, "speed_kmh": 36} for age, row in enumerate(rows)]

    found = survey([aged(along_x([-5, 5], first=first)) for first in (1, 11)], [upright(0)], fps=None)
    assert cells(found.tables["crossings"], "time_frame") == [(1.5,), (11.5,)]


def test_intervals_follow_the_clock_past_midnight_and_partial_ones_say_so(survey, tmp_path):
    vehicles = [along_x([99] * 150), along_x([-5, 5], first=20), along_x([-5, 5], first=21)]
    found = survey(vehicles, [upright(0)], start_time="2025-12-31 23:59:40")
    found.write(tmp_path / "counts.csv")
    assert cells(rows_of(tmp_path / "counts.csv")[:4], "start_clock", "end_s", "partial", "count") == [
        ("2025-12-31 23:59:40", "20.0", "1", "1"),
        ("2026-01-01 00:00:00", "80.0", "0", "1"),
        ("2026-01-01 00:01:00", "140.0", "0", "0"),
        ("2026-01-01 00:02:00", "149.0", "1", "0"),
    ]
    crossings = survey(vehicles, [upright(0)], start_time="23:59:40").tables["crossings"]
    assert cells(crossings, "clock") == [(time(23, 59, 59),), (time(0, 0, 0),)]


def test_with_a_clock_intervals_cover_the_footage_and_its_last_frame_ends_a_whole_one(tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", [view()] * 40)
    write_ground(tracks, replace(TracksFile.read(tracks).ground, seconds=np.arange(40) / 2))
    edit_rows(tracks, lambda row: row if 14 < int(row["frame"]) < 19 else None)
    counts = count_traffic(tracks, {"lines": [upright(9)]}, interval=10, start_time="7:00").tables["counts"]
    assert cells(counts[:2], "start_clock", "end_clock", "partial") == [
        (time(7), time(7, 0, 10), 0),
        (time(7, 0, 10), time(7, 0, 20), 0),
    ]


@pytest.mark.parametrize(
    "text", ["25:00", "7:30 PM", "2025-05-14", "0730", "14/05/2025 07:30", "0025-05-14 07:30"]
)
def test_a_start_time_that_could_be_misread_is_refused(survey, text):
    with pytest.raises(InputError, match="expected 16:45"):
        survey([along_x([-5, 5])], [upright(0)], start_time=text)


def test_what_cannot_be_timed_or_would_fill_the_memory_is_refused(survey):
    far_apart = [along_x([1]), along_x([1], first=3_000_000)]
    with pytest.raises(InputError, match="needs the frame rate"):
        survey(far_apart, [upright(0)], start_time="07:00", fps=None)
    with pytest.raises(InputError, match="each zone and frame makes over 1,000,000; give --fps"):
        survey(far_apart, zones=[box(0, 0, 2, 2)], fps=None)
    with pytest.raises(InputError, match="a table of over 1,000,000 rows"):
        survey(far_apart, [upright(x) for x in range(5)])


def waiting(at, arrives, leaves, y=0, hidden=False, **columns):
    """Return the rows, at 5 a second, of one that drives at 36 km/h and stands between two times."""
    seconds = np.arange(200) / 5
    xs = at + 10 * (seconds - seconds.clip(arrives, leaves))
    return along_x(np.where(hidden & (seconds > arrives) & (seconds < leaves), np.nan, xs), y, **columns)


@pytest.mark.parametrize("hidden", [False, True], ids=["with rows", "with no rows while they wait"])
def test_a_queue_is_timed_and_measured_along_its_lanes(survey, hidden):
    car, bus = {"length": 4, "width": 2}, {"length": 12, "width": 2.5}
    vehicles = [
        waiting(37, 5, 25, 0, hidden, **car),
        waiting(37, 8, 25, 30, hidden, **car),
        waiting(27, 10, 28, 0, hidden, **bus),
        waiting(20, 12, 12, 60, **car),
    ]
    tables = survey(vehicles, zones=[box(0.5, -9, 40.5, 70)], fps=5, interval=20).tables
    assert cells(tables["zones"], "vehicles", "stopped_vehicles", "longest_queue", "longest_queue_m") == [
        (4, 3, 3, 18),
        (3, 3, 3, 18),
    ]
    # Each takes 4 s to drive through, besides its wait.
    assert sum(row["time_spent_s"] for row in tables["zones"]) == pytest.approx(4 * 4 + 20 + 17 + 18)
    assert [row["time_stopped_s"] for row in tables["zones"]] == pytest.approx([37, 18], abs=2)
    each_second = cells(tables["queues"], "time_s", "present", "standing", "queue_m")
    assert [each_second[n] for n in (0, 6, 12, 27)] == [
        (0, 0, 0, 0),
        (6, 2, 1, 4),
        (12, 4, 3, 18),
        (27, 1, 1, 12),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_times_in_a_zone_add_up_whatever_the_interval(survey, seed):
    random = np.random.default_rng(seed)
    vehicles = [waiting(random.uniform(0, 50), *np.sort(random.uniform(0, 40, 2))) for _ in range(4)]
    frames_inside = sum(0 < row["x"] < 40 and row["frame"] < 200 for rows in vehicles for row in rows)
    for interval in (0.7, 7, 100):
        zones = survey(vehicles, zones=[box(0, -9, 40, 9)], fps=5, interval=interval).tables["zones"]
        assert sum(row["time_spent_s"] for row in zones) == pytest.approx(frames_inside / 5)


def test_without_a_scale_a_queue_has_no_metres_and_labels_say_who_stands(survey):
    drifting = along_x(range(0, 40, 4), moving=0)
    found = survey([drifting, along_x(range(0, 40, 4), y=3, moving=1)], zones=[box(-1, -9, 50, 9)], gsd=None)
    assert cells(found.tables["zones"], "vehicles", "longest_queue", "longest_queue_m") == [(2, 1, None)]
    assert "Give --gsd and --fps" in found.notes[-1]


def test_without_a_rate_the_traffic_of_a_video_is_not_taken_to_stand(survey):
    driving, standing = along_x(np.arange(60) / 3), along_x([9] * 60, y=3)
    found = survey([driving, standing], zones=[box(-1, -9, 50, 9)], fps=None)
    assert cells(found.tables["zones"], "vehicles", "stopped_vehicles", "time_stopped_frame") == [(2, 1, 59)]


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_a_zone_stays_on_the_ground_and_its_queue_is_in_metres(tmp_path, has_ground_file):
    def cars(seconds, _):
        return [1, 2, 3], np.array([[-20, 0], [20, 0], [20 * seconds - 90, 40]])

    views = hovering(16)
    tracks = write_survey(tmp_path / "tracks.csv", views, cars=cars)
    edit_rows(tracks, lambda row: row if row["id"].endswith("3") else row | {"speed_kmh": 0})
    if not has_ground_file:
        ground_path(tracks).unlink()
    zone = {"points": transform(views[0], np.array(box(-22, -2, 22, 2)["points"], float)).tolist()}
    queues = count_traffic(tracks, {"zones": [zone]}).tables["queues"]
    assert set(cells(queues, "standing", "queue_m")) == {(2, 40 * GSD + 4.5)}


def test_a_queue_from_tracked_boxes_has_their_classes_and_lengths(cli, tmp_path):
    def boxed(rows, length, name):
        return [row | {"length": length, "width": 2, "angle": 90, "class": name} for row in rows]

    vehicles = boxed(waiting(37, 5, 25), 4, "car"), boxed(waiting(27, 10, 28), 12, "bus")
    found, tracks = write_vehicles(tmp_path / "found.csv", *vehicles), tmp_path / "tracks.csv"
    cli("track", "--detections", found, "--gsd=0.4", "--fps=5", "--stationary", "--out", tracks)
    counted = count_traffic(tracks, {"zones": [box(0, -9, 40, 9)]})
    (zone,) = cells(
        counted.tables["zones"], "vehicles_bus", "vehicles_car", "longest_queue", "longest_queue_m"
    )
    assert (zone, counted.notes) == (pytest.approx((1, 1, 2, 18 * 0.4), abs=0.3), [])


def test_what_a_camera_has_left_behind_is_unknown_and_not_empty(tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", [view()] * 20 + [view(x=120)] * 20 + [view(x=400)] * 20)
    site = {"lines": [{"points": [[60, 0], [60, 170]]}], "zones": [box(80, 20, 160, 160, name="Z")]}
    found = count_traffic(tracks, site, interval=10)
    zones, queues = found.tables["zones"], found.tables["queues"]
    assert cells(zones, "in_view_percent", "longest_queue") == [(100, 0), (50, 0), (0, None)]
    assert zones[0]["vehicles"] > 0 and zones[2]["vehicles"] is None
    assert cells(queues[19:21], "in_view_percent", "standing") == [(50, 0), (0, None)]
    assert [row["in_view_percent"] for row in found.tables["counts"][:3]] == [100, 0, 0]
    unseen, partly = (note for note in found.notes if note.startswith("Zone Z"))
    assert "for 33% of the time" in unseen and "as little as 50%" in partly
    found.write(tmp_path / "survey.xlsx")
    heading, total, _ = openpyxl.load_workbook(tmp_path / "survey.xlsx")["Totals"].values
    assert (heading[-1], total[-1]) == ("In view (%)", 33.3)


@pytest.mark.parametrize("stationary", [True, False, None])
def test_tracks_made_without_stationary_are_said_to_show_no_queues(cli, tmp_path, stationary):
    tracks = write_survey(tmp_path / "tracks.csv", hovering(6))
    write_ground(tracks, replace(TracksFile.read(tracks).ground, stationary=stationary))
    (site := tmp_path / "site.json").write_text(json.dumps({"zones": [box(20, 20, 200, 160)]}))
    said = cli("count", tracks, "--site", site, "--out", tmp_path / "zones.csv").err
    assert ("cannot show queues" in said) == (not stationary)
    assert (
        rows_of(tmp_path / "zones.csv")[0]["zone"] == rows_of(tmp_path / "zones-queues.csv")[0]["zone"] == "1"
    )


NAMES = ["=1+1", "007", "<r>a</r>", 'a,"b"', "https://example.com", "Straße 北"]


def test_names_stay_text_in_csv_files_and_lines_are_added_to_a_sites(cli, tmp_path):
    tracks = write_vehicles(tmp_path / "tracks.csv", along_x([-9, 99], **{"class": "@van"}))
    lines = [upright(10 * n, name=name) for n, name in enumerate(NAMES)]
    (site := tmp_path / "site.json").write_text(json.dumps({"lines": lines}))
    cli("count", tracks, "--site", site, "--line=80,-9,80,9", "--out", tmp_path / "a.csv")
    crossings = rows_of(tmp_path / "a-crossings.csv")
    assert cells(crossings, "line", "class") == [(name, "'@van") for name in ["'=1+1", *NAMES[1:], "7"]]
    said = cli("count", tracks, "--line=80,-9,80,9", "--out", tmp_path / "a.csv").err
    assert "a-origins.csv: is left from an earlier count" in said


@pytest.mark.parametrize("start", [time(8), datetime(2025, 5, 14, 8)])
def test_a_workbook_has_every_table_with_real_numbers_and_times_and_names_as_text(survey, tmp_path, start):
    lines = [upright(10 * n, name=name) for n, name in enumerate(NAMES)]
    vehicles = [along_x(range(-5, 70, 10), **{"class": "=van"})]
    found = survey(vehicles, lines, [box(0, -9, 30, 9, name="+Z")], start_time=start)
    found.write(tmp_path / "survey.xlsx")
    assert {path.name for path in tmp_path.iterdir()} == {"tracks.csv", "survey.xlsx"}
    book = openpyxl.load_workbook(tmp_path / "survey.xlsx")
    titles = "Counts", "Turns", "Origins and destinations", "Crossings", "Zones", "Queues"
    for title, table in zip(titles, found.tables.values(), strict=True):
        assert (book[title].max_row - 1, book[title].max_column) == (len(table), len(table.columns))
    heading, *crossings = book["Crossings"].values
    assert heading == ("Vehicle", "Class", "Line", "Direction", "Clock time", "Time (s)", "Speed (km/h)")
    assert crossings == [
        (1, "=van", name, "right", start.replace(second=n), n + 0.5, 36) for n, name in enumerate(NAMES)
    ]
    assert list(book["Totals"].values)[1] == ("=1+1", "right", 1, 1, 36)
    assert list(book["Origin-destination matrix"].values)[1] == ("=1+1", 0, 0, 0, 0, 0, 1, 1)
    about = dict(book["About"].values)
    assert (about["Tracks"], about["From"], about["Interval (s)"]) == ("tracks.csv", start, 60)
    assert "taken to be still" in about["Note"] and about["Zone +Z"].startswith("(0, -9), (30, -9)")
    for sheet in book:
        assert sheet.freeze_panes == "A2"
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_tracks_with_no_rows_give_empty_tables(tmp_path, name):
    (tracks := tmp_path / "tracks.csv").write_text("frame,id,x,y,length,width,class\n")
    site = {"lines": [upright(0), upright(5)], "zones": [box(0, 0, 5, 5)]}
    found = count_traffic(tracks, site, fps=1, gsd=1, start_time="08:00")
    found.write(tmp_path / name)
    assert (found.tables["crossings"], found.tables["zones"][0]["vehicles"]) == ([], 0)
    assert (tmp_path / name).stat().st_size
