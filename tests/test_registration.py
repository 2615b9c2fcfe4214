import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footage import texture
from wamitrack.geometry.pixels import grid_points, scaling, transform, translation
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import estimate, register

GROUND = texture(1300, 1100)
POINTS = grid_points(np.linspace(400, 900, 6), np.linspace(350, 750, 6))


def moved(homography, gain=1.0):
    image = cv2.warpPerspective(GROUND, homography, GROUND.shape[::-1], flags=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).normal(0, 1.5, image.shape)
    return np.clip(image * gain + noise, 0, 255).astype(np.uint8)


def turn(degrees, zoom=1.0):
    return np.vstack([cv2.getRotationMatrix2D((650, 550), degrees, zoom), [0, 0, 1]])


@settings(max_examples=10)
@given(
    st.floats(-320, 320),
    st.floats(-250, 250),
    st.floats(-1, 1),
    st.floats(0.99, 1.01),
    st.floats(-3e-6, 3e-6),
)
def test_wide_area_camera_motions_are_found_to_a_tenth_of_a_pixel(x, y, degrees, zoom, tilt):
    homography = translation(x, y) @ turn(degrees, zoom)
    homography[2, 0] = tilt
    motion = register(Frame(GROUND), Frame(moved(homography)))
    assert np.linalg.norm(motion.apply(POINTS) - transform(homography, POINTS), axis=1).mean() < 0.1
    np.testing.assert_allclose(motion.inverse.apply(motion.apply(POINTS)), POINTS, atol=0.1)


@pytest.mark.parametrize(("refine", "tolerance"), [(True, 0.5), (False, 2.5)])
def test_a_sharp_turn_is_found_by_descriptors(refine, tolerance):
    motion = register(Frame(GROUND), Frame(moved(turn(25))), refine)
    assert np.abs(motion.apply(POINTS) - transform(turn(25), POINTS)).mean() < tolerance


def test_a_camera_that_flies_forward_over_oblique_ground_needs_no_descriptors(monkeypatch):
    """The foreground moves by many pixels and the distance by none, so no one shift fits."""
    monkeypatch.setattr(estimate, "_match_descriptors", None)
    homography = np.array([[1, -0.034, 0], [0, 1, 0], [0, -1e-4, 1]])
    before = GROUND[:360, :680]
    motion = register(Frame(before), Frame(cv2.warpPerspective(before, homography, (680, 360))))
    points = grid_points(np.linspace(80, 600, 5), np.linspace(40, 320, 5))
    assert np.abs(motion.apply(points) - transform(homography, points)).mean() < 0.2


def test_local_correction_follows_hills_that_no_homography_can():
    rows, columns = np.indices(GROUND.shape, np.float32)
    hills = cv2.remap(GROUND, columns - 1.5 * np.sin(rows / 110), rows, cv2.INTER_CUBIC)
    truth = POINTS + np.stack([1.5 * np.sin(POINTS[:, 1] / 110), 0 * POINTS[:, 1]], axis=1)
    motion = register(Frame(GROUND), Frame(hills))
    assert np.abs(motion.apply(POINTS) - truth)[:, 0].mean() < 0.25
    assert np.abs(transform(motion.homography, POINTS) - truth)[:, 0].mean() > 0.5


def test_gain_is_measured_on_the_ground_and_not_on_a_cloud():
    image = moved(translation(10, 5), gain=0.8)
    image[:, :400] = 250
    assert register(Frame(GROUND), Frame(image)).gain == pytest.approx(1.25, abs=0.03)


def test_frames_may_differ_in_size():
    motion = register(Frame(GROUND[:900, :1000]), Frame(GROUND[40:, 25:]))
    np.testing.assert_allclose(motion.apply(POINTS), POINTS - (25, 40), atol=0.1)


@pytest.mark.parametrize("other", ["blank", "cut", "noise"])
def test_frames_of_different_ground_do_not_register(other):
    image = {
        "blank": np.zeros_like(GROUND),
        "cut": texture(1300, 1100, seed=5),
        "noise": np.random.default_rng(0).integers(200, 230, GROUND.shape, np.uint8),
    }[other]
    assert register(Frame(GROUND), Frame(image)) is None
    assert register(Frame(image), Frame(GROUND)) is None


@given(st.floats(0.2, 0.89), st.integers(60, 140), st.integers(60, 140))
def test_shrinking_a_frame_moves_a_spot_as_scaling_says(scale, x, y):
    rows, columns = np.indices((203, 211))
    pixels = Frame(np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 120), scale).reduced(2)
    centre = [(axis * pixels).sum() / pixels.sum() for axis in np.indices(pixels.shape)[::-1]]
    np.testing.assert_allclose(centre, transform(scaling(scale / 2), np.array([[x, y]]))[0], atol=0.03)


def test_small_frames_are_registered_better_by_their_detail():
    """Shrunk, a low drone's view shows little but its traffic, which here creeps as one."""
    ground = cv2.GaussianBlur(np.random.default_rng(0).normal(110, 20, (108, 204)), (0, 0), 0.8)
    images = []
    for step in (0, 2):
        images.append(ground.astype(np.uint8))
        for x, y in grid_points(np.arange(10, 180, 40), np.arange(10, 100, 30)):
            images[-1][y : y + 6, x + step : x + step + 15] = 230
    points = grid_points(np.linspace(10, 90, 5), np.linspace(10, 45, 3))
    errors = [
        np.abs(register(*(Frame(image, 0.5, detailed) for image in images)).apply(points) - points).mean()
        for detailed in (True, False)
    ]
    assert errors[0] < min(0.6 * errors[1], 0.2)
