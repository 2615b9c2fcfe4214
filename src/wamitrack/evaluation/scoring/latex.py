"""A table of scores for a paper."""

import re
from collections.abc import Iterable

from wamitrack.io.text_tables import Cell, Row

WORDS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def latex_table(rows: list[Row]) -> str:
    """Return a `tabular` with the rules of the booktabs package."""
    names = list({name: None for row in rows for name in row})
    alignment = "".join("l" if isinstance(rows[0].get(name), str) else "r" for name in names)
    header = _line(name.replace("_", " ").capitalize() for name in names)
    body = [_line(row.get(name) for name in names) for row in rows]
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _line(cells: Iterable[Cell]) -> str:
    return " & ".join(map(_text, cells)) + r" \\"


def _text(cell: Cell) -> str:
    text = "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
    return re.sub(r"[\\~^&%$#_{}]", lambda mark: WORDS.get(mark[0], f"\\{mark[0]}"), text)
