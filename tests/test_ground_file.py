"""The file beside a tracks file that holds its ground."""

import json
import zipfile
from dataclasses import fields, replace

import numpy as np
import pytest

from wamitrack.data.resolution import Resolution
from wamitrack.data.results import ground_file
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import Fingerprint, ground_path, read_ground, write_ground
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import translation

RESOLUTION = Resolution.of(gsd=0.5, fps=2)
GROUND = Ground(
    RESOLUTION,
    (320, 240),
    frames=np.arange(1, 11),
    segments=np.repeat([1, 2], 5),
    to_plane=np.array([translation(7.3 * n, n) for n in range(10)]),
    registered=np.arange(10) != 2,
    at_reference_height=np.isin(np.arange(10), [0, 1, 3, 6, 8]),
    plane_to_ground=np.array([np.eye(3), translation(-36.5, -5)]),
    seconds=np.arange(10) / 2,
    origins=np.array([[np.nan, np.nan], [8.4, 49.0]]),
    stationary=True,
)
FRAMES = np.repeat(GROUND.frames, 4)
XY, SPEED = np.split(np.random.default_rng(0).uniform(5, 200, (40, 3)), [2], axis=1)
COLUMNS = (FRAMES, XY, GROUND.on_ground(FRAMES, XY), SPEED[:, 0])


@pytest.fixture
def tracks(tmp_path):
    fingerprint = Fingerprint()
    for frame in GROUND.frames:
        fingerprint.add(frame, XY[frame == FRAMES], SPEED[frame == FRAMES, 0])
    write_ground(tmp_path / "tracks.csv", GROUND, fingerprint)
    return tmp_path / "tracks.csv"


def test_a_ground_comes_back_whole(tracks):
    found = read_ground(tracks, *COLUMNS)
    for field in fields(Ground):
        np.testing.assert_equal(getattr(found, field.name), getattr(GROUND, field.name))
    assert found.reference_frames(1) == [(1, 4)]
    assert found.reference_frames(2) == [(7, 7), (9, 9)]


def test_the_file_holds_no_date_so_that_every_run_writes_the_same_bytes(tracks):
    with zipfile.ZipFile(ground_path(tracks)) as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


def test_a_still_camera_has_a_ground_for_any_frame(tmp_path):
    write_ground(tmp_path / "tracks.csv", Ground.still(RESOLUTION))
    found = read_ground(tmp_path / "tracks.csv", FRAMES, XY, XY)
    assert found.resolution == RESOLUTION
    assert found.pose(999).registered
    assert read_ground(tmp_path / "tracks.txt", FRAMES, XY, XY) is None


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(0, 40, 4), slice(17, 18), slice(0, 0)])
@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_rows_may_be_filtered_sorted_and_rounded(tracks, rows, decimals):
    assert read_ground(tracks, *(column[rows].round(decimals) for column in COLUMNS)) is not None


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param((FRAMES, XY, XY, SPEED[:, 0]), id="a still camera"),
        pytest.param((*COLUMNS[:3], SPEED[:, 0] * 1.04), id="another scale"),
        pytest.param((FRAMES + 8, XY), id="other frames"),
    ],
)
def test_the_ground_of_another_run_is_not_used(tracks, columns, caplog):
    assert read_ground(tracks, *columns) is None
    assert "tracks.csv.ground.npz: was made with other tracks" in caplog.text


def test_a_damaged_file_is_named_and_never_gives_another_ground(tracks):
    path, rng, refusals = ground_path(tracks), np.random.default_rng(0), []
    whole = path.read_bytes()
    for place in rng.integers(len(whole), size=60):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                np.testing.assert_equal(read_ground(tracks, *COLUMNS).to_plane, GROUND.to_plane)
            except InputError as error:
                refusals.append(str(error))
    assert len(refusals) > 60
    assert all(message.startswith(f"{path}: is damaged") for message in refusals)


def test_arrays_that_do_not_fit_each_other_are_refused(tracks):
    write_ground(tracks, replace(GROUND, segments=GROUND.segments + 1))
    with pytest.raises(InputError, match="is damaged"):
        read_ground(tracks, *COLUMNS)


def test_a_file_of_format_1_opens_and_is_not_on_the_map(tracks):
    arrays = dict(np.load(ground_path(tracks)))
    header = json.loads(str(arrays.pop("header"))) | {"format_version": 1}
    del arrays["origins"], header["stationary"]
    np.savez(ground_path(tracks), header=json.dumps(header), **arrays)
    found = read_ground(tracks, *COLUMNS)
    np.testing.assert_equal(found.to_plane, GROUND.to_plane)
    assert found.stationary is None
    assert not found.pose(8).on_map


def test_a_newer_file_asks_for_an_upgrade(tracks, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(ground_file, "FORMAT_VERSION", 3)
        write_ground(tracks, GROUND)
    with pytest.raises(InputError, match="has format 3, from a newer wamitrack"):
        read_ground(tracks, *COLUMNS)
