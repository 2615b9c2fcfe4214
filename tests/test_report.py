"""The report, opened from disk in a real browser."""

import json
import os
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from surveys import edit_rows, film, hovering, view, write_survey

from footage import rows_of, texture, write_frames
from layouts import write_text
from wamitrack.cli import main
from wamitrack.data.results.ground_file import ground_path

BROWSER = os.environ.get("WAMITRACK_BROWSER") or next(
    filter(shutil.which, ("chromium", "chromium-browser", "google-chrome")), None
)
HOSTILE = "<img src=x onerror=alert(1)> '$(a)' {{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("needs Chromium or Chrome on the PATH, or in $WAMITRACK_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(BROWSER))


@pytest.fixture
def opened(browser):
    context, faults = browser.new_context(viewport={"width": 1200, "height": 700}, offline=True), []

    def open_report(folder):
        page = context.new_page()
        for event in ("pageerror", "requestfailed", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto((folder / "index.html").as_uri())
        page.wait_for_selector("canvas[data-frame]")
        return page

    yield open_report
    assert not faults
    context.close()


@pytest.fixture(scope="module")
def tracks(tmp_path_factory, flight):
    path = tmp_path_factory.mktemp("tracks") / f"{HOSTILE}.csv"
    main(["track", str(flight), f"--out={path}"])
    main(
        [
            "report",
            str(flight),
            f"--results={path}",
            f"--truth={flight / 'truth.csv'}",
            f"--out={path.parent / 'report'}",
        ]
    )
    return path


def on_screen(page, x, y):
    return page.evaluate("([x, y]) => projection(frameToView()).toScreen(x, y)", [x, y])


def colour_at(page, x, y):
    """From a screenshot: a page opened from disk may not read its own pictures."""
    page.wait_for_function("isLoaded(state.index) && !drawQueued")
    column, row = map(int, on_screen(page, x, y))
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)[row, column]


def draw_line(page, *ends):
    page.click("#draw")
    for end in ends:
        page.mouse.click(*on_screen(page, *end))


def go_to(page, number):
    page.fill("#frame", str(number - 1))
    page.wait_for_selector(f"canvas[data-frame='{number}']")


