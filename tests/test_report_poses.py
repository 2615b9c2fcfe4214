"""Where the report takes each frame to lie, which inputs it refuses, and what it does with a full disk."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import SIZE, edit_rows, film, hovering, view, write_survey

from footage import rows_of, texture, write_frames, write_video
from layouts import write_text
from wamitrack.data.results.ground_file import ground_path
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.ground import Stabiliser
from wamitrack.report.row_poses import fit_to_rows, fix_a_frame
from wamitrack.report.writing import DATA_START, PAGE, SCRIPTS

CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * SIZE
VIEWS = hovering(10)
PAGE_FILES = sum(path.is_file() for path in PAGE.rglob("*"))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return film(tmp_path_factory.mktemp("footage"), VIEWS)


@pytest.fixture
def registered(monkeypatch):
    """The numbers of the frames that are given to a stabiliser."""
    numbers, add = [], Stabiliser.register
    monkeypatch.setattr(
        Stabiliser, "register", lambda self, shot: numbers.append(shot.number) or add(self, shot)
    )
    return numbers


@pytest.fixture
def report(cli, tmp_path):
    def run(footage, tracks, *options):
        cli("report", footage, "--results", tracks, "--out", tmp_path / "report", *options)
        return json.loads((tmp_path / "report/data.js").read_text().removeprefix(DATA_START).rstrip(";\n"))

    return run


def error_px(data, views):
    """How far any shown frame's corner is from its true place in the first frame's pixels."""
    errors = []
    for frame in data["frames"]:
        plane_to_ground = np.reshape(data["plane_to_ground"][str(frame["segment"])], (3, 3))
        found = plane_to_ground @ np.reshape(frame["to_plane"], (3, 3))
        true = views[0] @ np.linalg.inv(views[frame["number"] - 1])
        errors.append(np.abs(transform(found, CORNERS) - transform(true, CORNERS)).max())
    return max(errors)


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_frames_whose_poses_are_known_are_not_registered(
    report, footage, registered, tmp_path, has_ground_file
):
    tracks = write_survey(tmp_path / "tracks.csv", VIEWS)
    if not has_ground_file:
        ground_path(tracks).unlink()
    assert error_px(report(footage, tracks, "--frames=3:"), VIEWS) < 0.2
    assert registered == []


def test_only_frames_with_too_few_rows_are_registered(report, footage, registered, tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", VIEWS)
    ground_path(tracks).unlink()
    one_road = rows_of(tracks)[0]["id"][:4]

    def thinned(row):
        return None if row["frame"] == "6" or (row["frame"] in "237" and row["id"][:4] != one_road) else row

    assert error_px(report(footage, edit_rows(tracks, thinned), "--frames=2:"), VIEWS) < 1
    assert registered == [2, 3, 4, 5, 6, 7, 8]


def test_frames_that_track_did_not_read_are_tied_to_its_ground(report, footage, registered, tmp_path):
    data = report(footage, write_survey(tmp_path / "tracks.csv", VIEWS[:7]))
    assert error_px(data, VIEWS) < 1
    assert registered == [7, 8, 9, 10]
    assert [frame["stored"] for frame in data["frames"]] == [True] * 7 + [False] * 3


def test_rows_that_all_have_one_ground_position_still_make_a_page(report, footage, tmp_path):
    tracks = write_survey(tmp_path / "tracks.csv", VIEWS)
    ground_path(tracks).unlink()
    edit_rows(tracks, lambda row: row | {"ground_x": 7, "ground_y": 7} if row["frame"] in "145" else row)
    assert error_px(report(footage, tracks), VIEWS) < 1


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_a_fitted_frame_puts_its_rows_on_their_ground_positions(seed, count):
    rng = np.random.default_rng(seed)
    x, y, tilt, zoom, yaw = rng.uniform((-5000, -5000, 0, 0.5, -180), (5000, 5000, 40, 2, 180))
    true, xy = np.linalg.inv(view(x, y, tilt, zoom, yaw)), rng.uniform(0, SIZE, (count, 2))
    ground = transform(true, xy)
    expected = np.linalg.inv(view(x + 9, y - 5, tilt + 1, zoom * 1.02, yaw + 2))
    fitted = fit_to_rows(xy, ground, SIZE[0], expected)
    np.testing.assert_allclose(transform(np.linalg.inv(fitted), ground), xy, atol=0.1)
    if fix_a_frame(xy, SIZE[0]):
        fitted = fit_to_rows(xy.round(2), ground.round(2), SIZE[0])
        np.testing.assert_allclose(transform(np.linalg.inv(true) @ fitted, CORNERS), CORNERS, atol=1)


def test_cars_on_one_road_do_not_fix_a_frame():
    assert not fix_a_frame(np.column_stack([np.arange(9) * 25.0, np.arange(9) * 10.0]), SIZE[0])


@pytest.mark.parametrize("has_ground_file", [True, False])
def test_density_is_of_the_time_and_the_ground_that_were_in_view(report, tmp_path, has_ground_file):
    tops, still = [], [view()] * 24
    flights = still, [view(y=20 * n) for n in range(24)], [view(zoom=1.6), view(zoom=1.3), *still]
    for number, views in enumerate(flights):
        tracks = write_survey(tmp_path / "tracks.csv", views)
        if not has_ground_file:
            ground_path(tracks).unlink()
        tops.append(
            report(film(tmp_path / str(number), views), tracks, "--gsd=0.5")["maps"]["1"]["density"]["top"]
        )
    assert 0.7 * tops[0] < min(tops) <= max(tops) < 2 * tops[0]


def test_a_road_along_the_edge_of_the_view_is_no_denser_than_one_through_its_middle(report, tmp_path):
    def one_road(y):
        return lambda seconds, _: (
            np.arange(5),
            np.column_stack([np.arange(-2, 3) * 30 + 4 * seconds, [y] * 5]),
        )

    still = [view()] * 16
    footage, tops = film(tmp_path / "footage", still), []
    for y in (0, -SIZE[1] / 2, SIZE[1] / 2 - 1):
        tracks = write_survey(tmp_path / "tracks.csv", still, cars=one_road(y))
        tops.append(report(footage, tracks)["maps"]["1"]["density"]["top"])
    assert tops == pytest.approx([tops[0]] * 3, rel=0.01)


@pytest.mark.parametrize("room", [0, PAGE_FILES + 3, PAGE_FILES + 10], ids=["the page", "a tile", "a map"])
def test_a_full_disk_gets_one_line_and_leaves_the_earlier_report(cli, footage, tmp_path, monkeypatch, room):
    tracks, out = write_survey(tmp_path / "tracks.csv", VIEWS), tmp_path / "report"
    (truth := tmp_path / "truth.csv").write_text("frame,x,y\n1,5,5\n")
    command = "report", footage, "--results", tracks, "--truth", truth, "--out", out
    cli(*command)
    before, written, write_bytes = sorted(tmp_path.rglob("*")), [], Path.write_bytes

    def write_while_there_is_room(path, content):
        written.append(path)
        if len(written) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_while_there_is_room)
    (line,) = (line for line in cli(*command, status=1).err.splitlines() if line and "%|" not in line)
    assert line.startswith(f"wamitrack: {out}: No space left on device")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_flight_in_several_files_is_one_report(cli, tmp_path):
    images = [texture(*SIZE)] * 3
    parts = [write_video(tmp_path / f"{name}.mp4", images, 2) for name in "ab"]
    tracks = write_survey(tmp_path / "tracks.csv", [view()] * 6)
    cli("report", *parts, "--results", tracks, "--out", tmp_path / "report")
    assert sorted(path.name for path in (tmp_path / "report/tiles").iterdir()) == list("123456")


def test_results_and_labels_of_other_footage_are_refused(refused, footage, tmp_path):
    tracks, out = write_survey(tmp_path / "tracks.csv", VIEWS), f"--out={tmp_path / 'report'}"
    for size in ((160, 120), (480, 360)):
        other = write_frames(tmp_path / str(size[0]), [texture(*size)] * len(VIEWS))
        assert "is of frames of 240 x 180 px" in refused("report", other, "--results", tracks, out)
    larger = write_text(tmp_path / "larger.csv", ["frame,x,y", "1,100,100", "2,300,100"])
    for words in (["--results", larger], ["--results", tracks, "--truth", larger]):
        said = refused("report", footage, *words, out)
        assert f"{larger}: has vehicles outside the frames, as at 300,100 in frame 2" in said
    assert not (tmp_path / "report").exists()


def test_vehicles_that_leave_the_frame_are_not_taken_for_other_footage(report, footage, tmp_path):
    rows = ["1,1,243,50,,,,0", "2,1,400,50,,,,1", "1,2,100,195,40,10,0,0"]
    report(footage, write_text(tmp_path / "tracks.csv", ["frame,id,x,y,length,width,angle,filled", *rows]))


def test_a_site_that_cannot_be_counted_is_refused(refused, footage, tmp_path):
    site = write_text(tmp_path / "site.json", ['{"lines": [{"points": [[0, 0], [9, 9]], "segment": 2}]}'])
    words = "report", footage, "--site", site, "--out", tmp_path / "report", "--results"
    assert "no segment after 1" in refused(*words, write_survey(tmp_path / "tracks.csv", VIEWS))
    assert "has no ids" in refused(*words, write_text(tmp_path / "found.csv", ["frame,x,y", "1,5,5"]))


def test_an_earlier_releases_report_is_replaced_and_other_folders_are_left_alone(
    report, refused, footage, tmp_path
):
    tracks = write_survey(tmp_path / "tracks.csv", VIEWS)
    for name in ("data.js", "panel.js", "tiles/1/0-0-0.jpg", "leaflet/leaflet.js", "errors/0.jpg"):
        write_text(tmp_path / "report" / name, [""])
    report(footage, tracks)
    assert {path.stem for path in (tmp_path / "report/scripts").iterdir()} == set(SCRIPTS)
    assert not (tmp_path / "report/panel.js").exists()
    assert "left alone" in refused("report", footage, "--results", tracks, "--out", footage)
    saved = write_text(tmp_path / "report/site.json", ["{}"])
    assert "such as site.json" in refused("report", footage, "--results", tracks, "--out", saved.parent)
