"""The path from WPAFB's download to its table, on a simulated miniature in the same layout."""

import json

import numpy as np
import pytest

from footage import rows_of
from layouts import write_wpafb
from wamitrack import InputError, open_sequence
from wamitrack.data.datasets import find_dataset
from wamitrack.data.labels import read_points
from wamitrack.data.sequences.areas import AREAS, NamedArea
from wamitrack.geometry.pixels import transform
from wamitrack.simulation import Flight, FlightPlan

PLAN = FlightPlan(width=640, height=520, frames=12, gsd=0.5, fps=1.25, hardship=0.2)
FIRST = 606


@pytest.fixture(scope="module")
def flown():
    flight = Flight(PLAN, 3)
    return [flight.render(index) for index in range(PLAN.frames)]


@pytest.fixture(scope="module")
def miniature(tmp_path_factory, flown):
    labels = [
        (seen.ids, seen.xy, transform(np.linalg.inv(shot.pose), seen.xy) * PLAN.gsd)
        for shot in flown
        for seen in [shot.vehicles]
    ]
    root = tmp_path_factory.mktemp("wpafb")
    return root, write_wpafb(root, [shot.image for shot in flown], labels, FIRST)


@pytest.fixture
def small_areas(monkeypatch):
    for n, name in enumerate(AREAS):
        monkeypatch.setitem(AREAS, name, NamedArea(name, (220 + n % 3 * 100, 200 + n // 3 * 120), (170, 150)))


def test_frames_keep_their_numbers_and_split_where_the_papers_do(miniature):
    train, test = find_dataset(miniature[0]).recordings
    sequence = test.open()
    assert [(each.split, each.open().numbers) for each in (train, test)] == [
        ("train", range(606, 612)),
        ("test", range(612, 618)),
    ]
    assert (sequence.gsd, sequence.fps, open_sequence(miniature[0] / "**/*.r2").gsd) == (0.5, 1.25, 1)
    assert len({sequence.size(number) for number in sequence.numbers}) == 6


def test_a_vehicle_is_stationary_by_its_place_on_the_earth(miniature, flown):
    truth = read_points(next(miniature[0].rglob("*rset1*0612*"))).in_frame(614)
    simulated = flown[614 - FIRST].vehicles
    moving = dict(zip(simulated.ids, simulated.moving, strict=True))
    assert 0 < truth.moving.sum() < len(truth)
    assert np.mean([moving[vehicle] for vehicle in truth.ids] == truth.moving) > 0.95


def test_an_area_stays_on_its_ground(miniature, flown, small_areas):
    root, cuts = miniature
    sequence = open_sequence(root, area="AOI 2")
    for number in (617, 607, 612):
        pose = flown[number - FIRST].pose @ np.linalg.inv(flown[612 - FIRST].pose)
        expected, area = transform(pose, np.array([[319.0, 199]]))[0] - cuts[number], sequence.area_at(number)
        assert (area.left + 170, area.top + 150) == pytest.approx(tuple(expected), abs=4)


def test_a_missing_frame_is_named(miniature):
    frames = miniature[0] / "**/*[!4]-VIS.ntf.r1"
    with pytest.raises(InputError, match="frame 614 is missing"):
        open_sequence(frames)
    assert len(open_sequence(frames, frames="615:")) == 3


def test_the_table_agrees_with_detect_and_evaluate(cli, miniature, small_areas, tmp_path):
    root, found = miniature[0], tmp_path / "found.csv"
    rows = {row["name"]: row for row in json.loads(cli("score", root, "--protocol=wpafb", "--json").out)}
    assert list(rows) == [*(f"area {name}" for name in AREAS), "mean", "pooled"]
    assert (rows["mean"]["published_f1"], rows["area 41"]["radius"]) == (0.958, 10)
    assert rows["pooled"]["f1"] > 0.7 and rows["pooled"]["average_precision"] > 0.7
    assert rows["pooled"]["idf1"] > 0.4  # six frames are too few to start every track
    cli("detect", root, "--frames=612:", "--out", found)
    assert rows_of(found)[0]["frame"] == "612"
    truth = next(root.rglob("*rset1*0612*"))
    figures = json.loads(
        cli("evaluate", found, "--truth", truth, "--area=34", "--protocol=wpafb", "--json").out
    )
    assert figures["f1"] == pytest.approx(rows["area 34"]["f1"], abs=0.03)


def test_from_prepare_through_pipeline_to_score(cli, miniature, tmp_path):
    root, cache, run = miniature[0], tmp_path / "cache", tmp_path / "run"
    assert "6 frames of 1 sequences" in cli("prepare", root, "--cache", cache).out
    cli(
        "pipeline",
        "detector",
        "--config=smoke",
        "--init=shipped",
        f"--run={run}",
        f"--data={root}",
        f"--data.cache={cache}",
    )
    assert len(list(cache.glob("frames/*"))) == 1  # the test frames were never read
    scored = cli("score", root, "--protocol=wpafb", "--model", run, "--json")
    (row,) = json.loads(scored.out)
    assert "--area 41: lies outside" in scored.err
    assert row["name"] == "WPAFB 612:617" and row["hits"] + row["misses"] > 50
