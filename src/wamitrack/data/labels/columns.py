"""Columns of numbers from a text table, as programs and spreadsheets save one."""

import csv
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.label_files import check_row_count, open_labels
from wamitrack.data.labels.thousands import COMMA_THOUSANDS, point_among_commas, refuse_point_thousands
from wamitrack.errors import InputError

POINT_HEADER = ("frame", "x", "y")
BOX_HEADER = ("frame", "left", "top", "width", "height")
# A track has both: its vehicle's sides on the ground, and those of its box in one frame.
VEHICLE_SIDES = ("length", "width")
SEEN_SIDES = ("box_length", "box_width")
SEPARATORS = ",;\t| "
# Room for a title and notes above the header.
HEADER_WITHIN_LINES = 50
# In characters. A file of another kind may have no line ends at all.
LONGEST_LINE = 2**16
# A few megabytes of text, so that a long file is never in memory whole.
LINES_AT_ONCE = 20_000
# Far beyond any position, frame or id, and still exact as a float.
LARGEST_VALUE = 1e11
FRAME_COLUMNS = ("frame", "frame_number")
FLAG_COLUMNS = ("moving", "filled")
SIZE_COLUMNS = ("width", "height", "bb_width", "bb_height")
POSITION_COLUMNS = ("x", "y", "cx", "cy", "left", "top", "bb_left", "bb_top")
# A table's classes are in the first of these that it has.
CLASS_COLUMNS = ("class_name", "class", "label", "category")
WORD_COLUMNS = ("image", *CLASS_COLUMNS)
# VOT's masks begin with m.
_NUMBER = re.compile(r"m?[-+\u2212]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
# These may be left empty.
_OPTIONAL_CELLS = re.compile(r"id|time|heading|speed_.*|ground_[xy]")
# A spreadsheet's #N/A or #DIV/0! is a lost value, and no comment.
COMMENT = re.compile(r"\s*#(?![A-Z/]{3})")
# What `as_spreadsheet_text` puts before a word that could be taken for a formula.
_GUARD = re.compile(r"^'(?=[-=+@])")
# How R, databases and Python write an empty cell.
_NO_VALUE = ("na", "n/a", "null", "none", "nan")
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


class _Numbering(dict[str, int]):
    """Numbers words from 0 as they are met, so that they can lie in an array of numbers."""

    def __missing__(self, word: str) -> int:
        return self.setdefault(word, len(self))


@dataclass(frozen=True)
class Table:
    """A file's layout: what its columns are called, and where its rows begin."""

    path: Path
    names: list[str]
    separator: str
    lines_before: int
    optional: tuple[str, ...] = ()
    """Columns whose cells may be empty or negative in this file, though in others they may not."""

    @staticmethod
    def with_header(path: Path, *choices: tuple[str, ...]) -> "Table | None":
        """Find the line that names all the columns of one of the choices."""
        for number, line in enumerate(first_lines(path), 1):
            line = line.lstrip("# ")
            for separator in SEPARATORS:
                names = _names(line.replace('"', "").split(None if separator == " " else separator))
                if any(set(required) <= set(names) for required in choices):
                    return Table(path, _names(split_cells(line, separator)), separator, number)
        return None

    def read(self, *wanted: str) -> dict[str, Array]:
        """Return those of the wanted columns that the table has.

        An id in words gets a number below -1, and `WORD_COLUMNS` are text.
        """
        names = [name for name in wanted if name in self.names]
        if twice := [name for name in names if self.names.count(name) > 1]:
            raise InputError(f"{self.path}, line {self.lines_before}: two columns are named {twice[0]}")
        parts = [np.empty((0, len(names)))]
        count = 0
        words = _Numbering()
        with open_labels(self.path) as file:
            before = len(list(itertools.islice(file, self.lines_before)))
            while lines := _whole_rows(file):
                values = self._parse_clean(lines, names, words)
                parts.append(self._parse(lines, before, names, words) if values is None else values)
                before, count = before + len(lines), count + len(parts[-1])
                check_row_count(self.path, count)
        columns = {name: np.concatenate([part[:, n] for part in parts]) for n, name in enumerate(names)}
        del parts  # as large as the columns
        for name in set(names) & set(WORD_COLUMNS):
            texts = list(map(_text_of, words))
            columns[name] = np.array(texts, object)[columns[name].astype(int)]
        if positions := [name for name in names if name in POSITION_COLUMNS]:
            values = np.concatenate([columns[name] for name in positions])
            refuse_point_thousands(self.path, values, self._cells(positions), self.separator == ",")
        return columns

    def _cells(self, names: list[str]) -> Iterator[tuple[int, str]]:
        """Yield the line and the text of each cell of these columns."""
        columns = [self.names.index(name) for name in names]
        with open_labels(self.path) as file:
            lines = itertools.islice(file, self.lines_before, None)
            rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            for row in filter(self._is_data, rows):
                yield from ((self.lines_before + rows.line_num, row[column].strip()) for column in columns)

    def _parse_clean(self, lines: list[str], names: list[str], words: _Numbering) -> Array | None:
        """Return None unless every line is a full row of plain, valid numbers. It is far quicker."""
        text = "".join(lines)
        columns = [self.names.index(name) for name in names]
        if '"' in text or text.count(self.separator) != len(lines) * (len(self.names) - 1):
            return None
        rows: Iterable[str] = lines
        # Tracks have no time, speed or ground position where it is unknown, and are too long to go by cell.
        gap, last_gap = 2 * self.separator, f"{self.separator}\n"
        if self.separator != " " and (gap in text or last_gap in text):
            filled = "nan".join(gap)
            rows = text.replace(gap, filled).replace(gap, filled).replace(last_gap, "nan".join(last_gap))
            rows = rows.split("\n")
        worded: dict[int | str, Callable[[str], int]] = {
            self.names.index(name): words.__getitem__ for name in names if name in WORD_COLUMNS
        }
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # no rows
                values = np.loadtxt(
                    rows, delimiter=self.separator, comments=None, usecols=columns, converters=worded, ndmin=2
                )
        except ValueError:
            return None
        return None if any(wrong.any() for _, wrong, _ in self._faults(names, values)) else values

    def _parse(self, lines: list[str], before: int, names: list[str], words: _Numbering) -> Array:
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        columns = [(name, self.names.index(name)) for name in names]
        parsed = []
        line_numbers = []
        kept: list[list[str]] = []
        try:
            for row in rows:
                if not self._is_data(row):
                    continue
                if "".join(row[len(self.names) :]).strip():
                    raise ValueError(
                        f"{len(row)} cells where {len(self.names)} are expected; is a decimal comma unquoted?"
                    )
                row += [""] * (len(self.names) - len(row))
                parsed.append([self._parse_cell(name, row[column], words) for name, column in columns])
                line_numbers.append(before + rows.line_num)
                kept.append(row)
        except (ValueError, csv.Error) as error:
            raise InputError(f"{self.path}, line {before + rows.line_num}: {error}") from None
        self._refuse_mixed_marks(kept, names, line_numbers)
        values = np.array(parsed).reshape(-1, len(names))
        for column, wrong, cause in self._faults(names, values):
            if wrong.any():
                at = wrong.argmax()
                raise InputError(
                    f"{self.path}, line {line_numbers[at]}: {names[column]} is {values[at, column]:g},"
                    f" {cause}"
                )
        return values

    def _may_be_empty(self, name: str) -> bool:
        return name in self.optional or bool(_OPTIONAL_CELLS.fullmatch(name))

    def _faults(self, names: list[str], values: Array) -> Iterator[tuple[int, Array, str]]:
        """Yield each rule's column, the rows that break it, and the words for that."""
        for column, (name, cells) in enumerate(zip(names, values.T, strict=True)):
            blank = np.isnan(cells) & self._may_be_empty(name)
            yield column, ~(np.abs(cells) < LARGEST_VALUE) & ~blank, "which is not a usable number"
            if name in FRAME_COLUMNS:
                yield column, (cells < 0) | (cells % 1 != 0), "not a whole number from 0 up"
            if name in FLAG_COLUMNS:
                yield column, (cells != 0) & (cells != 1), "but must be 1 or 0"
            if name in SIZE_COLUMNS and name not in self.optional:
                yield column, cells < 0, "but a size cannot be negative"

    def _parse_cell(self, name: str, cell: str, words: _Numbering) -> float:
        if name in WORD_COLUMNS:
            return words[cell]
        try:
            value = float(cell)
            if name != "id" or abs(value) < LARGEST_VALUE:
                return value
        except ValueError:
            pass
        text = cell.strip().casefold().replace("\N{MINUS SIGN}", "-")
        if (not text and self._may_be_empty(name)) or (name in self.optional and text in _NO_VALUE):
            return math.nan
        if name == "id" and text != "total":  # a spreadsheet's sums are no vehicle
            return -2 - words[cell.strip()]
        if name in FLAG_COLUMNS and text in _FLAGS:
            return _FLAGS[text]
        if name in FRAME_COLUMNS and COMMA_THOUSANDS.fullmatch(text):
            raise ValueError(
                f"frame {cell!r} may have a decimal comma or a thousands mark; save it with neither"
            )
        try:
            return float(text.replace(",", "."))
        except ValueError:
            cause = f"is {cell!r}, not a number" if text else "is missing"
            raise ValueError(f"{name} {cause}") from None

    def _refuse_mixed_marks(self, rows: list[list[str]], names: list[str], line_numbers: list[int]) -> None:
        columns = {name: self.names.index(name) for name in names}
        cells = {name: [row[column].strip() for row in rows] for name, column in columns.items()}
        positions = [cell for name in names if name in POSITION_COLUMNS for cell in cells[name]]
        marked = [cell for cell in positions if "," in cell]
        # Numbers with three decimals each are not in doubt, and nor are any among others with fewer.
        if (
            marked
            and all(map(COMMA_THOUSANDS.fullmatch, marked))
            and (len(marked) < len(positions) or self.separator == ",")
        ):
            raise InputError(
                f"{self.path}: {marked[0]!r} may have a decimal comma or a thousands mark;"
                " save it with neither"
            )
        numbers = [column for name, column in cells.items() if name not in ("id", *WORD_COLUMNS)]
        if any("," in "".join(column) for column in numbers):
            for line, *row in zip(line_numbers, *numbers, strict=True):
                if fault := point_among_commas(row):
                    raise InputError(f"{self.path}, line {line}: {fault}")

    def _is_data(self, row: list[str]) -> bool:
        """Whether a row is neither empty, nor a comment, nor the header again."""
        if not "".join(row).strip() or COMMENT.match(row[0]):
            return False
        return row[0][:1].isdigit() or _names(row) != self.names


def first_lines(path: Path) -> list[str]:
    with open_labels(path) as file:
        return list(itertools.islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEADER_WITHIN_LINES))


def is_blank(path: Path) -> bool:
    return not "".join(first_lines(path)).strip()


def is_row(line: str) -> bool:
    """In a file with no header, a title has fewer numbers than words; a row with a faulty cell does not."""
    cells = [cell.strip('"') for cell in re.split(r"[,;|\s]+", line) if cell.strip('"')]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return 2 * numbers > len(cells) and not COMMENT.match(line)


def split_cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _whole_rows(file: Iterator[str]) -> list[str]:
    """Return the next lines, not stopping inside a quoted cell that runs over several."""
    lines = list(itertools.islice(file, LINES_AT_ONCE))
    if "".join(lines).count('"') % 2:
        for line in itertools.islice(file, LINES_AT_ONCE):
            lines.append(line)
            if line.count('"') % 2:
                break
    return lines


def _text_of(cell: str) -> str:
    text = cell.strip().rstrip("\0")
    return "" if text.casefold() in _NO_VALUE else _GUARD.sub("", text)


def _names(row: list[str]) -> list[str]:
    return [re.sub(r"[ -]+", "_", cell.strip().casefold()) for cell in row]
