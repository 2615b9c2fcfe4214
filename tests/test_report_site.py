"""Lines and zones in the report, in a real browser: drawing, keeping and counting them."""

import csv
import io
import json
import shlex
from dataclasses import replace
from pathlib import Path

import browsers
import numpy as np
import pytest
from browsers import PHONE
from surveys import SIZE, edit_rows, film, hovering, view, write_survey

from footage import rows_of
from layouts import write_text
from wamitrack import count_traffic
from wamitrack.cli import main
from wamitrack.counting.site import Site
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.control_points import ControlPoints
from wamitrack.data.results.ground_file import ground_path, write_ground
from wamitrack.errors import InputError

browser, page = browsers.browser, browsers.page  # fixtures

HOSTILE = '=1+"<img src=x onerror=alert(1)>", é'
LINES = ((60, 30), (70, 150)), ((170, 150), (160, 30))
ZONE = (90, 40), (140, 40), (140, 130), (90, 130)
# Forwards under a tilted camera; then, after a cut, backwards until it is behind where that began.
VIEWS = [view(y=-30 * n, tilt=35) for n in range(30)] + [view(y=25 * n, tilt=35) for n in range(30)]
SEGMENTS = [1] * 30 + [2] * 30
# The least and the most for the ends of a random line, which then crosses several roads.
ENDS = [(70, -120), (70, 120)], [(170, 10), (170, 180)]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder, views = tmp_path_factory.mktemp("survey"), hovering(12)
    film(folder / "footage", views)
    write_survey(folder / "tracks.csv", views)
    write_report(folder, folder / "report")
    return folder


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    return film(tmp_path_factory.mktemp("flown"), VIEWS, SEGMENTS)


def write_report(survey, out, *options):
    main(["report", str(survey / "footage"), f"--results={survey / 'tracks.csv'}", f"--out={out}", *options])
    return out


def names(page):
    return page.of(".places input", "e.value")


def points(page, kind="lines"):
    return np.array(page.js(f"state.site.{kind}.map((place) => place.points)"))


def rename(page, number, name):
    page.click(".places input", number)
    page.js("document.activeElement.select()")
    page.js(f"document.execCommand('insertText', false, {json.dumps(name)})")
    page.press("Enter")


def assert_tables_are_the_commands(page, cli):
    """Return how many rows the tables have that are not empty. It writes into the working directory."""
    Path("site.json").write_text(page.js("siteFileText(state.site)"), "utf-8")
    for old in Path().glob("counts*.csv"):
        old.unlink()
    cli(*shlex.split(page.text("#command"))[1:])
    filled = {}
    for path in Path().glob("counts*.csv"):
        name = path.stem.split("-")[-1]
        ours = list(csv.DictReader(io.StringIO(page.js(f"csvText(SURVEY_TABLES.{name}())"))))
        theirs = rows_of(path)
        assert len(ours) == len(theirs), name
        for own, their in zip(ours, theirs, strict=True):
            assert list(own) == list(their)
            for column, cell in their.items():
                # Python and JavaScript may round a half differently, and write a whole number differently.
                is_fraction = cell.replace(".", "").isdigit() and "." in cell
                last_digit = 0.1 if column.endswith(("_m", "_percent")) else 0.01
                expected = pytest.approx(float(cell), abs=1.01 * last_digit) if is_fraction else cell
                assert (float(own[column]) if is_fraction else own[column]) == expected, (name, own, their)
        figures = ("count", "vehicle", "stopped_vehicles", "standing")
        filled[name] = sum(any(row.get(key) not in (None, "", "0") for key in figures) for row in theirs)
    return filled


