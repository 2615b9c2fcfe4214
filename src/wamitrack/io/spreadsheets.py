"""A spreadsheet's cells, and how users' text stays text in a CSV file that one may open."""

import re
from datetime import datetime, time

Cell = str | int | float | time | datetime | None

_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


def as_spreadsheet_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
