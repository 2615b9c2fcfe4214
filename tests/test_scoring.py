import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wamitrack.data.labels import PointTable, read_points, read_truth
from wamitrack.evaluation.metrics import matching
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.evaluation.metrics.tables import Ranking, Rules
from wamitrack.evaluation.scoring.rows import score_rows
from wamitrack.evaluation.scoring.traffic_scores import score_traffic
from wamitrack.geometry import assignment
from wamitrack.model_files.folder import ModelFolder

points = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), max_size=5).map(
    lambda rows: np.array(rows, float).reshape(-1, 2)
)


def best_by_trying_all(a, b, radius):
    best = (0, 0.0)
    for choice in itertools.product([None, *range(len(b))], repeat=len(a)):
        distances = [np.linalg.norm(a[i] - b[j]) for i, j in enumerate(choice) if j is not None]
        if len(set(choice) - {None}) == len(distances) and all(distance <= radius for distance in distances):
            best = max(best, (len(distances), -sum(distances)))
    return best


@pytest.mark.parametrize("largest_dense", [0, 100])
@given(a=points, b=points)
def test_matching_is_the_largest_and_then_the_shortest(largest_dense, a, b):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assignment, "LARGEST_DENSE", largest_dense)
        rows, columns = matching.match_points(a[:4], b, 5)
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert (len(rows), -np.linalg.norm(a[rows] - b[columns], axis=1).sum()) == pytest.approx(
        best_by_trying_all(a[:4], b, 5)
    )


@pytest.mark.parametrize(
    ("options", "precision", "recall"),
    [
        ([], 1 / 3, 1 / 2),
        (["--all"], 2 / 4, 2 / 3),
        (["--frames", "1:1"], 1 / 2, 1),
        (["--radius", "2"], 0, 0),
        (["--area", "0,0,30,30"], 1 / 3, 1),
    ],
)
def test_evaluate_pools_frames_and_excuses_stationary_vehicles(cli, tmp_path, options, precision, recall):
    (tmp_path / "truth.csv").write_text("frame,x,y,moving\n1,10,10,1\n1,50,50,0\n2,90,90,1\n")
    (tmp_path / "found.csv").write_text("frame,x,y\n1,13,10\n1,10,14\n1,51,50\n3,5,5\n")
    figures = json.loads(
        cli("evaluate", tmp_path / "found.csv", "--truth", tmp_path / "truth.csv", "--json", *options).out
    )
    f1 = 2 * precision * recall / (precision + recall or 1)
    assert figures == pytest.approx({"f1": f1, "precision": precision, "recall": recall}, abs=1e-4)


@pytest.mark.parametrize(
    ("truth", "found", "usual", "published"),
    [
        # The closest pair takes the only vehicle that the other detection can reach.
        ("1,10,0,1\n1,20,0,1", "1,12,0\n1,3,0", 1, 1 / 2),
        ("1,10,0,1\n1,50,0,0", "1,10,0\n1,50,0", 1, 1 / 2),
    ],
)
def test_the_wpafb_protocol_takes_closest_pairs_first_and_excuses_nothing(
    cli, tmp_path, truth, found, usual, published
):
    (tmp_path / "truth.csv").write_text(f"frame,x,y,moving\n{truth}\n")
    (tmp_path / "found.csv").write_text(f"frame,x,y\n{found}\n")
    words = "evaluate", tmp_path / "found.csv", "--truth", tmp_path / "truth.csv", "--json"
    precisions = [json.loads(cli(*words, *more).out)["precision"] for more in ([], ["--protocol=wpafb"])]
    assert precisions == [usual, published]


def test_average_precision_passes_over_detections_on_stationary_vehicles():
    xy = np.array([[0, 0], [20, 0], [40, 0], [60, 0]], float)
    truth = PointTable.of(np.ones(3), xy[[0, 1, 3]], moving=np.array([0, 1, 1]))
    found = PointTable.of(np.ones(4), xy, score=np.array([0.9, 0.8, 0.7, 0.6]))
    assert Ranking.of(found, truth, Rules(5)).average_precision() == pytest.approx((1 + 2 / 3) / 2)


def test_the_track_of_a_stationary_vehicle_does_not_count_against_the_moving_ones(cli, tmp_path):
    rows = "frame,id,x,y,moving\n1,1,10,10,1\n2,1,20,10,1\n1,2,50,50,0\n2,2,50,50,0\n"
    (path := tmp_path / "truth.csv").write_text(rows)
    figures = json.loads(cli("evaluate", path, "--truth", path, "--json").out)
    assert (figures["moving_idf1"], figures["moving_mota"]) == (1, 1)


