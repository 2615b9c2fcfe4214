"""From jobs to a table's rows."""

from statistics import fmean

import numpy as np

from wamitrack.evaluation.metrics.boxes import BoxCurves
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import Ranking
from wamitrack.evaluation.scoring.jobs import Job, TrafficResult, run_jobs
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


def score_rows(jobs: list[Job], devices: list[str]) -> list[Row]:
    results = dict(zip((job.name for job in jobs), run_jobs(jobs, devices), strict=True))
    targets = {name: result for name, result in results.items() if isinstance(result, BoxCurves)}
    traffic = {name: result for name, result in results.items() if isinstance(result, TrafficResult)}
    return _target_rows(targets) + _traffic_rows(traffic, jobs[0].settings.published)


def _traffic_rows(results: dict[str, TrafficResult], published: bool) -> list[Row]:
    """A row for each sequence or area; then their mean, as papers give it, and all counts pooled."""
    rows: list[Row] = []
    figures = {name: _figures(result.counts, result.ranking) for name, result in results.items()}
    for name, result in results.items():
        if published and name in PUBLISHED:
            figures[name] |= dict(zip(PUBLISHED_COLUMNS, PUBLISHED[name], strict=True))
        rows.append({"name": name, **figures[name], "radius": result.radius, **vars(result.counts)})
    if len(rows) > 1:
        keys = next(iter(figures.values()))
        rows.append({"name": "mean", **{key: fmean(each[key] for each in figures.values()) for key in keys}})
        counts = sum((result.counts for result in results.values()), DetectionCounts())
        columns = zip(*(vars(result.ranking).values() for result in results.values()), strict=True)
        rows.append(
            {"name": "pooled", **_figures(counts, Ranking(*map(np.concatenate, columns))), **vars(counts)}
        )
    return rows


def _target_rows(results: dict[str, BoxCurves]) -> list[Row]:
    named = list(results.items())
    if len(named) > 1:
        named.append(("mean", BoxCurves.mean(list(results.values()))))
    return [
        {
            "name": name,
            **curves.figures(),
            "normalised_precision": float(curves.normalised_precision.mean()),
            "mean_overlap": float(curves.mean_overlap),
            "success_at_0.5": float(curves.success[10]),
            "success_at_0.75": float(curves.success[15]),
        }
        for name, curves in named
    ]


def _figures(counts: DetectionCounts, ranking: Ranking) -> dict[str, float]:
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "average_precision": ranking.average_precision(),
    }
