"""`track --control-points`, on scenes whose every place on the map is known."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio.warp
from cameras import SIZE, camera, film, shaking
from hypothesis import given, settings
from hypothesis import strategies as st

from footage import rows_of, write_frames
from wamitrack import InputError, Tracker, open_sequence
from wamitrack.cli.control_points import go_on_with
from wamitrack.data.control_points import ControlPoints
from wamitrack.data.labels import read_points
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.geometry.pixels import Window, transform
from wamitrack.io.journal import JobFolder, Journal
from wamitrack.preprocessing.ground import Stabiliser
from wamitrack.preprocessing.ground.georeferencing import put_still_on_map
from wamitrack.preprocessing.ground.map_checks import check_before_reading

# The land's pixels are half a metre wide, and its rows run 30 degrees clockwise from east.
LAND_METRES, TURN = 0.5, np.exp(1j * np.radians(30))
PIXELS = np.array([[12, 10], [148, 14], [10, 108], [150, 105], [75, 18], [85, 100]], float)
TILTED = camera(y=100, pitch=40)
FORWARDS = [camera(y=150 - 12 * n, pitch=35) for n in range(14)]
KARLSRUHE = (8.4, 49.0)


def metres(land):
    turned = (land - 600) @ (1, 1j) * LAND_METRES * TURN
    return np.c_[turned.real, -turned.imag]


def map_around(place):
    return f"+proj=tmerc +lon_0={place[0]} +lat_0={place[1]} +datum=WGS84"


def lonlat(land, place=KARLSRUHE):
    return np.transpose(rasterio.warp.transform(map_around(place), "EPSG:4326", *metres(land).T))


def errors(found_lonlat, land, place=KARLSRUHE):
    found = rasterio.warp.transform("EPSG:4326", map_around(place), *np.transpose(found_lonlat))
    return np.hypot(*(np.transpose(found) - metres(land)).T)


def land_at(views, frames, xy):
    return np.vstack(
        [transform(np.linalg.inv(views[n - 1]), at[None]) for n, at in zip(frames, xy, strict=True)]
    )


def surveyed(views, frames=(1,) * 6, xy=PIXELS, place=KARLSRUHE):
    xy = np.array(xy[: len(frames)], float)
    return np.c_[frames, xy, lonlat(land_at(views, frames, xy), place)]


def saved(path, rows, header="frame,x,y,longitude,latitude"):
    np.savetxt(path, rows, "%.8f", ",", header=header, comments="")
    return path


def points_of(rows):
    return ControlPoints(
        Path("points.csv"), np.arange(len(rows)) + 1, rows[:, 0].astype(int), rows[:, 1:3], rows[:, 3:]
    )


def traffic(path, views):
    """Cars drive along the land's rows at 18 km/h, filmed at 2 frames a second."""
    rows = []
    for n, view in enumerate(views):
        xy = transform(view, np.array([(565 + 5 * n, y) for y in range(330, 760, 35)], float))
        rows += [(n + 1, *at) for at in xy[Window(0, 0, *SIZE).contains(xy)]]
    return saved(path, rows, "frame,x,y")


@pytest.fixture(scope="module")
def forwards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forwards")
    frames = write_frames(folder / "footage", film(FORWARDS))
    return frames, "--fps=2", "--detections", traffic(folder / "found.csv", FORWARDS)


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    return open_sequence(write_frames(tmp_path_factory.mktemp("still"), film([TILTED] * 2)))


def assert_on_the_map(path, views, place=KARLSRUHE):
    features = json.loads(path.read_text())["features"]
    rows = [feature["properties"] for feature in features]
    land = land_at(views, [row["frame"] for row in rows], np.array([(row["x"], row["y"]) for row in rows]))
    assert len(rows) > 15
    assert errors([feature["geometry"]["coordinates"] for feature in features], land, place).max() < 0.3
    assert [row["speed_kmh"] for row in rows] == pytest.approx([18] * len(rows), rel=0.02)
    assert [row["heading"] for row in rows] == pytest.approx([120] * len(rows), abs=1.5)


