"""What is written, and where, never costs the user anything that was there."""

import pytest

from footage import texture, write_frames
from layouts import write_text
from wamitrack.io.text_tables import format_table


@pytest.fixture
def footage(tmp_path):
    return write_frames(tmp_path / "data", [texture(64, 48)] * 2)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_report_that_fails_leaves_the_earlier_one_and_nothing_else(cli, refused, footage, tmp_path):
    found = write_text(tmp_path / "found.csv", ["frame,x,y", "1,5,5"])
    words = "report", footage, "--results", found, "--out", tmp_path / "report"
    cli(*words)
    for frame in footage.glob("*.png"):
        frame.write_text("damaged")
    before = contents(tmp_path)
    assert "frames are unreadable" in refused(*words)
    assert contents(tmp_path) == before


def test_inspect_and_prepare_write_nothing_into_the_data_folder(cli, refused, footage, monkeypatch):
    before = contents(footage)
    monkeypatch.chdir(footage)
    assert "never written to" in refused("inspect", ".", "--out=sheet.png")
    assert "never written to" in refused("prepare", ".", "--cache=cache")
    cli("inspect", ".")
    assert contents(footage) == before and (footage.parent / "contact-sheet.png").is_file()


def test_a_name_cannot_break_a_table_or_command_the_terminal():
    assert format_table([{"name": "a|b\n\x1b[2J"}]).splitlines()[2:] == [r"| a\|b??[2J |"]
