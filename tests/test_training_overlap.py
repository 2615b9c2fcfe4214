"""`score` does not pass off what a model was trained on as a test of it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from wamitrack.data.datasets.recording import Labels, Recording
from wamitrack.evaluation.scoring.training_overlap import RECORDED_AS, trained_on
from wamitrack.model_files.folder import ModelFolder


@pytest.mark.parametrize(
    ("footage", "layout", "one_target", "is_seen"),
    [
        ("test/M1303", "UAVDT", False, True),
        ("test/M1303", "MOT", False, True),
        ("test/M1303.mp4", "wamitrack", False, True),
        ("test/M1301", "UAVDT", False, False),
        ("test/crossing", "wamitrack", False, False),
        ("test/traffic", "wamitrack", False, False),
        ("train/Jogging", "OTB", True, True),
        ("test/Car4", "OTB", True, True),
        ("train/Crossing", "OTB", True, False),
        ("train/group1", "UAV123", True, True),
        ("train/car4", "UAV123", True, False),
        ("train/zebrafish1", "VOT", True, True),
        ("train/car", "VOT", True, False),
    ],
)
def test_the_shipped_weights_videos_are_known_by_their_public_names(footage, layout, one_target, is_seen):
    path = Path(footage)
    recording = Recording(footage, path.parts[0], path, Labels(path / "labels", layout, one_target))
    assert trained_on("shipped", [recording]) == [recording] * is_seen


def test_every_renamed_video_of_the_shipped_follower_has_its_public_name():
    names = set(ModelFolder.open("shipped", "tracker").stages["tracker"]["trained_on"])
    assert set(RECORDED_AS.values()) <= names
    for name in names:
        if renamed := re.fullmatch(r"vot\d+_(.+)|(.+)[-_]\d", name):
            assert renamed[1] in RECORDED_AS or renamed[2] in RECORDED_AS


def test_score_marks_what_was_trained_on_or_leaves_it_out(cli, refused, chase_data, tmp_path, caplog):
    for name in ("group1", "group9", "zebrafish1"):
        shutil.copytree(chase_data / "val/c", tmp_path / "test" / name)

    def scored(*options):
        rows = json.loads(cli("score", tmp_path, "--frames=1:3", "--json", *options).out)
        return {row["name"].removeprefix("test/"): row.get("trained_on") for row in rows}

    assert scored() == {"group1": 1, "group9": 0, "zebrafish1": 1, "mean": 2}
    assert "--held-out leaves them out: test/group1, test/zebrafish1" in caplog.text
    assert "trained" in cli("score", tmp_path, "--frames=1:3", "--latex").out.casefold()
    assert scored("--held-out") == {"group9": None}
    assert "nothing to score" in refused("score", tmp_path / "test/group1", "--held-out")
