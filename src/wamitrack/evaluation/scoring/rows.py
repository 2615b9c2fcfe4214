"""From the results of a model's sequences to the rows of its table, and the curves of its plots."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from itertools import chain, repeat
from statistics import fmean, stdev

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.intervals import Measure, Sums, estimate, total
from wamitrack.evaluation.metrics.tables import Ranking
from wamitrack.evaluation.scoring.target_scores import (
    TargetResult,
    got10k_metrics,
    lasot_metrics,
    target_curves,
    target_metrics,
)
from wamitrack.evaluation.scoring.traffic_scores import (
    TrafficResult,
    box_metrics,
    detection_metrics,
    track_metrics,
)
from wamitrack.io.text_tables import Row

# Negin, Tabejamaat, Fraisse and Bremond's precision, recall and F1, after training on WPAFB.
PUBLISHED = {
    "area 01": (0.970, 0.917, 0.943),
    "area 02": (0.981, 0.961, 0.970),
    "area 03": (0.966, 0.982, 0.973),
    "area 34": (0.979, 0.958, 0.968),
    "area 40": (0.976, 0.914, 0.944),
    "area 41": (0.966, 0.935, 0.950),
}
PUBLISHED_COLUMNS = ("published_precision", "published_recall", "published_f1")
RECALLS = np.linspace(0, 1, 201)

Curves = dict[str, Array]
"""Each plot's values, by the plot's name."""


@dataclass(frozen=True)
class Scores:
    """A row of a table: one sequence's figures, or those of all."""

    row: Row
    figures: list[str]
    """The columns that depend on the model, as against counts and settings."""
    curves: Curves
    spread: Curves | None = None
    """The standard deviations of the curves, where they are the mean of several seeds'."""


def score_rows(
    results: dict[str, TrafficResult | TargetResult], published: bool, trained_on: Collection[str] = ()
) -> list[Scores]:
    """Return a row for each sequence or area; then their mean, as papers give it, and all counts pooled.

    If the model was `trained_on` any of them, each row says how many of those it holds.
    """
    targets = {name: result for name, result in results.items() if isinstance(result, TargetResult)}
    traffic = {name: result for name, result in results.items() if isinstance(result, TrafficResult)}
    rows = [_target_row(name, [result]) for name, result in targets.items()]
    if len(targets) > 1:
        rows.append(_target_row("mean", list(targets.values())))
    for name, result in traffic.items():
        rows.append(_traffic_row(name, [result], [name] * published))
    if len(traffic) > 1:
        rows.append(_traffic_row("mean", list(traffic.values()), list(traffic) * published, average=True))
        rows.append(_traffic_row("pooled", list(traffic.values()), []))
    if trained_on:
        counts = [int(name in trained_on) for name in results]
        for scores, count in zip(rows, chain(counts, repeat(sum(counts))), strict=False):
            scores.row["trained_on"] = count
    return rows


def over_seeds(seeds: list[Scores]) -> Scores:
    """Return the mean and the sample standard deviation of one row, over the models of several seeds."""
    first = seeds[0]
    row: Row = {"name": first.row["name"]}
    figures = [name for name in first.figures if all(name in each.figures for each in seeds)]
    for name in figures:
        values = [float(each.row[name] or 0) for each in seeds]
        row |= {name: fmean(values), f"{name}_std": stdev(values)}
    row |= {name: first.row[name] for name in (*PUBLISHED_COLUMNS, "radius") if name in first.row}
    if counts := [int(each.row["trained_on"] or 0) for each in seeds if "trained_on" in each.row]:
        row["trained_on"] = max(counts)
    curves = {plot: np.array([each.curves[plot] for each in seeds]) for plot in first.curves}
    return Scores(
        row | {"seeds": len(seeds)},
        figures,
        {plot: values.mean(axis=0) for plot, values in curves.items()},
        {plot: values.std(axis=0, ddof=1) for plot, values in curves.items()},
    )


def _traffic_row(name: str, results: list[TrafficResult], areas: list[str], average: bool = False) -> Scores:
    counts = sum((result.counts for result in results), DetectionCounts())
    if average:
        parts = [(result.counts, result.ranking) for result in results]
    else:
        parts = [(counts, Ranking.joined([result.ranking for result in results]))]
    own = [each.metrics() | {"average_precision": ranking.average_precision()} for each, ranking in parts]
    exact = {figure: fmean(each[figure] for each in own) for figure in own[0]}
    figures = _figures([result.detections for result in results], detection_metrics, average, exact)
    if boxes := [result.boxes for result in results if result.boxes]:
        figures |= _figures(boxes, box_metrics, average)
    if tracks := [result.tracks for result in results if result.tracks]:
        figures |= _figures(tracks, track_metrics, average)
    row = _row(name, figures)
    if areas and set(areas) <= set(PUBLISHED):
        theirs = np.mean([PUBLISHED[area] for area in areas], axis=0).tolist()
        row |= dict(zip(PUBLISHED_COLUMNS, theirs, strict=True))
    if len(results) == 1:
        row["radius"] = results[0].radius
    if not average:
        row |= asdict(counts)
        row |= {"switches": int(sum(each["switches"].sum() for each in tracks))} if tracks else {}
        row |= _unreadable(results)
    precision = np.mean([ranking.precision_at(RECALLS) for _, ranking in parts], axis=0)
    return Scores(row, list(figures), {"precision_recall": precision})


def _target_row(name: str, results: list[TargetResult]) -> Scores:
    sums = [result.sums for result in results]
    is_lasot = all(result.is_lasot for result in results)
    figures = _figures(sums, target_metrics, average=True)
    figures |= _figures(sums, lasot_metrics, average=True) if is_lasot else {}
    figures |= _figures(sums, got10k_metrics, average=False)
    own = [target_curves(total(each), is_lasot) for each in sums]
    curves = {plot: np.mean([each[plot] for each in own], axis=0) for plot in own[0]}
    return Scores(_row(name, figures) | _unreadable(results), list(figures), curves)


def _figures(
    sequences: list[Sums], measure: Measure, average: bool, exact: dict[str, float] | None = None
) -> dict[str, Row]:
    """Return each figure's cells: its value, and its interval's ends. `exact` values move their intervals."""
    figures = {}
    for name, interval in estimate(sequences, measure, average).items():
        value = exact[name] if exact else float(interval.estimate)
        ends = np.array([interval.low, interval.high]) - interval.estimate + value
        low, high = (
            ends.clip(None if name == "mota" else 0, 1).tolist() if np.isfinite(ends).all() else (None, None)
        )
        figures[name] = {name: value, f"{name}_low": low, f"{name}_high": high}
    return figures


def _row(name: str, figures: dict[str, Row]) -> Row:
    return {"name": name} | {column: cell for cells in figures.values() for column, cell in cells.items()}


def _unreadable(results: list[TrafficResult] | list[TargetResult]) -> Row:
    count = sum(result.unreadable_frames for result in results)
    return {"unreadable_frames": count} if count else {}
