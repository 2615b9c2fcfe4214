"""`detect`, `track` and `follow` keep their progress, and the same command goes on to the very same bytes."""

import errno
import math
import os
import signal
import subprocess
import sys

import pytest

from footage import read_frames, rows_of, write_frames
from wamitrack import open_sequence
from wamitrack.data.sequences import Sequence
from wamitrack.io import journal
from wamitrack.io.journal import Journal
from wamitrack.report import overlay
from wamitrack.simulation import Flight, FlightPlan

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
    "track detections": ["track", "{footage}", "--detections={truth}", "--gsd=0.8", "--fps=2"],
    "track a table": ["track", "--detections={truth}", "--gsd=0.8", "--fps=2"],
    "follow": ["follow", "{footage}", "--box=60,50,14,14", "--box=100,70,20,12"],
}


@pytest.fixture(scope="module")
def rough_flight(tmp_path_factory):
    """One frame is damaged, and two repeat the one before them."""
    folder, flight = tmp_path_factory.mktemp("rough"), Flight(FlightPlan(160, 128, FRAMES, 0.8, 2, 4, 0.2), 3)
    rendered = [flight.shoot(index) for index in range(FRAMES)]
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
    """Press Ctrl-C after so many saves. Return whether the job got that far."""
    turns, save = iter(range(saves)), Journal.save_if_due

    def save_or_stop(self, state):
        if next(turns, None) is None:
            raise KeyboardInterrupt
        save(self, state)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "save_if_due", save_or_stop)
        cli(*words, status=130)


@pytest.mark.parametrize(
    ("name", "stops"),
    [
        ("detect", [2, 10, 7, 12]),
        ("detect a part", [6, 10]),
        ("track", [3, 12, 12, 20]),
        ("track detections", [8, 20, 9]),
        ("track a table", [2, 9, 9]),
        ("follow", [6, 1, 13]),
    ],
)
def test_a_job_that_is_stopped_again_and_again_ends_as_an_unbroken_one(
    cli, rough_flight, tmp_path, name, stops
):
    unbroken = cli(*words_for(name, rough_flight, tmp_path / "whole/out.csv")).err
    words = words_for(name, rough_flight, tmp_path / "parts/out.csv")
    for saves in stops:
        stop(cli, words, saves)
        assert contents(tmp_path / "parts") == {"out.csv.progress": False}
    resumed = cli(*words).err
    assert "goes on after" in resumed
    assert unbroken.splitlines()[-1] in resumed
    assert len(rows_of(tmp_path / "whole/out.csv")) > 10
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


@pytest.mark.parametrize("name", ["detect", "track", "follow"])
def test_finished_frames_are_not_read_again(cli, rough_flight, tmp_path, monkeypatch, name):
    words, numbers, read = words_for(name, rough_flight, tmp_path / "out.csv"), [], Sequence.read
    stop(cli, words, FRAMES - 2)
    monkeypatch.setattr(Sequence, "read", lambda self, n, *rest: numbers.append(n) or read(self, n, *rest))
    cli(*words)
    assert min(numbers) > FRAMES - 9 and max(numbers) == FRAMES


def test_a_killed_job_goes_on_and_leaves_nothing_behind(cli, rough_flight, tmp_path):
    code = (
        "import os, sys; from wamitrack.cli import main; from wamitrack.io import journal\n"
        "from wamitrack.data.results import writers\n"
        "journal.SAVE_EVERY_SECONDS = 0\n"
        f"writers._filled_in = lambda *_: os.kill(os.getpid(), {signal.SIGKILL})\n"
        "main()"
    )
    words = words_for("track", rough_flight, tmp_path / "parts/out.csv")
    assert subprocess.run([sys.executable, "-c", code, *words]).returncode == -signal.SIGKILL
    assert len(contents(tmp_path / "parts")) == 2  # its progress, and a draft of the output
    assert f"after {FRAMES} of {FRAMES} frames" in cli(*words).err
    cli(*words_for("track", rough_flight, tmp_path / "whole/out.csv"))
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


@pytest.mark.parametrize("change", ["footage", "--threshold", "damage"])
def test_changed_footage_or_options_start_afresh_and_say_so(cli, flight, tmp_path, change):
    footage = write_frames(tmp_path / "in", read_frames(flight))
    words = ["detect", footage, "--gsd=0.8", "--fps=2", "--passes=1", "--out", tmp_path / "out.csv"]
    stop(cli, words, 7)
    if change == "footage":
        write_frames(footage, read_frames(flight)[::-1])
    elif change == "damage":
        os.truncate(tmp_path / "out.csv.progress/detections.records", 10)
    else:
        words.append("--threshold=0.6")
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

    words = [*words_for(name, rough_flight, tmp_path / "out.csv"), f"--video={tmp_path / 'out.mp4'}"]
    with monkeypatch.context() as patch:
        patch.setattr(overlay, "draw_followed" if name == "follow" else "_draw_rings", fill_the_disk)
        said = cli(*words, status=1).err
    assert said.endswith(f"{tmp_path / 'out.mp4'}: No space left on device\n")
    assert rows_of(tmp_path / "out.csv")
    assert f"after {FRAMES} of {FRAMES} frames" in cli(*words).err
    assert len(open_sequence(tmp_path / "out.mp4")) == FRAMES


def test_a_followed_target_keeps_a_line_for_a_damaged_frame(cli, refused, rough_flight, tmp_path):
    words = "follow", rough_flight / "frames", "--box=60,50,14,14"
    cli(*words, "--out", tmp_path / "out.txt")
    assert len((tmp_path / "out.txt").read_text().splitlines()) == FRAMES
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
