"""What aerial stills show too seldom, drawn into a mosaic of them: road paint, lorries, dormers, shadow."""

import math
from dataclasses import replace

import cv2
import numpy as np

from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry import oriented_boxes
from wamitrack.simulation import FlightPlan
from wamitrack.simulation.bodies import build_body
from wamitrack.simulation.markings import road_paint
from wamitrack.simulation.sprites import Sprite
from wamitrack.simulation.world import SIMULATED_GSDS, SUPERSAMPLING, World

from .still_mosaics import Mosaic

# How much brighter than the ground paint is, as a share of the contrast: the least and the most.
PAINT_CONTRASTS = (0.12, 0.75)
# The lengths of buses and lorries, in metres.
HEAVY_METRES = (7.6, 17.0)
# Black lies about this far below a normalised picture's median.
BLACK = 0.45


def with_road_paint(mosaic: Mosaic, gsd: float, rng: np.random.Generator) -> Mosaic:
    """The paint runs the way that one of the vehicles faces, and lies under them all."""
    vehicles = mosaic.vehicles
    heading = rng.choice(vehicles.sizes[:, 2]) - 90 if len(vehicles) else rng.uniform(0, 180)
    opacity = road_paint(len(mosaic.image), gsd, heading, rng) * mosaic.covered
    for outline in np.rint(oriented_boxes.corners(vehicles.xy, vehicles.sizes)).astype(np.int32):
        cv2.fillConvexPoly(opacity, outline, 0)
    paint = (mosaic.image * 0.3 + np.float32(rng.uniform(*PAINT_CONTRASTS))).clip(min=mosaic.image)
    return replace(mosaic, image=mosaic.image + (paint - mosaic.image) * opacity)


def with_heavy_vehicle(mosaic: Mosaic, gsd: float, rng: np.random.Generator) -> Mosaic:
    """Add one of the simulator's, if the place that is drawn for it is free."""
    if not SIMULATED_GSDS[0] <= gsd * SUPERSAMPLING <= SIMULATED_GSDS[1]:
        return mosaic
    side, metres = len(mosaic.image), rng.uniform(*HEAVY_METRES)
    xy, heading = rng.uniform(0, side - 1, 2), rng.uniform(0, math.tau)
    world = World(FlightPlan(gsd=gsd * SUPERSAMPLING), rng)
    body = build_body(world, metres, BLACK, rng)
    sizes = np.array([[metres / gsd, body.width_metres / gsd, (math.degrees(heading) + 90) % 180]])
    others = mosaic.vehicles
    room = sizes + np.outer(others.length_px, (1, 1, 0))
    column, row = oriented_boxes.corners(xy[None], sizes)[0].astype(int).clip(0, side - 1).T
    if oriented_boxes.contains(room, others.xy - xy).any() or not mosaic.covered[row, column].all():
        return mosaic
    image = mosaic.image + np.float32(BLACK)
    body.cast_shadow(image, xy, heading)
    body.sprite.draw(image, xy, heading)
    added = Vehicles.at(xy[None], np.zeros(1, bool), 0).with_sizes(sizes, np.ones(1, bool))
    return replace(mosaic, image=image - np.float32(BLACK), vehicles=Vehicles.join([others, added]))


def with_roof_fittings(mosaic: Mosaic, gsd: float, rng: np.random.Generator) -> Mosaic:
    """Add a row of dormers or skylights: plain boxes of a car's size, which stand as parked cars do."""
    side, heading = len(mosaic.image), rng.uniform(0, math.tau)
    depth, width = rng.uniform(1.6, 4.2), rng.uniform(1.2, 2.4)
    step = np.array([-math.sin(heading), math.cos(heading)]) * (width + rng.uniform(0.5, 3)) / gsd
    count = rng.integers(2, 16)
    places = rng.uniform(0, side, 2) + (np.arange(count) - count / 2)[:, None] * step
    others = mosaic.vehicles
    apart = np.linalg.norm(places[:, None] - others.xy, axis=-1) > others.length_px / 2 + depth / gsd
    places = places[apart.all(axis=1) & (rng.random(count) < 0.85)]
    image = mosaic.image + np.float32(BLACK)
    roof, shade = rng.uniform(0.1, 0.6), rng.uniform(0.3, 1)
    plain = np.ones((max(round(width / gsd), 2), max(round(depth / gsd), 2)), np.float32)
    if not len(others):  # there is room for the roof too
        patch = np.ones(
            (max(round(6 / gsd), 1), max(round((depth + rng.uniform(1, 7)) / gsd), 1)), np.float32
        )
        for xy in places:
            Sprite(patch * roof, patch * 0.8).draw(image, xy, heading)
    box, shadow = Sprite(plain * (roof + rng.uniform(0.1, 0.55)), plain), rng.normal(0, 0.5, 2) / gsd
    for xy in places:
        box.shade(image, xy + shadow, heading, shade)
        box.draw(image, xy + rng.normal(0, 0.1, 2) / gsd, heading)
    return replace(mosaic, image=image - np.float32(BLACK))


def with_shadow(mosaic: Mosaic, rng: np.random.Generator) -> Mosaic:
    """Lay the shadow of a building or of trees over part of it, vehicles and all."""
    cells, side = rng.choice([2, 3, 5]), len(mosaic.image)
    field = cv2.resize(rng.standard_normal((cells, cells), np.float32), (side, side))
    shaded = np.clip((field - np.float32(rng.uniform(0, 0.5))) * np.float32(rng.uniform(6, 40)), 0, 1)
    light = 1 - shaded * np.float32(rng.uniform(0.4, 0.78))
    return replace(mosaic, image=(mosaic.image + np.float32(BLACK)) * light - np.float32(BLACK))
