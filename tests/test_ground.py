"""The stabiliser, on flights whose every pose is known."""

import io

import cv2
import numpy as np
import pytest
from cameras import SIZE, camera, film, shaking
from hypothesis import given, settings
from hypothesis import strategies as st

from wamitrack.data.resolution import Resolution
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, grid_points, transform
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.ground import Stabiliser, ground_scale, key_frames
from wamitrack.preprocessing.ground.camera import LOG_SCALE, POSITION, homographies, nearest_cameras, spans
from wamitrack.preprocessing.shots import Shot

RESOLUTION = Resolution.of(gsd=0.5, fps=2)
POINTS = grid_points(np.array([30.0, 80, 130]), np.array([25.0, 60, 95]))
BLACK = np.zeros(SIZE[::-1], np.uint8)


def stabilise(images, resolution=RESOLUTION):
    stabiliser = Stabiliser(resolution)
    live = [stabiliser.add(Shot(number, Frame(image))) for number, image in enumerate(images, start=1)]
    return stabiliser.finish(), live


def scale_error(pose, view, unit=1.0):
    """The worst relative error of a length, in either direction, anywhere in the frame."""
    places, measured = transform(np.linalg.inv(view), POINTS), pose.to_plane @ view
    steps = [transform(measured, places + step) - transform(measured, places) for step in np.eye(2)]
    return np.abs(np.linalg.norm(steps, axis=-1) * unit - 1).max()


def drift(pose, view, first):
    truth = transform(first @ np.linalg.inv(view), POINTS)
    return np.linalg.norm(transform(pose.to_ground, POINTS) - truth, axis=1).mean()


def distance(height, pitch):
    """To the ground in the middle of the frame, which is the plane's unit."""
    return height / np.cos(np.radians(pitch))


@pytest.mark.parametrize(
    ("views", "unit"),
    [
        pytest.param([camera(4 * n, 22 * n - 500) for n in range(45)], 1, id="straight"),
        pytest.param([camera(y=400 - 12 * n, pitch=35) for n in range(45)], distance(1, 35), id="tilted"),
        pytest.param(
            [camera(x=9 * n, pitch=50, height=0.6) for n in range(30)], distance(0.6, 50), id="sideways"
        ),
        pytest.param(
            [camera(y=300 - 12 * n, yaw=n, pitch=35, focal=0.7) for n in range(30)],
            distance(1, 35) / 0.7,
            id="a wide lens that turns",
        ),
        pytest.param(
            [camera(y=400 - 12 * n, pitch=np.clip(3 * n - 90, 0, 36)) for n in range(50)],
            1,
            id="tilt changes",
        ),
        pytest.param([camera(yaw=4 * n, pitch=40) for n in range(20)], distance(1, 40), id="pan"),
        pytest.param(
            [camera(pitch=np.clip(70 - 3 * n, 0, 40)) for n in range(26)], distance(1, 40), id="pitch"
        ),
        pytest.param([camera(height=min(0.5 * 1.07**n, 1.5)) for n in range(30)], 1.5, id="takeoff"),
        pytest.param([camera(focal=max(1, 0.1 * n)) for n in range(20)], 1, id="zoom"),
        pytest.param(
            [camera(y=20 * n - 400, pitch=2 * np.sin(n), roll=2 * np.sin(1.7 * n)) for n in range(30)],
            1,
            id="rough air",
        ),
    ],
)
def test_lengths_are_right_all_over_the_frame_and_the_flight(views, unit):
    ground, _ = stabilise(film(views))
    assert ground.registered.all()
    assert ground.segment_count == 1
    assert max(scale_error(pose, view, unit) for pose, view in zip(ground, views, strict=True)) < 0.015


def test_the_height_held_longest_is_named_and_a_live_stream_keeps_its_first():
    views = [camera(height=min(0.5 * 1.1**n, 1)) for n in range(20)]
    ground, live = stabilise(film(views))
    assert ground.reference_frames() == [(9, 20)]
    assert scale_error(live[-1], views[-1], unit=0.5) < 0.01


def test_a_live_stream_finds_its_tilt_without_a_jump():
    views = [camera(y=300 - 2 * n, pitch=35) for n in range(90)]
    _, live = stabilise(film(views), Resolution.of(gsd=0.5, fps=15))
    assert scale_error(live[-1], views[-1], distance(1, 35)) < 0.02
    for before, after, view, next_view in zip(live, live[1:], views, views[1:], strict=False):
        there = transform(after.to_plane @ next_view @ np.linalg.inv(view), POINTS)
        assert np.abs(there - transform(before.to_plane, POINTS)).max() < 3
        assert drift(after, next_view, views[0]) < 0.5


