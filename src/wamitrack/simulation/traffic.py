"""Vehicles that drive, queue, stop and park along lanes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.bodies import Body, build_body, draw_lengths
from wamitrack.simulation.roads import Course, Road
from wamitrack.simulation.world import World

# The leader's speed is tabulated at this interval; it changes over tens of seconds.
TICK_SECONDS = 0.5


@dataclass(frozen=True)
class Sighting:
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

    def __init__(self, world: World, course: Course, top_speed: float, headway: float, stops: bool) -> None:
        """`top_speed` is in metres a second, 0 for parking; `headway` is the mean gap in seconds."""
        rng, duration = world.rng, world.plan.frames / world.plan.fps
        self.world, self.course = world, course
        spacing = 6 + (0 if stops else 0.7 * top_speed * headway)
        count = math.ceil((course.metres + top_speed * duration) / spacing) + 2
        self.metres = draw_lengths(world, count, rng.choice([0.02, 0.1, 0.3]) if top_speed else 0.02)
        gaps = rng.uniform(0.8, 3, count) + (
            0 if top_speed else rng.exponential(headway, count) * (rng.random(count) < 0.4)
        )
        self.behind = np.cumsum(self.metres + gaps) - self.metres / 2
        self.delay = np.cumsum(0.35 + rng.exponential(headway, count))
        self.sideways = rng.normal(0, 0.25, (count, 2)) * world.px_per_metre
        self.times = np.arange(-self.delay[-1] - 2, duration + 2, TICK_SECONDS)
        wave = np.sin(self.times * math.tau / world.uniform(20, 60) + world.uniform(0, math.tau))
        self.speeds = top_speed * (
            np.clip(wave + world.uniform(0.2, 0.8), 0, 1) if stops else 1 + 0.12 * wave
        )
        journey = (np.cumsum(self.speeds) - self.speeds / 2) * TICK_SECONDS
        self.journey = journey - np.interp(0, self.times, journey) + course.metres
        self.seed = int(rng.integers(2**62))
        self.bodies: dict[int, Body] = {}

    def __len__(self) -> int:
        return len(self.metres)

    def keep_abreast_of(self, other: "Lane") -> None:
        """Drive as the next lane does, so that vehicles pass side by side, or nearly."""
        rng, count = self.world.rng, min(len(self), len(other))
        self.times, self.speeds, self.journey = other.times, other.speeds, other.journey
        kept = np.flatnonzero(rng.random(count) < 0.6)
        self.metres, self.delay, self.sideways = other.metres[kept], other.delay[kept], self.sideways[kept]
        self.behind = other.behind[kept] + rng.normal(0, 2, len(kept))

    def sightings(self, seconds: float, ground: Array) -> list[Sighting]:
        """Return the vehicles that are on the canvas at a moment."""
        along = np.interp(seconds - self.delay, self.times, self.journey) - self.behind
        speed = np.interp(seconds - self.delay, self.times, self.speeds)
        xy, heading = self.course.at(along)
        xy += self.sideways
        on_canvas = ((xy > 0) & (xy < (self.world.width - 1, self.world.height - 1))).all(axis=1)
        return [
            Sighting(n, xy[n], heading[n], self.metres[n], speed[n], self._body(n, ground))
            for n in np.flatnonzero(on_canvas & (along > 0) & (along < self.course.metres)).tolist()
        ]

    def _body(self, number: int, ground: Array) -> Body:
        if number not in self.bodies:
            x, y = self.course.xy[len(self.course.xy) // 2].astype(int).clip(2, None)
            x, y = min(x, self.world.width - 3), min(y, self.world.height - 3)
            road_brightness = max(float(ground[y - 2 : y + 3, x - 2 : x + 3].mean()), 0.12)
            rng = np.random.default_rng([self.seed, number])
            self.bodies[number] = build_body(self.world, self.metres[number], road_brightness, rng)
        return self.bodies[number]


def driving_lanes(world: World, road: Road) -> list[Lane]:
    """Fill a road with traffic, from a crawl at the lights to a motorway."""
    speed = world.uniform(2, 5) if world.chance(0.12) else world.uniform(4, 26)
    headway = world.log_uniform(0.9, 9) * math.sqrt(road.lane_count / 2)
    stops = 4 < speed < 16 and world.chance(0.5)
    lanes = [Lane(world, lane, speed * world.uniform(0.8, 1.2), headway, stops) for lane in road.lanes()]
    for lane, beside in itertools.pairwise(lanes):
        same_way = lane.course.heading[0] == beside.course.heading[0]
        if same_way and world.chance(0.3):
            beside.keep_abreast_of(lane)
    return lanes


def parking_lanes(world: World, road: Road) -> list[Lane]:
    kerbs = road.kerbs(1.1 * world.px_per_metre)
    return [Lane(world, kerb, 0, world.log_uniform(3, 60), False) for kerb in kerbs if world.chance(0.25)]
