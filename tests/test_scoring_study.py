"""What a study reports: tracking figures, intervals, seeds and plots."""

import json
import shutil
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from footage import rows_of
from layouts import write_text
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.bootstrap import bootstrap, in_blocks, paired_gain
from wamitrack.evaluation.metrics.detections import f1_of
from wamitrack.evaluation.metrics.hota import score_hota
from wamitrack.evaluation.metrics.intervals import estimate
from wamitrack.evaluation.metrics.tables import Rules
from wamitrack.evaluation.scoring.latex import latex_table
from wamitrack.evaluation.scoring.plots import save_plots
from wamitrack.evaluation.scoring.rows import score_rows
from wamitrack.evaluation.scoring.target_scores import TargetResult, target_sums
from wamitrack.evaluation.scoring.traffic_scores import detection_metrics, score_traffic
from wamitrack.model_files.folder import ModelFolder


def tracks(rows):
    frame, ids, x, y = np.array(rows, float).reshape(-1, 4).T
    return PointTable.of(frame, np.c_[x, y], ids=ids.astype(int))


def hota_by_definition(found, truth, radius):
    """The paper's equations, with a dense matrix for each frame."""
    frames = [(truth.in_frame(n), found.in_frame(n)) for n in np.union1d(truth.frame, found.frame)]
    similar = [(1 - cdist(a.xy, b.xy) / (2 * radius)).clip(0) for a, b in frames]
    lengths = np.bincount(truth.ids, minlength=9)[:, None] + np.bincount(found.ids, minlength=9)
    shared, matches = np.zeros((9, 9)), []
    for (a, b), s in zip(frames, similar, strict=True):
        shared[np.ix_(a.ids, b.ids)] += s / (s.sum(axis=0) + s.sum(axis=1)[:, None] - s).clip(1e-12)
    alignment = shared / (lengths - shared).clip(1e-12)
    for (a, b), s in zip(frames, similar, strict=True):
        rows, columns = linear_sum_assignment(-alignment[np.ix_(a.ids, b.ids)] * s)
        matches += zip(a.ids[rows], b.ids[columns], s[rows, columns], strict=True)
    scores = []
    for alpha in np.arange(1, 20) / 20:
        pairs = [(i, j) for i, j, s in matches if s >= alpha]
        association = sum(pairs.count(pair) / (lengths[pair] - pairs.count(pair)) for pair in pairs)
        scores.append(np.sqrt(association / max(len(truth) + len(found) - len(pairs), 1)))
    return np.mean(scores)


@given(seed=st.integers(0, 10_000))
def test_hota_is_that_of_its_definition(seed):
    rng = np.random.default_rng(seed)
    truth, found = (
        tracks(
            [(n, i, *rng.uniform(0, 15, 2)) for n in range(1, 5) for i in range(3) if rng.random() < share]
        )
        for share in rng.random(2)
    )
    assert score_hota(found, truth, 4)["hota"] == pytest.approx(hota_by_definition(found, truth, 4))


def test_a_track_that_is_cut_in_two_halves_the_association_accuracy(cli, tmp_path):
    truth = write_text(tmp_path / "truth.csv", ["frame,id,x,y", *(f"{n},1,{n},0" for n in range(1, 5))])
    found = write_text(
        tmp_path / "found.csv", ["frame,id,x,y", *(f"{n},{n // 3},{n},0" for n in range(1, 5))]
    )
    figures = json.loads(cli("evaluate", found, "--truth", truth, "--json").out)
    expected = {"hota": 0.7071, "deta": 1, "assa": 0.5, "idf1": 0.5, "mota": 0.75}
    assert {name: figures[name] for name in expected} == expected


def traffic_with_misses(missed):
    """Vehicles in lanes of their own; `missed` is (frames, vehicles)."""
    frame, ids = (each.ravel() for each in np.indices(missed.shape))
    truth = PointTable.of(
        frame + 1, np.c_[frame, 20 * ids].astype(float), ids=ids, score=np.full(len(ids), 0.9)
    )
    frames = np.arange(len(missed)) + 1
    return score_traffic(truth[~missed.ravel()], 0.5, truth, frames, Rules(5)).detections


