"""A still camera's tilt is measured from its traffic, and none is invented."""

import numpy as np
import pytest

from footage import rows_of, texture, write_frames
from wamitrack import Tracker, open_sequence
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.labels import read_points

SIZE = np.array([640, 360])
GSD, FPS = 0.15, 3
CAR, VAN, LORRY = (4.5, 1.8, 1.5), (5.9, 2.1, 2.5), (12, 2.5, 3.5)
CORNERS = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)])


def pictured(points, degrees):
    """From metres right, down and up, for a pinhole whose focal length is the frame's width."""
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    x, y, z = np.moveaxis(points, -1, 0)
    depth = SIZE[0] * GSD - y * sin - z * cos
    return np.stack([x, y * cos - z * sin], axis=-1) / depth[..., None] * SIZE[0] + SIZE / 2


def boxes_of(degrees, bearing, roads=(-25, 0, 20), seconds=24, gain=0, body=lambda road: CAR):
    """Rows of frame, left, top, width and height. Cars do 36 km/h, and `gain` more for each metre down."""
    rng, rows = np.random.default_rng(0), []
    along = np.array([np.cos(np.radians(bearing)), np.sin(np.radians(bearing)), 0])
    turn = np.array([along, np.cross((0, 0, 1), along), (0, 0, 1)])
    for road, way in [(road, way) for road in roads for way in (1, -1)]:
        for start in np.cumsum(rng.uniform(25, 45, 12)) - 330:
            corners = CORNERS * body(road) * rng.normal(1, 0.05)
            driven = way * (start + 10 * np.arange(seconds * FPS) / FPS)
            driven = np.expm1(gain * driven) / gain if gain else driven
            for frame in np.flatnonzero(np.abs(driven) < 70):
                outline = pictured((corners + np.array([driven[frame], road + 2 * way, 0])) @ turn, degrees)
                ends = np.array([outline.min(axis=0), outline.max(axis=0)]) + rng.normal(0, 0.4, (2, 2))
                if ((ends.mean(axis=0) > 0) & (ends.mean(axis=0) < SIZE)).all():
                    near, far = ends.clip(0, SIZE)
                    rows.append((frame + 1, *near, *far - near))
    return np.array(rows)


def written(tmp_path, rows, points=False):
    header = "frame,x,y" if points else "frame,left,top,width,height"
    rows = np.c_[rows[:, 0], rows[:, 1:3] + rows[:, 3:] / 2] if points else rows
    np.savetxt(path := tmp_path / "found.csv", rows, "%g", ",", header=header, comments="")
    return path


@pytest.fixture
def track(cli, tmp_path):
    def run(rows, points=False, *words):
        found, out = written(tmp_path, rows, points), tmp_path / "tracks.csv"
        said = cli("track", "--detections", found, f"--gsd={GSD}", f"--fps={FPS}", "--out", out, *words).err
        return TracksFile.read(out), said

    return run


def far_and_near(y, values):
    return [np.nanmedian(values[rows]) for rows in (y < SIZE[1] / 3, y > SIZE[1] * 2 / 3)]


@pytest.mark.parametrize(
    ("degrees", "bearing", "points"), [(25, 60, False), (45, 0, False), (55, 90, False), (45, 70, True)]
)
def test_far_and_near_vehicles_get_their_true_speeds(track, degrees, bearing, points):
    file, said = track(boxes_of(degrees, bearing), points)
    assert far_and_near(file.table.xy[:, 1], file.speed) == pytest.approx([36, 36], rel=0.04)
    assert "the camera is tilted by" in said


def test_near_cars_are_not_heavy_and_count_measures_on_the_same_ground(cli, track, tmp_path):
    file, _ = track(boxes_of(50, 80))
    assert set(file.table.classes) == {"car"}
    places = pictured(np.array([(0.0, -30, 0.75), (0, 10, 0.75)]), 50)
    assert np.hypot(*np.ptp(file.ground.on_plane(np.ones(2), places), axis=0)) * GSD == pytest.approx(
        40, 0.04
    )
    cli("count", file.path, "--line=0,60,640,60", "--out", out := tmp_path / "counts.csv")
    assert [float(row["mean_speed_kmh"]) for row in rows_of(out)] == pytest.approx([36, 36], rel=0.04)


def test_an_area_does_not_move_the_place_where_the_scale_holds(track):
    file, said = track(boxes_of(45, 80), False, "--area=0,0,400,220")
    assert np.nanmedian(file.speed) == pytest.approx(36, rel=0.04)
    assert "frames of 640 x 360" in said


def test_footage_of_a_swaying_camera_gets_its_tilt_from_python_too(tmp_path):
    rows, ground = boxes_of(45, 80, seconds=10), texture(SIZE[0] + 8, SIZE[1])
    sway = np.arange(10 * FPS) % 8
    rows[:, 1] -= sway[rows[:, 0].astype(int) - 1]
    write_frames(tmp_path / "frames", [ground[:, x : x + SIZE[0]] for x in sway])
    sequence = open_sequence(tmp_path / "frames", gsd=GSD, fps=FPS)
    results = list(Tracker().track(sequence, read_points(written(tmp_path, rows))))
    xy, speed, place = (
        np.concatenate([getattr(t, name) for t in results]) for name in ("xy", "speed", "ground")
    )
    assert far_and_near(xy[:, 1], speed) == pytest.approx([36, 36], rel=0.04)
    np.testing.assert_allclose(place[:, 1], xy[:, 1], atol=0.5)


@pytest.mark.parametrize(
    "scene",
    [
        {"degrees": 0, "bearing": 70},
        {"degrees": 0, "bearing": 90, "gain": 0.015},
        {"degrees": 0, "bearing": 0, "roads": (-15, 15), "body": lambda road: LORRY if road > 0 else CAR},
        {"degrees": 0, "bearing": 90, "gain": 0.002},
        {"degrees": 0, "bearing": 0, "roads": (-15, 15), "body": lambda road: VAN if road > 0 else CAR},
        {"degrees": 45, "bearing": 90, "roads": (0,), "seconds": 2},
    ],
    ids=[
        "straight down",
        "all speed up towards the foot",
        "lorries at the foot",
        "all speed up a little",
        "vans at the foot",
        "too few vehicles",
    ],
)
@pytest.mark.parametrize("points", [False, True], ids=["boxes", "points"])
def test_no_tilt_is_found_unless_the_traffic_proves_one(track, scene, points):
    file, said = track(boxes_of(**scene), points)
    assert len(file.table) and file.ground.is_still and "tilted" not in said
