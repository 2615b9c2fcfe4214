"""Refusing numbers such as `1.152` and `1,152` where they may have a thousands mark."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError

COMMA_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_POINT_THOUSANDS = re.compile(r"[-\u2212]?[1-9]\d{0,2}\.\d{3}")
# No frame is this many thousand pixels wide, so 100.250 has decimals.
MOST_THOUSANDS = 100


def point_among_commas(cells: list[str]) -> str | None:
    """Say what is wrong with a number such as 1.152, in a row of a file that has decimal commas."""
    cell = next(filter(_POINT_THOUSANDS.fullmatch, cells), None)
    return cell and (
        f"{cell!r} may have a thousands mark, since other numbers have decimal commas;"
        " save it without thousands marks, and with one kind of decimal mark"
    )


def refuse_point_thousands(
    path: Path, positions: Array, cells: Iterable[tuple[int, str]], comma_separated: bool
) -> None:
    """Refuse a file whose only positions with a point all look like 1.152.

    `cells` gives each position's line and text, and is read only if the values leave a doubt.
    """
    sizes = np.abs(positions[np.isfinite(positions)])
    whole, fractional = sizes[sizes % 1 == 0], sizes[sizes % 1 != 0]
    if not len(fractional) or fractional.max() >= MOST_THOUSANDS or (whole >= 1000).any():
        return
    # Spreadsheets that write such marks seldom part cells by commas, so there the file must span them.
    if comma_separated and not (whole >= MOST_THOUSANDS).any():
        return
    first, all_pointed = None, True
    for line, cell in cells:
        if "." not in cell:
            all_pointed = False
        elif _POINT_THOUSANDS.fullmatch(cell):
            first = first or (line, cell)
        else:
            return
    # Three decimals on every number are a format, unless all would be within ten pixels of the corner.
    if first and (not all_pointed or sizes.max() < 10):
        raise InputError(
            f"{path}, line {first[0]}: {first[1]!r} may have a thousands mark or a decimal point;"
            " save it without thousands marks, or with two decimals on every position"
        )