def test_lines_outlast_a_reload_and_each_report_keeps_its_own(page, survey, tmp_path):
    page.open(survey / "report")
    for line in LINES:
        page.draw(*line)
    page.draw(*ZONE)
    rename(page, 0, HOSTILE)
    assert points(page) == pytest.approx(np.array(LINES), abs=0.5)
    assert points(page, "zones") == pytest.approx(np.array([ZONE]), abs=0.5)
    tables = page.text("#findings table")
    assert page.reload().text("#findings table") == tables
    assert names(page) == [HOSTILE, "2", "1"]
    assert page.rows("#counts")[0][0] == page.rows("#origins")[0][0] == HOSTILE

    assert names(page.open(write_report(survey, tmp_path / "other"))) == []
    page.draw(*LINES[0])
    assert names(page.open(write_report(survey, tmp_path / "other"))) == ["1"]
    site = write_text(tmp_path / "site.json", [json.dumps({"zones": [{"name": "Given", "points": ZONE}]})])
    assert names(page.open(write_report(survey, tmp_path / "other", f"--site={site}"))) == ["Given"]
    page.click("#undo")
    assert names(page) == ["1"]
    assert names(page.open(survey / "report")) == [HOSTILE, "2", "1"]


def test_one_place_is_renamed_or_removed_and_that_is_undone(page, survey):
    page.open(survey / "report")
    for line in LINES:
        page.draw(*line)
    rename(page, 1, "North")
    rename(page, 0, " North ")
    assert (names(page), page.text("#notice")) == (["1", "North"], "Two lines cannot both be named “North”.")
    page.click(".places .remove", 0)
    assert names(page) == ["North"]
    assert [row[0] for row in page.rows("#counts")] == ["North"] * 2
    page.click("#clear")
    for expected in (["North"], ["1", "North"], ["1", "2"]):
        page.press("Control+z")
        assert names(page) == expected
    page.click("#redo")
    assert names(page) == ["1", "North"]
    assert len(page.settle().of(".handle", "1")) == 4


def test_a_name_that_is_being_typed_outlasts_a_reload(page, survey):
    page.open(survey / "report")
    page.draw(*LINES[0])
    page.click(".places input")
    page.press("a")
    assert names(page.reload()) == ["1a"]


def test_the_user_is_told_if_the_browser_keeps_nothing(page, survey):
    page.open(survey / "report")
    page.js("void (Storage.prototype.setItem = () => { throw new DOMException('full'); })")
    page.draw(*LINES[0])
    assert "does not keep your work" in page.js("document.body.innerText")
    leaving = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert page.js(leaving)
    page.download("#save")
    assert not page.js(leaving)


def test_an_end_that_is_dragged_during_play_stays_where_it_is_dropped(page, survey):
    page.open(survey / "report")
    page.draw(*LINES[0])
    drop = page.at(120, 60)
    page.click("#play")
    page.mouse(("move", page.middle(".handle")), "down", ("move", drop - 9), ("move", drop))
    page.wait(f"drawnIndex !== {page.js('state.index')}")
    assert page.middle(".handle") == pytest.approx(drop, abs=1.5)
    page.mouse("up")
    assert points(page)[0] == pytest.approx(np.array([(120, 60), LINES[0][1]]), abs=0.7)


def test_on_a_phone_a_handle_is_large_enough_for_a_finger(page, survey):
    page.resize(*PHONE)
    page.open(survey / "report")
    page.draw(*LINES[0])
    assert min(page.of(".handle", "e.offsetWidth")) >= 44
    start, drop = page.middle(".handle") + np.array([18, 0]), page.at(120, 60) + np.array([18, 0])
    page.touch(start, (start + drop) / 2, drop)
    assert points(page)[0, 0] == pytest.approx((120, 60), abs=1.5)
    assert page.js("document.documentElement.scrollWidth") <= PHONE[0]


