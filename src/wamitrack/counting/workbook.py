"""A survey as one workbook: totals, then every table, then what was counted and how."""

from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import numpy as np

from wamitrack.counting.crossings import HYSTERESIS_METRES
from wamitrack.counting.places import Place
from wamitrack.counting.results import Results
from wamitrack.counting.tables import Row, Table, rounded
from wamitrack.counting.trajectories import STOPPED_KMH
from wamitrack.io.spreadsheets import Cell
from wamitrack.io.workbooks import Column, Sheet, write_sheets

SHEETS = {
    "counts": "Counts",
    "turns": "Turns",
    "origins": "Origins and destinations",
    "crossings": "Crossings",
    "zones": "Zones",
    "queues": "Queues",
}
MEANINGS = {
    "counts": "Crossings of each line, by direction and interval. A direction is as it looks in the picture."
    f" A vehicle has crossed once it is {HYSTERESIS_METRES:g} m past the line, or its track ends past it, so"
    " one that waits on the line counts once.",
    "turns": "Vehicles that crossed one line and next another, in the interval of the first crossing.",
    "origins": "Vehicles by the first line that they crossed and the last, in the interval of the first.",
    "crossings": "Every crossing, in order of time. Times count from the start of the footage.",
    "zones": "The vehicles whose centre was in each zone during each interval, and the sum of their times"
    f" there. A vehicle has stopped under {STOPPED_KMH:g} km/h. Cells are empty where the camera did not see"
    " the zone.",
    "queues": "The vehicles in each zone at each second. The queue is all that stand there, parked or"
    " waiting. Its length is along the lanes, from the first one's front to the last one's back.",
}
_UNITS = {
    "px_per_frame": "px/frame",
    "m_per_frame": "m/frame",
    "px_per_s": "px/s",
    "kmh": "km/h",
    "frame": "frames",
    "percent": "%",
    "s": "s",
    "m": "m",
}
_HEADINGS = {
    "start_clock": "From",
    "end_clock": "To",
    "clock": "Clock time",
    "partial": "Partial interval",
    "count": "Count",
    "longest_queue": "Longest queue (vehicles)",
    "present": "Present (vehicles)",
    "standing": "Standing (vehicles)",
}
# A reader looks for these first, though a CSV file has them last so that its other columns keep their places.
_CLOCK_COLUMNS = ("start_clock", "end_clock", "partial", "clock")
_LABEL_COLUMNS = ("line", "direction", "from_line", "to_line", "zone", "vehicle", "class")


def write_workbook(results: Results, path: Path) -> None:
    tables, sheets = results.tables, []
    if "counts" in tables:
        sheets.append(_sheet("Totals", _totals(results), results.classes))
    sheets += [_sheet(SHEETS[name], table, results.classes) for name, table in tables.items()]
    if "origins" in tables:
        sheets.insert(1, _matrix(tables["origins"], [line.name for line in results.site.lines]))
    write_sheets([*sheets, _about(results)], path)


def _sheet(title: str, table: Table, classes: list[str]) -> Sheet:
    names = sorted(table.columns, key=lambda name: (name not in _LABEL_COLUMNS, name not in _CLOCK_COLUMNS))
    rows = [[_cell(name, row[name]) for name in names] for row in table]
    return Sheet(title, [_column(name, classes) for name in names], rows)


def _cell(column: str, value: Cell) -> Cell:
    return ("yes" if value else "no") if column == "partial" else value


def _column(name: str, classes: list[str]) -> Column:
    total, _, rest = name.partition("_")
    if total in ("count", "vehicles") and rest in classes:
        return Column(f"{total.capitalize()}: {rest}")
    for suffix, unit in _UNITS.items():
        if name.endswith(f"_{suffix}"):
            words = name.removesuffix(f"_{suffix}").replace("_", " ")
            return Column(
                f"{words.capitalize()} ({unit})", decimals=2 if "frame" in unit or unit == "s" else 1
            )
    return Column(_HEADINGS.get(name) or name.replace("_", " ").capitalize())


def _totals(results: Results) -> Table:
    """Return the counts of each line and direction, over all the intervals."""
    counts, crossings, size = results.tables["counts"], results.tables["crossings"], len(results.intervals)
    speed = next(name for name in crossings.columns if name.startswith("speed_"))
    speeds = defaultdict[tuple[Cell, Cell], list[float]](list)
    for row in crossings:
        if isinstance(known := row[speed], float):
            speeds[row["line"], row["direction"]].append(known)
    totals, slot_of_each_second = [], results.intervals.holding(np.array(results.intervals.seconds))
    for rows in (counts[start : start + size] for start in range(0, len(counts), size)):
        total: Row = {"line": rows[0]["line"], "direction": rows[0]["direction"]}
        own = speeds[total["line"], total["direction"]]
        for name in ["count", *(f"count_{name}" for name in results.classes)]:
            total[name] = sum(_number(row[name]) for row in rows)
        total[f"mean_{speed}"] = rounded(sum(own) / len(own), 2) if own else None
        if "in_view_percent" in counts.columns:
            percents = np.array([row["in_view_percent"] for row in rows], float)
            total["in_view_percent"] = rounded(percents[slot_of_each_second].mean(), 1)
        totals.append(total)
    return Table(totals)


def _matrix(origins: Table, lines: list[str]) -> Sheet:
    totals = defaultdict[tuple[Cell, Cell], int](int)
    for row in origins:
        totals[row["from_line"], row["to_line"]] += _number(row["count"])
    columns = [Column("Vehicles from"), *(Column(f"To {line}") for line in lines), Column("To any line")]
    rows: list[list[Cell]] = []
    for source in lines:
        counts = [totals[source, target] for target in lines]
        rows.append([source, *counts, sum(counts)])
    return Sheet("Origin-destination matrix", columns, rows)


def _number(cell: Cell) -> int:
    assert isinstance(cell, int)
    return cell


def _about(results: Results) -> Sheet:
    intervals, unit = results.intervals, _UNITS[results.intervals.unit]
    start, end = float(intervals.edges[0]), float(intervals.edges[-1])
    rows: list[list[Cell]] = [["Tracks", results.tracks.name]]
    if clock := intervals.clock:
        rows += [["From", clock.at(start)], ["To", clock.at(end)]]
        rows += [["Time zone", zone]] if (zone := clock.start.tzname()) else []
    rows += [
        [f"Start ({unit})", round(start, 3)],
        [f"End ({unit})", round(end, 3)],
        [f"Interval ({unit})", intervals.length],
        ["Scale (m/pixel)", float(f"{results.gsd:.4g}") if results.gsd else "Not known"],
        ["Classes", ", ".join(results.classes) or "The tracks have none"],
    ]
    rows += [["Note", note] for note in results.notes]
    rows += [[f"Line {line.name}", _position(line)] for line in results.site.lines]
    rows += [[f"Zone {zone.name}", _position(zone)] for zone in results.site.zones]
    rows += [[f"Sheet {SHEETS[name]}", MEANINGS[name]] for name in results.tables]
    rows += [["Made by", f"wamitrack {version('wamitrack')}"]]
    return Sheet("About", [Column("What was counted"), Column("")], rows, is_prose=True)


def _position(place: Place) -> str:
    points = ", ".join(f"({x:g}, {y:g})" for x, y in place.points)
    first = "the first frame" if place.segment == 1 else f"the first frame of segment {place.segment}"
    return f"{points}, in the pixels of {first if place.frame is None else f'frame {place.frame}'}"
