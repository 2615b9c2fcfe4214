"""Vehicles that drive, queue, stop and park along lanes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.bodies import Body, build_body, sample_lengths
from wamitrack.simulation.roads import Curve, Road
from wamitrack.simulation.world import World

# The leader's speed is tabulated at this interval; it changes over tens of seconds.
TICK_SECONDS = 0.5
# The width of a parking bay.
BAY_METRES = 2.7


@dataclass(frozen=True)
class VehicleState:
    """One vehicle at one moment, on the canvas."""

    number: int
    xy: Array
    heading: float
    metres: float
    metres_per_second: float
    body: Body


class Lane:
    """A line of vehicles under Newell's car-following model.

    Each vehicle repeats its leader's journey a little later and a little further back. So queues
    form and clear, nobody collides, and any moment is known without stepping through the others.
    """

    def __init__(self, world: World, curve: Curve, top_speed: float, headway: float, stops: bool) -> None:
        """`top_speed` is in metres a second; `headway` is the mean gap in seconds."""
        rng, duration = world.rng, world.plan.frames / world.plan.fps
        self.world = world
        self.curve = curve
        spacing = 6 + (0 if stops else 0.7 * top_speed * headway)
        count = math.ceil((curve.metres + top_speed * duration) / spacing) + 2
        trams = 0.25 if top_speed < 14 and world.chance(0.07) else 0
        self.metres = sample_lengths(world, count, rng.choice([0.02, 0.1, 0.3]), trams)
        self.behind = np.cumsum(self.metres + rng.uniform(0.8, 3, count)) - self.metres / 2
        self.delay = np.cumsum(0.35 + rng.exponential(headway, count))
        self.sideways = rng.normal(0, 0.25, (count, 2)) * world.px_per_metre
        self.times = np.arange(-self.delay[-1] - 2, duration + 2, TICK_SECONDS)
        wave = np.sin(self.times * math.tau / world.uniform(20, 60) + world.uniform(0, math.tau))
        self.speeds = top_speed * (
            np.clip(wave + world.uniform(0.2, 0.8), 0, 1) if stops else 1 + 0.12 * wave
        )
        journey = (np.cumsum(self.speeds) - self.speeds / 2) * TICK_SECONDS
        self.trajectory = journey - np.interp(0, self.times, journey) + curve.metres
        self.seed = int(rng.integers(2**62))
        self.bodies: dict[int, Body] = {}

    def __len__(self) -> int:
        return len(self.metres)

    def keep_abreast_of(self, other: "Lane") -> None:
        """Drive as the next lane does, so that vehicles pass side by side, or nearly."""
        rng, count = self.world.rng, min(len(self), len(other))
        self.times = other.times
        self.speeds = other.speeds
        self.trajectory = other.trajectory
        kept = np.flatnonzero(rng.random(count) < 0.6)
        self.metres, self.delay, self.sideways = other.metres[kept], other.delay[kept], self.sideways[kept]
        self.behind = other.behind[kept] + rng.normal(0, 2, len(kept))

    def vehicles_at(self, seconds: float, ground: Array) -> list[VehicleState]:
        """Return the vehicles that are on the canvas at a moment."""
        along = np.interp(seconds - self.delay, self.times, self.trajectory) - self.behind
        speed = np.interp(seconds - self.delay, self.times, self.speeds)
        xy, heading = self.curve.at(along)
        xy += self.sideways
        on_canvas = self.world.contains(xy)
        return [
            VehicleState(n, xy[n], heading[n], self.metres[n], speed[n], self._body(n, ground))
            for n in np.flatnonzero(on_canvas & (along > 0) & (along < self.curve.metres)).tolist()
        ]

    def _body(self, number: int, ground: Array) -> Body:
        if number not in self.bodies:
            road = _brightness(ground, self.curve.xy[len(self.curve.xy) // 2])
            rng = np.random.default_rng([self.seed, number])
            self.bodies[number] = build_body(self.world, self.metres[number], road, rng)
        return self.bodies[number]


def driving_lanes(world: World, road: Road) -> list[Lane]:
    """Fill a road with traffic, from a crawl at the lights to a motorway."""
    speed = world.uniform(1.5, 5) if world.chance(0.14) else world.uniform(4, 28)
    headway = world.log_uniform(0.9, 9) * math.sqrt(road.lane_count / 2)
    stops = 3 < speed < 16 and world.chance(0.5)
    lanes = [Lane(world, lane, speed * world.uniform(0.8, 1.2), headway, stops) for lane in road.lanes()]
    for lane, beside in itertools.pairwise(lanes):
        same_way = lane.curve.heading[0] == beside.curve.heading[0]
        if same_way and world.chance(0.12):
            beside.keep_abreast_of(lane)
    return lanes


def parked_vehicles(world: World, ground: Array, roads: list[Road]) -> list[VehicleState]:
    """Park rows of vehicles at some kerbs: nose to tail, or side by side in bays."""
    rng, parked = world.rng, list[VehicleState]()
    for road, side in itertools.product(roads, (0, 1)):
        if not world.chance(0.35):
            continue
        in_bays = world.chance(0.3)
        kerb = road.kerbs((2.8 if in_bays else 1.1) * world.px_per_metre)[side]
        metres = sample_lengths(world, math.ceil(kerb.metres / BAY_METRES), 0 if in_bays else 0.02)
        room = (
            rng.normal(BAY_METRES, 0.15, len(metres))
            if in_bays
            else metres + rng.uniform(0.5, 2, len(metres))
        )
        along = np.cumsum(room) - room / 2
        xy, heading = kerb.at(along)
        xy += rng.normal(0, 0.2 * world.px_per_metre, xy.shape)
        heading += rng.normal(0, 0.04, len(xy)) + in_bays * world.uniform(0.35, 0.65) * math.pi
        # Taken places come in runs.
        taken = rng.random(len(xy)).repeat(3)[: len(xy)] * rng.random(len(xy)) < world.log_uniform(0.04, 0.8)
        road_brightness = _brightness(ground, road.middle.xy[len(road.middle.xy) // 2])
        for n in np.flatnonzero(taken & world.contains(xy) & (along < kerb.metres)).tolist():
            body = build_body(world, metres[n], road_brightness, rng)
            parked.append(VehicleState(len(parked), xy[n], heading[n], metres[n], 0, body))
    return parked


def draw_vehicles(canvas: Array, vehicles: list[VehicleState]) -> None:
    for vehicle in vehicles:
        vehicle.body.cast_shadow(canvas, vehicle.xy, vehicle.heading)
    for vehicle in vehicles:
        vehicle.body.sprite.draw(canvas, vehicle.xy, vehicle.heading)


def _brightness(ground: Array, xy: Array) -> float:
    x, y = xy.astype(int).clip(2, np.array(ground.shape[::-1]) - 3)
    return max(float(ground[y - 2 : y + 3, x - 2 : x + 3].mean()), 0.12)