@pytest.mark.parametrize("lasting", ["along a vehicle", "over 15 frames"])
def test_intervals_cover_the_true_recall_though_errors_last(lasting):
    rng, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(25):
        missed = rng.random((1, 40) if lasting == "along a vehicle" else (12, 1)) < 0.35
        missed = np.kron(missed, np.ones((12, 1) if lasting == "along a vehicle" else (15, 3))) > 0
        sums = traffic_with_misses(missed)
        recall = estimate(
            [{name: sums[name] for name in ("hits", "labels")}],
            lambda sums: {"recall": sums["hits"] / sums["labels"].clip(1)},
        )["recall"]
        covered, widths = covered + (recall.low < 0.65 < recall.high), [*widths, recall.high - recall.low]
    # Drawing single labels again would cover it about four times in ten.
    assert covered >= 21 and np.median(widths) < 0.8


def test_repeating_every_frame_does_not_narrow_an_interval():
    missed = np.random.default_rng(1).random((8, 10)) < 0.3
    slow, fast = (
        estimate([traffic_with_misses(missed.repeat(n, 0))], detection_metrics)["f1"] for n in (1, 10)
    )
    assert (fast.low, fast.high) == pytest.approx((slow.low, slow.high))


def test_an_interval_over_many_sequences_is_students():
    values = np.random.default_rng(0).normal(0.6, 0.1, 10)
    sequences = [{"value": np.full((1, 1), value)} for value in values]
    interval = estimate(sequences, lambda sums: sums, average=True)["value"]
    assert interval.high - interval.low == pytest.approx(
        2 * 2.262 * values.std(ddof=1) / np.sqrt(10), rel=0.07
    )


def test_a_paired_gain_is_clear_though_the_two_intervals_overlap():
    misses = np.random.default_rng(0).integers(2, 60, 40)
    before, after = (in_blocks(np.c_[100 - each, np.zeros(40), each]) for each in (misses, misses - 2))
    assert bootstrap([after], f1_of).low < bootstrap([before], f1_of).high
    assert paired_gain(before, after, f1_of).low > 0
    assert not paired_gain(before, after[::-1], f1_of).low > 0
    assert not paired_gain(before[:1], after[:1], f1_of).low > 0


def followed(overlaps, is_lasot=False):
    """A target of 10 px, and boxes that overlap it by so much; NaN where it is absent."""
    overlaps = np.array(overlaps, float)
    truth = np.where(np.isnan(overlaps)[:, None], np.nan, [20, 20, 10, 10])
    found = np.array([[20, 20, 10, 10 * overlap] for overlap in np.nan_to_num(overlaps, nan=1)])
    return TargetResult(target_sums(found, truth, (100, 100)), is_lasot)


def test_got10k_drops_the_first_frame_and_pools_the_rest():
    a, b, both = score_rows({"a": followed([1, 0.2]), "b": followed([1, 0.6, np.nan, 0.8, 0.8])}, False)
    assert [each.row["mean_overlap"] for each in (a, b, both)] == pytest.approx([0.2, 2.2 / 3, 2.4 / 4])
    assert (both.row["success_at_0.5"], both.row["success_at_0.75"]) == (3 / 4, 2 / 4)
    assert "lasot_success" not in both.row


def test_got10k_holds_boxes_to_the_image_as_its_files_count_pixels():
    found, truth = np.array([[89.0, 0, 11, 10]] * 2), np.array([[89.0, 0, 10, 10]] * 2)
    assert target_sums(found, truth, (100, 100), origin=1)["overlap"].sum() == 1


def test_got10k_holds_boxes_to_the_image():
    sums = target_sums(np.array([[90.0, 0, 30, 10]] * 2), np.array([[90.0, 0, 10, 10]] * 2), (100, 100))
    assert score_rows({"a": TargetResult(sums)}, False)[0].row["mean_overlap"] == 1


def test_lasot_counts_an_absent_target_as_a_failure():
    (scores,) = score_rows({"a": followed([1, np.nan, np.nan, 0.52], is_lasot=True)}, False)
    expected = {
        "success": 31 / 42,
        "lasot_success": 31 / 84,
        "lasot_precision": 0.5,
        "normalised_precision": 0.25,
    }
    assert {name: scores.row[name] for name in expected} == pytest.approx(expected)
    assert scores.curves["success"].mean() == pytest.approx(31 / 84)


def test_one_targets_plots_hold_the_tables_figures_and_names_stay_text(tmp_path):
    rows = score_rows({"a": followed([1, 0.2]), "b": followed([1, 0.6, 0.8])}, False)
    paths = save_plots({r"=_$\x$": rows}, tmp_path)
    assert [path.name for path in paths] == ["success.pdf", "precision.pdf", "normalised-precision.pdf"]
    assert all(b"/Type3" not in path.read_bytes() for path in paths)
    curve = [row for row in rows_of(tmp_path / "success.csv") if row["name"] == "mean"]
    assert fmean(float(row["success"]) for row in curve) == pytest.approx(rows[-1].row["success"], abs=1e-4)
    assert curve[0]["model"] == r"'=_$\x$"


