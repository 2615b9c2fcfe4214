"""Telling a gain from chance."""

import numpy as np
import pytest

from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, LOSS, SUCCESS, Gain, LabelledFrames, best_threshold
from wamitrack.evaluation.metrics.tables import Rules, score_detections


def detector(rng, vehicles, recall):
    hits = rng.binomial(vehicles, recall)
    return np.c_[hits, rng.poisson(vehicles * (1 - recall)), vehicles - hits]


def test_equal_detectors_seldom_differ_and_a_better_one_nearly_always_does():
    rng = np.random.default_rng(0)

    def share_found_better(recall):
        sizes = [rng.integers(10, 60, 12) for _ in range(200)]
        return np.mean([Gain.of(detector(rng, n, 0.7), detector(rng, n, recall), F1).is_clear for n in sizes])

    assert share_found_better(0.7) < 0.03
    assert share_found_better(0.85) > 0.95


@pytest.mark.parametrize(
    ("before", "after", "measure", "objection"),
    [
        ([[0.5, 1]] * 8, [[0.7, 1]] * 8, SUCCESS, ""),
        ([[0.5, 1]] * 8, [[0.7, 1]] * 8, LOSS, "no gain"),
        ([[0.5, 1]] * 8, [[np.nan, 1]] * 8, LOSS, "no gain"),
        ([[0.5, 1]] * 8, [[0.51, 1]] * 8, SUCCESS, "too small"),
        ([[0.2, 1]] * 2, [[0.9, 1]] * 2, SUCCESS, "so little footage"),
        ([[3, 1, 0]] * 9, [[3, 0, 0]] * 9, F1, "too small"),
        ([[0, 0, n] for n in (3, 5, 8, 9, 12, 90)], [[n - 1, 0, 1] for n in (3, 5, 8, 9, 12, 90)], F1, ""),
        ([[9, 99, 0]] + [[9, 0, 0]] * 9, [[9, 0, 0]] * 10, F1, "within chance"),  # all at one place
    ],
)
def test_a_gain_must_be_wide_large_and_in_the_right_direction(before, after, measure, objection):
    gain = Gain.of(np.array(before, float), np.array(after, float), measure)
    assert objection in gain.objection
    assert gain.is_clear == (not objection)


def test_clusters_add_up_to_the_score_and_the_best_threshold_parts_vehicles_from_clutter():
    rng = np.random.default_rng(0)
    truth = PointTable.of(rng.integers(1, 21, 200), rng.uniform(0, (300, 200), (200, 2)))
    found = PointTable.of(
        np.r_[truth.frame[20:], rng.integers(1, 21, 90)],
        np.r_[truth.xy[20:], rng.uniform(-5, (305, 205), (90, 2))],
        score=np.r_[np.full(180, 0.45), np.full(90, 0.41)],
    )
    frames = LabelledFrames(truth, np.arange(1, 21), (300, 200), Rules(1))
    counts, whole = frames.counts(found, 0.2), score_detections(found, truth, frames.rules)
    assert len(counts) == 3 * 16
    assert counts.sum(axis=0).tolist() == [whole.hits, whole.false_alarms, whole.misses]
    assert 0.41 < best_threshold([frames], [found]) < 0.45


@pytest.mark.parametrize(("slack", "threshold"), [(0, 0.42), (0.1, 0.32), (0.5, 0.22)])
def test_slack_lowers_the_threshold_only_while_that_adds_few_errors(slack, threshold):
    xy = np.random.default_rng(0).uniform(0, 1000, (500, 2))
    truth = PointTable.of(np.ones(200, int), xy[:200])
    scores = np.repeat([0.5, 0.41, 0.31, 0.21], [100, 4, 41, 255])  # half are missed, and the rest are false
    found = PointTable.of(np.ones(400, int), xy[100:], score=scores)
    frames = LabelledFrames(truth, np.array([1]), (1000, 1000), Rules(0.1))
    assert best_threshold([frames], [found], slack) == threshold
