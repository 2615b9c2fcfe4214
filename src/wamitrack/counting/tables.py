"""What a survey's tables are made of."""

import math
from collections.abc import Iterable

from wamitrack.arrays import Array
from wamitrack.io.spreadsheets import Cell

# A spreadsheet holds few more, and a count that needs more has a mistake in its interval or its rate.
MOST_ROWS = 1_000_000

Row = dict[str, Cell]


class Table(list[Row]):
    """Rows, which all have the keys in `columns`. A value that is not known is None."""

    def __init__(self, rows: Iterable[Row], columns: list[str] | None = None) -> None:
        """`columns` is needed only if there may be no rows."""
        super().__init__(rows)
        self.columns = columns or list(self[0])


def rounded(value: float, decimals: int) -> float | None:
    return round(float(value), decimals) if math.isfinite(value) else None


def by_class(total: str, names: list[str], counts: Array) -> Row:
    """Return the cells that split a column by class; none, if there are no classes."""
    return {f"{total}_{name}": count for name, count in zip(names, counts.tolist(), strict=False)}
