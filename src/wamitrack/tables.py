"""CSV files of points, as programs and spreadsheets save them."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.sequences import Selection

REQUIRED = ("frame", "x", "y")
SEPARATORS = ",;\t| "
HEADER_WITHIN_LINES = 50
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


@dataclass(frozen=True)
class PointTable:
    """Points in order of their frames. Without a `moving` column, all of them move."""

    frame: Array
    xy: Array
    moving: Array

    def __getitem__(self, rows: Array | slice) -> "PointTable":
        return PointTable(self.frame[rows], self.xy[rows], self.moving[rows])

    def in_frame(self, number: int) -> "PointTable":
        return self[slice(*np.searchsorted(self.frame, [number, number + 1]))]

    def selected(self, selection: Selection) -> "PointTable":
        kept = np.isin(self.frame, [n for n in np.unique(self.frame).tolist() if selection.includes(n)])
        return self[kept & selection.area.contains(self.xy) if selection.area else kept]


def read_points(path: Path) -> PointTable:
    """Read `frame,x,y` and, if it is there, `moving`; other columns are passed over."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
            header_line, separator, names = _find_header(path, lines)
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            wanted = [*REQUIRED, *(["moving"] if "moving" in names else [])]
            columns, values = [names.index(name) for name in wanted], array("d")
            for row in rows:
                try:
                    values.extend(_parse_row(row, names, columns))
                except ValueError as error:
                    raise InputError(f"{path}, line {header_line + rows.line_num}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a readable CSV file ({error})") from error
    table = np.frombuffer(values).reshape(-1, len(wanted))
    table = table[np.argsort(table[:, 0], kind="stable")]
    return PointTable(table[:, 0].astype(int), table[:, 1:3], table[:, 3:].all(axis=1))


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in SEPARATORS:
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if set(REQUIRED) <= set(names):
                if twice := [name for name in (*REQUIRED, "moving") if names.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named {twice[0]}")
                return number, separator, names
    raise InputError(
        f"{path}: no header line names the columns frame, x and y (the file must be CSV in UTF-8)"
    )


def _names(row: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in row]


def _parse_row(row: list[str], names: list[str], columns: list[int]) -> list[float]:
    """Return a row's values, or none for an empty row, a comment or a repeat of the header."""
    if any(cell.strip() for cell in row[len(names) :]):
        raise ValueError(f"{len(row)} cells under {len(names)} column names; is a decimal comma unquoted?")
    try:
        values = [float(row[column]) for column in columns]
    except (ValueError, IndexError):
        if not "".join(row).strip() or row[0].lstrip().startswith("#") or _names(row) == names:
            return []
        values = [_parse_cell(names[column], row[column] if column < len(row) else "") for column in columns]
    if not (values[0].is_integer() and 0 <= values[0] < 2**53):
        raise ValueError(f"frame {row[columns[0]]!r} is not a whole number from 0 up")
    if not abs(values[1]) + abs(values[2]) < 1e9:
        raise ValueError(f"the position {row[columns[1]]!r}, {row[columns[2]]!r} is not in any frame")
    if values[3:] not in ([], [0], [1]):
        raise ValueError(f"moving is {row[columns[3]]!r}, but must be 1 or 0")
    return values


def _parse_cell(name: str, cell: str) -> float:
    text = cell.strip().casefold().replace("\N{MINUS SIGN}", "-")
    if name == "moving" and text in _FLAGS:
        return _FLAGS[text]
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"{name} {cell!r} may have a decimal comma or a thousands mark; save it with a point"
        )
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} is {cell!r}, not a number" if text else f"{name} is missing") from None
