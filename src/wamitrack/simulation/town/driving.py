"""Traffic that obeys the signals, under Treiber, Hennecke and Helbing's intelligent driver model."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from wamitrack.arrays import Array
from wamitrack.simulation.town.fleet import Model, sample_model
from wamitrack.simulation.town.junction import STEP_METRES, Route, green_phase

TICK_SECONDS = 0.25
# Metres a second, which is 47 km/h.
SPEED_LIMIT = 13.0
# The next four are in metres a second, each second.
ACCELERATION = 2.4
EASY_BRAKING = 2.6
# A driver who would have to brake harder for an amber light goes on.
HARD_BRAKING = 4.0
CORNERING = 3.2
# The gap that a driver keeps: so many metres, and so many seconds more.
STANDING_GAP_METRES = 1.8
HEADWAY_SECONDS = 0.9
# A vehicle that is nearer than this to a route is in the way of those on it.
IN_THE_WAY_METRES = 2.8
# A vehicle comes onto its route when so much of that is clear.
ENTRY_GAP_METRES = 22.0
# So many wait to come onto a route that is full, and the others go another way.
MOST_HELD_BACK = 2
# The axles follow the route, and are this share of a vehicle's length from its middle.
AXLE_SHARE = 0.3


@dataclass(frozen=True)
class Moment:
    """The vehicles on the road, a row each, in the town's metres."""

    numbers: Array
    xy: Array
    heading: Array
    speed: Array


class Traffic:
    """Drives from an empty road at time 0, as far as it is asked about."""

    def __init__(self, routes: list[Route], rng: np.random.Generator) -> None:
        self.routes = routes
        self.models: list[Model] = []
        """Each vehicle's, by its number."""
        self.route_numbers: list[int] = []
        self._rng = rng
        self._stop_line, self._way_out, self._phase, self._per_minute = (
            np.array([getattr(route, name) for route in routes])
            for name in ("stop_line", "way_out", "phase", "per_minute")
        )
        self._end = np.array([len(route.xy) - 1 for route in routes]) * STEP_METRES
        steps = np.arange(max(len(route.xy) for route in routes)) * STEP_METRES
        self._limits = np.array([np.resize(_speed_limits(route.xy), len(steps)) for route in routes])
        self._shared = np.array([_places_on(route, [each.at(steps) for each in routes]) for route in routes])
        self._arriving = deque[int]()
        # A row for each vehicle on the road: its number, route, length, eagerness, distance driven and speed.
        self._ticks = [np.empty((0, 6))]

    def at(self, seconds: float) -> Moment:
        tick, share = divmod(seconds / TICK_SECONDS, 1)
        while len(self._ticks) < tick + 2:
            self._ticks.append(self._admit(self._drive(self._ticks[-1], len(self._ticks) * TICK_SECONDS)))
        before, after = self._ticks[int(tick) : int(tick) + 2]
        numbers, earlier, later = np.intersect1d(before[:, 0], after[:, 0], return_indices=True)
        _, route, length, _, driven, speed = (before[earlier] * (1 - share) + after[later] * share).T
        axles = driven[:, None] + length[:, None] * (-AXLE_SHARE, AXLE_SHARE)
        places = [self.routes[round(number)].at(both) for number, both in zip(route, axles, strict=True)]
        back, front = np.reshape(places, (-1, 2, 2)).transpose(1, 0, 2)
        return Moment(numbers.astype(int), (back + front) / 2, np.arctan2(*(front - back).T[::-1]), speed)

    def _drive(self, rows: Array, seconds: float) -> Array:
        if not len(rows):
            return rows
        route, (length, eagerness, driven, speed) = rows[:, 1].astype(int), rows[:, 2:].T
        front = driven + length / 2
        gaps = self._backs(route, rows) - front[:, None]
        gaps[~(gaps > -length[:, None] / 2)] = np.inf
        to_line = self._stop_line[route] - front
        # A green light is for those who find the junction clear of the last phase's traffic.
        is_green = self._phase[route] == green_phase(seconds)
        is_clear = not (~is_green & (to_line < 0) & (driven < self._way_out[route])).any()
        stops = ~(is_green & is_clear) & (to_line > speed**2 / (2 * HARD_BRAKING))
        crowding = np.maximum(
            _crowding(speed, gaps.min(axis=1), speed[gaps.argmin(axis=1)]),
            _crowding(speed, np.where(stops, to_line + STANDING_GAP_METRES / 2, np.inf), 0 * speed),
        )
        wanted = self._limits[route, (driven / STEP_METRES).astype(int)] * eagerness
        acceleration = ACCELERATION * (1 - (speed / wanted) ** 4 - crowding)
        new_speed = np.maximum(speed + acceleration * TICK_SECONDS, 0)
        driven = driven + (speed + new_speed) / 2 * TICK_SECONDS
        return np.c_[rows[:, :4], driven, new_speed][driven + length < self._end[route]]

    def _backs(self, routes: Array, rows: Array) -> Array:
        """Return how far along each of some routes each vehicle's back is, or NaN if it is not on it."""
        back = np.maximum(rows[:, 4] - rows[:, 2] / 2, 0)
        steps, rest = np.divmod(back, STEP_METRES)
        return self._shared[routes[:, None], rows[:, 1].astype(int), steps.astype(int)] + rest

    def _admit(self, rows: Array) -> Array:
        arrives = self._rng.random(len(self.routes)) < self._per_minute / 60 * TICK_SECONDS
        new = np.flatnonzero(arrives).tolist()
        self._arriving.extend([route for route in new if self._arriving.count(route) < MOST_HELD_BACK])
        for _ in range(len(self._arriving)):
            route = self._arriving.popleft()
            if (self._backs(np.array([route]), rows) < ENTRY_GAP_METRES).any():
                self._arriving.append(route)
                continue
            model, eagerness = sample_model(self._rng), self._rng.uniform(0.85, 1.1)
            row = len(self.models), route, model.length, eagerness, model.length / 2, SPEED_LIMIT / 2
            rows = np.vstack([rows, row])
            self.models.append(model)
            self.route_numbers.append(int(route))
        return rows