def test_a_recording_finds_a_tilt_that_one_key_frame_shows_without_live_poses():
    views, stabiliser = [camera(y=300 - n, pitch=35) for n in range(20)], Stabiliser(RESOLUTION)
    assert all(stabiliser.register(Shot(n, Frame(image))) for n, image in enumerate(film(views), start=1))
    assert scale_error(stabiliser.finish().pose(20), views[-1], distance(1, 35)) < 0.02


@pytest.mark.parametrize("kind", ["still", "shifting", "swaying", "one axis", "rolling shutter"])
def test_a_camera_that_stays_is_given_no_tilt(kind):
    rng = np.random.default_rng(0)
    views = {
        "still": [camera()] * 20,
        "shifting": shaking(20),
        "swaying": [camera(0, 0, 1, *rng.normal(0, 0.7, 3) * (n > 0)) for n in range(20)],
        "one axis": [camera(yaw=6 * np.sin(n), pitch=5 * np.sin(n)) for n in range(20)],
        "rolling shutter": [
            (np.eye(3) + np.outer([*rng.normal(0, 0.005, 2), 0], [0, 1, 0]) * (n > 0)) @ view
            for n, view in enumerate(shaking(20))
        ],
    }[kind]
    ground, live = stabilise(film(views))
    assert scale_error(ground.pose(20), views[-1]) < 0.01
    assert scale_error(live[-1], views[-1]) < 0.01


def circuit(count, radius, laps):
    angles = np.linspace(0, 2 * np.pi * laps, count)
    return [camera(radius * np.sin(angle), radius * np.cos(angle), yaw=np.degrees(angle)) for angle in angles]


@pytest.mark.parametrize(
    "views",
    [
        pytest.param(shaking(60), id="hover"),
        pytest.param(circuit(120, 180, laps=2), id="orbit"),
        pytest.param(
            [camera(20 * min(n, 50 - n), 20 * np.sin(n * np.pi / 25)) for n in range(51)], id="return"
        ),
    ],
)
def test_a_place_that_is_seen_again_has_the_same_ground_position(views):
    ground, live = stabilise(film(views))
    assert drift(ground.pose(len(views)), views[-1], views[0]) < 0.15
    assert drift(live[-1], views[-1], views[0]) < 0.3


def test_few_key_frames_are_kept_and_still_close_the_loop(monkeypatch):
    monkeypatch.setattr(key_frames, "MOST_KEPT_BYTES", 0)
    views, stabiliser = circuit(70, 250, laps=1.02), Stabiliser(RESOLUTION)
    for number, image in enumerate(film(views), start=1):
        stabiliser.add(Shot(number, Frame(image)))
    state = stabiliser.state()
    assert len(state["keys"]) > 2 * len(state["kept"]) == 2 * key_frames.FEWEST_KEPT
    assert drift(stabiliser.finish().pose(70), views[-1], views[0]) < 0.15


def test_slow_traffic_over_a_third_of_the_frame_does_not_drag_the_ground():
    images = film([camera()] * 40)
    for image, lorries in zip(images, film([camera(0.3 * n) for n in range(40)], seed=1), strict=True):
        image[20:40], image[70:90] = lorries[20:40], lorries[70:90]
    ground, _ = stabilise(images)
    assert max(drift(pose, camera(), camera()) for pose in ground) < 0.15


def test_bright_cars_in_every_part_of_a_faint_ground_do_not_drag_it():
    rng = np.random.default_rng(0)
    street = 100 + 40 * cv2.GaussianBlur(rng.standard_normal((360, 640)), (0, 0), 1.2)
    cars = np.zeros((360, 640), bool)
    for x, y in grid_points(np.arange(0, 640, 40), np.arange(0, 360, 30)) + rng.integers(0, 20, (192, 2)):
        cars[y : y + 5, x : x + 10] = True
    ground, _ = stabilise(np.where(np.roll(cars, n, 1), 250, street).astype(np.uint8) for n in range(8))
    assert np.abs(transform(ground.pose(8).to_ground, 4 * POINTS) - 4 * POINTS).max() < 0.15


