"""Columns of numbers, in the form that the page's `columns.js` reads."""

import base64

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable

# These are only shown. The others are compared or summed, and must give what `count` and `evaluate` do.
_DRAWN_COLUMNS = ("x", "y", "length", "width", "angle", "own_length", "own_width")

Columns = dict[str, Array | None]
Packed = dict[str, tuple[str, str, int]]


def drawn_columns(table: PointTable, numbers: range) -> Columns:
    """Return the rows' places and sizes, and where the rows of each of the shown frames start and end."""
    columns: Columns = {"x": table.xy[:, 0], "y": table.xy[:, 1]}
    if table.sizes is not None:
        columns |= dict(zip(("length", "width", "angle"), table.sizes.T, strict=True))
    starts, ends = (np.searchsorted(table.frame, np.array(numbers) + step) for step in (0, 1))
    return columns | {"starts": starts, "ends": ends}


def packed(columns: Columns) -> Packed:
    """A page opened from disk cannot fetch, so columns go into a script, as typed arrays in base64.

    Each is its type, its values and its length. A column that has one value throughout gives it once.
    """
    arrays = {}
    for name, column in columns.items():
        if column is not None:
            kind, dtype = _array_type(name, column)
            values = column[:1] if (column == column[:1]).all() else column
            arrays[name] = kind, base64.b64encode(values.astype(dtype).tobytes()).decode(), len(column)
    return arrays


def _array_type(name: str, column: Array) -> tuple[str, str]:
    """Return JavaScript's name for it, and NumPy's."""
    if name in _DRAWN_COLUMNS:
        return "Float32", "<f4"
    if column.dtype.kind in "biu":
        for kind, dtype in (("Uint8", "u1"), ("Int32", "<i4")):
            if (column.astype(dtype) == column).all():
                return kind, dtype
    return "Float64", "<f8"
