"""`score` does not pass off what a model was trained on as a test of it."""

import json
import shutil
from pathlib import Path

import pytest

from wamitrack.data.datasets.recording import Labels, Recording
from wamitrack.evaluation.scoring.training_overlap import RECORDED_AS, trained_on
from wamitrack.model_files.folder import ModelFolder


def recording_at(footage, layout, one_target=True):
    path = Path(footage)
    return Recording(footage, path.parts[0], path, Labels(path / "labels", layout, one_target))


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
        ("train/crossing", "VOT", True, False),
        ("train/bike1", "UAV123", True, True),
        ("train/bike1", "OTB", True, False),
        ("train/bike1", "wamitrack", True, False),
        ("train/crossing", "wamitrack", False, False),
        ("test/traffic", "wamitrack", True, False),
    ],
)
def test_the_shipped_weights_videos_are_known_by_their_public_names(footage, layout, one_target, is_seen):
    recording = recording_at(footage, layout, one_target)
    assert trained_on("shipped", [recording]) == [recording] * is_seen


def test_every_benchmark_video_of_the_shipped_follower_has_its_public_name():
    names = ModelFolder.open("shipped", "tracker").stages["tracker"]["trained_on"]
    listed = {name for layout in RECORDED_AS.values() for name in layout.values()}
    # `group1_4` is of the same video as `group1_1`.
    others = {"crossing", "group1_4", "simulator", "spbacf_biker"}
    assert listed == {name for name in names if ":" not in name} - others


def test_a_fine_tuned_model_is_known_to_have_seen_its_own_sequences_and_those_it_inherits(tmp_path):
    description = json.loads((ModelFolder.find("shipped", "tracker") / "model.json").read_text())
    description["stages"]["tracker"]["trained_on"] += ["001", "truck1"]
    (tmp_path / "model.json").write_text(json.dumps(description))
    seen = [("train/001", "wamitrack"), ("test/truck1", "UAV123"), ("test/bike1", "UAV123")]
    unseen = [("test/001", "wamitrack"), ("train/002", "wamitrack"), ("train/crossing", "VOT")]
    recordings = [recording_at(*each) for each in seen + unseen]
    assert trained_on(str(tmp_path), recordings) == recordings[: len(seen)]


def test_score_marks_what_was_trained_on_or_leaves_it_out(cli, refused, chase_data, tmp_path, caplog):
    for name in ("book", "road", "zebrafish1"):
        shutil.copytree(chase_data / "val/c", tmp_path / "test" / name)
        (tmp_path / "test" / name / "sequence").touch()  # as VOT has

    def scored(*options):
        rows = json.loads(cli("score", tmp_path, "--frames=1:3", "--json", *options).out)
        return {row["name"].removeprefix("test/"): row.get("trained_on") for row in rows}

    assert scored() == {"book": 1, "road": 0, "zebrafish1": 1, "mean": 2}
    assert "--held-out leaves them out: test/book, test/zebrafish1" in caplog.text
    assert "trained" in cli("score", tmp_path, "--frames=1:3", "--latex").out.casefold()
    assert scored("--held-out") == {"road": None}
    assert "nothing to score" in refused("score", tmp_path / "test/book", "--held-out")
