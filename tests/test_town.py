import math
import re

import cv2
import numpy as np
import pytest
import rasterio.warp

from footage import rows_of
from wamitrack import count_traffic, open_sequence
from wamitrack.cli import demo
from wamitrack.geometry.oriented_boxes import corners
from wamitrack.simulation.town import TownFlight, TownPlan
from wamitrack.simulation.town.driving import Traffic
from wamitrack.simulation.town.junction import CYCLE_SECONDS, green_phase, lay_routes

SMALL = TownPlan(width=240, height=160, frames=4, gsd=0.4, fps=1)
SMALL_OPTIONS = "--town", "--width", 240, "--height", 160, "--gsd", 0.4, "--fps", 1
MOMENTS = np.arange(0, 3 * CYCLE_SECONDS, 0.5)


def traffic_of(seed):
    return Traffic(lay_routes(100), np.random.default_rng(seed))


def test_a_frame_depends_on_the_seed_and_not_on_what_was_shot_before():
    town = TownFlight(SMALL, 1)
    town.render(30)
    assert np.array_equal(town.render(2).image, TownFlight(SMALL, 1).render(2).image)
    assert not np.array_equal(town.render(2).image, TownFlight(SMALL, 2).render(2).image)


def test_what_changes_between_frames_is_the_labelled_vehicles_that_move():
    town = TownFlight(SMALL, 0)
    before, after = town.render(15), town.render(16)
    onto = after.pose @ np.linalg.inv(before.pose)
    aligned = cv2.warpPerspective(before.image, onto, (SMALL.width, SMALL.height))
    is_changed = cv2.blur(cv2.absdiff(aligned, after.image).max(axis=2), (3, 3))[8:-8, 8:-8] > 40
    boxes = np.zeros(after.image.shape[:2], np.uint8)
    for vehicles in (before.vehicles.mapped(onto), after.vehicles):
        for outline in corners(vehicles.xy, vehicles.sizes)[vehicles.moving]:
            cv2.fillConvexPoly(boxes, outline.round().astype(np.int32), 1)
    assert is_changed.sum() > 200 and boxes.mean() < 0.1
    with_shadows = cv2.dilate(boxes, np.ones((5, 5)))
    assert with_shadows[8:-8, 8:-8][is_changed].mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_no_two_vehicles_touch(seed):
    traffic = traffic_of(seed)
    for moment in map(traffic.at, MOMENTS):
        boxes = [
            (tuple(xy), (traffic.models[number].length, traffic.models[number].width), math.degrees(heading))
            for number, xy, heading in zip(moment.numbers, moment.xy, moment.heading, strict=True)
        ]
        is_near = np.linalg.norm(moment.xy[:, None] - moment.xy, axis=2) < 12
        for one, other in np.argwhere(np.triu(is_near, 1)):
            assert cv2.rotatedRectangleIntersection(boxes[one], boxes[other])[0] == cv2.INTERSECT_NONE


def test_vehicles_cross_the_stop_line_on_green_or_amber_and_queue_on_red():
    traffic, crossed, most_standing = traffic_of(0), {}, 0
    for seconds in MOMENTS:
        moment = traffic.at(seconds)
        most_standing = max(most_standing, (moment.speed < 0.1).sum())
        for number, xy in zip(moment.numbers, moment.xy, strict=True):
            route = traffic.routes[traffic.route_numbers[number]]
            line, before = route.at(route.stop_line - np.array([0, 1]))
            if number not in crossed and (xy - line) @ (line - before) > 0:
                crossed[number] = route.phase
                assert route.phase in (green_phase(seconds), green_phase(seconds - 4))
    assert set(crossed.values()) == {0, 1, 2, 3} and most_standing > 10


def test_the_towns_truth_is_counted_at_its_own_site(cli, tmp_path):
    cli("simulate", *SMALL_OPTIONS, "--frames", 46, "--out", tmp_path)
    assert open_sequence(tmp_path).read(1).shape == (160, 240, 3)
    tables = count_traffic(tmp_path / "truth.csv", tmp_path / "site.json", gsd=0.4, fps=1).tables
    turns = {(row["from_line"], row["to_line"]) for row in tables["turns"] if row["count"]}
    assert {("West", "East"), ("East", "West"), ("North", "South")} < turns and len(turns) > 6
    assert all(row["longest_queue"] >= 2 for row in tables["zones"])
    assert {row["class"] for row in rows_of(tmp_path / "truth.csv")} == {"car", "heavy"}


def test_geotiffs_have_the_towns_colours_and_agree_with_its_control_points(cli, tmp_path):
    for format in ("geotiff", "png"):
        cli("simulate", *SMALL_OPTIONS, "--frames", 2, "--format", format, "--out", tmp_path / format)
    assert np.array_equal(*(open_sequence(tmp_path / format).read(1) for format in ("geotiff", "png")))
    points = np.loadtxt(tmp_path / "png/control-points.csv", delimiter=",", skiprows=1)
    with rasterio.open(tmp_path / "geotiff/frames/000001.tif") as raster:
        on_map = rasterio.warp.transform("EPSG:4326", raster.crs, *points[:, 3:].T)
        assert np.allclose(on_map, raster.xy(points[:, 2], points[:, 1]), rtol=0, atol=0.05)


@pytest.mark.parametrize("kind, option", [("town", "hardship"), ("chase", "gsd")])
def test_simulate_refuses_an_option_of_another_kind_of_footage(refused, tmp_path, kind, option):
    message = refused("simulate", f"--{kind}", f"--{option}", 0.5, "--out", tmp_path)
    assert f"--{option} does not apply to --{kind}" in message


def test_the_demo_counts_the_towns_traffic_and_follows_a_vehicle(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "PLAN", TownPlan(width=320, height=240, frames=44, gsd=0.25, fps=4))
    out = cli("demo", "--out", tmp_path).out
    counted, true = np.array(re.findall(r"\| (\d+) +\| (\d+) +\|", out), int).T
    assert true.sum() > 10 and np.abs(counted - true).sum() <= 0.1 * true.sum()
    assert float(out.split("F1 ")[1].split()[0]) > 0.7
    assert float(out.split("success ")[1].split()[0]) > 0.6
    assert "West queue" in (tmp_path / "report/data.js").read_text()
    assert (tmp_path / "survey.xlsx").is_file() and len(open_sequence(tmp_path / "followed.mp4")) > 5
