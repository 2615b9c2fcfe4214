"""Choosing a table's columns, and putting intervals and spreads as a reader expects them."""

from wamitrack.errors import InputError
from wamitrack.evaluation.scoring.rows import PUBLISHED_COLUMNS
from wamitrack.io.text_tables import Cell, Row

INTERVAL_SUFFIX = "_ci"
FIGURES = (
    *("precision", "recall", "f1", "average_precision", "mean_iou", "hota", "deta", "assa", "idf1", "mota"),
    *("success", "precision_20", "precision_50", "normalised_precision", "lasot_success", "lasot_precision"),
    *("mean_overlap", "success_at_0.5", "success_at_0.75"),
)
OTHER_COLUMNS = (
    *PUBLISHED_COLUMNS,
    *("radius", "hits", "false_alarms", "misses", "switches", "unreadable_frames", "trained_on", "seeds"),
)
# To stay readable, a table leaves out HOTA's two parts unless they are asked for, and shows these intervals.
USUAL_INTERVALS = ("f1", "hota", "idf1", "mota", "success", "precision_20", "lasot_success")
DETAILS = ("deta", "assa")


def choose_columns(asked: str | None) -> list[str]:
    """Read `--columns`, a list with commas."""
    every = [*(column for name in FIGURES for column in (name, name + INTERVAL_SUFFIX)), *OTHER_COLUMNS]
    if asked is None:
        left_out = [*DETAILS, *(name + INTERVAL_SUFFIX for name in FIGURES if name not in USUAL_INTERVALS)]
        return [column for column in every if column not in left_out]
    columns = [name.strip().casefold() for name in asked.split(",")]
    if unknown := [name for name in columns if name not in (*every, "model", "name")]:
        raise InputError(
            f"--columns: there is no {unknown[0]!r}; choose among {', '.join([*FIGURES, *OTHER_COLUMNS])},"
            f" and intervals such as f1{INTERVAL_SUFFIX}"
        )
    return columns


def for_reading(rows: list[Row], columns: list[str]) -> list[Row]:
    """Return the rows with those of the columns that any of them has."""
    cells = [{column: _cell(row, column) for column in ("model", "name", *columns)} for row in rows]
    filled = [column for column in cells[0] if any(row[column] is not None for row in cells)]
    return [{column: row[column] for column in filled} for row in cells]


def _cell(row: Row, column: str) -> Cell:
    if column.endswith(INTERVAL_SUFFIX):
        low, high = (row.get(column.removesuffix(INTERVAL_SUFFIX) + end) for end in ("_low", "_high"))
        return None if low is None else f"[{low:.3f}, {high:.3f}]"
    if (spread := row.get(f"{column}_std")) is not None:
        return f"{row[column]:.3f} \N{PLUS-MINUS SIGN} {spread:.3f}"
    return row.get(column)
