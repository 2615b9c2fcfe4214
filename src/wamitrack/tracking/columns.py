"""Tables with a typed array for each column, so that a whole frame's vehicles are worked on at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wamitrack.arrays import Array


@dataclass
class ColumnTable:
    """The base of dataclasses whose fields are arrays, or such tables, with the same rows."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Array, axis: int = 0) -> Self:
        """Return a copy of the rows with these indices. `axis` lets a table stand in for an array."""
        return type(self)(*[column.take(rows, axis) for column in vars(self).values()])

    def where(self, kept: Array) -> Self:
        """Return a copy of the rows that a mask keeps."""
        return self.take(kept.nonzero()[0])

    def __setitem__(self, rows: Array, source: Self) -> None:
        for column, values in zip(vars(self).values(), vars(source).values(), strict=True):
            column[rows] = values

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        columns = zip(*[vars(table).values() for table in tables], strict=True)
        return cls(*map(_joined, columns))


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0].concatenate(parts) if isinstance(parts[0], ColumnTable) else np.concatenate(parts)
