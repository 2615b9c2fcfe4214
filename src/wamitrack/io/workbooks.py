"""Tables as the sheets of an Excel workbook."""

import math
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file

# Excel's limit, less the header.
MOST_ROWS = 1_048_575
# Columns are so many characters wide at the least and at the most. A longer heading wraps.
NARROWEST = 10
WIDEST = 100
WIDEST_HEADING = 16
# Room for a filter's button.
MARGIN = 3
LINE_POINTS = 15

Cell = str | int | float | time | datetime | None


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
    layout = {"text_wrap": True, "valign": "top", "align": "left"} if sheet.is_prose else {}

    def style(number_format: str) -> Any:
        return book.add_format({"num_format": number_format, **layout})

    styles = {str: style("@"), time: style("hh:mm:ss"), datetime: style("yyyy-mm-dd hh:mm:ss")}
    numbers = [
        style("General" if each.decimals is None else f"{0:.{each.decimals}f}") for each in sheet.columns
    ]
    heading = book.add_format(
        {"bold": True, "text_wrap": True, "valign": "top", "bg_color": "#DDE5F0", "bottom": 1}
    )
    headings = [column.heading for column in sheet.columns]
    page.set_row(0, _height(headings, widths))
    for place, (text, width) in enumerate(zip(headings, widths, strict=True)):
        page.set_column(place, place, width + MARGIN)
        _write_text(page, 0, place, text, heading)
    for number, row in enumerate(sheet.rows, 1):
        for place, cell in enumerate(row):
            if isinstance(cell, str):
                _write_text(page, number, place, cell, numbers[place] if sheet.is_prose else styles[str])
            elif isinstance(cell, datetime | time):
                page.write_datetime(
                    number, place, cell, styles[datetime if isinstance(cell, datetime) else time]
                )
            elif cell is not None:
                page.write_number(number, place, cell, numbers[place])
    page.freeze_panes(1, 0)
    if not sheet.is_prose:
        page.autofilter(0, 0, len(sheet.rows), len(widths) - 1)
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    page.set_landscape()
    page.fit_to_pages(1, 0)
    page.repeat_rows(0)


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
        widths.append(min(max(longest, min(len(column.heading), WIDEST_HEADING), NARROWEST), WIDEST))
    return widths


def _height(texts: list[str], widths: list[int]) -> int:
    return LINE_POINTS * max(math.ceil(len(text) / width) for text, width in zip(texts, widths, strict=True))