def _crowding(speed: Array, gap: Array, speed_ahead: Array) -> Array:
    """Return the square of the gap that each driver wants over the gap that there is."""
    closing = speed * (speed - speed_ahead) / (2 * math.sqrt(ACCELERATION * EASY_BRAKING))
    wanted = STANDING_GAP_METRES + np.maximum(speed * HEADWAY_SECONDS + closing, 0)
    return (wanted / np.maximum(gap, 0.1)) ** 2


def _speed_limits(xy: Array) -> Array:
    """Return the speed at each point from which a driver can brake for every bend ahead."""
    direction = np.gradient(xy, axis=0) / STEP_METRES
    curvature = np.hypot(*np.gradient(direction, axis=0).T) / STEP_METRES
    squared = np.minimum(CORNERING / np.maximum(curvature, 1e-6), SPEED_LIMIT**2)
    braking = 2 * EASY_BRAKING * STEP_METRES * np.arange(len(xy))
    return np.sqrt(np.minimum.accumulate((squared + braking)[::-1])[::-1] - braking)


def _places_on(route: Route, others: list[Array]) -> Array:
    """Return how far along a route each point of the others is, or NaN where they go another way."""
    points = np.array(others)
    distance, nearest = KDTree(route.xy).query(points)
    agreement = (np.gradient(route.xy, axis=0)[nearest] * np.gradient(points, axis=1)).sum(axis=-1)
    is_shared = (distance < IN_THE_WAY_METRES) & (agreement > 0.5 * STEP_METRES**2)
    return np.where(is_shared, nearest * STEP_METRES, np.nan)