def test_a_few_rocks_in_a_noisy_sea_hold_the_ground():
    rng, sea = np.random.default_rng(0), np.full((740, 1300), 90.0)
    for x, y in rng.integers(0, (1280, 720), (90, 2)):
        sea[y : y + 8, x : x + 14] += rng.normal(0, 30, (8, 14))
    stabiliser = Stabiliser(RESOLUTION)
    for n in range(3):
        image = sea[n : n + 720, :1280] + rng.normal(0, 2, (720, 1280))
        stabiliser.register(Shot(n + 1, Frame(image.astype(np.uint8))))
    np.testing.assert_allclose(
        transform(stabiliser.finish().pose(3).to_ground, POINTS), POINTS + np.array([0, 2]), atol=0.15
    )
    assert len(stabiliser.state()["keys"]) == 1


def test_a_caption_and_black_bars_do_not_hold_the_ground_back():
    views = [camera(x=0.5 * n) for n in range(60)]
    images = film(views)
    for image in images:
        image[:10] = image[-10:] = 0
        cv2.putText(image, "ALT 120 m 12:04", (5, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255)
    ground, _ = stabilise(images)
    assert drift(ground.pose(60), views[-1], views[0]) < 0.2


def test_a_cut_begins_a_segment_whose_ground_is_its_own_first_frame():
    views = shaking(10)
    ground, live = stabilise(film(views[:5]) + film(views[5:], seed=1))
    assert ground.segments.tolist() == [1] * 5 + [2] * 5
    assert ground.registered.all()
    assert ground.frames[ground.registered & (ground.segments == 2)][0] == 6
    assert drift(ground.pose(10), views[9], views[5]) < 0.1
    assert [pose.segment for pose in live if pose.registered] == [1] * 5 + [2] * 4


@pytest.mark.parametrize("lost", ["black", "noise", "glitch"])
def test_a_few_lost_frames_are_bridged(lost):
    views = [camera(12 * n, yaw=3 * n) for n in range(12)]
    images = film(views)
    images[5:7] = {
        "black": [BLACK] * 2,
        "noise": np.random.default_rng(0).integers(0, 255, (2, *BLACK.shape), np.uint8),
        "glitch": film(shaking(2), seed=1),
    }[lost]
    ground, _ = stabilise(images)
    assert ground.segments.tolist() == [1] * 12
    assert ground.frames[~ground.registered].tolist() == [6, 7]
    assert max(drift(pose, view, views[0]) for pose, view in zip(ground, views, strict=True)) < 0.3


@pytest.mark.parametrize("fading", [False, True])
def test_the_first_segment_goes_on_when_a_cloud_has_passed(fading):
    views = shaking(24)
    images, clouds = film(views), film([camera(5 * n) for n in range(24)], seed=1)
    for n in range(5, 20):
        cover = min((20 - n) / 6, 1) if fading else 1
        images[n] = cv2.addWeighted(clouds[n], cover, images[n], 1 - cover, 0)
    ground, _ = stabilise(images)
    assert ground.segments[[0, 10, 23]].tolist() == [1, 2, 1]
    assert drift(ground.pose(24), views[-1], views[0]) < 0.1


@pytest.mark.parametrize("start", ["black", "title"])
def test_the_ground_is_the_first_frame_that_shows_it(start):
    views = shaking(5)
    ground, live = stabilise([BLACK, BLACK if start == "black" else film(views, seed=1)[0], *film(views)])
    assert ground.segment_count == live[-1].segment == 1
    assert ground.frames[ground.registered][0] == 3
    assert ground.registered.tolist() == [False] * 2 + [True] * 5
    assert drift(ground.pose(7), views[-1], views[0]) < 0.1


def test_footage_that_shows_nothing_has_poses_but_none_that_is_registered():
    ground, live = stabilise([BLACK] * 3)
    assert not any(pose.registered for pose in [*ground, *live])
    assert not ground.registered.any()
    np.testing.assert_allclose(ground.pose(2).to_ground, np.eye(3), atol=1e-9)
    assert not len(Stabiliser(RESOLUTION).finish().frames)


def test_shots_may_be_shrunk_areas_of_any_depth_whose_numbers_skip():
    size = (480, 360)
    views = [camera(y=300 - 5 * n, pitch=30, size=size) for n in range(30)]
    numbers, stabiliser = [1, 3, 5, 7, 13, 15, 17, 19, 21, 23, 25, 27, 29], Stabiliser(RESOLUTION, size)
    for number, image in zip(numbers, film([views[n - 1] for n in numbers], size=size), strict=True):
        area = Window(150 + number, 40, 320, 260 + 2 * number)
        deep = area.cut(image).astype(np.float32) ** 1.1 - 50
        stabiliser.add(Shot(number, Frame(deep, 0.5), (area.left, area.top), area))
    ground = stabiliser.finish()
    assert scale_error(ground.pose(29), views[28], distance(1, 30) / 3) < 0.02
    assert not ground.pose(9).registered
    with pytest.raises(InputError, match="frame 29 was added after frame 29"):
        stabiliser.add(Shot(29, Frame(BLACK)))


def test_a_restored_stabiliser_goes_on_to_the_very_same_poses():
    images = [BLACK, *film([camera(y=15 * min(n, 18 - n), pitch=30) for n in range(14)])]
    images += [BLACK, *film(shaking(3), seed=1), images[-1], images[-2]]
    whole, live = stabilise(images)
    stabiliser = Stabiliser(RESOLUTION)
    for number, (image, expected) in enumerate(zip(images, live, strict=True), start=1):
        np.savez(saved := io.BytesIO(), **stabiliser.state())
        stabiliser = Stabiliser(RESOLUTION)
        stabiliser.restore(np.load(io.BytesIO(saved.getvalue()), allow_pickle=False))
        pose = stabiliser.add(Shot(number, Frame(image)))
        assert pose.to_plane.tobytes() == expected.to_plane.tobytes()
        assert pose.plane_to_ground.tobytes() == expected.plane_to_ground.tobytes()
        stabiliser.finish()
    assert stabiliser.finish().to_plane.tobytes() == whole.to_plane.tobytes()
    assert stabiliser.finish().segments.tolist() == whole.segments.tolist() == [1] * 16 + [2] * 3 + [1] * 2


def test_the_sky_is_not_on_the_plane_nor_a_place_behind_the_first_camera_on_the_ground():
    views = [camera(y=14 * n - 200, pitch=45, height=0.6) for n in range(30)]
    ground, _ = stabilise(film(views))
    frames, xy = np.array([1, 1, 30]), np.array([[80.0, 60], [80, -200], [80, 110]])
    assert np.isfinite(ground.on_plane(frames, xy)).all(axis=1).tolist() == [True, False, True]
    assert np.isfinite(ground.on_ground(frames, xy)).all(axis=1).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("gsd", "size", "reduction"),
    [(0.06, (1024, 540), 2), (0.5, (480, 270), 1), (0.03, (3840, 2160), 8), (0.5, (13000, 11000), 9)],
)
def test_shots_are_fine_enough_to_register_and_no_larger_than_needed(gsd, size, reduction):
    assert ground_scale(Resolution.of(gsd), size) == 1 / reduction


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.floats(-2, 2), min_size=7, max_size=7))
def test_a_cameras_place_scale_and_tilt_can_be_read_from_its_homography(numbers):
    given_camera = np.array(numbers)
    to_plane = homographies(given_camera)
    found, (across, along) = nearest_cameras(to_plane), spans(to_plane)
    np.testing.assert_allclose(found[POSITION], given_camera[POSITION], atol=1e-9)
    assert found[LOG_SCALE] == pytest.approx(given_camera[LOG_SCALE], abs=1e-9)
    assert along / across == pytest.approx(np.hypot(1, np.hypot(*numbers[4:6])))


def test_a_look_at_the_horizon_is_a_segment_of_its_own_and_spoils_no_other():
    pitches = [30] * 10 + [*range(30, 96, 3), *range(96, 30, -3)] + [30] * 3
    views = [camera(y=-5 * min(n, 10), pitch=pitch) for n, pitch in enumerate(pitches)]
    images, pixels = film(views), grid_points(*map(np.arange, SIZE))
    for image, view in zip(images, views, strict=True):
        nearness = pixels @ np.linalg.inv(view)[2, :2] + np.linalg.inv(view)[2, 2]
        image[nearness.reshape(image.shape) < 0.05 / SIZE[0]] = 200
    ground, _ = stabilise(images)
    assert ground.segments[32] != ground.segments[0] == ground.segments[-1]
    assert scale_error(ground.pose(len(views)), views[-1], distance(1, 30)) < 0.01


def test_a_cut_to_a_place_that_shares_one_block_with_the_last_is_still_a_cut():
    before, after = film([camera()] * 3), film([camera()] * 3, seed=1)
    for old, new in zip(before, after, strict=True):
        new[:60, :80] = old[60:, 80:]
    assert stabilise(before + after)[0].segments.tolist() == [1, 1, 1, 2, 2, 2]
