"""The report, opened from disk in a real browser."""

import json
import os
import shlex
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from footage import rows_of, texture, write_frames
from layouts import write_text
from wamitrack.cli import main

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
    for ends in ([(20, 30), (300, 200)], [(290, 25), (30, 215)]):
        page.click("#draw")
        for end in ends:
            page.mouse.click(*on_screen(page, *end))
    monkeypatch.chdir(tmp_path)
    cli(*shlex.split(page.text_content("#command"))[1:])
    shown = [row.locator("td").all_text_contents() for row in page.locator("#counts tr").all()[1:]]
    rows = rows_of(tmp_path / "counts.csv")
    assert [cells[:2] for cells in shown[:4]] == [
        [f"Line {row['line']}, {row['direction']}", row["count"]] for row in rows
    ]
    turns = [row for row in rows_of(tmp_path / "counts-turns.csv") if row["count"] != "0"]
    assert [cells[:2] for cells in shown[4:]] == [
        [f"From line {row['from_line']} to {row['to_line']}", row["count"]] for row in turns
    ]
    busiest = max(range(4), key=lambda n: int(rows[n]["count"]))
    assert int(rows[busiest]["count"]) > 2
    assert float(shown[busiest][2]) == pytest.approx(float(rows[busiest]["mean_speed_kmh"]), abs=0.06)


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