@pytest.mark.parametrize(
    ("frames", "selection"),
    [
        pytest.param((1,) * 6, [], id="in the first frame"),
        pytest.param((1, 3, 8, 14), [], id="each in another frame"),
        pytest.param((1, 1, 14, 14, 7), ["--frames=4:12", "--stride=2"], id="in frames that are not tracked"),
    ],
)
def test_a_tilted_flight_is_put_on_the_map(cli, forwards, tmp_path, frames, selection):
    points = saved(tmp_path / "points.csv", surveyed(FORWARDS, frames))
    said = cli(
        "track", *forwards, *selection, "--control-points", points, "--out", tmp_path / "a.geojson"
    ).err
    assert_on_the_map(tmp_path / "a.geojson", FORWARDS)
    residuals = [
        float(line.split("|")[5])
        for line in said.splitlines()
        if line[:3].strip("| ").isdigit() and "|" in line
    ]
    assert len(residuals) == len(frames)
    assert max(residuals) < 0.2


@pytest.mark.parametrize("place", [KARLSRUHE, (180, -17)])
def test_each_vehicles_path_is_one_line_on_the_map(cli, tmp_path, place):
    views, tracks, paths = [TILTED] * 16, tmp_path / "a.csv", tmp_path / "a.geojson"
    words = (
        "--detections",
        traffic(tmp_path / "found.csv", views),
        "--fps=2",
        "--out",
        tracks,
        "--paths",
        paths,
    )
    cli("track", *words, "--control-points", saved(tmp_path / "points.csv", surveyed(views, place=place)))
    lines, rows = json.loads(paths.read_text())["features"], rows_of(tracks)
    assert [line["properties"]["id"] for line in lines] == sorted({int(row["id"]) for row in rows}) != []
    for line in lines:
        facts, points = line["properties"], np.array(line["geometry"]["coordinates"])
        own = np.array(
            [[row[name] for name in ("frame", "x", "y")] for row in rows if int(row["id"]) == facts["id"]],
            float,
        )
        assert [facts["first_frame"], facts["last_frame"]] == own[[0, -1], 0].tolist()
        assert facts["mean_speed_kmh"] == pytest.approx(18, rel=0.02)
        assert errors(points, land_at(views, own[:, 0].astype(int), own[:, 1:]), place).max() < 0.3
        assert np.ptp(points[:, 0]) < 1


def test_paths_are_refused_before_tracking_if_nothing_puts_them_on_the_map(refused, forwards, tmp_path):
    said = refused("track", *forwards, "--out", tmp_path / "a.csv", "--paths", tmp_path / "a.geojson")
    assert "a.geojson: GeoJSON needs georeferenced frames" in said and not list(tmp_path.iterdir())


@pytest.mark.parametrize("place", [(180, -17), (-70.6, -33.4), (15.6, 78.2)])
def test_a_still_tilted_camera_is_put_anywhere_on_the_earth(cli, tmp_path, place):
    views = [TILTED] * 8
    words = "--detections", traffic(tmp_path / "found.csv", views), "--fps=2", "--out", tmp_path / "a.geojson"
    cli("track", *words, "--control-points", saved(tmp_path / "points.csv", surveyed(views, place=place)))
    assert_on_the_map(tmp_path / "a.geojson", views, place)


def test_counts_have_true_speeds_and_lines_stay_in_the_first_frames_pixels(cli, tmp_path):
    views, tracks = [TILTED] * 12, tmp_path / "tracks.csv"
    words = "--detections", traffic(tmp_path / "found.csv", views), "--fps=2", "--gsd=0.3", "--out", tracks
    said = cli("track", *words, "--control-points", saved(tmp_path / "points.csv", surveyed(views))).err
    assert "in place of the stated 0.3" in said
    rows = rows_of(tracks)
    assert all((row["ground_x"], row["ground_y"]) == (row["x"], row["y"]) for row in rows)
    cli("count", tracks, "--line=80,0,80,120", "--out", tmp_path / "counts.csv")
    [crossed] = [row for row in rows_of(tmp_path / "counts.csv") if int(row["count"])]
    assert (crossed["direction"], int(crossed["count"])) == ("right", len({row["id"] for row in rows}))
    speeds = [float(value) for name, value in crossed.items() if "kmh" in name]
    assert speeds
    assert speeds == pytest.approx([18] * len(speeds), abs=0.2)


