"""What fills a block: terraces, houses with gardens, a shop with its car park, or a park.

Each is drawn on a plot whose origin is the block's corner nearest to the junction, inside the pavement.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from wamitrack.simulation.town import buildings, plants
from wamitrack.simulation.town.buildings import TILES, WALLS
from wamitrack.simulation.town.canvas import Material, Plot

TARMAC = Material("#77777a", (0.025, 0.02, 0.04))
WHITE_PAINT = Material("#e4e3dd", (0.05, 0.04, 0.02))
YARD = Material("#a19b90", (0.04, 0.03, 0.04))
GRAVEL = Material("#bfb094", (0.035, 0.02, 0.03))
STONE = Material("#cfc9bb")
POND, POOL = Material("#41605f", (0.02, 0.02, 0.06)), Material("#62a9bb", (0.03, 0.04, 0))
FLOWERS = tuple(Material(code, (0.22, 0.1, 0)) for code in ("#a8566a", "#b9a04a", "#84689c"))
# A parking bay's width and depth, and the width of the aisle between two rows.
BAY_METRES = (2.6, 5.0)
AISLE_METRES = 6.2
# From a terrace's front to its back.
TERRACE_METRES = 10.5


def terraces(plot: Plot, length: float, width: float) -> None:
    """Houses wall to wall around a courtyard."""
    plot.box(0, 0, length, width).paint(YARD)
    inner = TERRACE_METRES + 3
    plants.lawn(plot, plot.box(inner, inner, length - 2 * inner, width - 2 * inner, 2))
    for _ in range(round(length * width / 380)):
        x, y = (plot.uniform(inner + 2, side - inner - 2) for side in (length, width))
        plants.tree(plot, x, y, plot.uniform(2, 4.2))
    corners = (0, 0), (length, 0), (length, width), (0, width)
    for turns, (corner, side) in enumerate(zip(corners, (length, width) * 2, strict=True)):
        row = plot.at(*corner, turns)
        buildings.pitched(row, 15, TERRACE_METRES, 4, True, plot.pick(TILES), plot.pick(WALLS))
        for start, end in _lots(plot, 15, side - TERRACE_METRES, 9.5):
            house, deep = row.at(start, 0), TERRACE_METRES + plot.uniform(-1, 0.6)
            if plot.chance(0.15):
                buildings.flat(house, end - start, deep, plot.uniform(9, 12))
                continue
            tiles, walls = plot.pick(TILES), plot.pick(WALLS)
            buildings.pitched(house, end - start, deep, plot.pick((2, 3, 3)), False, tiles, walls)
            if plot.chance(0.5):
                buildings.flat(house.at(0.5, deep), plot.uniform(3, 5), plot.uniform(3, 5), 3)


def houses(plot: Plot, length: float, width: float) -> None:
    """Two rows of houses, with their gardens back to back."""
    for row in (plot, plot.at(length, width, 2)):
        for start, end in _lots(plot, 0, length, 17):
            _house(row.at(start, 0), end - start, width / 2)


def _house(plot: Plot, length: float, width: float) -> None:
    plants.lawn(plot, plot.box(0, 0, length, width))
    long, deep, setback = length - plot.uniform(6, 7), plot.uniform(7.5, 9), plot.uniform(3.5, 5.5)
    drive = length - 4.2
    plot.box(drive, 0, 3.2, setback + 4).paint(plot.pick((YARD, GRAVEL, TARMAC)))
    plot.box(long / 2, 0, 1.1, setback).paint(STONE, 0.9)
    plot.box(2, setback + deep, long - 2, 3).paint(plot.pick((STONE, GRAVEL)), 0.9)
    if plot.chance(0.7):
        plot.park(drive + 1.6, setback - 0.6, 1)
    tiles, walls = plot.pick(TILES), plot.pick(WALLS)
    buildings.pitched(plot.at(1.5, setback), long, deep, 2, plot.chance(0.6), tiles, walls)
    if plot.chance(0.6):
        buildings.pitched(plot.at(7.2, setback + 3, 1), deep, 5.5, 2, True, tiles, walls)
    buildings.flat(plot.at(drive - 0.2, setback + 3.5), 3.6, 6, 2.6)
    garden = setback + deep + 4
    if plot.chance(0.3) and width > garden + 5:
        pool = plot.box(length - 9, garden, 7, 4.2, 0.4)
        pool.paint(STONE)
        pool.inset(0.5).paint(POOL)
    for box in ((-0.5, 0, 1, width), (0, width - 0.5, length, 1), (0, 0, long / 2 - 0.2, 0.9)):
        plants.hedge(plot.box(*box))
    for _ in range(2):
        plants.tree(plot, plot.uniform(1, length - 1), width - plot.uniform(0, 4), plot.uniform(1.8, 3.8))
    for _ in range(3):
        plants.tree(plot, plot.uniform(1, drive - 1), plot.uniform(1.2, 2.6), plot.uniform(0.5, 1.1))


def shop(plot: Plot, length: float, width: float) -> None:
    """A large flat roof, and a car park at the corner."""
    plants.lawn(plot, plot.box(0, 0, length, width, 2))
    bay, deep = BAY_METRES
    bays, aisles = int(length * 0.48 / bay), int((width - 4) / (2 * deep + AISLE_METRES + 1.6))
    end = 2 + bays * bay
    plot.box(end, -4.5, AISLE_METRES, width + 2).paint(TARMAC)
    plot.box(end + AISLE_METRES, 0, length - end - AISLE_METRES, width).paint(YARD)
    for aisle in range(aisles):
        top = 2 + aisle * (2 * deep + AISLE_METRES + 1.6)
        plot.box(1.8, top, end, 2 * deep + AISLE_METRES, 0.5).paint(TARMAC)
        for y, number in itertools.product((top, top + deep + AISLE_METRES), range(bays)):
            x = 2 + number * bay
            plot.box(x + bay - 0.06, y, 0.12, deep).paint(WHITE_PAINT, opacity=0.8)
            stain = plot.disc(x + bay / 2, y + deep / 2, 0.9)
            stain.paint(TARMAC, 0.6, np.maximum(stain.depth, 0) * plot.uniform(0, 0.6))
            if plot.chance(0.5):
                plot.park(x + bay / 2, y + deep / 2 + plot.uniform(-0.2, 0.2), plot.pick((1, 3)))
    plants.hedge(plot.box(1, 0.3, end - 1.5, 1.1))
    plants.hedge(plot.box(0.2, 1, 1.1, width - 3))
    front = end + AISLE_METRES + 2.5
    buildings.flat(plot.at(length - 1, 2, 1), width * 0.62, length - front - 1, 6.5)
    buildings.flat(plot.at(front + 3, width * 0.62 + 2), length - front - 4, width * 0.3, 4.5)


def park(plot: Plot, length: float, width: float) -> None:
    """Paths that meet at a fountain, and trees."""
    whole = plot.box(0, 0, length, width, 3)
    plants.lawn(plot, whole)
    x, y = length * plot.uniform(0.36, 0.44), width * plot.uniform(0.32, 0.4)
    around = np.hypot(whole.x + (length / 2 - x), whole.y + (width / 2 - y))
    off_path = np.abs(around - 5) - 3.2
    for corner in ((0, 0), (length, 0), (0, width), (length, width)):
        angle = math.atan2(corner[1] - y, corner[0] - x)
        cos, sin = math.cos(angle), math.sin(angle)
        along = (whole.x + (length / 2 - x)) * cos + (whole.y + (width / 2 - y)) * sin
        across = (whole.y + (width / 2 - y)) * cos - (whole.x + (length / 2 - x)) * sin
        winding = np.abs(across - 1.6 * np.sin(along / 7)) - 1.2
        off_path = np.minimum(off_path, np.where(along > 0, winding, np.inf))
    whole.inset(np.maximum(whole.depth + off_path + 0.06 * whole.grain(1), 0)).paint(GRAVEL)
    beds = np.minimum(off_path - 0.5, 10.3 - around)
    whole.inset(whole.depth - beds + 0.1 * whole.grain(0)).paint(plot.pick(FLOWERS), opacity=0.75)
    basin = plot.disc(x, y, 4.2)
    basin.paint(STONE)
    basin.inset(0.5).paint(POND)
    basin.paint(WHITE_PAINT, opacity=np.clip(basin.depth - 3 + 0.2 * basin.grain(0), 0, 0.9))
    for _ in range(round(length * width / 48)):
        at, radius = (plot.uniform(2, length - 2), plot.uniform(2, width - 2)), plot.uniform(1.8, 5.2)
        if math.dist(at, (x, y)) > 12 + radius and math.hypot(*at) > 16:
            plants.tree(plot, *at, radius)


def _lots(plot: Plot, start: float, end: float, usual: float) -> list[tuple[float, float]]:
    """Divide a frontage into lots of about the usual length."""
    edges = np.linspace(start, end, max(round((end - start) / usual), 1) + 1)
    edges[1:-1] += [plot.uniform(-0.12, 0.12) * usual for _ in edges[1:-1]]
    return list(itertools.pairwise(edges.tolist()))


Use = Callable[[Plot, float, float], None]
# The junction has one at each corner.
CORNER_USES: tuple[Use, ...] = (terraces, park, shop, houses)
OTHER_USES: tuple[Use, ...] = (terraces, terraces, houses, houses, houses, park)
