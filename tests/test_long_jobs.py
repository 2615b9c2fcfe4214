"""`detect`, `track` and `follow` keep their progress, and the same command goes on to the very same bytes."""

import errno
import math
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from surveys import climb

from footage import read_frames, rows_of, write_frames
from wamitrack import open_sequence
from wamitrack.data.sequences import Sequence
from wamitrack.detection import stream
from wamitrack.io import journal
from wamitrack.io.journal import Journal
from wamitrack.report import filming, overlay
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.tracking.appearance import FrameAppearance

FRAMES = 24
COMMANDS = {
    "detect": ["detect", "{footage}", "--gsd=0.8", "--fps=2", "--passes=1"],
    "detect a part": [
        "detect",
        "{footage}",
        "--gsd=0.8",
        "--fps=8",
        "--passes=1",
        "--frames=3:21",
        "--stride=2",
    ],
    "track": ["track", "{footage}", "--gsd=0.8", "--fps=2", "--passes=1"],
    "track with skips": ["track", "{footage}", "--gsd=0.8", "--fps=2", "--passes=1", "--detect-every=2"],
    "track detections": ["track", "{footage}", "--detections={truth}", "--gsd=0.8", "--fps=2"],
    "track a table": ["track", "--detections={truth}", "--gsd=0.8", "--fps=2"],
    "follow": ["follow", "{footage}", "--box=60,50,14,14", "--box=100,70,20,12"],
}


@pytest.fixture(scope="module")
def rough_flight(tmp_path_factory):
    """One frame is damaged, and two repeat the one before them."""
    folder, flight = tmp_path_factory.mktemp("rough"), Flight(FlightPlan(128, 96, FRAMES, 0.8, 2, 4, 0.2), 3)
    rendered = [flight.render(index) for index in range(FRAMES)]
    rendered[12] = rendered[13] = rendered[11]
    write_frames(folder / "frames", [each.image for each in rendered])
    (folder / "frames/0007.png").write_bytes(b"")
    rows = (f"{n},{x},{y}" for n, each in enumerate(rendered, 1) for x, y in each.vehicles.xy)
    (folder / "points.csv").write_text("\n".join(["frame,x,y", *rows]))
    return folder


@pytest.fixture(autouse=True)
def saves_after_every_frame(monkeypatch):
    monkeypatch.setattr(journal, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(journal, "SAVING_SHARE", math.inf)


def words_for(name, flight, out):
    places = {"footage": flight / "frames", "truth": flight / "points.csv"}
    return [word.format(**places) for word in COMMANDS[name]] + [f"--out={out}"]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def stop(cli, words, saves):
    """Press Ctrl-C after so many saves."""
    turns, save = iter(range(saves)), Journal.save_if_due

    def save_or_stop(self, state):
        if next(turns, None) is None:
            raise KeyboardInterrupt
        save(self, state)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "save_if_due", save_or_stop)
        assert "the same command goes on" in cli(*words, status=130).err


@pytest.mark.parametrize(
    ("name", "stops", "first_read_again"),
    [
        ("detect", [2, 10, 7, 12], 11),
        ("detect a part", [6, 10], 1),
        ("track", [3, 12, 12, 20], 24),
        ("track with skips", [3, 14, 12, 20], 1),
        ("track detections", [8, 20, 9], 24),
        ("track a table", [2, 9, 9], 24),
        ("follow", [6, 1, 13], 21),
    ],
)
def test_a_job_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    cli, rough_flight, tmp_path, monkeypatch, name, stops, first_read_again
):
    if first_read_again > 1:  # frames that are searched side by side finish when they will, and may be lost
        monkeypatch.setattr(stream, "LARGE_FRAME_PX", 0)
    unbroken = cli(*words_for(name, rough_flight, tmp_path / "whole/out.csv")).err
    words = words_for(name, rough_flight, tmp_path / "parts/out.csv")
    for saves in stops:
        stop(cli, words, saves)
        assert contents(tmp_path / "parts") == {"out.csv.progress": False}
    numbers, read = [], Sequence.read
    monkeypatch.setattr(Sequence, "read", lambda self, n, *rest: numbers.append(n) or read(self, n, *rest))
    resumed = cli(*words).err
    assert min(numbers, default=FRAMES) >= first_read_again
    assert "goes on after" in resumed
    assert unbroken.splitlines()[-1] in resumed
    assert len(rows_of(tmp_path / "whole/out.csv")) > 10
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_a_job_goes_on_from_within_a_stretch_that_is_searched_again_at_its_own_height(cli, tmp_path):
    words = ["track", write_frames(tmp_path / "in", climb()), "--gsd=0.2", "--fps=2", "--passes=1", "--out"]
    cli(*words, tmp_path / "whole/out.csv")
    stop(cli, [*words, tmp_path / "parts/out.csv"], 58)
    assert "32 at their own height goes on after" in cli(*words, tmp_path / "parts/out.csv").err
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    assert sum(row["frame"] == "30" for row in rows_of(tmp_path / "whole/out.csv")) > 7


