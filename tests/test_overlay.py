"""What `--video` draws."""

import cv2
import numpy as np
import pytest
from cameras import camera

from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.geometry.oriented_boxes import corners
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.report.captions import Captions
from wamitrack.report.trails import with_trails
from wamitrack.report.vehicle_overlay import Scene, VehicleOverlay


def tracks_at(frame, xy):
    ones = np.ones(len(xy))
    return Tracks(frame, None, np.arange(len(xy)) + 1, xy, ones, xy, 36 * ones, ones, ones < 0, ones > 0)


def drawn(vehicles, size, gsd, origin=(0, 0)):
    """Return the picture of a frame of one colour, and which of its pixels were drawn on."""
    image = np.full((*size[::-1], 3), (20, 60, 110), np.uint8)
    picture = VehicleOverlay(Resolution.of(gsd, 10)).draw(image, origin, Scene(vehicles, FramePose(1)))
    assert (image == image[0, 0]).all()
    return picture, (picture != image[0, 0]).any(axis=2)


def test_an_outline_has_the_vehicles_size_and_angle_and_colour_is_kept():
    xy, one = np.array([[500.0, 250]]), np.ones(1)
    found = Detections(1, xy, one, one > 0, length=200 * one, width=40 * one, angle=30 * one)
    _, marked = drawn(found, (1000, 500), 0.06, origin=(100, 50))
    box = cv2.boxPoints(cv2.minAreaRect(np.argwhere(marked)[:, ::-1].astype(np.float32)))
    apart = np.linalg.norm(box[:, None] - corners(xy - (100, 50), found.sizes), axis=2)
    assert apart.min(axis=0).max() < 9
    assert not marked[200, 400]


def test_a_vehicle_of_unknown_size_gets_a_ring_that_stays_in_its_lane():
    _, marked = drawn(
        Detections(1, np.array([[500.0, 250]]), np.ones(1), np.ones(1, bool)), (1000, 500), 0.06
    )
    assert 2 < marked.any(axis=0).sum() * 0.06 < 3.5


@pytest.mark.parametrize(("size", "gsd"), [((1024, 256), 1.0), ((4096, 512), 0.04)])
def test_a_label_is_beside_its_vehicle_and_large_enough_to_read(size, gsd):
    picture, marked = drawn(tracks_at(1, np.array([size]) / 2), size, gsd)
    is_ink = marked & (picture.max(axis=2) < 60)
    rows = np.flatnonzero(is_ink.any(axis=1))
    assert np.ptp(rows) > picture.shape[1] / 160
    assert np.ptp(np.flatnonzero(is_ink.any(axis=0))) > 5 * np.ptp(rows)
    assert np.diff(np.flatnonzero(marked.any(axis=1))).max() <= 3


def test_labels_in_a_crowd_do_not_cover_each_other():
    xy = grid_points(np.arange(5, 400, 45.0), np.arange(5, 200, 22.0))
    outlines = list(corners(xy, np.tile([10, 5, 90], (len(xy), 1))))
    colours = [(n + 1, 255, 255) for n in range(len(xy))]
    picture = np.zeros((200, 400, 3), np.uint8)
    Captions().draw(picture, 10, outlines, list(range(len(xy))), ["36 km/h"] * len(xy), colours)
    plates = [cv2.boundingRect((picture == colour).all(axis=2).astype(np.uint8)) for colour in colours]
    covers = np.zeros(picture.shape[:2], int)
    for left, top, width, height in plates:
        covers[top : top + height, left : left + width] += 1
    assert covers.max() == 1
    assert len({height for *_, height in plates} - {0}) == 1
    assert sum(width > 0 for _, _, width, _ in plates) > 0.8 * len(xy)


def test_labels_leave_most_of_a_citys_traffic_in_view():
    _, marked = drawn(
        tracks_at(1, grid_points(np.arange(30, 2000, 140.0), np.arange(30, 300, 40.0))), (2000, 300), 1
    )
    assert 0.1 < marked.mean() < 0.16


def test_a_trail_stays_on_the_ground_under_a_moving_camera():
    views = np.array([camera(y=100 - 9 * n, yaw=5 * n, pitch=30) for n in range(8)])
    frames, every = np.arange(8) + 1, np.ones(8, bool)
    ground = Ground(
        Resolution.of(0.5, 2), None, frames, every.astype(int), np.linalg.inv(views), every, every, views[:1]
    )
    way = np.array([(570.0 + 6 * n, 600) for n in range(8)])
    results = [tracks_at(n + 1, transform(view, way[[n]])) for n, view in enumerate(views)]
    *_, (_, trails) = with_trails(results, ground)
    np.testing.assert_allclose(trails[0], transform(views[-1], way[6:2:-1]))