def test_latex_prints_names_as_they_are():
    lines = latex_table([{"name": "[a<b>|c-1]", "mota": -0.25, "mota_ci": "[-0.300, 0.100]"}]).splitlines()
    assert lines[2] == r"Name & MOTA & MOTA 95\% CI \\"
    assert lines[4] == r"{}[a\textless{}b\textgreater{}\textbar{}c-1] & $-$0.250 & [$-$0.300, 0.100] \\"


def test_score_gives_the_figures_of_track_and_evaluate(cli, flight, tmp_path):
    (row,) = json.loads(cli("score", flight, "--json").out)
    cli("track", flight, "--out", tmp_path / "tracks.csv")
    words = "evaluate", tmp_path / "tracks.csv", "--truth", flight, f"--radius={row['radius']}", "--json"
    figures = json.loads(cli(*words).out)
    for name in ("hota", "idf1", "mota"):
        assert row[name] == pytest.approx(figures[f"moving_{name}"], abs=0.01)
        assert row[f"{name}_low"] < row[name] <= row[f"{name}_high"] <= 1


def test_seeds_give_a_mean_and_a_spread_in_the_table_and_the_plot(cli, traffic_data, tmp_path):
    seeds = [tmp_path / f"seed-{n}" for n in range(2)]
    for path, threshold in zip(seeds, (0.3, 0.7), strict=True):
        ModelFolder.open("shipped", "detector").copy_to(path, threshold)
    words = "score", traffic_data, "--no-tracks", "--seeds", *seeds
    *each, summary = json.loads(cli(*words, "--json", "--plots", tmp_path / "plots").out)
    f1 = [row["f1"] for row in each]
    assert f1[0] != f1[1] and "hota" not in summary
    assert (summary["f1"], summary["f1_std"]) == pytest.approx((fmean(f1), stdev(f1)), abs=2e-4)
    curve = rows_of(tmp_path / "plots/precision-recall.csv")
    area = fmean(float(row["precision"]) for row in curve)
    assert area == pytest.approx(summary["average_precision"], abs=0.01)
    assert (tmp_path / "plots/precision-recall.pdf").read_bytes().startswith(b"%PDF")
    header, _, line = cli(*words, "--columns=f1").out.splitlines()
    assert header.replace("|", "").split() == ["model", "name", "f1"]
    assert "seed-*" in line and "\N{PLUS-MINUS SIGN}" in line


def test_score_refuses_mistakes_before_it_runs_a_model(refused, traffic_data, tmp_path):
    assert "two or more models" in refused("score", traffic_data, "--seeds", "shipped")
    assert "there is no 'f2'" in refused("score", traffic_data, "--columns=f1,f2")
    assert "inside the data folder" in refused("score", traffic_data, "--plots", traffic_data / "plots")
    assert "cannot be a folder" in refused("score", traffic_data, "--plots", write_text(tmp_path / "a", []))
    assert "none of the frames" in refused("score", traffic_data, "--frames=50:")


def test_score_and_inspect_pass_over_a_damaged_frame_and_an_ignored_region(cli, flight, tmp_path):
    data = shutil.copytree(flight, tmp_path / "data")
    sorted((data / "frames").iterdir())[3].write_bytes(b"")
    write_text(
        data / "ignore.csv", ["frame,left,top,width,height", *(f"{n},0,0,160,240" for n in range(1, 9))]
    )
    labels = [row for row in rows_of(data / "truth.csv") if float(row["x"]) > 159.5]
    (row,) = json.loads(cli("score", data, "--json").out)
    assert row["hits"] + row["misses"] == sum(
        each["moving"] == "1" and each["frame"] != "4" for each in labels
    )
    assert row["unreadable_frames"] == 1 and row["precision"] > 0.8 and row["idf1"] > 0.6
    report = json.loads(cli("inspect", data, "--out", tmp_path / "sheet.png", "--json").out)
    (facts,) = report["sequences"]
    assert (facts["labels"], facts["ignored_regions"]) == (len(labels), 8)
    assert report["problems"] == ["data: 1 of 8 frames are unreadable (4)"] and report["sheet"]
