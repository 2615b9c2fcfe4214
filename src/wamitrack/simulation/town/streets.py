"""The grid of streets: asphalt, paint, pavements, lamps and signals, and the blocks between them."""

import itertools

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.town import plants
from wamitrack.simulation.town.blocks import CORNER_USES, OTHER_USES, STONE, WHITE_PAINT, Use
from wamitrack.simulation.town.buildings import METAL
from wamitrack.simulation.town.canvas import MAST_METRES, Material, Patch, Plot
from wamitrack.simulation.town.junction import (
    ARMS,
    AVENUE,
    LANE_METRES,
    STREET,
    TAPER_METRES,
    TURNING_LANE_METRES,
    Arm,
    Route,
)

ASPHALT = Material("#737375", (0.022, 0.012, 0.025))
CYCLE_LANE = Material("#9a6d62", (0.03, 0.025, 0.04))
PAVEMENT = Material("#aea99f", (0.025, 0.02, 0.03))
IRON = Material("#46464a")
PAVEMENT_METRES = 3.8
SIDE_STREET_METRES = 8.5
# The least and the most from kerb to kerb, along the avenue and along the street.
BLOCK_METRES = ((62, 72), (54, 62))
KERBSIDE_BAY_METRES = 6.0
# Arrows that point to the junction, at -x. The driver's left is +y.
_AHEAD = np.array([(4, 0.03), (0.8, 0.03), (0.8, 0.3), (-0.7, 0), (0.8, -0.3), (0.8, -0.03), (4, -0.03)])
_LEFT = np.array(
    [
        (4, -0.03),
        (2.3, -0.03),
        (1.6, 0.6),
        (1.1, 0.5),
        (1.3, 1),
        (2.4, 0.75),
        (1.9, 0.65),
        (2.5, 0.03),
        (4, 0.03),
    ]
)


def lay_town(town: Plot, routes: list[Route], reach: float) -> None:
    """Draw all that is within `reach` metres of the junction."""
    everywhere = _everywhere(town)
    everywhere.paint(ASPHALT, _wear(town, routes, reach))
    paint = np.zeros_like(town.canvas.heights, np.uint8)
    for arm in ARMS:
        plot = town.at(0, 0, arm.quarter_turns)
        _repair(plot, arm, reach)
        _mark(plot, arm, paint, reach)
    worn = np.clip(0.82 + 0.1 * everywhere.grain(1) + 0.08 * everywhere.grain(0), 0, 1)
    everywhere.paint(WHITE_PAINT, opacity=worn * paint / 255)
    for arm in ARMS:
        _furnish(town.at(0, 0, arm.quarter_turns), arm, reach)
    columns, rows = (
        {sign: _spans(town, road.kerb, reach, sizes) for sign in (-1, 1)}
        for road, sizes in zip((STREET, AVENUE), BLOCK_METRES, strict=True)
    )
    order = town.canvas.rng.permutation(len(CORNER_USES))
    for corner, (x_sign, y_sign) in zip(order, itertools.product((-1, 1), repeat=2), strict=True):
        quarter = town.mirrored(x_sign, y_sign)
        for (left, length), (top, width) in itertools.product(columns[x_sign], rows[y_sign]):
            on_street, on_avenue = left == STREET.kerb, top == AVENUE.kerb
            use = CORNER_USES[corner] if on_street and on_avenue else town.pick(OTHER_USES)
            _block(quarter.at(left, top), length, width, use, on_avenue)


def signal_heads(arm: Arm) -> Array:
    """Return where the lights hang over an arm's lanes, from the turning lane outwards."""
    return np.array([(arm.stop_line - 1.4, -lane * LANE_METRES) for lane in range(arm.road.lanes + 1)])


def _everywhere(town: Plot) -> Patch:
    nothing = np.zeros_like(town.canvas.heights)
    return Patch(town.canvas, np.s_[:, :], nothing, nothing, nothing + 1e3)


def _spans(town: Plot, start: float, reach: float, sizes: tuple[float, float]) -> list[tuple[float, float]]:
    spans = []
    while start < reach:
        spans.append((start, town.uniform(*sizes)))
        start += spans[-1][1] + SIDE_STREET_METRES
    return spans


def _wear(town: Plot, routes: list[Route], reach: float) -> Array:
    """Return the asphalt's brightness: tyres and oil darken it along each route, and it has cracks."""
    used, cracks = (np.zeros_like(town.canvas.heights, np.uint8) for _ in range(2))
    for route in routes:
        direction = np.gradient(route.xy, axis=0)
        aside = direction[:, ::-1] * (1, -1) / np.hypot(*direction.T)[:, None]
        for offset in (-0.8, 0.8):
            town.stroke(used, (route.xy + offset * aside)[::3], 0.55)
    rng = town.canvas.rng
    for start in rng.uniform(-reach, reach, (round(reach**2 / 45), 2)):
        town.stroke(cracks, start + np.cumsum(rng.normal(rng.normal(0, 0.4, 2), 0.25, (12, 2)), axis=0), 0.1)
    side = 2 * round(0.35 * town.canvas.px_per_metre) + 1
    tracks = cv2.blur(used, (side, side)) * (1 + 0.4 * town.canvas.grains[2])
    return 1 - tracks * (0.11 / 255) - cracks * np.float32(0.13 / 255)


