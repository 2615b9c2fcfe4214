"""The junction's plan: its four arms, the routes through it, and its signals. Traffic keeps to the right.

The town's origin is the junction's middle. An arm's own x runs out from there, and its traffic comes in at
negative y. Lengths are in metres.
"""

import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform
from wamitrack.simulation.town.canvas import rotation

LANE_METRES = 3.3
# From the kerb of the road that crosses to the stop line, with room for a zebra crossing.
SETBACK_METRES = 8.0
# The middle of each road is a lane for turning left. This is its length, and that of the way into it.
TURNING_LANE_METRES = 24.0
TAPER_METRES = 13.0
# The vehicles that turn from each arm.
LEFT_PER_MINUTE = 2.2
RIGHT_PER_MINUTE = 1.6
# Between the points of a route.
STEP_METRES = 0.5
# The phases in their order: ahead and right on the avenue, left from it, and the same for the street.
GREEN_SECONDS = (15.0, 5.0, 10.0, 4.0)
# Amber, and then red for all.
INTERGREEN_SECONDS = 3.0
_PHASE_ENDS = np.cumsum(np.add(GREEN_SECONDS, INTERGREEN_SECONDS))
CYCLE_SECONDS = float(_PHASE_ENDS[-1])


@dataclass(frozen=True)
class Road:
    lanes: int
    """Each way, besides the turning lane."""
    margin: float
    """Between the lanes and the kerb: for cycling on the avenue, and for parking in the street."""
    per_minute: float
    """The vehicles that go straight on in each lane."""

    @property
    def edge(self) -> float:
        return (self.lanes + 0.5) * LANE_METRES

    @property
    def kerb(self) -> float:
        return self.edge + self.margin


AVENUE, STREET = Road(lanes=2, margin=1.7, per_minute=6.0), Road(lanes=1, margin=2.3, per_minute=3.5)


@dataclass(frozen=True)
class Arm:
    name: str
    quarter_turns: int
    road: Road
    stop_line: float
    phase: int
    """That of its traffic ahead and to the right. Its left turn has the next."""

    def in_town(self, points: Array) -> Array:
        return transform(rotation(self.quarter_turns * math.pi / 2), points)


ARMS = (
    Arm("East", 0, AVENUE, STREET.kerb + SETBACK_METRES, phase=0),
    Arm("South", 1, STREET, AVENUE.kerb + SETBACK_METRES, phase=2),
    Arm("West", 2, AVENUE, STREET.kerb + SETBACK_METRES, phase=0),
    Arm("North", 3, STREET, AVENUE.kerb + SETBACK_METRES, phase=2),
)


@dataclass(frozen=True)
class Route:
    """One way through the junction, with a point every `STEP_METRES`."""

    xy: Array
    stop_line: float
    """How far along it that is."""
    way_out: float
    """How far along it the junction ends."""
    phase: int
    per_minute: float
    """The mean number of vehicles that take it."""

    def at(self, metres: Array) -> Array:
        known = np.arange(len(self.xy)) * STEP_METRES
        return np.stack([np.interp(metres, known, values) for values in self.xy.T], axis=-1)


def green_phase(seconds: float) -> int | None:
    """Return the phase that has a green light, if any has."""
    moment = seconds % CYCLE_SECONDS
    phase = int(np.searchsorted(_PHASE_ENDS, moment, side="right"))
    return phase if moment < _PHASE_ENDS[phase] - INTERGREEN_SECONDS else None


def lay_routes(reach: float) -> list[Route]:
    """Return every route, from `reach` metres before the junction's middle to as far beyond it."""
    routes = []
    for number, arm in enumerate(ARMS):
        left, ahead, right = (ARMS[(number + turn) % len(ARMS)] for turn in (1, 2, 3))
        for lane in range(1, arm.road.lanes + 1):
            routes.append(_route(arm, lane, ahead, lane, reach, arm.road.per_minute))
        routes.append(_route(arm, arm.road.lanes, right, right.road.lanes, reach, RIGHT_PER_MINUTE))
        routes.append(_route(arm, 0, left, 1, reach, LEFT_PER_MINUTE))
    return routes


def _route(start: Arm, lane_in: int, end: Arm, lane_out: int, reach: float, per_minute: float) -> Route:
    """Lanes count from the middle of the road, and 0 is the turning lane."""
    x = np.arange(reach, start.stop_line, -STEP_METRES)
    taper = np.clip((x - start.stop_line - TURNING_LANE_METRES) / TAPER_METRES, 0, 1)
    lane = np.maximum(lane_in, (1 - np.cos(taper * math.pi)) / 2)
    way_in = start.in_town(np.c_[x, -lane * LANE_METRES])
    way_out = end.in_town(np.c_[[end.stop_line, reach], [lane_out * LANE_METRES] * 2])
    # A quadratic Bezier curve, whose corner is where the two lanes would meet.
    first, last, outwards = way_in[-1], way_out[0], start.in_town(np.array([[1.0, 0]]))[0]
    is_turn = start.road != end.road
    corner = first + outwards * ((last - first) @ outwards) * (1 if is_turn else 0.5)
    share = np.linspace(0, 1, 40)[1:-1, None]
    bend = (1 - share) ** 2 * first + 2 * share * (1 - share) * corner + share**2 * last
    points = np.vstack([way_in, bend, way_out])
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T))]
    even = np.arange(0, along[-1], STEP_METRES)
    xy = np.stack([np.interp(even, along, values) for values in points.T], axis=1)
    return Route(xy, along[len(way_in) - 1], along[-2], start.phase + (lane_in == 0), per_minute)
