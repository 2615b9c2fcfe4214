"""Oriented boxes."""

import cv2
import numpy as np
import pytest

from wamitrack.geometry import oriented_boxes


def random_boxes(seed):
    rng = np.random.default_rng(seed)
    sizes = oriented_boxes.long_side_first(*rng.uniform(2, 40, (2, 50)), rng.uniform(-400, 400, 50))
    return rng, rng.uniform(0, 100, (50, 2)), sizes


def test_angle_runs_clockwise_from_up():
    sizes = np.array([[10, 2, 45.0]] * 2)
    assert oriented_boxes.contains(sizes, np.array([[3.0, -3], [3, 3]])).tolist() == [True, False]
    assert oriented_boxes.from_upright(np.array([8.0]), np.array([3.0])).tolist() == [[8, 3, 90]]


@pytest.mark.parametrize("seed", range(3))
def test_extent_and_containment_agree_with_the_corners(seed):
    rng, xy, sizes = random_boxes(seed)
    corners = oriented_boxes.corners(xy, sizes)
    assert np.allclose(oriented_boxes.upright_extent(sizes), np.ptp(corners, axis=1))
    offsets = rng.normal(0, 8, (50, 2))
    inside = [
        cv2.pointPolygonTest(outline.astype(np.float32), point.tolist(), False) > 0
        for outline, point in zip(corners, xy + offsets, strict=True)
    ]
    assert oriented_boxes.contains(sizes, offsets).tolist() == inside


@pytest.mark.parametrize("mirror", [1, -1])
def test_box_turns_zooms_and_mirrors_with_its_corners(mirror):
    rng, xy, sizes = random_boxes(0)
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1.7)[:, :2] * [mirror, 1]
    expected = oriented_boxes.corners(xy, sizes) @ linear.T
    moved = oriented_boxes.corners(xy @ linear.T, oriented_boxes.transform_sizes(linear, sizes))
    assert np.allclose(np.sort(moved, axis=1), np.sort(expected, axis=1))


def test_unknown_sizes_stay_unknown():
    unknown = oriented_boxes.unknown_sizes(2)
    assert np.isnan(oriented_boxes.transform_sizes(np.eye(2), unknown)).all()
    assert not oriented_boxes.contains(unknown, np.zeros((2, 2))).any()
