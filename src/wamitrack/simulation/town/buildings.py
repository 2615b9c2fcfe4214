"""Buildings, which from above are mostly roofs. Each fills a box of its plot."""

import numpy as np

from wamitrack.simulation.town.canvas import Material, Patch, Plot

_WEATHERED = (0.05, 0.04, 0.05)
TILES = tuple(
    Material(code, _WEATHERED)
    for code in ("#a0684f", "#96604c", "#a8765b", "#86574b", "#806254", "#6b6d73", "#5a5d64", "#9a6c58")
)
FLAT_ROOFS = tuple(
    Material(code, (0.02, 0.015, 0.035)) for code in ("#b5b3ad", "#9a9a98", "#c7c5bf", "#85868a")
)
METAL, BRICK = Material("#cfd1d2"), Material("#9b7b6b")
GLAZING, SOLAR_CELLS = Material("#566b7d"), Material("#33425f")
WALLS = ("#e3d9c3", "#dcc9a4", "#e8e4da", "#c9a58c", "#d5cfc4", "#b9866c", "#d9d2b0")
STOREY_METRES = 3.0
# A roof rises by so much for each metre from its eaves.
PITCH = 0.62
# From one row of tiles to the next.
COURSE_METRES = 0.42


def pitched(
    plot: Plot, length: float, width: float, storeys: int, hipped: bool, tiles: Material, walls: str
) -> None:
    """Build from the plot's origin, with the ridge along x."""
    patch, eaves = plot.box(0, 0, length, width), storeys * STOREY_METRES + plot.uniform(0, 0.7)

    def roof_at(y: float) -> float:
        return eaves + PITCH * min(y, width - y)

    _tile(patch, width, eaves, hipped, tiles, walls)
    ends = width / 2 if hipped else 1.0
    if length > 2 * ends:
        x, y = plot.uniform(ends, length - ends), width / 2 + plot.uniform(-1.5, 0.8)
        plot.box(x - 0.45, y, 0.9, 0.65).build(BRICK, roof_at(width / 2) + 0.7, walls=BRICK.code)
        plot.box(x - 0.25, y + 0.17, 0.5, 0.3).build(Material("#3a3633"), roof_at(width / 2) + 0.72)
    for y in (0.22 * width, 0.78 * width):
        has_dormers = storeys > 2 and plot.chance(0.35)
        for x in np.arange(ends + 0.8, length - ends - 0.8, 3.0).tolist():
            if has_dormers:
                _tile(plot.at(x, y, 1).box(-1.2, -0.8, 2.4, 1.6), 1.6, roof_at(y) + 0.3, False, tiles, walls)
            elif plot.chance(0.35):
                skylight = plot.box(x - 0.4, y - 0.5, 0.8, 1)
                slope = roof_at(y) + 0.08 + PITCH * skylight.y * (1 if y < width / 2 else -1)
                skylight.build(METAL, slope, 0.8, walls)
                skylight.inset(0.1).build(GLAZING, slope, walls=walls)


def _tile(patch: Patch, width: float, eaves: float, hipped: bool, tiles: Material, walls: str) -> None:
    from_eaves = patch.depth if hipped else width / 2 - np.abs(patch.y)
    courses = 0.04 * np.sin(from_eaves * (2 * np.pi / COURSE_METRES))
    ridge, gutter = np.abs(patch.y) < 0.14, patch.depth < 0.16
    shade = (1 + courses) * np.where(gutter, np.float32(0.75), 1 + np.float32(0.14) * ridge)
    patch.build(tiles, eaves + PITCH * from_eaves, shade, walls)


def flat(plot: Plot, length: float, width: float, height: float) -> None:
    """Build from the plot's origin, with a parapet. A large roof has machines and solar panels."""
    patch, walls = plot.box(0, 0, length, width), plot.pick(WALLS)
    seams = 1 - np.float32(0.06) * (patch.x % 2.4 < 0.15)
    grime = 1 - 0.14 * np.exp(-np.maximum(patch.depth, 0) / 0.9)
    patch.build(plot.pick(FLAT_ROOFS), height, seams * grime, walls)
    parapet = patch.inset(np.float32(1e3) * (patch.depth > 0.3))
    parapet.build(METAL, height + 0.35, 0.95, walls)
    if min(length, width) < 8:
        return
    panels_end = length * plot.uniform(0.45, 0.6) if length > 20 else 0
    for y in np.arange(1.8, width - 3, 2.5).tolist() if panels_end else []:
        row = plot.box(1.8, y, panels_end - 1.8, 1.6)
        row.build(SOLAR_CELLS, height + 0.4 + 0.15 * row.y, 1 + np.float32(0.6) * (row.x % 1.05 < 0.1))
    for _ in range(round((length - panels_end) * width / 45)):
        x, y = plot.uniform(panels_end + 1.5, length - 3), plot.uniform(1.5, width - 3)
        side, top = plot.uniform(0.6, 1.7), height + plot.uniform(0.4, 1.1)
        plot.box(x, y, side, side).build(METAL, top, walls=METAL.code)
        plot.disc(x + side / 2, y + side / 2, side / 3).build(METAL, top, 0.45)
