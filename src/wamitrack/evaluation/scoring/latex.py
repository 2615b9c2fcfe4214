"""A table of scores for a paper."""

import re

from wamitrack.io.text_tables import Cell, Row

NAME_COLUMNS = ("model", "name")
# In LaTeX's default font encoding, < > and | would print as other signs.
_SIGNS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}
_HEADING_WORDS = {"deta": "DetA", "assa": "AssA", "iou": "IoU", "lasot": "LaSOT", "ci": "95% CI"} | {
    word: word.upper() for word in ("f1", "hota", "idf1", "mota")
}


def latex_table(rows: list[Row]) -> str:
    """Return a `tabular` with the rules of the booktabs package."""
    columns = list({column: None for row in rows for column in row})
    alignment = "".join("l" if column in NAME_COLUMNS else "r" for column in columns)
    header = _line([_escaped(_heading(column)) for column in columns])
    body = [_line([_text(row.get(column), column) for column in columns]) for row in rows]
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _heading(column: str) -> str:
    heading = " ".join(_HEADING_WORDS.get(word, word) for word in column.split("_"))
    return heading[:1].upper() + heading[1:]


def _line(cells: list[str]) -> str:
    line = " & ".join(cells) + r" \\"
    # The command that ends the line above would take these for its own.
    return "{}" + line if line.startswith(("[", "*")) else line


def _text(cell: Cell, column: str) -> str:
    text = _escaped("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell))
    return text if column in NAME_COLUMNS else re.sub(r"-(?=\d)", "$-$", text)


def _escaped(text: str) -> str:
    return "".join(_SIGNS.get(sign, sign) if sign.isprintable() else "?" for sign in text)
