"""`detect` keeps its vehicles when the camera climbs or descends, and a level flight costs nothing more."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import climb

from footage import rows_of, write_frames
from wamitrack import Detector, open_sequence
from wamitrack.cli.long_jobs import frame_progress
from wamitrack.data.resolution import Resolution, Source
from wamitrack.detection.climb import height_ratio
from wamitrack.detection.heights import measure_ground
from wamitrack.io.journal import JobFolder
from wamitrack.preprocessing.ground import Stabiliser

# In each frame from above, so many cars are in full view.
CARS_FROM_ABOVE = 8
WORDS = "--gsd=0.2", "--fps=2", "--passes=1"


@pytest.fixture(scope="module")
def detector():
    return Detector.load(gsd=0.2, fps=2, passes=1)


def from_ground(x, y, height, tilt, yaw, focal):
    """Return the homography from the plane to a frame of 640 x 480."""
    turn = cv2.Rodrigues(np.array([tilt, 0, 0.0]))[0] @ cv2.Rodrigues(np.array([0, 0, yaw], float))[0]
    lens = np.array([[focal, 0, 320], [0, focal, 240], [0, 0, 1]])
    return lens @ turn @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, height]])


@given(st.floats(-20, 20), st.floats(-20, 20), st.floats(50, 200), st.floats(0, 1), st.floats(-3, 3))
def test_a_homography_tells_the_change_in_height_however_the_camera_tilts_and_turns(x, y, height, tilt, yaw):
    motion = from_ground(x, y, height, tilt, yaw, 640) @ np.linalg.inv(from_ground(0, 0, 100, 0.5, 0, 640))
    assert height_ratio(3 * motion, (640, 480)) == pytest.approx(height / 100)


@given(st.floats(-20, 20), st.floats(-20, 20), st.floats(0, 1), st.floats(300, 3000))
def test_a_level_flight_shows_no_climb_through_any_lens(x, y, tilt, focal):
    before, after = (from_ground(*place, 100, tilt, 0, focal) for place in ((0, 0), (x, y)))
    assert height_ratio(after @ np.linalg.inv(before), (640, 480)) == pytest.approx(1)


def test_the_cars_are_found_after_a_climb(detector, tmp_path):
    results = list(detector.detect(open_sequence(write_frames(tmp_path, climb()))))
    assert [found.frame for found in results] == list(range(1, 33))
    assert min(map(len, results[-8:])) >= CARS_FROM_ABOVE


def test_the_cars_are_found_before_a_descent(cli, detector, tmp_path, caplog):
    folder = write_frames(tmp_path / "in", climb()[::-1])
    cli("detect", folder, *WORDS, "--out", tmp_path / "found.csv")
    counts = np.bincount([int(row["frame"]) for row in rows_of(tmp_path / "found.csv")], minlength=33)
    assert counts[1:9].min() >= CARS_FROM_ABOVE
    streamed = list(detector.detect(open_sequence(folder)))
    assert "frames 1 to 11 were flown at another height" in caplog.text
    assert list(map(len, streamed[11:])) == counts[12:].tolist()


def test_a_stated_scale_is_that_of_the_frames_that_were_asked_for(cli, tmp_path):
    frames = climb()
    folder = write_frames(tmp_path / "in", frames + frames[-2:-10:-1])  # mostly from above, unlike the range
    cli("detect", folder, *WORDS, "--frames=1:26", "--out", tmp_path / "found.csv")
    assert sum(row["frame"] == "24" for row in rows_of(tmp_path / "found.csv")) >= CARS_FROM_ABOVE


def test_ranges_that_each_hold_some_of_a_climb_join_to_the_whole_at_a_measured_scale(cli, tmp_path):
    def rows(frames):
        cli("detect", tmp_path / "in", *WORDS[1:], f"--frames={frames}", "--out", tmp_path / "found.csv")
        return rows_of(tmp_path / "found.csv")

    write_frames(tmp_path / "in", climb())
    assert rows("1:16") + rows("17:32") == rows("1:32")


def test_the_heights_of_a_steady_camera_are_not_measured(cli, detector, tmp_path, monkeypatch):
    monkeypatch.delattr(Stabiliser, "register")
    folder = write_frames(tmp_path / "in", climb()[:14])
    cli("detect", folder, *WORDS, "--out", tmp_path / "found.csv")
    assert sum(map(len, detector.detect(open_sequence(folder)))) == len(rows_of(tmp_path / "found.csv")) > 0


def test_a_measured_scale_holds_for_the_height_that_it_was_measured_at(detector, tmp_path):
    scan = detector.scan(open_sequence(write_frames(tmp_path / "in", climb()[:24])))
    from_above = Resolution.of(0.8, 2, Source.MEASURED)
    scan.calibration = replace(scan.calibration, resolution=from_above, measured_at=22)
    with JobFolder(tmp_path / "progress", {}) as folder:
        assert measure_ground(scan, folder, frame_progress).resolution.gsd == pytest.approx(0.2, rel=0.05)