def test_a_segment_without_points_is_neither_on_the_map_nor_given_anothers_scale(tmp_path, caplog):
    views = shaking(6, pitch=30) + shaking(6)
    sequence = open_sequence(write_frames(tmp_path / "cut", film(views[:6]) + film(views[6:], seed=1)), fps=2)
    found = read_points(traffic(tmp_path / "found.csv", views))
    rows = np.vstack([surveyed(views), surveyed(views, [9])])
    tracks = list(Tracker().track(sequence, found, control_points=saved(tmp_path / "points.csv", rows)))
    assert errors(tracks[3].lonlat, land_at(views, [4] * len(tracks[3]), tracks[3].xy)).max() < 0.3
    assert tracks[3].speed == pytest.approx(18, rel=0.02)
    assert len(tracks[9])
    assert np.isnan(np.c_[tracks[9].lonlat, tracks[9].speed, tracks[9].heading]).all()
    assert "fewer than 4 points in segment 2" in caplog.text
    split = saved(tmp_path / "points.csv", surveyed(views, (1, 1, 1, 9, 9, 9)))
    with pytest.raises(InputError, match="3 in segment 1, 3 in segment 2"):
        list(Tracker().track(sequence, found, control_points=split))


def test_a_corrected_file_does_not_cost_the_first_pass_again(cli, refused, forwards, tmp_path, monkeypatch):
    rows, points = surveyed(FORWARDS, (1, 1, 5, 9, 12, 14)), tmp_path / "points.csv"
    words = "track", *forwards, "--control-points", points, "--out", tmp_path / "a.geojson"
    saved(points, rows + np.outer(np.arange(6) == 1, [0, 0, 0, 0, 2e-4]))
    said = refused(*words)
    assert "point 2 (frame 1, x 148, y 14) lies 22." in said
    assert "holds the progress" in said
    saved(points, rows)
    monkeypatch.delattr(Stabiliser, "add")
    cli(*words)
    assert_on_the_map(tmp_path / "a.geojson", FORWARDS)
    assert not (tmp_path / "a.geojson.progress").exists()


def changed(rows, row, column, by):
    rows = rows.copy()
    rows[row, column] += by
    return rows


SIX, FOUR = surveyed([TILTED]), surveyed([camera()], (1,) * 4)
ALONG = np.linspace((10, 10), (150, 100), 5)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (SIX[:3], "has 3 control points"),
        (np.tile(SIX, (200, 1)), "has 1,200 control points"),
        (np.tile(SIX[:3], (2, 1)), "only 3 different places"),
        (surveyed([TILTED], (1,) * 5, ALONG), "the points are in a line"),
        (surveyed([TILTED], (1,) * 4, [*ALONG[::2], (20, 100)]), "all the points but one are in a line"),
        (np.c_[SIX[:5, 0], ALONG, SIX[:5, 3:]], "in a line in the footage"),
        (SIX[:, [0, 1, 2, 4, 3]], "mirror image"),
        (SIX * (1, 1, 1, -1, 1), "mirror image"),
        (surveyed([TILTED], place=(139.7, 35.7))[:, [0, 1, 2, 4, 3]], "seem to be swapped"),
        (SIX * (1, 1, 1, 5e4, 1e5), "decimal degrees"),
        (changed(SIX, 4, 3, 3e-4), r"point 5 .* lies 22\.0 m from"),
        (changed(SIX, 0, 4, -98), r"point 1 .* m from where the other 5"),
        (changed(FOUR, 3, 4, 2e-4), r"point 4 .* lies 22\.2 m from"),
        (np.c_[FOUR[:, :3], FOUR[[1, 0, 2, 3], 3:]], "disagree"),
        (changed(changed(SIX, 0, 3, 4e-4), 5, 4, 4e-4), "disagree"),
        (changed(SIX, 2, 0, 2), "point 3 .* whose frames are 1 to 2"),
        (SIX * (1, 2, 2, 1, 1), "point 2 .* outside its frame of 160x120"),
    ],
)
def test_what_one_frame_shows_to_be_wrong_is_refused_before_any_pass(still, tmp_path, rows, message):
    with pytest.raises(InputError, match=f"points.csv: .*{message}"):
        check_before_reading(ControlPoints.read(saved(tmp_path / "points.csv", rows)), still)


