"""One simulated flight: a scene, and its frames with their truth, in any order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry.oriented_boxes import transform_sizes
from wamitrack.geometry.pixels import Window, transform
from wamitrack.simulation import clutter
from wamitrack.simulation.bodies import LONGEST_LORRY_METRES
from wamitrack.simulation.camera import Camera
from wamitrack.simulation.ground import Stills, photographed_ground, procedural_ground
from wamitrack.simulation.roads import lay_road, pave
from wamitrack.simulation.traffic import VehicleState, draw_vehicles, driving_lanes, parked_vehicles
from wamitrack.simulation.world import FlightPlan, World

# WPAFB's protocol calls a vehicle stationary under 0.8 m a frame, which is 1 m/s.
MOVING_METRES_PER_SECOND = 1.0
# A vehicle that moves by less than this in a frame cannot be told from a roof that slides.
CLEAR_MOTION_PX = 0.8
# With more than this share under a roof, a tree or cloud, a vehicle is doubtful.
DOUBTFUL_OCCLUSION = 0.35
# With more than this share it cannot be seen, and has no label.
UNLABELLED_OCCLUSION = 0.9
# A vehicle whose contrast is under this many times the noise is doubtful.
LEAST_CONTRAST_TO_NOISE = 2.0
# So is one whose contrast is under this share of white, which is four grey levels.
LEAST_CONTRAST = 0.016
# Even with stills at hand, some ground is procedural: only there is every parked car labelled.
PROCEDURAL_SHARE = 0.15


@dataclass(frozen=True)
class RenderedFrame:
    """One frame and the truth about it."""

    image: Array
    vehicles: Vehicles
    pose: Array
    """The homography from the flat ground to this frame."""
    gain: float
    fully_labelled: Array
    """Where no unlabelled parked car can be: stills hold some, and paint none."""
    detail: Array | None = None
    """The image at twice the resolution, if it was asked for."""


class Flight:
    """A scene that is a pure function of its plan, its seed and the stills."""

    def __init__(self, plan: FlightPlan, seed: int | Sequence[int], stills: Stills | None = None) -> None:
        self.plan = plan
        self.world = world = World(plan, np.random.default_rng(seed))
        if stills and not world.chance(PROCEDURAL_SHARE):
            self.ground = photographed_ground(world, stills)
            self._drawn = world.blank()
        else:
            self.ground = procedural_ground(world)
            self._drawn = world.blank(1)
        road_count = round(world.uniform(0.55, 2.4) * math.sqrt(world.plots))
        roads = [lay_road(world) for _ in range(road_count)]
        self.structures = (
            clutter.buildings(world, self.ground, roads) + clutter.trees(world, roads) + clutter.poles(world)
        )
        for road in roads:
            if world.chance(0.8):  # the others run over whatever the ground shows
                self._drawn += pave(world, self.ground, road)
        self.parked, self._with_parked = parked_vehicles(world, self.ground, roads), self.ground.copy()
        draw_vehicles(self._with_parked, self.parked)
        self.lanes = [lane for road in roads if plan.traffic for lane in driving_lanes(world, road)]
        self.pedestrians = clutter.pedestrians(world, roads)
        self.glints = clutter.glints(world)
        self.light = self._daylight()
        self.camera = Camera(world)
        self._obliquity = world.uniform(0.1, 0.4)
        self._orbit_start = world.uniform(0, math.tau)
        slide_per_second = plan.hardship * world.uniform(0.03, 0.45) ** 2
        self._orbit_rate = min(slide_per_second / self._obliquity, 0.3 * plan.fps)
        self._relief = self._hills() if world.chance(0.5) else None
        self._seed = int(world.rng.integers(2**62))

    def render(self, index: int, detailed: bool = False) -> RenderedFrame:
        """Return frame `index`, counted from 0."""
        world, seconds = self.world, index / self.plan.fps
        rng = np.random.default_rng([self._seed, index])
        canvas, cover = self._with_parked.copy(), world.blank()
        by_lane = [self.parked, *(lane.vehicles_at(seconds, self.ground) for lane in self.lanes)]
        seen = [vehicle for lane in by_lane for vehicle in lane]
        draw_vehicles(canvas, seen[len(self.parked) :])
        contrast = cv2.absdiff(canvas, self.ground) * self.light
        for pedestrian in self.pedestrians:
            pedestrian.draw(world, canvas, seconds)
        canvas *= self.light
        parallax = self._parallax_at(seconds)
        for structure in self.structures:
            structure.draw(canvas, parallax, cover)
        for sprite, xy in self.glints:
            if rng.random() < 0.35:
                sprite.draw(canvas, xy)
        self.camera.draw_dust_and_cloud(canvas, index, cover)
        # Hills lean like buildings, measured from the middle of the flight.
        tilt = parallax - self._parallax_at((self.plan.frames - 1) / 2 / self.plan.fps)
        canvas = self._over_hills(canvas, tilt)
        image, gain = self.camera.film(canvas, index, rng)
        detail = self.camera.film_detail(canvas, index, gain, rng) if detailed else None
        first_ids = np.cumsum([1, len(self.parked), *map(len, self.lanes)])
        ids = [
            first + vehicle.number
            for first, lane in zip(first_ids, by_lane, strict=False)
            for vehicle in lane
        ]
        pose = self.camera.pose(index)
        truth = self._truth(seen, np.array(ids, int), cover, contrast, tilt, pose)
        drawn = cv2.warpPerspective(self._drawn + cover, pose, image.shape[::-1]) > 0.9
        return RenderedFrame(image, truth, pose, gain, drawn, detail)

    def _daylight(self) -> Array:
        sunlit = self.world.blank(1)
        for structure in self.structures:
            structure.cast_shadow(self.world, sunlit)
        return np.asarray(self.world.shade + (1 - self.world.shade) * cv2.blur(sunlit, (3, 3)))

    def _parallax_at(self, seconds: float) -> Array:
        """Return how far a thing is displaced, in canvas pixels for each metre of its height."""
        angle = self._orbit_start + self._orbit_rate * seconds
        return np.array([math.cos(angle), math.sin(angle)]) * self._obliquity * self.world.px_per_metre

    def _hills(self) -> Array:
        """Return heights in metres: slopes, and steps that make the stills' own roofs slide."""
        world = self.world
        steps = np.clip(world.noise(world.uniform(25, 70)) * 4 - 2, 0, 1)
        slopes = world.noise(150) * world.uniform(0, 4)
        step_metres = np.float32(world.uniform(0, 14))
        return slopes + steps * (self._drawn < 0.5) * step_metres

    def _over_hills(self, canvas: Array, tilt: Array) -> Array:
        if self._relief is None:
            return canvas
        x = np.arange(self.world.width, dtype=np.float32) - self._relief * float(tilt[0])
        y = np.arange(self.world.height, dtype=np.float32)[:, None] - self._relief * float(tilt[1])
        return cv2.remap(canvas, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _truth(
        self, seen: list[VehicleState], ids: Array, cover: Array, contrast: Array, tilt: Array, pose: Array
    ) -> Vehicles:
        plan = self.plan
        xy = np.array([vehicle.xy for vehicle in seen]).reshape(-1, 2)
        speed = np.array([vehicle.metres_per_second for vehicle in seen])
        length_px = np.array([vehicle.metres for vehicle in seen]) / plan.gsd
        columns, rows = xy.round().astype(int).T
        side = math.ceil(3 * self.world.px_per_metre)
        hidden, signal = (cv2.blur(layer, (side, side))[rows, columns] for layer in (cover, contrast))
        faint = signal < max(LEAST_CONTRAST_TO_NOISE * self.camera.noise, LEAST_CONTRAST)
        if self._relief is not None:
            xy = xy + self._relief[rows, columns, None] * tilt
        xy = transform(pose, xy)
        moving = speed >= MOVING_METRES_PER_SECOND
        moves_clearly = moving & (speed / plan.fps / plan.gsd >= CLEAR_MOTION_PX)
        creeping = (speed > MOVING_METRES_PER_SECOND / 4) & ~moves_clearly
        doubtful = creeping | faint | (hidden > DOUBTFUL_OCCLUSION)
        sizes = transform_sizes(pose[:2, :2], _sizes_on_canvas(seen, self.world.px_per_metre))
        vehicles = Vehicles(xy, moving, ids, length_px, doubtful, sizes, np.ones(len(xy), bool))
        # Trams are not road traffic, and the public sets leave them unlabelled.
        is_wanted = (hidden < UNLABELLED_OCCLUSION) & (length_px * plan.gsd <= LONGEST_LORRY_METRES)
        return vehicles[Window(0, 0, plan.width, plan.height).contains(xy) & is_wanted]


def _sizes_on_canvas(vehicles: list[VehicleState], px_per_metre: float) -> Array:
    """A heading is measured from +x, and a box's angle from up."""
    rows = [(each.metres, each.body.width_metres, math.degrees(each.heading) + 90) for each in vehicles]
    return np.asarray(np.reshape(rows, (-1, 3)) * (px_per_metre, px_per_metre, 1))
