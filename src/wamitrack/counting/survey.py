"""A traffic survey: all the tables of one tracks file at one site."""

import csv
import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime, time
from pathlib import Path
from typing import Any

from wamitrack.counting import remarks
from wamitrack.counting.crossings import find_crossings
from wamitrack.counting.intervals import Clock, Intervals
from wamitrack.counting.line_tables import LineTables
from wamitrack.counting.places import Line, Place, Zone
from wamitrack.counting.results import Results
from wamitrack.counting.site import Site
from wamitrack.counting.tables import MOST_ROWS, Table
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.counting.trajectories import Trajectories
from wamitrack.counting.views import percent_by_interval, share_in_view
from wamitrack.counting.zone_tables import zone_tables
from wamitrack.data.resolution import Resolution
from wamitrack.errors import InputError, require_positive
from wamitrack.io.atomic import atomic_file
from wamitrack.io.spreadsheets import Cell, as_spreadsheet_text

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".xlsx")
TABLES = ("counts", "turns", "origins", "crossings", "zones", "queues")


class Survey(Results):
    """What `count_traffic` found."""

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write one workbook, or a CSV file for each table. No file appears until all are whole."""
        path = Path(path)
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path}: the output's name must end in {' or '.join(SUFFIXES)}")
        if path.suffix.lower() == ".xlsx":
            from wamitrack.counting.workbook import write_workbook

            write_workbook(self, path)
            return
        files = table_files(path, self.site)
        for name in TABLES:
            if (other := _beside(path, name)) not in files.values() and other.exists():
                log.warning("%s: is left from an earlier count, and is not of this one", other)
        with ExitStack() as stack:
            for name, table in self.tables.items():
                draft = stack.enter_context(atomic_file(files[name]))
                with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                    writer = csv.writer(file, lineterminator="\n")
                    writer.writerow(table.columns)
                    writer.writerows(map(_csv_cell, row.values()) for row in table)


def table_files(out: Path, site: Site) -> dict[str, Path]:
    """Return the tables that a site has, each with its file. Of CSV files, the first is `out` itself."""
    has = {"counts": site.lines, "turns": site.lines[1:], "origins": site.lines[1:], "crossings": site.lines}
    names = [name for name in TABLES if has.get(name, site.zones)]
    is_one_file = out.suffix.lower() == ".xlsx"
    return {name: out if is_one_file or name == names[0] else _beside(out, name) for name in names}


def _beside(out: Path, table: str) -> Path:
    return out.with_name(f"{out.stem}-{table}.csv")


def _csv_cell(cell: Cell) -> Cell:
    return as_spreadsheet_text(cell) if isinstance(cell, str) else cell


def count_traffic(
    tracks: str | os.PathLike[str],
    site: Site | Mapping[str, Any] | str | os.PathLike[str],
    *,
    interval: float | None = None,
    start_time: str | time | datetime | None = None,
    gsd: float | None = None,
    fps: float | None = None,
) -> Survey:
    """Count a tracks file at a site's lines and zones, as `wamitrack count` does.

    Args:
        tracks: What `track` wrote, or any labels with ids.
        site: A site file, or what one holds.
        interval: Seconds a row, by default 60; or frames, by default all, if the rate is unknown.
        start_time: The time of day at the footage's first frame, with or without its date.
        gsd: Metres per pixel, if the tracks lack it or were made with a wrong one.
        fps: Frames a second, likewise.
    """
    if not isinstance(site, Site):
        site = Site.read(site) if isinstance(site, str | os.PathLike) else Site.from_json(site)
    if not site.lines and not site.zones:
        raise InputError("the site has no line and no zone to count at")
    interval = None if interval is None else require_positive("interval", interval)
    clock, resolution = None if start_time is None else Clock.of(start_time), Resolution.of(gsd, fps)
    file = TracksFile.read(Path(tracks))
    if not file.table.has_tracks():
        raise InputError(
            f"{tracks}: has no ids that follow vehicles from frame to frame; `wamitrack track` makes them"
        )
    lines = [line.on_plane(file.ground) for line in site.lines]
    zones = [zone.on_plane(file.ground) for zone in site.zones]
    trajectories = Trajectories.of(file, resolution)
    intervals = Intervals(trajectories, interval, clock)
    _check_size(file, site, intervals)
    counter = _Counter(file, trajectories, intervals)
    counter.note(str(file.path), file.path.name, *remarks.on_tracks(file, [*lines, *zones]))
    tables = counter.at_lines(site.lines, lines) | counter.in_zones(zones)
    classes, known_gsd = trajectories.class_names, trajectories.known_gsd
    return Survey(tables, counter.notes, file.path, site, intervals, classes, known_gsd)


def _check_size(file: TracksFile, site: Site, intervals: Intervals) -> None:
    rows_an_interval = max(len(site.lines) * max(len(site.lines), 2), len(site.zones))
    if rows_an_interval * len(intervals) > MOST_ROWS:
        raise InputError(f"--interval {intervals.length:g}: gives a table of over {MOST_ROWS:,} rows")
    if len(site.zones) * (intervals.last - intervals.first) > MOST_ROWS:
        unit, advice = ("second", "count fewer zones") if intervals.unit == "s" else ("frame", "give --fps")
        raise InputError(f"{file.path}: a row for each zone and {unit} makes over {MOST_ROWS:,}; {advice}")


class _Counter:
    """Makes the tables, and gathers the notes that go with them."""

    def __init__(self, file: TracksFile, trajectories: Trajectories, intervals: Intervals) -> None:
        self._file, self._trajectories, self._intervals = file, trajectories, intervals
        self.notes: list[str] = []

    def at_lines(self, given: list[Line], placed: list[Line]) -> dict[str, Table]:
        if not placed:
            return {}
        crossings, percents, is_ever_unseen = [], [], False
        for line in placed:
            crossings.append(find_crossings(self._trajectories, line))
            self._note_on(line, *remarks.on_crossings(self._file, line.segment, crossings[-1]))
            shares = share_in_view(line, self._file.ground, self._trajectories, self._intervals)
            if shares is not None:
                # A line is often drawn past the frame's edge, so it is held to the most that is seen of it.
                self._note_on(line, *remarks.on_view(shares, shares.max(initial=0)))
                percents.append(percent_by_interval(shares, self._intervals))
                is_ever_unseen |= not shares.all()
        lines = LineTables(given, crossings, self._trajectories, self._intervals)
        movements = {"turns": lines.turns(), "origins": lines.origins()} if len(placed) > 1 else {}
        counts = lines.counts(percents if is_ever_unseen else None)
        return {"counts": counts, **movements, "crossings": lines.crossings()}

    def in_zones(self, zones: list[Zone]) -> dict[str, Table]:
        if not zones:
            return {}
        file, trajectories, intervals = self._file, self._trajectories, self._intervals
        views = [share_in_view(zone, file.ground, trajectories, intervals) for zone in zones]
        summed, each_second = zone_tables(zones, views, trajectories, intervals)
        visited = {row["zone"] for row in summed if row["vehicles"]}
        for zone, shares in zip(zones, views, strict=True):
            self._note_on(zone, *remarks.on_view(shares, 1))
            if zone.name not in visited and len(file.table):
                self._note_on(zone, f"no vehicle is in it; {remarks.where_tracks_lie(file, zone.segment)}")
        if trajectories.caveat_on_queues:
            self.note(str(file.path), file.path.name, trajectories.caveat_on_queues)
        return {"zones": summed, "queues": each_second}

    def note(self, origin: str, subject: str, *said: str) -> None:
        """The user knows a thing by its `origin`, and the survey's reader by its `subject`."""
        for remark in said:
            log.warning("%s: %s", origin, remark)
            self.notes.append(f"{subject}: {remark}")

    def _note_on(self, place: Place, *said: str) -> None:
        subject = f"{type(place).__name__} {place.name}"
        self.note(place.origin or subject, subject, *said)