@pytest.mark.parametrize(
    ("rows", "gsd", "kept", "began_with"),
    [(SIX, 0.5, ["first", "later"], 0.5), (SIX[:5], 0.55, ["first"], 0.5), (SIX[:5], 0.2, [], 0.2)],
)
def test_a_stopped_job_keeps_only_what_changed_points_leave_true(tmp_path, rows, gsd, kept, began_with):
    with JobFolder(tmp_path / "progress", {}) as folder:
        go_on_with(points_of(SIX), 0.5, folder, "first")
        for name in ("first", "later"):
            Journal(folder, name).complete()
        assert go_on_with(points_of(rows), gsd, folder, "first") == began_with
        assert [name for name in ("first", "later") if Journal(folder, name).is_complete] == kept


def test_the_detector_gets_the_points_scale_unless_one_is_stated(still, tmp_path, monkeypatch):
    def stop(_tracker, sequence, detect):
        raise InterruptedError(sequence.gsd)

    monkeypatch.setattr(Tracker, "for_sequence", stop)
    points, true_gsd = saved(tmp_path / "points.csv", SIX), LAND_METRES / np.cos(np.radians(40))
    for footage, gsd in ((still, true_gsd), (open_sequence(still.path, gsd=0.9), 0.9)):
        with pytest.raises(InterruptedError) as stopped:
            next(Tracker().track(footage, control_points=points))
        assert stopped.value.args[0] == pytest.approx(gsd, rel=0.02)


def put_still(rows, vehicles=PIXELS):
    found = [Detections(1, vehicles, np.ones(len(vehicles)), np.ones(len(vehicles), bool))]
    return put_still_on_map(points_of(rows), Resolution(), range(1, 2), found)


def test_points_in_a_cluster_serve_only_for_traffic_near_them():
    cluster = surveyed([TILTED], xy=PIXELS / 5 + 50)
    assert put_still(cluster, PIXELS / 5 + 50).ground.is_on_map(1)
    with pytest.raises(InputError, match="cover too little of the view"):
        put_still(cluster)


def test_four_points_that_nothing_checks_are_called_so():
    assert "add a fifth" in put_still(SIX[:4]).report
    assert "add a fifth" not in put_still(SIX).report


@settings(max_examples=15)
@given(st.floats(0, 360), st.floats(0, 50), st.floats(0.7, 3), st.integers(4, 6), st.integers(0, 99))
def test_points_picked_to_the_nearest_pixel_fit_any_camera(still, yaw, pitch, focal, count, seed):
    views, rng = [camera(yaw=yaw, pitch=pitch, focal=focal, height=focal)], np.random.default_rng(seed)
    rows = surveyed(views, (1,) * count, PIXELS + rng.uniform(-8, 8, PIXELS.shape))
    rows[:, 1:3] = rows[:, 1:3].round()
    assert check_before_reading(points_of(rows), still)
    inside = rng.uniform((30, 40), (130, 95), (20, 2))
    assert errors(put_still(rows).ground.lonlat(1, inside), land_at(views, [1] * 20, inside)).max() < 1
