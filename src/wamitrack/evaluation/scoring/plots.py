"""Precision-recall, success and precision plots for a paper: a PDF of each, and its numbers as CSV."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.boxes import (
    DISTANCE_THRESHOLDS_PX,
    NORMALISED_THRESHOLDS,
    OVERLAP_THRESHOLDS,
)
from wamitrack.evaluation.scoring.rows import RECALLS, Scores
from wamitrack.io.atomic import atomic_file
from wamitrack.io.spreadsheets import as_spreadsheet_text

# One column of a two-column paper. The legend goes below, and each of its lines adds to the height.
WIDTH_INCHES = 3.5
HEIGHT_INCHES = 2.9
LEGEND_LINE_INCHES = 0.17
LONGEST_LABEL = 36
# Okabe and Ito's, less yellow. The dashes tell the lines apart in grey too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
# Publishers refuse the Type 3 fonts that Matplotlib would otherwise embed. Names are not formulas.
STYLE: dict[Any, Any] = {"pdf.fonttype": 42, "font.size": 8, "text.parse_math": False, "text.usetex": False}


@dataclass(frozen=True)
class PlotKind:
    x: Array
    columns: tuple[str, str]
    """What the CSV calls x and y."""
    labels: tuple[str, str]
    legend_title: str
    legend_figures: tuple[str, ...]
    """The first of these that a row has goes beside the model's name."""


KINDS = {
    "precision_recall": PlotKind(
        RECALLS, ("recall", "precision"), ("Recall", "Precision"), "Average precision", ("average_precision",)
    ),
    "success": PlotKind(
        OVERLAP_THRESHOLDS,
        ("overlap", "success"),
        ("Overlap threshold", "Success rate"),
        "Area under the curve",
        ("lasot_success", "success"),
    ),
    "precision": PlotKind(
        DISTANCE_THRESHOLDS_PX,
        ("distance", "precision"),
        ("Location error threshold (px)", "Precision"),
        "Precision at 20 px",
        ("lasot_precision", "precision_20"),
    ),
    "normalised_precision": PlotKind(
        NORMALISED_THRESHOLDS,
        ("distance", "precision"),
        ("Location error threshold (share of the box)", "Normalised precision"),
        "Normalised precision at 0.2",
        ("normalised_precision",),
    ),
}


def save_plots(models: dict[str, list[Scores]], folder: Path) -> list[Path]:
    """Draw each model's last row, which is of all its sequences. The CSV has every row's curve."""
    paths = []
    for plot in next(iter(models.values()))[-1].curves:
        paths.append(folder / f"{plot.replace('_', '-')}.pdf")
        _save_numbers(plot, models, paths[-1].with_suffix(".csv"))
        with mpl.rc_context(STYLE), atomic_file(paths[-1]) as draft:
            figure = _draw(plot, {model: rows[-1] for model, rows in models.items()})
            figure.savefig(draft, metadata={"CreationDate": None})
    return paths


def _draw(plot: str, models: dict[str, Scores]) -> Figure:
    kind = KINDS[plot]
    figure = Figure((WIDTH_INCHES, HEIGHT_INCHES + LEGEND_LINE_INCHES * len(models)), layout="constrained")
    axes, entries = figure.add_subplot(), []
    for n, (model, scores) in enumerate(models.items()):
        curve, colour = scores.curves[plot], COLOURS[n % len(COLOURS)]
        (line,) = axes.plot(kind.x, curve, DASHES[n % len(DASHES)], color=colour, linewidth=1.3)
        name = next(name for name in kind.legend_figures if name in scores.row)
        value = f"{scores.row[name]:.3f}"
        if scores.spread:
            low, high = (np.clip(curve + sign * scores.spread[plot], 0, 1) for sign in (-1, 1))
            axes.fill_between(kind.x, low, high, color=colour, alpha=0.2, linewidth=0)
            value += f" \N{PLUS-MINUS SIGN} {scores.row[f'{name}_std']:.3f}"
        if plot == "precision_recall":  # where the model's own threshold puts it
            axes.plot(
                scores.row["recall"] or 0, scores.row["precision"] or 0, "o", color=colour, markersize=4
            )
        entries.append((scores.row[name], line, f"[{value}] {_shortened(model)}"))
    axes.set(xlabel=kind.labels[0], ylabel=kind.labels[1], xlim=(0, kind.x[-1]), ylim=(0, 1.02))
    axes.grid(color="0.9", linewidth=0.5)
    _, lines, labels = zip(*sorted(entries, key=lambda entry: entry[0] or 0, reverse=True), strict=True)
    figure.legend(
        lines, labels, title=kind.legend_title, loc="outside lower center", frameon=False, fontsize=7
    )
    return figure


def _shortened(model: str) -> str:
    """Paths differ at their ends."""
    name = model.encode(errors="replace").decode()
    return name if len(name) <= LONGEST_LABEL else "\N{HORIZONTAL ELLIPSIS}" + name[1 - LONGEST_LABEL :]


def _save_numbers(plot: str, models: dict[str, list[Scores]], path: Path) -> None:
    kind = KINDS[plot]
    has_seeds = any(rows[-1].spread for rows in models.values())
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["model", "name", *kind.columns, *[f"{kind.columns[1]}_std"] * has_seeds])
        for model, rows in models.items():
            for scores in rows:
                names = as_spreadsheet_text(model), as_spreadsheet_text(str(scores.row["name"]))
                for n, (x, y) in enumerate(zip(kind.x, scores.curves[plot], strict=True)):
                    spread = f"{scores.spread[plot][n]:.4f}" if scores.spread else ""
                    writer.writerow([*names, f"{x:g}", f"{y:.4f}", *[spread] * has_seeds])