def test_the_keyboard_alone_pans_picks_draws_and_moves(page, survey):
    page.open(survey / "report")
    middle, zoom = page.at(120, 90), page.js("zoomFactor()")
    page.press("Tab", "ArrowRight", "Shift+ArrowUp")
    assert page.at(120, 90) - middle == pytest.approx((-40, 4), abs=0.5)
    assert page.js("getComputedStyle(byId('crosshair')).display") == "block"
    first, second = sorted(rows_of(survey / "tracks.csv"), key=lambda row: (row["frame"], float(row["x"])))[
        :2
    ]
    page.press("n", "n", "p")
    assert page.text("#vehicle").startswith(f"Vehicle {first['id']}:")
    page.js(f"void map.panTo([{second['y']}, {second['x']}], {{ animate: false }})")
    page.press("Enter")
    assert page.text("#vehicle").startswith(f"Vehicle {second['id']}:")

    page.press("0", "l", "Enter", "ArrowDown", "ArrowDown", "Enter")
    assert points(page)[0] == pytest.approx(np.array([(120, 90), (120, 90 + 80 / zoom)]), abs=0.7)
    page.settle().press("Tab", "ArrowLeft", "ArrowLeft")
    assert points(page)[0, 0] == pytest.approx((120 - 16 / zoom, 90), abs=0.7)
    page.press("Control+z")
    assert points(page)[0, 0] == pytest.approx((120, 90), abs=0.7)
    page.press("z", "Enter", "ArrowRight", "Enter", "ArrowUp", "Enter", "Enter")
    assert points(page, "zones").shape == (1, 3, 2)


def test_the_site_file_is_saved_and_opened_and_names_stay_text_in_downloads(page, survey, tmp_path):
    page.open(survey / "report")
    page.draw(*LINES[0])
    page.draw(*ZONE)
    rename(page, 0, HOSTILE)
    saved = tmp_path / "site.json"
    saved.write_bytes(b"\xef\xbb\xbf" + page.download("#save").read_bytes())  # as Notepad may save it
    assert Site.read(saved).as_json() == page.js("state.site")
    assert {row["line"] for row in rows_of(page.download("[data-table=counts]"))} == {f"'{HOSTILE}"}
    page.click("#clear")
    page.upload("#site-file", saved)
    page.wait("allPlaces().length")
    assert names(page) == [HOSTILE, "1"]
    page.upload("#site-file", write_text(tmp_path / "bad.json", ['{"lines": [{"points": [[1, 2]]}]}']))
    page.wait("byId('notice').textContent === 'bad.json: line number 1: a line needs two different points.'")
    assert names(page) == [HOSTILE, "1"]


def test_the_page_and_count_take_and_refuse_the_same_site_files(page, survey, tmp_path):
    line = {"points": [[0, 0], [9, 9]]}
    changes = [{}, {"name": 7}, {"name": " a "}, {"name": None}, {"segment": 2}, {"frame": 3}, {"name": ""}]
    changes += [{"name": "a\nb"}, {"name": "x" * 101}, {"segment": 0}, {"segment": 1.5}, {"colour": "red"}]
    changes += [{"segment": 1, "frame": 1}, {"points": [[0, 0], [0, 0]]}, {"points": [[0, 0], ["9", 9]]}]
    shapes = [[0, 0], [9, 0], [0, 9]], [[0, 0], [5, 5], [9, 9]], [[0, 0], [9, 9], [9, 0], [0, 9]]
    sites = [{"lines": [line | change]} for change in changes] + [
        {"zones": [{"points": each}]} for each in shapes
    ]
    sites += [{}, [], {"version": 2}, {"line": []}, {"lines": line}, {"lines": [line] * 201}]
    sites += [{"lines": [line | {"name": "2"}, line]}]
    texts = [*map(json.dumps, sites), "", "{", '{"lines": [], "lines": []}']
    page.open(survey / "report")
    for text in texts:
        try:
            expected = Site.read(write_text(tmp_path / "site.json", [text])).as_json()
        except InputError:
            expected = True
        reading = f"readSiteFile(new Blob([{json.dumps(text)}])).catch((error) => error instanceof SiteError)"
        assert page.js(reading) == expected, text


