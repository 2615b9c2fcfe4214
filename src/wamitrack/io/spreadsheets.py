"""Writing users' text into a CSV file that a spreadsheet may open."""

import re

_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


def as_spreadsheet_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
