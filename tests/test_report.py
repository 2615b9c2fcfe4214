"""The report's picture and figures, opened from disk in a real browser."""

import shutil

import browsers
import cv2
import numpy as np
import pytest
from browsers import PHONE, SETTLED
from surveys import SIZE, edit_rows, film, hovering, view, write_survey

from footage import rows_of, texture, write_frames, write_video
from layouts import write_text
from wamitrack.cli import main

browser, page = browsers.browser, browsers.page  # fixtures

HOSTILE = "<img src=x onerror=alert(1)> '$(a)' {{7*7}}"


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Scored tracks in a crowd of moving and standing vehicles, where the way of matching matters."""
    folder, rng = tmp_path_factory.mktemp("judged"), np.random.default_rng(0)
    film(folder / "sequence/frames", hovering(6))
    places = rng.uniform(20, (220, 160), (50, 2))
    labels = [
        f"{frame},{n},{x},{y},{int(n % 3 > 0)}" for frame in range(1, 7) for n, (x, y) in enumerate(places)
    ]
    write_text(folder / "sequence/truth.csv", ["frame,id,x,y,moving", *labels])
    found = [
        f"{frame},{n},{x},{y},{rng.uniform(0.1, 0.9):.3f}"
        for frame in range(1, 7)
        for n, (x, y) in enumerate(places[np.arange(70) % 45] + rng.normal(0, 4, (70, 2)))
    ]
    results = write_text(folder / f"{HOSTILE}.csv", ["frame,id,x,y,score", *found])
    sequence = folder / "sequence"
    main(
        [
            "report",
            str(sequence),
            f"--results={results}",
            f"--truth={sequence}",
            f"--out={folder}/report",
            "--gsd=1",
        ]
    )
    return folder


def errors_listed(page):
    return page.of("#gallery span", "e.textContent")


def test_it_plays_and_steps_and_names_stay_text(page, judged):
    page.open(judged / "report")
    assert HOSTILE in page.text("header")
    page.press(".")
    page.wait("canvas.dataset.frame === '2'")
    page.click("#play")
    page.wait("state.index > 1")


def test_the_figures_are_those_of_evaluate_at_every_least_score(page, judged, cli, tmp_path):
    page.open(judged / "report")
    rows, f1s = rows_of(judged / f"{HOSTILE}.csv"), set()
    for least in (0.1, 0.73, 0.2, 0.35, 0.5, 0.9):
        page.choose("#score", least)
        lines = (",".join(row.values()) for row in rows if float(row["score"]) >= least)
        kept = write_text(tmp_path / "kept.csv", [",".join(rows[0]), *lines])
        counts, *tracks = cli("evaluate", kept, "--truth", judged / "sequence").out.splitlines()
        ((*_, f1, hits, alarms, misses),) = page.rows("#figures")
        assert f"({hits} hits, {alarms} false alarms, {misses} misses)" in counts
        f1s.add(f1)
        if least == 0.1:
            assert page.of("#track-figures li", "e.textContent") == tracks
            assert tracks[1].endswith("of the moving vehicles alone")
    assert len(f1s) >= 5


def test_the_gallery_follows_the_slider_and_a_click_pauses_on_the_error(page, judged):
    page.open(judged / "report")
    assert any(caption.startswith("False alarm") for caption in errors_listed(page))
    page.choose("#score", 0.9)
    assert {caption.split()[0] for caption in errors_listed(page)} == {"Miss"}
    page.choose("#score", 0.8)
    scores = [float(caption.split()[-1]) for caption in errors_listed(page) if "score" in caption]
    assert 0.8 <= min(scores) <= max(scores) == scores[0]
    page.click("#play")
    page.click("#gallery button", -1)
    assert page.settle().text("#play") == "Play"
    assert errors_listed(page)[-1] == f"Miss in frame {page.js('canvas.dataset.frame')}"
    x, y = page.js("worstErrors().at(-1).point")
    assert page.at(x, y) == pytest.approx(page.middle("#map"), abs=2)


def test_on_a_phone_a_tap_in_the_gallery_brings_the_picture_into_view(page, judged):
    page.resize(*PHONE)
    page.open(judged / "report")
    assert page.js("document.documentElement.scrollWidth") <= PHONE[0]
    strip = page.middle("#gallery canvas", -1)
    assert page.js("canvas.getBoundingClientRect().bottom") < 0
    page.wait("byId('gallery').lastChild.firstChild.ariaBusy === 'false'")
    column, row = strip.astype(int)
    assert page.picture()[row - 20 : row + 20, column + 20 : column + 30].mean() > 30  # the footage is there
    page.touch(strip)
    page.wait("canvas.getBoundingClientRect().top >= -1")


def test_controls_and_picture_agree_after_going_back(page, judged):
    page.open(judged / "report")
    page.go_to(4)
    page.choose("#score", 0.5)
    page.choose("#layer", "speed")
    page.click("#stabilised")
    figures = page.rows("#figures")
    page.visit((judged / "report/report.css").as_uri())
    page.back()
    page.wait(f"window.REPORT && document.querySelector('canvas[data-frame]') && {SETTLED}")
    controls = page.of("#frame, #stabilised, #layer, #score", "e.type === 'checkbox' ? e.checked : e.value")
    assert controls == ["3", False, "speed", "0.5"]
    shown = page.js("[canvas.dataset.frame, state.stabilised, state.layer]")
    assert (shown, page.rows("#figures")) == (["4", False, "speed"], figures)


def test_index_html_alone_says_to_unpack_it(page, judged, tmp_path):
    shutil.copy(judged / "report/index.html", tmp_path)
    page.visit((tmp_path / "index.html").as_uri())
    said = page.js("document.body.innerText").strip()
    assert said.startswith("This report needs")
    assert "unpack" in said
    assert "Play" not in said
    page.faults.clear()  # Firefox logs the files that it misses
    assert "unpack" not in page.open(judged / "report").js("document.body.innerText")


def test_colour_footage_keeps_its_colours_under_outlines_of_each_class(page, cli, tmp_path):
    image = np.dstack([texture(*SIZE) // 4 + shade for shade in (20, 20, 150)]).astype(np.uint8)
    rows = [f"{frame},1,60,60,40,16,45,{HOSTILE}\n{frame},2,170,110,20,8,90,car" for frame in (1, 2, 3)]
    tracks = write_text(tmp_path / "tracks.csv", ["frame,id,x,y,length,width,angle,class", *rows])
    video = write_video(tmp_path / "a.mp4", [image] * 3, 2)
    cli("report", video, "--results", tracks, "--gsd=0.25", "--title", HOSTILE, "--out", tmp_path / "report")
    page.open(tmp_path / "report")
    assert page.text("h1") == HOSTILE
    assert HOSTILE in page.text("#legend")
    assert [row[:5] for row in page.rows("#classes")[:2]] == [
        [HOSTILE, "1", "50%", "10.0", "4.0"],
        ["car", "1", "50%", "5.0", "2.0"],
    ]
    # Both stand, so their outlines are filled. The first lies from the lower left to the upper right.
    ground, beside, first, second = page.colours_at((120, 30), (72, 72), (48, 72), (176, 110))
    assert min(ground[2] - ground[0], beside[2] - beside[0]) > 100
    assert first[0] > beside[0] + 40  # blue
    assert second[1] > second[0] + 40  # orange
    page.click_at(page.at(70, 50))
    assert f"Class: {HOSTILE}. Size: 10.0 \N{MULTIPLICATION SIGN} 4.0 m." in page.text("#vehicle")


def test_a_large_frame_zooms_to_single_pixels_and_its_thin_traffic_shows_from_afar(page, cli, tmp_path):
    ground = cv2.resize(texture(650, 400), None, fx=4, fy=4) // 3 + 10
    ground[::50, :100], ground[1100, 2060] = 255, 255
    write_frames(tmp_path / "flight", [ground[: 1500 + n, 30 * n : 2400] for n in range(2)])
    queue = [f"1,{100 + n % 3},100" for n in range(300)]
    found = write_text(tmp_path / "found.csv", ["frame,x,y", *queue, "1,1200,700", "1,2300,1400"])
    cli("report", tmp_path / "flight", "--results", found, "--gsd=2", "--out", tmp_path / "report")
    page.open(tmp_path / "report")
    assert not page.js("[...tileCache.keys()].some((name) => name.includes('/0-'))")
    page.choose("#layer", "density")
    page.wait("Object.values(mapPictures).some(({ complete }) => complete) && (queueDraw(), true)")
    lone, empty = page.colours_at((1200, 700), (1300, 700))
    assert lone[2] > empty[2] + 80

    page.choose("#layer", "none")
    page.js("void map.setView([1100, 2060], 5)")
    on, beside = page.colours_at((2060, 1100), (2061, 1100))
    assert on[1] > 200 > beside[1]
    before = page.at(2060, 1100)
    page.click("#forward")
    assert page.colours_at((2030, 1100))[0, 1] > 200
    assert page.at(2030, 1100) == pytest.approx(before, abs=16)  # half a pixel


def test_the_view_follows_a_camera_that_travels(page, cli, tmp_path):
    views = [view(x=15 * n, yaw=2 * n) for n in range(30)]
    tracks = write_survey(tmp_path / "tracks.csv", views)
    edit_rows(tracks, lambda row: row | {"speed_kmh": "" if row["frame"] == "2" else 90})
    footage, row = film(tmp_path / "footage", views), rows_of(tracks)[0]
    (footage / "sequence.json").write_text('{"gsd": 2, "fps": 7}')
    cli("report", footage, "--results", tracks, "--out", tmp_path / "report")
    page.open(tmp_path / "report")
    middles = np.array(page.js("report.frames.map((_, index) => project(frameToView(index), 120, 90))"))
    assert np.abs(middles - (120, 90)).max() <= 0.1 * SIZE[0]
    assert np.abs(np.diff(middles, axis=0)).max() <= 16  # it never jumps

    page.click_at(page.at(float(row["x"]), float(row["y"])))
    assert f"Vehicle {row['id']}: 90.0 km/h; 90.0 km/h on average" in page.text("#vehicle")
    page.go_to(2)
    assert ": speed unknown; 90.0 km/h on average" in page.text("#vehicle")
    page.go_to(30)
    assert page.colours_at((120, 90)).any()
    assert page.at(120, 90) == pytest.approx(page.middle("#map"), abs=80)


def test_followed_boxes_are_shown_with_the_figures_of_evaluate(page, cli, tmp_path):
    footage = film(tmp_path / "footage", hovering(3))
    truth = write_text(tmp_path / "groundtruth.txt", ["50,50,40,30"] * 3)
    table = [
        "frame,id,left,top,width,height,score,lost",
        *(f"{n},1,55,50,40,30,0.{n},{n // 3}" for n in (1, 2, 3)),
    ]
    for name, lines in (("a.csv", table), ("a.txt", ["55,50,40,30"] * 3)):
        boxes = write_text(tmp_path / name, lines)
        cli("report", footage, "--results", boxes, "--truth", truth, "--out", tmp_path / "report")
        page.open(tmp_path / "report")
        assert page.text("#summary") == "1 followed in 3 frames"
        assert page.text("#track-figures") == cli("evaluate", boxes, "--truth", truth).out.strip()


def test_no_results_still_make_a_page(page, cli, judged, tmp_path):
    found, sequence = write_text(tmp_path / "found.csv", ["frame,id,x,y,score"]), judged / "sequence"
    cli("report", sequence, "--results", found, "--truth", sequence, "--out", tmp_path / "report")
    assert page.open(tmp_path / "report").text("#summary") == "0 detections in 6 frames"


def test_damaged_frames_keep_their_numbers_and_ignored_regions_hold_no_errors(page, cli, tmp_path):
    footage = film(tmp_path / "footage", hovering(6))
    for number in (1, 4):
        (footage / f"{number:04d}.png").write_bytes(b"")
    found = write_text(tmp_path / "found.csv", ["frame,x,y", "3,20,20", "3,100,100", "5,150,50"])
    truth = write_text(tmp_path / "truth.csv", ["frame,x,y", "3,40,40", "4,60,60", "5,150,50"])
    write_text(tmp_path / "ignore.csv", ["frame,left,top,width,height", "3,0,0,50,50"])
    said = cli("report", footage, "--results", found, "--truth", truth, "--out", tmp_path / "report")
    assert "2 frames were unreadable" in said.out
    page.open(tmp_path / "report")
    assert page.rows("#figures")[0][3:] == ["1", "1", "1"]
    assert errors_listed(page) == ["False alarm in frame 3", "Miss in frame 4"]
    assert "Ignored region" in page.text("#legend")
    page.go_to(4)
    assert page.text("#when") == "Frame 4, unreadable"
    page.go_to(5)
    assert page.colours_at((120, 90)).any()