def _repair(plot: Plot, arm: Arm, reach: float) -> None:
    """Patch the road, and give it manholes and its cycle lanes."""
    edge = arm.road.edge
    for _ in range(round(reach / 22)):
        x, y = plot.uniform(5, reach), plot.uniform(-edge, edge - 2)
        mended = plot.box(x, y, plot.uniform(2, 16), plot.uniform(0.8, 2.6))
        mended.paint(ASPHALT, plot.uniform(0.8, 1.1), 0.6)
        plot.disc(plot.uniform(0, reach), plot.uniform(-edge, edge), 0.35).paint(IRON, opacity=0.7)
    if arm.road is AVENUE:
        for y in (edge, -arm.road.kerb):
            plot.box(arm.stop_line, y, reach, arm.road.margin).paint(CYCLE_LANE, opacity=0.85)


def _mark(plot: Plot, arm: Arm, paint: Array, reach: float) -> None:
    def bar(left: float, top: float, length: float, width: float) -> None:
        plot.fill(paint, np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (length, width) + (left, top))

    def line(start: float, end: float, y: float) -> None:
        plot.stroke(paint, [(start, y), (end, y)], 0.13)

    road, stop, half = arm.road, arm.stop_line, LANE_METRES / 2
    taper = stop + TURNING_LANE_METRES
    for y in np.arange(0.6 - road.kerb, road.kerb - 0.7, 1.1).tolist():
        bar(stop - 5, y, 3, 0.38)
    bar(stop - 0.4, -road.edge, 0.35, road.edge + half)
    line(stop, reach, half)
    line(stop, taper - 6, -half)
    plot.stroke(paint, [(taper + 2, half), (taper + TAPER_METRES, -half), (reach, -half)], 0.13)
    for x in np.arange(taper + TAPER_METRES, reach, 2.5).tolist():
        plot.stroke(paint, [(x, -half), (x - 2.5, half)], 0.25)
    for side in (-1, 1):
        line(stop, reach, side * road.edge)
        for lane, x in itertools.product(range(1, road.lanes), np.arange(stop, reach, 7.0).tolist()):
            line(x, x + (7 if side < 0 and x < stop + 14 else 3), side * (lane * LANE_METRES + half))
    for x in (stop + 3, stop + 16):
        plot.fill(paint, _LEFT + np.array([x, -0.3]))
        for lane in range(1, road.lanes + 1):
            plot.fill(paint, _AHEAD + np.array([x, -lane * LANE_METRES]))
        plot.fill(paint, _LEFT * (0.7, -1) + (x + 1.2, -road.lanes * LANE_METRES))


def _furnish(plot: Plot, arm: Arm, reach: float) -> None:
    """Add the signals, the lamps, and on the avenue its planted median."""
    heads, kerb = signal_heads(arm), arm.road.kerb
    _mast(plot, heads[0, 0], -kerb - 0.6, heads[:, 1].tolist())
    for x, side in itertools.product(np.arange(arm.stop_line + 9, reach, 24).tolist(), (-1, 1)):
        _mast(plot, x, side * (kerb + 0.5), [side * (kerb - 1.2)])
    if arm.road is AVENUE:
        start = arm.stop_line + TURNING_LANE_METRES + TAPER_METRES - 3
        median = plot.box(start, 0.25 - LANE_METRES / 2, reach, LANE_METRES - 0.5, 1.3)
        median.paint(STONE, 0.92)
        plants.lawn(plot, median.inset(0.25))
        for x in np.arange(start + 4, reach, 7.5).tolist():
            plants.tree(plot, x, 0, plot.uniform(1.3, 1.9))


def _mast(plot: Plot, x: float, foot: float, lamps: list[float]) -> None:
    """Stand a pole at y = `foot`, whose arm reaches over the road to the first of its lamps."""
    plot.disc(x, foot, 0.1).build(METAL, MAST_METRES, 0.8, METAL.code)
    plot.stroke(plot.canvas.masts, [(x, foot), (x, lamps[0])], 0.12)
    for y in lamps:
        plot.stroke(plot.canvas.masts, [(x, y - 0.2), (x, y + 0.2)], 0.35)


def _block(plot: Plot, length: float, width: float, use: Use, on_avenue: bool) -> None:
    gutter = plot.box(-0.4, -0.4, length + 0.8, width + 0.8, 5.4)
    if not gutter.depth.size:
        return
    gutter.paint(ASPHALT, 0.7, 0.5)
    block = gutter.inset(0.4)
    block.paint(STONE, 0.95)
    joints = (block.x % 1.2 < 0.1) | (block.y % 1.2 < 0.1)
    block.inset(0.25).paint(PAVEMENT, 1 - np.float32(0.05) * joints)
    inner = PAVEMENT_METRES
    use(plot.at(inner, inner), length - 2 * inner, width - 2 * inner)
    # Cars park along the sides that face the junction, but not on the avenue.
    for kerb, side, parks in ((plot, length, not on_avenue), (plot.at(0, 0, 1).mirrored(1, -1), width, True)):
        for x in np.arange(13, side - 6, 10.5).tolist():
            if plot.chance(0.7):
                kerb.box(x - 0.7, 0.6, 1.4, 1.4).paint(plants.DRY_GRASS, 0.7)
                plants.tree(kerb, x, 1.5, plot.uniform(1.7, 2.7))
        for x in np.arange(18, side - 7, KERBSIDE_BAY_METRES).tolist():
            if parks and plot.chance(0.55):
                kerb.park(x, -1.15, 0)