def test_detect_goes_on_from_within_a_climb_its_measuring_and_its_search(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "LARGE_FRAME_PX", 0)
    words = ["detect", write_frames(tmp_path / "in", climb()), "--gsd=0.2", "--fps=2", "--passes=1", "--out"]
    cli(*words, tmp_path / "whole/out.csv")
    for saves in (16, 40, 24):
        stop(cli, [*words, tmp_path / "parts/out.csv"], saves)
    assert "at their own height goes on after" in cli(*words, tmp_path / "parts/out.csv").err
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_linking_by_appearance_goes_on_with_the_looks_that_it_had(cli, rough_flight, tmp_path, monkeypatch):
    def words(name):
        return *words_for("track detections", rough_flight, tmp_path / name / "out.csv"), "--appearance"

    odds, log_odds = [], FrameAppearance.log_odds
    monkeypatch.setattr(FrameAppearance, "log_odds", lambda *given: odds.append(log_odds(*given)) or odds[-1])
    cli(*words("whole"), "--frames=8:21")
    unbroken = np.concatenate(odds)
    odds.clear()
    stop(cli, [*words("parts"), "--frames=8:21"], 14 + 12)
    del odds[-1]  # that of the frame which was not saved
    cli(*words("parts"), "--frames=8:21")
    assert len(unbroken) and np.array_equal(np.concatenate(odds), unbroken)


def test_a_killed_job_goes_on_and_leaves_nothing_behind(cli, rough_flight, tmp_path):
    code = (
        "import os, sys; from wamitrack.cli import main; from wamitrack.io import journal\n"
        "from wamitrack.data.results import writers\n"
        "journal.SAVE_EVERY_SECONDS = 0\n"
        f"writers._filled_in = lambda *_: os.kill(os.getpid(), {signal.SIGKILL})\n"
        "main()"
    )
    words = words_for("track a table", rough_flight, tmp_path / "parts/out.csv")
    assert subprocess.run([sys.executable, "-c", code, *words]).returncode == -signal.SIGKILL
    assert len(contents(tmp_path / "parts")) == 2  # its progress, and a draft of the output
    assert f"after {FRAMES} of {FRAMES} frames" in cli(*words).err
    cli(*words_for("track a table", rough_flight, tmp_path / "whole/out.csv"))
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


@pytest.mark.parametrize("change", ["footage", "--box", "damage"])
def test_changed_footage_or_options_start_afresh_and_say_so(cli, rough_flight, tmp_path, change):
    footage = shutil.copytree(rough_flight / "frames", tmp_path / "in")
    words = ["follow", footage, "--box=60,50,14,14", "--frames=1:5", "--out", tmp_path / "out.csv"]
    stop(cli, words, 3)
    if change == "footage":
        shutil.copy(footage / "0020.png", footage / "0002.png")
    elif change == "damage":
        os.truncate(tmp_path / "out.csv.progress/boxes.records", 10)
    else:
        words[2] = "--box=30,20,14,14"
    said = cli(*words).err
    assert "starts afresh" in said and change in said and "goes on" not in said
    resumed = rows_of(tmp_path / "out.csv")
    cli(*words)
    assert resumed == rows_of(tmp_path / "out.csv")


