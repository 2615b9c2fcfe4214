"""The intervals that counts are summed over, and the clock that they may follow."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.tables import Row
from wamitrack.counting.trajectories import Trajectories
from wamitrack.errors import InputError

# Short enough to show a change within one flight.
USUAL_INTERVAL_SECONDS = 60.0
# More than this is a mistake in --interval, and would fill the memory with empty rows.
MOST_INTERVALS = 100_000
# A spreadsheet has no earlier dates, and Python has none much later.
YEARS = range(1901, 9000)
# An interval is whole if it lacks no more than so many frames: the last one's own, and half for rounding.
SLACK_FRAMES = 1.5


@dataclass(frozen=True)
class Clock:
    """The time of day at the footage's first frame, with or without its date."""

    start: datetime
    has_date: bool

    @staticmethod
    def of(start: str | time | datetime) -> "Clock":
        start = _parse_time(start) if isinstance(start, str) else start
        if isinstance(start, time):
            return Clock(datetime.combine(date(2000, 1, 1), start), False)
        if not isinstance(start, datetime) or start.year not in YEARS:
            raise _bad_time(str(start))
        return Clock(start, True)

    @property
    def seconds_since_midnight(self) -> float:
        return (self.start - self.start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()

    def at(self, seconds: float) -> datetime | time:
        """Return what a clock shows then, which is whole seconds."""
        try:
            moment = (self.start + timedelta(seconds=round(seconds, 3))).replace(microsecond=0)
        except OverflowError:
            raise InputError(f"--start-time: no date is {seconds:g} s after it; check --fps") from None
        return moment if self.has_date else moment.timetz()


def _parse_time(text: str) -> time | datetime:
    padded = re.sub(r"(?<![\d:])(\d:)", r"0\1", text.strip())
    try:
        if ":" not in padded:  # a date alone, or a number of seconds, would pass for a time
            raise ValueError
        return time.fromisoformat(padded) if padded[2:3] == ":" else datetime.fromisoformat(padded)
    except ValueError:
        raise _bad_time(text) from None


def _bad_time(text: str) -> InputError:
    return InputError(f"--start-time: expected 16:45, 16:45:30 or 2025-05-14 16:45:30, but got {text!r:.60}")


class Intervals:
    """Equal spans of time, on multiples of their length. Without a rate, one span holds every frame.

    With a clock the multiples count from midnight, and the spans cover the footage, not only its tracks.
    """

    def __init__(self, trajectories: Trajectories, length: float | None, clock: Clock | None = None) -> None:
        self.unit, self.clock = trajectories.time_unit, clock
        if clock and self.unit != "s":
            raise InputError("--start-time: needs the frame rate, which these tracks lack; give --fps")
        times = np.append(trajectories.time, trajectories.frame_time) if clock else trajectories.time
        self.first, self.last = (float(times.min()), float(times.max())) if len(times) else (0.0, 0.0)
        self.length = length or (USUAL_INTERVAL_SECONDS if self.unit == "s" else self.last + 1)
        if (self.last - self.first) / self.length > MOST_INTERVALS:
            raise InputError(f"--interval {self.length:g}: gives over {MOST_INTERVALS:,} intervals")
        self._offset = clock.seconds_since_midnight if clock else 0.0
        self._first_number = (self.first + self._offset) // self.length
        count = max(math.ceil((self.last + self._offset) / self.length) - self._first_number, 1)
        whole = (self._first_number + np.arange(count + 1)) * self.length - self._offset
        self.edges = whole.clip(self.first, self.last)
        """Each one's start, and then the last one's end. They are cut to the time that is covered."""
        if clock:
            self.edges = np.where(
                abs(whole - self.edges) <= SLACK_FRAMES * trajectories.step, whole, self.edges
            )
            self.edges[0] = max(self.edges[0], min(self.first, 0))
        missing = abs(whole - self.edges) > SLACK_FRAMES * trajectories.step
        self.partial = missing[:-1] | missing[1:]
        self.bounds = [self._bounds(*ends) for ends in zip(self.edges[:-1], self.edges[1:], strict=True)]
        self.clock_bounds = [self._clock_bounds(slot) for slot in range(len(self))]

    def __len__(self) -> int:
        return len(self.edges) - 1

    def holding(self, times: Array) -> Array:
        """Return each time's interval, counted from 0. One on an edge is in the later."""
        return np.searchsorted(self.edges[1:-1], times, side="right")

    def ending(self, times: Array) -> Array:
        """Return the last interval that a span which ends at each time reaches into."""
        return np.searchsorted(self.edges[1:-1], times, side="left")

    @property
    def seconds(self) -> range:
        """The whole seconds, or frames, at which queues and the camera's view are read."""
        return range(math.ceil(self.first), math.floor(self.last) + 1)

    def clock_at(self, seconds: float) -> Row:
        return {"clock": self.clock.at(seconds)} if self.clock else {}

    def _bounds(self, start: float, end: float) -> Row:
        return {f"start_{self.unit}": round(float(start), 3), f"end_{self.unit}": round(float(end), 3)}

    def _clock_bounds(self, slot: int) -> Row:
        if not self.clock:
            return {}
        start, end = map(self.clock.at, self.edges[slot : slot + 2].tolist())
        return {"start_clock": start, "end_clock": end, "partial": int(self.partial[slot])}