def stop_and_go(seconds, to_frame):
    """Cars on a grid of roads, each of which drives for a while and then stands."""
    number = np.arange(700)
    phase = seconds + number * 0.37
    driven = 25 * (3 * (phase // 5) + np.minimum(phase % 5, 3)) * np.where(number % 2, -1, 1)
    places = np.column_stack([(number * 61 + driven) % 400 - 200, number % 100 * 20.0 - 1100])
    shown = np.column_stack([places, np.ones(len(places))]) @ to_frame.T
    seen = ((shown[:, :2] >= 0) & (shown[:, :2] < np.multiply(SIZE, shown[:, 2:]))).all(axis=1)
    return number[seen], places[seen]


def random_places(rng, kind, frames):
    """Return three in the pixels of each of some frames, and in the first frame's of each segment."""
    places = []
    for where in [{}, {"segment": 2}, *({"frame": int(frame)} for frame in frames)] * 3:
        turns = np.sort(rng.uniform(0, 0.8, 5)) * 1.2 + np.arange(5) * 2 * np.pi / 5
        corners = rng.uniform(20, 70, (5, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
        shape = corners + rng.uniform(50, 140, 2) if kind == "zones" else rng.uniform(*ENDS)
        places.append({"name": f"{HOSTILE} {len(places)}", "points": shape.tolist(), **where})
    return places


@pytest.mark.parametrize(
    ("has_ground_file", "options"),
    [(True, ["--start-time=2025-05-14 23:59:48+02:00", "--interval=7"]), (False, [])],
    ids=["with a ground file and a clock", "with neither"],
)
def test_random_lines_and_zones_give_the_tables_of_count(
    page, cli, flown, tmp_path, monkeypatch, has_ground_file, options
):
    monkeypatch.chdir(tmp_path)
    rng, tracks = np.random.default_rng(0), write_survey(Path("tracks.csv"), VIEWS, SEGMENTS, stop_and_go)

    def spoiled(row):
        vehicle, speed = int(row["id"]), rng.choice(["", 0, round(rng.uniform(20, 60), 2)])
        row |= {
            "speed_kmh": speed,
            "filled": int(rng.random() < 0.3),
            "class": ["car", "=bus", ""][vehicle % 3],
        }
        return None if rng.random() < 0.05 else row | {"length": 8 + vehicle % 11, "width": 4, "angle": 90}

    edit_rows(tracks, spoiled)
    if not has_ground_file:
        ground_path(tracks).unlink()
    frames = rng.integers(1, 61, 3 * has_ground_file)
    site = write_text(
        Path("given.json"),
        [json.dumps({kind: random_places(rng, kind, frames) for kind in ("lines", "zones")})],
    )
    cli("report", flown, "--results", tracks, "--site", site, "--out=report", *options)
    page.open(tmp_path / "report")
    for number in [3, 28, 35, *[58] * has_ground_file]:
        page.go_to(number)
        page.draw(*map(tuple, rng.uniform((50, 50), (190, 130), (2, 2))))
        page.click("#stabilised")
        page.draw(
            *map(tuple, rng.uniform(-15, 15, (4, 2)) + np.array([(70, 60), (170, 60), (170, 120), (70, 120)]))
        )
    drawn = page.js("['lines', 'zones'].flatMap((kind) => state.site[kind].filter(({ name }) => name > 0))")
    assert len(drawn) == 2 * (3 + has_ground_file)
    assert {place.get("frame") for place in drawn} >= {None, *[28, 58] * has_ground_file}
    assert any(place.get("segment") == 2 for place in drawn)
    for interval in (page.js("state.interval"), 5):
        page.choose("#interval", interval)
        filled = assert_tables_are_the_commands(page, cli)
        assert len(filled) == 6
        assert min(filled.values()) >= 2, filled
        totals = [int(row[2]) for row in page.rows("#counts")]
        assert sum(totals) == len(page.rows("#crossings")) == filled["crossings"]
    assert "left out" in page.text("#notes")


def test_a_zones_label_gives_the_queue_of_the_shown_frame(page, survey, tmp_path):
    views = hovering(12)
    tracks = write_survey(tmp_path / "tracks.csv", views)
    # The vehicles stand from the third second on.
    edit_rows(tracks, lambda row: row | ({"speed_kmh": 0, "moving": 0} if float(row["time"]) >= 3 else {}))
    site = write_text(tmp_path / "site.json", [json.dumps({"zones": [{"points": ZONE}]})])
    page.open(write_report(survey, tmp_path / "report", f"--results={tracks}", f"--site={site}"))
    assert page.js("describeQueue(state.site.zones[0])") == ""
    page.go_to(9)
    row = count_traffic(tracks, site).tables["queues"][4]
    expected = f": {row['standing']} standing, {row['queue_m']:.0f} m"
    assert row["standing"] and page.js("describeQueue(state.site.zones[0])") == expected


def test_control_points_are_marked_kept_and_saved_as_track_reads_them(page, survey):
    pixels = [(40, 30), (200, 35), (190, 150), (45, 140)]
    places = ["49.0069, 8.4037", "39.78° N, 84.12° W", "(-33.9 151.2)", "49 N; 8"]
    page.open(survey / "report").go_to(7)
    page.click("#control-points summary")
    for pixel, place in zip(pixels, places, strict=True):
        page.click("#mark-point")
        page.click_at(page.at(*pixel))
        page.click("#save-points")
        assert "needs its latitude and longitude" in page.text("#notice")
        rename(page, -1, place)
    saved = ControlPoints.read(page.reload().download("#save-points"))
    assert (saved.frames == 7).all() and np.allclose(saved.xy, pixels, atol=0.6)
    assert saved.lonlat.tolist() == [[8.4037, 49.0069], [-84.12, 39.78], [151.2, -33.9], [8, 49]]
    assert (
        page.js("['49,01, 8,40', '151.2, -33.9', '49°0\u2032N 8°24\u2032E'].map(readDegrees)") == [None] * 3
    )


def test_a_stride_thins_the_pictures_and_not_the_counts(page, cli, survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page.open(write_report(survey, tmp_path / "report", "--stride=5"))
    for x in (100, 130):
        page.draw((x, 20), (x, 160))
    assert "--line" in page.text("#command")
    assert page.text("#summary").endswith("vehicles, shown in 3 frames")
    assert assert_tables_are_the_commands(page, cli)["origins"]
    page.click("#crossings button", -1)
    assert page.text("#vehicle").startswith(f"Vehicle {page.rows('#crossings')[-1][0]}:")


def test_a_report_of_some_frames_says_so_and_its_intervals_end_with_them(page, survey, tmp_path):
    site = write_text(tmp_path / "site.json", [json.dumps({"lines": [{"points": LINES[0]}]})])
    tracks = write_survey(tmp_path / "tracks.csv", hovering(12))
    write_ground(tracks, replace(TracksFile.read(tracks).ground, seconds=np.arange(12) / 2))
    options = f"--results={tracks}", f"--site={site}", "--start-time=08:00", "--interval=2", "--frames=3:7"
    page.open(write_report(survey, tmp_path / "report", *options))
    rows = page.js("SURVEY_TABLES.counts().map((row) => [row.start_s, row.end_s, row.partial])")
    assert rows == [[1, 2, 1], [2, 3, 1]] * 2
    shown = page.js("document.body.innerText")
    assert "is of a part of tracks.csv" in shown
    assert "whole recording" not in shown and "the camera sees" not in shown


def test_another_programs_tracks_of_a_still_camera_are_counted_as_count_does(
    page, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    footage = film(tmp_path / "footage", [view(0.4 * (n % 3)) for n in range(12)])
    rows = [f"{n + 1},{car},{40 + 9 * n + 3 * car},{15 * car}" for n in range(12) for car in range(1, 11)]
    cli("report", footage, "--results", write_text(Path("a.csv"), ["frame,id,x,y", *rows]), "--out=report")
    page.open(tmp_path / "report")
    page.draw(*ZONE)
    page.draw((100, 20), (110, 160))
    assert assert_tables_are_the_commands(page, cli)["crossings"] == 9
