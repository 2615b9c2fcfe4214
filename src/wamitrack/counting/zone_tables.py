"""The tables of what is in the zones."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.intervals import Intervals
from wamitrack.counting.places import Zone
from wamitrack.counting.queues import Queue, Stays, rows_inside
from wamitrack.counting.tables import Row, Table, by_class, rounded
from wamitrack.counting.trajectories import Trajectories
from wamitrack.counting.views import percent_by_interval


def zone_tables(
    zones: list[Zone], shares_in_view: list[Array | None], trajectories: Trajectories, intervals: Intervals
) -> tuple[Table, Table]:
    """Return a table with a row for each zone and interval, and one with a row for each zone and second.

    `zones` are on the plane. Where the camera did not see one, its figures are unknown, and not 0.
    """
    summed: list[Row] = []
    each_second: list[Row] = []
    for zone, shares in zip(zones, shares_in_view, strict=True):
        inside = rows_inside(trajectories, zone)
        queue = Queue.of(trajectories, zone, inside, intervals.seconds)
        stays = Stays.of(trajectories, inside, intervals)
        summed += _interval_rows(zone, stays, queue, shares, trajectories.class_names, intervals)
        each_second += _second_rows(zone, queue, shares, intervals)
    return Table(summed), Table(each_second, None if each_second else ["zone"])


def _interval_rows(
    zone: Zone, stays: Stays, queue: Queue, shares: Array | None, classes: list[str], intervals: Intervals
) -> list[Row]:
    slots = intervals.holding(np.array(intervals.seconds, int))

    def greatest(values: Array | None) -> Array:
        found = np.full(len(intervals), np.nan)
        if values is not None:
            np.fmax.at(found, slots, values)
        return found

    longest, metres = greatest(queue.standing), greatest(queue.metres)
    percents = None if shares is None else percent_by_interval(shares, intervals)
    rows = []
    for slot, vehicles in enumerate(stays.vehicles):
        figures: Row = {
            "vehicles": int(vehicles.sum()),
            "stopped_vehicles": int(stays.stopped_vehicles[slot]),
            f"time_spent_{intervals.unit}": rounded(stays.time_spent[slot], 2),
            f"time_stopped_{intervals.unit}": rounded(stays.time_stopped[slot], 2),
            "longest_queue": None if np.isnan(longest[slot]) else int(longest[slot]),
            "longest_queue_m": rounded(metres[slot], 1),
            **by_class("vehicles", classes, vehicles),
        }
        figures = _as_seen(figures, None if percents is None else percents[slot], vehicles.any())
        rows.append({"zone": zone.name, **intervals.bounds[slot], **figures, **intervals.clock_bounds[slot]})
    return rows


def _second_rows(zone: Zone, queue: Queue, shares: Array | None, intervals: Intervals) -> list[Row]:
    rows = []
    for tick, second in enumerate(intervals.seconds):
        figures: Row = {
            "present": int(queue.present[tick]),
            "standing": int(queue.standing[tick]),
            "queue_m": None if queue.metres is None else rounded(queue.metres[tick], 1),
        }
        figures = _as_seen(figures, None if shares is None else 100 * shares[tick], queue.present[tick] > 0)
        rows.append(
            {"zone": zone.name, f"time_{intervals.unit}": second, **figures, **intervals.clock_at(second)}
        )
    return rows


def _as_seen(figures: Row, percent: float | None, has_vehicles: bool) -> Row:
    if percent is None:
        return figures
    known = figures if percent != 0 or has_vehicles else dict.fromkeys(figures)
    return {**known, "in_view_percent": rounded(percent, 1)}
