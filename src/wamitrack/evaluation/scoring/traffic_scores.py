"""What one sequence of many vehicles adds to a table: the sums of its detections and of its tracks."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.metrics.bootstrap import block_of
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.hota import hota_metrics, match_hota
from wamitrack.evaluation.metrics.intervals import Sums, add_up, histogram
from wamitrack.evaluation.metrics.matching import match_points
from wamitrack.evaluation.metrics.tables import FALSE_ALARM, Pairing, Ranking, Rules, area_under
from wamitrack.evaluation.metrics.tracks import idf1_of, match_tracks, mota_of, without_stationary

# Average precision is exact, but its interval comes from scores rounded to this many levels.
SCORE_BINS = 100


@dataclass(frozen=True)
class TrafficResult:
    counts: DetectionCounts
    ranking: Ranking
    radius: float
    detections: Sums
    tracks: Sums | None = None
    """None where the labels have no ids."""
    unreadable_frames: int = 0
    boxes: Sums | None = None
    """None unless a hit and its label both have a box."""


def score_traffic(
    found: PointTable, threshold: float, truth: PointTable, frames: Array, rules: Rules
) -> TrafficResult:
    """Both tables are of `frames` alone. The detections under the threshold count in average precision."""
    assert found.score is not None
    ranking = Ranking.of(found, truth, rules)
    wanted = truth[rules.wanted(truth)]
    false = found[ranking.verdict == FALSE_ALARM]
    false_score = found.score[ranking.verdict == FALSE_ALARM]
    vehicles = _chained(wanted, rules.radius) if wanted.ids is None else _from_zero(wanted.ids)
    label_block = _blocks(wanted, frames)
    seen = np.isfinite(ranking.found_at)
    false_block = _blocks(false, frames)
    false_chain = _chained(false, rules.radius)
    sums = {
        "labels": add_up(label_block, vehicles, np.ones(len(wanted))),
        "hits": add_up(label_block, vehicles, ranking.found_at > threshold),
        "false_alarms": add_up(false_block, false_chain, false_score > threshold),
        "ranked_hits": histogram(
            label_block[seen], vehicles[seen], _bins(ranking.found_at[seen]), SCORE_BINS
        ),
        "ranked_false": histogram(false_block, false_chain, _bins(false_score), SCORE_BINS),
    }
    pairing = Pairing.of(found[found.score > threshold], truth, rules)
    overlaps = pairing.overlaps()
    boxes = {
        "boxed": add_up(label_block, vehicles, np.isfinite(overlaps)),
        "overlap": add_up(label_block, vehicles, np.nan_to_num(overlaps)),
    }
    return TrafficResult(
        pairing.counts, ranking, rules.radius, sums, boxes=boxes if boxes["boxed"].any() else None
    )


def box_metrics(sums: Sums) -> dict[str, Array]:
    return {"mean_iou": sums["overlap"] / np.maximum(sums["boxed"], 1)}


def detection_metrics(sums: Sums) -> dict[str, Array]:
    labels = sums["labels"]
    hits = sums["hits"]
    results = sums["hits"] + sums["false_alarms"]
    hits_above = sums["ranked_hits"].cumsum(axis=-1)
    false_above = sums["ranked_false"].cumsum(axis=-1)
    return {
        "precision": hits / np.maximum(results, 1),
        "recall": hits / np.maximum(labels, 1),
        "f1": 2 * hits / np.maximum(results + labels, 1),
        "average_precision": area_under(
            hits_above / np.maximum(hits_above + false_above, 1),
            hits_above / np.maximum(labels, 1)[..., None],
        ),
    }


def track_sums(found: PointTable, truth: PointTable, frames: Array, rules: Rules) -> Sums:
    """A result counts with the vehicle that it is matched to; or else with its own track."""
    found, truth = without_stationary(found, truth, rules)
    assert found.ids is not None and truth.ids is not None
    matches = match_tracks(found, truth, rules.radius)
    hota = match_hota(found, truth, rules.radius)
    vehicles = _from_zero(truth.ids)
    owners = _from_zero(found.ids)
    matched = matches.partner >= 0
    owners[matches.partner[matched]] = vehicles[matched]
    of_labels = {
        "labels": np.ones(len(truth)),
        "matches": matched,
        "switches": matches.switched,
        "identified": matches.identified,
        "hota_matches": hota.true_positive,
        "association": hota.association,
    }
    sums = {name: add_up(_blocks(truth, frames), vehicles, values) for name, values in of_labels.items()}
    return sums | {"results": add_up(_blocks(found, frames), owners, np.ones(len(found)))}


def track_metrics(sums: Sums) -> dict[str, Array]:
    labels, results = sums["labels"], sums["results"]
    return hota_metrics(sums["hota_matches"], sums["association"], labels + results) | {
        "idf1": idf1_of(sums["identified"], labels, results),
        "mota": mota_of(sums["matches"], sums["switches"], labels, results),
    }


def _blocks(table: PointTable, frames: Array) -> Array:
    return block_of(np.searchsorted(frames, table.frame), len(frames))


def _from_zero(ids: Array) -> Array:
    return np.unique(ids, return_inverse=True)[1]


def _bins(score: Array) -> Array:
    """The highest scores come first."""
    return np.asarray(((1 - score) * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1))


def _chained(table: PointTable, radius: float) -> Array:
    """Stand in for ids: a point near one of the frame before is taken to be of the same thing."""
    chain, before = np.arange(len(table)), slice(0, 0)
    for number in np.unique(table.frame).tolist():
        here = table.rows_in(number)
        rows, earlier = match_points(table.xy[here], table.xy[before], radius)
        chain[here][rows], before = chain[before][earlier], here
    return _from_zero(chain)