def test_two_jobs_cannot_share_an_output(refused, rough_flight, tmp_path):
    with journal.JobFolder(tmp_path / "out.csv.progress", {}) as other:
        other.make()
        assert "another job" in refused(*words_for("detect", rough_flight, tmp_path / "out.csv"))


@pytest.mark.parametrize("name", ["detect", "track", "follow"])
def test_a_full_disk_under_the_video_does_not_cost_the_rows(cli, rough_flight, tmp_path, monkeypatch, name):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    words = words_for(name, rough_flight, tmp_path / "out.csv")
    words += ["--frames=4:8", f"--video={tmp_path / 'out.mp4'}"]
    with monkeypatch.context() as patch:
        patch.setattr(overlay, "draw_followed" if name == "follow" else "VehicleOverlay", fill_the_disk)
        said = cli(*words, status=1).err
    assert said.endswith(f"{tmp_path / 'out.mp4'}: No space left on device\n")
    assert rows_of(tmp_path / "out.csv")
    assert "after 5 of 5 frames" in cli(*words).err
    assert len(open_sequence(tmp_path / "out.mp4")) == 5


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_stopped_video_goes_on_from_its_last_piece(cli, rough_flight, tmp_path, monkeypatch, suffix):
    def words(name):
        out = tmp_path / name / "out.csv"
        return *words_for("follow", rough_flight, out), f"--video={out.with_suffix(suffix)}"

    def draw(image, _):
        drawn.append(image)
        if len(drawn) == FRAMES - 1 + 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        return np.dstack([image] * 3)

    drawn = []
    monkeypatch.setattr(overlay, "draw_followed", draw)
    cli(*words("whole"))
    assert f"out{suffix}: No space" in cli(*words("parts"), status=1).err
    drawn.clear()
    cli(*words("parts"))
    assert len(drawn) == FRAMES - 1 - filming.LEAST_PIECE_FRAMES
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
    video = open_sequence(tmp_path / f"parts/out{suffix}")
    assert [video.seconds(n) for n in video.numbers] == pytest.approx(np.arange(FRAMES) / 30, abs=1e-3)
    assert np.abs(video.read(FRAMES)[..., 1] - drawn[-1].astype(int)).mean() < 5


def test_a_followed_target_keeps_a_line_for_a_damaged_frame(cli, refused, rough_flight, tmp_path):
    words = "follow", rough_flight / "frames", "--box=60,50,14,14", "--frames=:8"
    cli(*words, "--out", tmp_path / "out.txt")
    assert len((tmp_path / "out.txt").read_text().splitlines()) == 8
    assert "1 frame was unreadable" in cli(*words, "--out", tmp_path / "out.csv").err
    assert [(row["lost"], row["score"]) for row in rows_of(tmp_path / "out.csv")][6] == ("1", "0.000")
    assert "frame 7, which cannot be read" in refused(*words, "--frames=7:", "--out", tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("out", "message"), [("out.geojson", "georeferenced"), ("file/out.csv", "cannot be")]
)
def test_an_output_that_cannot_be_written_is_refused_before_any_work(
    refused, rough_flight, tmp_path, monkeypatch, out, message
):
    (tmp_path / "file").touch()
    monkeypatch.setattr(Sequence, "read", None)
    assert message in refused(*words_for("track", rough_flight, tmp_path / out))


def test_footage_that_is_refused_half_way_leaves_no_progress(cli, flight, tmp_path):
    footage = write_frames(tmp_path / "in", read_frames(flight))
    for path in sorted(footage.iterdir())[3:]:
        path.write_bytes(b"")
    words = "detect", footage, "--gsd=0.8", "--fps=2", "--out", tmp_path / "out/found.csv"
    assert "unreadable" in cli(*words, status=2).err
    assert contents(tmp_path / "out") == {}