def test_box_scores_leave_out_absent_frames_and_trust_the_first():
    truth = np.array([[0, 0, 10, 10], [np.nan] * 4, [0, 0, 10, 10], [0, 0, 10, 10]])
    found = np.array([[99, 99, 1, 1], [0, 0, 1, 1], [0, 0, 10, 5.2], [30, 0, 10, 10]])
    assert score_boxes(found, truth).metrics() == pytest.approx(
        {"success": (20 + 11 + 0) / 63, "precision_20": 2 / 3, "precision_50": 1}
    )


def test_evaluate_refuses_boxes_of_other_frames(refused, cli, tmp_path):
    (tmp_path / "truth.txt").write_text("0,0,10,10\n" * 5)
    (tmp_path / "found.txt").write_text("0,0,10,10\n" * 3)
    words = "evaluate", tmp_path / "found.txt", "--truth", tmp_path / "truth.txt"
    assert "3 boxes for the 5 frames" in refused(*words)
    assert "success 0.9524" in cli(*words, "--stride", "2").out


def test_several_models_share_one_table_that_latex_can_read(cli, refused, traffic_data, tmp_path):
    copy = shutil.copytree(ModelFolder.find("shipped", "detector"), tmp_path / "50%_copy")
    words = "score", traffic_data, "--model=shipped", "--no-tracks"
    (alone,) = json.loads(cli(*words, "--json").out)
    lines = cli(*words, f"--model={copy}", "--latex").out.splitlines()
    header, shipped, copied = (line.split(" & ") for line in lines if line.endswith(r"\\"))
    assert float(shipped[header.index("F1")]) == pytest.approx(alone["f1"], abs=1e-3)
    assert copied[0].endswith(r"50\%\_copy") and copied[1:] == shipped[1:]
    assert "nowhere: no such run" in refused(*words, "--model=nowhere")


def test_nothing_in_an_ignored_region_is_scored(cli, refused, tmp_path):
    (tmp_path / "truth.csv").write_text("frame,id,x,y\n1,1,50,50\n1,2,15,15\n2,1,50,50\n")
    (tmp_path / "found.csv").write_text("frame,id,x,y\n1,1,50,50\n1,7,29.5,9.5\n2,1,50,50\n2,7,29.5,9.5\n")
    (tmp_path / "ignore.csv").write_text("frame,left,top,width,height\n1,10,10,20,20\n")
    words = "evaluate", tmp_path / "found.csv", "--truth", tmp_path / "truth.csv", "--radius=3", "--json"
    figures = json.loads(cli(*words).out)
    assert [figures[name] for name in ("precision", "recall", "mota", "deta")] == [0.6667, 1, 0.5, 0.6667]
    truth = read_truth(tmp_path / "truth.csv")
    assert Ranking.of(read_points(tmp_path / "found.csv"), truth, Rules(3)).verdict.tolist() == [1, -1, 1, 0]
    (tmp_path / "ignore.csv").write_text("1,10,10,20,20\n")
    assert "ignore.csv: no header line" in refused(*words)


def test_a_followed_box_of_zeros_is_a_failure(cli, tmp_path):
    (tmp_path / "truth.txt").write_text("0,0,90,90\n" * 2)
    (tmp_path / "found.csv").write_text("frame,left,top,width,height\n1,0,0,90,90\n2,0,0,0,0\n")
    assert "success 0.4762" in cli("evaluate", tmp_path / "found.csv", "--truth", tmp_path / "truth.txt").out


def test_the_mean_iou_is_of_the_upright_boxes_of_hits_that_have_both(cli, tmp_path):
    labels = ["1,0,0,20,10,1", "1,100,0,20,10,1", "1,200,0,20,10,1", "1,300,0,20,10,0", "2,0,0,20,20,1"]
    # Exact; turned across its label; with no size; on a parked car; and a square on its corner.
    rows = [
        "1,9.5,4.5,20,10,90",
        "1,109.5,4.5,20,10,0",
        "1,209.5,4.5,,,",
        "1,309.5,4.5,1,1,0",
        "2,9.5,9.5,20,20,45",
    ]
    (tmp_path / "truth.csv").write_text("\n".join(["frame,left,top,width,height,moving", *labels]))
    (tmp_path / "found.csv").write_text("\n".join(["frame,x,y,length,width,angle", *rows]))
    figures = json.loads(
        cli("evaluate", tmp_path / "found.csv", "--truth", tmp_path / "truth.csv", "--json").out
    )
    expected = pytest.approx((1 + 1 / 3 + 1 / 2) / 3, abs=1e-4)
    assert (figures["f1"], figures["mean_iou"]) == (1, expected)

    found = replace(read_points(tmp_path / "found.csv"), score=np.ones(5))
    truth, frames = read_truth(tmp_path / "truth.csv"), np.arange(1, 3)
    results = {
        "boxes": score_traffic(found, 0.5, truth, frames, Rules(5)),
        "points": score_traffic(replace(found, sizes=None), 0.5, truth, frames, Rules(5)),
    }
    assert [each.row.get("mean_iou") for each in score_rows(results, False)] == [
        expected,
        None,
        expected,
        expected,
    ]