def assert_counts_are_its_commands(page, cli):
    """Return the command's rows. It writes into the working directory."""
    cli(*shlex.split(page.text_content("#command"))[1:], "--interval=100000")
    rows = rows_of(Path("counts.csv"))
    shown = page.evaluate(
        "[...byId('counts').rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    for (name, count, speed), row in zip(shown[1:], rows, strict=False):
        assert (name.split(" (")[0], count) == (f"Line {row['line']}, {row['direction']}", row["count"])
        assert float(speed.replace("\N{EN DASH}", "0")) == pytest.approx(
            float(row["mean_speed_kmh"] or 0), abs=0.06
        )
    turns = {
        f"From line {row['from_line']} to {row['to_line']}": row["count"]
        for row in rows_of(Path("counts-turns.csv"))
    }
    assert {name: count for name, count, _ in shown[1 + len(rows) :]} == {
        name: count for name, count in turns.items() if count != "0"
    }
    return rows


def test_it_plays_and_steps_and_names_stay_text(opened, tracks):
    page = opened(tracks.parent / "report")
    expect(page.locator("header")).to_contain_text(HOSTILE)
    page.keyboard.press(".")
    page.wait_for_selector("canvas[data-frame='2']")
    page.select_option("#rate", "4")
    page.click("#play")
    page.wait_for_function("state.index > 3")


def test_a_click_shows_a_vehicles_speed(opened, tracks):
    page, row = opened(tracks.parent / "report"), rows_of(tracks)[3]
    page.mouse.click(*on_screen(page, float(row["x"]), float(row["y"])))
    expect(page.locator("#vehicle")).to_contain_text(
        f"Vehicle {row['id']}: {float(row['speed_kmh']):.0f}"[:-1]
    )
    assert page.evaluate("state.vehicle.rows.length") == sum(
        each["id"] == row["id"] for each in rows_of(tracks)
    )


def test_the_figures_follow_the_slider_as_evaluate_gives_them(opened, tracks, flight, cli, tmp_path):
    page, rows, f1s = opened(tracks.parent / "report"), rows_of(tracks), []
    for least in (0, round(float(np.median([float(row["score"]) for row in rows])), 2)):
        if least:
            page.fill("#score", f"{least:g}")
        lines = (f"{row['frame']},{row['x']},{row['y']}" for row in rows if float(row["score"]) >= least)
        kept = write_text(tmp_path / "kept.csv", ["frame,x,y", *lines])
        f1s.append(
            json.loads(cli("evaluate", kept, "--truth", flight / "truth.csv", "--radius=6.25", "--json").out)[
                "f1"
            ]
        )
        # The page pairs by score and `evaluate` by distance, so a parked car may excuse a point in only one.
        assert float(page.locator("#figures td").nth(2).text_content()) == pytest.approx(f1s[-1], abs=0.006)
    assert f1s[1] < f1s[0]
    page.locator("#gallery button").last.click()
    assert page.evaluate("state.index == report.truth.errors.at(-1).index")


def test_a_drawn_line_gives_the_counts_of_its_command(opened, tracks, cli, tmp_path, monkeypatch):
    page = opened(tracks.parent / "report")
    page.click("#forward")
    page.uncheck("#stabilised")
    draw_line(page, (20, 30), (300, 200))
    draw_line(page, (290, 25), (30, 215))
    monkeypatch.chdir(tmp_path)
    assert max(int(row["count"]) for row in assert_counts_are_its_commands(page, cli)) > 2


def test_the_map_of_speed_is_drawn_over_the_roads(opened, tracks):
    page, row = opened(tracks.parent / "report"), rows_of(tracks)[0]
    page.select_option("#layer", "speed")
    expect(page.locator("#top")).to_contain_text("km/h")
    page.wait_for_function("mapPictures['maps/speed-1.png']?.complete")
    assert np.ptp(colour_at(page, float(row["x"]), float(row["y"]))) > 20


def test_a_large_frame_zooms_to_single_pixels_and_holds_still(opened, cli, tmp_path):
    ground = cv2.resize(texture(650, 400), None, fx=4, fy=4) // 3 + 10
    ground[::50, :100], ground[1100, 2060] = 255, 255
    write_frames(tmp_path / "flight", [ground[: 1500 + n, 30 * n : 2400] for n in range(2)])
    found = write_text(tmp_path / "found.csv", ["frame,x,y", "2,5,5"])
    cli("report", tmp_path / "flight", "--results", found, "--out", tmp_path / "report")
    page = opened(tmp_path / "report")
    assert not page.evaluate("[...tileCache.keys()].some((name) => name.includes('/0-'))")
    page.evaluate("map.setView([1100, 2060], 5)")
    assert colour_at(page, 2060, 1100)[1] > 200 > colour_at(page, 2061, 1100)[1]
    before = on_screen(page, 2060, 1100)
    page.click("#forward")
    assert colour_at(page, 2030, 1100)[1] > 200
    assert on_screen(page, 2030, 1100) == pytest.approx(before, abs=16)  # half a pixel


def test_followed_boxes_are_shown(opened, cli, chase_data, tmp_path):
    chase = chase_data / "val/c"
    box = (chase / "groundtruth.txt").read_text().split()[0]
    for name in ("a.csv", "a.txt"):
        cli("follow", chase, f"--box={box}", "--out", tmp_path / name)
        cli(
            "report",
            chase,
            "--results",
            tmp_path / name,
            "--truth",
            chase / "groundtruth.txt",
            "--out",
            tmp_path / "report",
        )
        expect(opened(tmp_path / "report").locator("#summary")).to_have_text("1 followed in 16 frames")


def test_no_results_still_make_a_page(opened, cli, flight, tmp_path):
    found = write_text(tmp_path / "found.csv", ["frame,id,x,y,score"])
    cli("report", flight, "--results", found, "--truth", flight / "truth.csv", "--out", tmp_path / "report")
    expect(opened(tmp_path / "report").locator("#summary")).to_have_text("0 detections in 8 frames")


def test_a_folder_of_other_things_is_left_alone(refused, flight, tracks):
    assert "left alone" in refused("report", flight, "--results", tracks, "--out", flight)


# Forwards under a tilted camera; then, after a cut, backwards until it is behind where that began.
SURVEY_VIEWS = [view(y=-30 * n, tilt=35) for n in range(30)] + [view(y=25 * n, tilt=35) for n in range(30)]
SURVEY_SEGMENTS = [1] * 30 + [2] * 30


@pytest.fixture(scope="module")
def survey_footage(tmp_path_factory):
    return film(tmp_path_factory.mktemp("survey"), SURVEY_VIEWS, SURVEY_SEGMENTS)


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_a_tilted_flight_with_a_cut_is_drawn_and_counted_as_count_does(
    opened, cli, survey_footage, tmp_path, monkeypatch, has_ground_file
):
    monkeypatch.chdir(tmp_path)
    rng, tracks = np.random.default_rng(0), write_survey(Path("tracks.csv"), SURVEY_VIEWS, SURVEY_SEGMENTS)

    def spoiled(row):
        speed = "" if rng.random() < 0.3 else round(rng.uniform(20, 60), 2)
        return row | {"speed_kmh": speed, "filled": int(rng.random() < 0.3)}

    edit_rows(tracks, spoiled)
    if not has_ground_file:
        ground_path(tracks).unlink()
    cli("report", survey_footage, "--results", tracks, "--out=report")
    page = opened(tmp_path / "report")
    off_vehicle = """Math.max(...report.frames.flatMap(({ to_plane }, index) => [...marks.x.keys()]
      .slice(marks.starts[index], marks.starts[index + 1]).filter((row) => !isNaN(marks.plane_x[row]))
      .map((row) => project(invert(to_plane), marks.plane_x[row], marks.plane_y[row])
        .reduce((x, y) => Math.hypot(x - marks.x[row], y - marks.y[row])))))"""
    assert page.evaluate(off_vehicle) < 0.3

    numbers = [3, 28, 35, *[58] * has_ground_file]
    for number in numbers:
        go_to(page, number)
        assert colour_at(page, 120, 90).any()  # the frame is in view
        draw_line(page, (90, 60), (100, 125))
        page.uncheck("#stabilised")
        draw_line(page, (150, 120), (125, 65))
        page.check("#stabilised")
    command = page.text_content("#command")
    assert ",segment=2" in command
    assert (",frame=28" in command) == (",frame=58" in command) == has_ground_file
    rows = assert_counts_are_its_commands(page, cli)
    assert sum(int(row["count"]) for row in rows) >= len(numbers)
    assert "left out" in page.text_content("#hint")
    go_to(page, 3)
    assert set(page.locator(".line-end").all_text_contents()) == {"1", "2", "3", "4"}


def test_the_page_shows_the_speed_that_the_row_says(opened, cli, tmp_path):
    views = hovering(4)
    tracks = write_survey(tmp_path / "tracks.csv", views)
    edit_rows(tracks, lambda row: row | {"speed_kmh": "" if row["frame"] == "2" else 90})
    footage, row = film(tmp_path / "footage", views), rows_of(tracks)[0]
    (footage / "sequence.json").write_text('{"gsd": 2, "fps": 7}')
    cli("report", footage, "--results", tracks, "--out", tmp_path / "report")
    page = opened(tmp_path / "report")
    page.mouse.click(*on_screen(page, float(row["x"]), float(row["y"])))
    expect(page.locator("#vehicle")).to_contain_text(": 90.0 km/h; 90.0 km/h on average")
    go_to(page, 2)
    expect(page.locator("#vehicle")).to_contain_text(": speed unknown; 90.0 km/h on average")


def test_damaged_frames_keep_their_numbers_and_ignored_regions_hold_no_errors(opened, cli, tmp_path):
    footage = film(tmp_path / "footage", hovering(6))
    for number in (1, 4):
        (footage / f"{number:04d}.png").write_bytes(b"")
    found = write_text(tmp_path / "found.csv", ["frame,x,y", "3,20,20", "3,100,100", "5,150,50"])
    truth = write_text(tmp_path / "truth.csv", ["frame,x,y", "3,40,40", "4,60,60", "5,150,50"])
    write_text(tmp_path / "ignore.csv", ["frame,left,top,width,height", "3,0,0,50,50"])
    said = cli("report", footage, "--results", found, "--truth", truth, "--out", tmp_path / "report")
    assert "2 frames were unreadable" in said.out
    page = opened(tmp_path / "report")
    assert page.locator("#figures td").all_text_contents()[3:] == ["1", "1", "1"]
    assert page.evaluate("report.truth.errors.map(({ xy }) => xy)") == [[100, 100], [60, 60]]
    expect(page.locator("#legend")).to_contain_text("Ignored region")
    go_to(page, 4)
    expect(page.locator("#when")).to_have_text("Frame 4, unreadable")
    go_to(page, 5)
    assert colour_at(page, 120, 90).any()
