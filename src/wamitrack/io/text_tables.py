"""Tables for a terminal, which are also Markdown."""

from collections.abc import Mapping, Sequence

Cell = str | int | float | None
Row = dict[str, Cell]


def format_table(rows: Sequence[Mapping[str, object]], decimals: int = 3) -> str:
    """Columns come in the order that they are first met, and those with no value at all are left out."""
    names = list({name: None for row in rows for name in row})
    names = [name for name in names if any(row.get(name) is not None for row in rows)]
    lines = [
        [_text(name, decimals) for name in names],
        *([_text(row.get(name), decimals) for name in names] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |"
        for line in lines
    )


def _text(cell: object, decimals: int) -> str:
    text = "" if cell is None else f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell)
    return "".join(mark if mark.isprintable() else "?" for mark in text).replace("|", "\\|")
