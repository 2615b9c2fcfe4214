"""Tables as the sheets of an Excel workbook."""

import textwrap
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file
from wamitrack.io.spreadsheets import Cell

# Excel's limit, less the header.
MOST_ROWS = 1_048_575
# Columns are so many characters wide at the least and at the most. A longer heading wraps.
NARROWEST = 10
WIDEST = 100
WIDEST_HEADING = 16
# Room for an indent, and for letters that are wider than digits.
MARGIN = 5
LINE_POINTS = 15
# Fonts differ, so text is taken to wrap at this share of its column.
FULLEST_LINE = 0.9
HEADING = {"bold": True, "text_wrap": True, "bg_color": "#DDE5F0", "bottom": 1}


@dataclass(frozen=True)
class Column:
    heading: str
    decimals: int | None = None
    """How many are shown; by default, all."""


@dataclass(frozen=True)
class Sheet:
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    is_prose: bool = False
    """Its cells wrap, and it has no filters."""


def write_sheets(sheets: list[Sheet], path: Path) -> None:
    """Numbers and times are written as such. Text is never made a formula, a number or a link."""
    for sheet in sheets:
        if len(sheet.rows) > MOST_ROWS:
            raise InputError(f"{path}: {sheet.title} has more rows than a sheet holds; write a .csv instead")
    with atomic_file(path) as draft:
        options = {"constant_memory": True, "tmpdir": str(draft.parent), "remove_timezone": True}
        try:
            with xlsxwriter.Workbook(draft, options) as book:
                for sheet in sheets:
                    _write_sheet(book, sheet)
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _write_sheet(book: Any, sheet: Sheet) -> None:
    page, widths = book.add_worksheet(sheet.title), _widths(sheet)
    headings = [column.heading for column in sheet.columns]
    # A filter's button lies in a line of its own, under the heading.
    page.set_row(0, LINE_POINTS * (_lines(headings, widths) + (not sheet.is_prose)))
    styles = []
    for place, column in enumerate(sheet.columns):
        is_text = sheet.is_prose or (bool(sheet.rows) and isinstance(sheet.rows[0][place], str))
        layout = {"align": "left" if is_text else "right", "indent": 1, "valign": "top"}
        page.set_column(place, place, widths[place] + MARGIN)
        _write_text(page, 0, place, column.heading, book.add_format(layout | HEADING))
        number = "General" if column.decimals is None else f"{0:.{column.decimals}f}"
        layout["text_wrap"] = sheet.is_prose
        formats = {float: number, str: "General", time: "hh:mm:ss", datetime: "yyyy-mm-dd hh:mm:ss"}
        styles.append(
            {kind: book.add_format(layout | {"num_format": each}) for kind, each in formats.items()}
        )
    for number_of_row, row in enumerate(sheet.rows, 1):
        if sheet.is_prose:  # not every spreadsheet fits a row to its wrapped text
            page.set_row(number_of_row, LINE_POINTS * _lines(list(map(str, row)), widths))
        for place, cell in enumerate(row):
            _write_cell(page, number_of_row, place, cell, styles[place])
    page.freeze_panes(1, 0)
    if not sheet.is_prose:
        page.autofilter(0, 0, len(sheet.rows), len(widths) - 1)
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    page.set_landscape()
    page.fit_to_pages(1, 0)
    page.repeat_rows(0)
    page.set_footer("&C&A, page &P")


def _write_cell(page: Any, row: int, column: int, cell: Cell, styles: dict[type, Any]) -> None:
    if isinstance(cell, str):
        _write_text(page, row, column, cell, styles[str])
    elif isinstance(cell, datetime | time):
        page.write_datetime(row, column, cell, styles[time if isinstance(cell, time) else datetime])
    elif cell is not None:
        page.write_number(row, column, cell, styles[float])


def _write_text(page: Any, row: int, column: int, text: str, style: Any) -> None:
    text = text.encode(errors="replace").decode()  # a file's name need not be Unicode
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        page.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        page.write_string(row, column, text, style)


def _widths(sheet: Sheet) -> list[int]:
    widths = []
    for place, column in enumerate(sheet.columns):
        longest = max((len(str(row[place])) for row in sheet.rows), default=0)
        widths.append(min(max(longest, min(len(column.heading) + 2, WIDEST_HEADING), NARROWEST), WIDEST))
    return widths


def _lines(texts: list[str], widths: list[int]) -> int:
    return max(
        len(textwrap.wrap(text, int(width * FULLEST_LINE))) for text, width in zip(texts, widths, strict=True)
    )
