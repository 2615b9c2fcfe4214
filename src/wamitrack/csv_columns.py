"""Columns of numbers from a CSV file, as programs and spreadsheets save one."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError

SEPARATORS = ",;\t| "
HEADER_WITHIN_LINES = 50
LARGEST_VALUE = 1e12
FLAG_COLUMNS = ("moving",)
# A spreadsheet's #N/A or #DIV/0! is a lost value, and no comment.
COMMENT = re.compile(r"\s*#(?![A-Z/]{3})")
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def read_columns(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Array]:
    """Return `frame` and the named columns, in order of frame; others are passed over.

    There is always an `id`: equal for rows whose ids are, and different for rows that have none.
    """
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
            header_line, separator, names = _find_header(path, lines, ("frame", *required))
            wanted = ["frame", *required, *(name for name in optional if name in names)]
            if twice := [name for name in wanted if names.count(name) > 1]:
                raise InputError(f"{path}, line {header_line}: two columns are named {twice[0]}")
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                values, ids = _read_rows(rows, names, wanted)
            except (ValueError, csv.Error) as error:
                raise InputError(f"{path}, line {header_line + rows.line_num}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    order = np.argsort(values[:, 0], kind="stable")
    columns = dict(zip(wanted, values[order].T, strict=True))
    return columns | {"frame": columns["frame"].astype(int), "id": ids[order]}


def _find_header(path: Path, lines: Iterator[str], required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in SEPARATORS:
            names = _names(line.replace('"', "").split(None if separator == " " else separator))
            if set(required) <= set(names):
                return (
                    number,
                    separator,
                    _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True))),
                )
    raise InputError(
        f"{path}: no header line names the columns {', '.join(required)} (it must be CSV in UTF-8)"
    )


def _names(row: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in row]


def _read_rows(rows: Iterator[list[str]], names: list[str], wanted: list[str]) -> tuple[Array, Array]:
    columns, values, ids, numbering = (
        [names.index(name) for name in wanted],
        array("d"),
        array("q"),
        dict[str, int](),
    )
    flags = [n for n, name in enumerate(wanted) if name in FLAG_COLUMNS]
    id_column = names.index("id") if "id" in names else len(names)
    for row in rows:
        if len(row) > len(names) and "".join(row[len(names) :]).strip() and not COMMENT.match(row[0]):
            raise ValueError(
                f"{len(row)} cells under {len(names)} column names; is a decimal comma unquoted?"
            )
        try:
            parsed = [float(row[column]) for column in columns]
        except (ValueError, IndexError):
            if not "".join(row).strip() or COMMENT.match(row[0]) or _names(row) == names:
                continue
            parsed = [
                _parse_cell(names[column], row[column] if column < len(row) else "") for column in columns
            ]
        if not sum(map(abs, parsed)) < LARGEST_VALUE:
            name, value = next(
                pair for pair in zip(wanted, parsed, strict=True) if not abs(pair[1]) < LARGEST_VALUE / 10
            )
            raise ValueError(f"{name} is {value}, which is no place in any footage")
        if parsed[0] < 0 or not parsed[0].is_integer():
            raise ValueError(f"frame is {parsed[0]:g}, not a whole number from 0 up")
        for n in flags:
            if parsed[n] not in (0, 1):
                raise ValueError(f"{wanted[n]} is {parsed[n]:g}, but must be 1 or 0")
        values.extend(parsed)
        name = row[id_column].strip() if id_column < len(row) else ""
        ids.append(numbering.setdefault(name, len(ids)) if name else len(ids))
    return np.array(values).reshape(-1, len(wanted)), np.array(ids, int)


def _parse_cell(name: str, cell: str) -> float:
    text = cell.strip().casefold().replace("\N{MINUS SIGN}", "-")
    if name in FLAG_COLUMNS and text in _FLAGS:
        return _FLAGS[text]
    # A position with three decimals is far commoner than one written with a thousands mark.
    if name == "frame" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"frame {cell!r} may have a decimal comma or a thousands mark; save it with neither")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} is {cell!r}, not a number" if text else f"{name} is missing") from None
