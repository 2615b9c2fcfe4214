"""Lawns, hedges and trees."""

import numpy as np

from wamitrack.simulation.town.canvas import Material, Patch, Plot

GRASSES = tuple(Material(code, (0.045, 0.03, 0.05)) for code in ("#647545", "#6b7a4c", "#5e7246"))
DRY_GRASS = Material("#8f8c5c", (0.06, 0.04, 0.03))
HEDGE = Material("#46602f", (0.16, 0.08, 0.05))
LEAVES = tuple(
    Material(code, (0.15, 0.06, 0.04))
    for code in ("#587436", "#4f6c34", "#65803a", "#486538", "#70853c", "#527038", "#5d7a3e", "#7f8540")
)


def lawn(plot: Plot, patch: Patch) -> None:
    patch.paint(plot.pick(GRASSES))
    patch.paint(DRY_GRASS, opacity=np.clip(0.3 * patch.grain(2) + 0.12 * patch.grain(1) + 0.1, 0, 0.7))


def hedge(patch: Patch) -> None:
    ragged = patch.inset(0.06 * patch.grain(1) + 0.05 * patch.grain(0) + 0.05)
    ragged.build(HEDGE, 0.9 + np.clip(ragged.depth, 0, 0.4) + 0.05 * patch.grain(0))


def tree(plot: Plot, x: float, y: float, radius: float) -> None:
    """The crown is a dome of boughs, and each bough a dome of clumps of leaves. A small one is a bush."""
    patch = plot.disc(x, y, 1.25 * radius)
    dome = 1 - (patch.x**2 + patch.y**2) / (0.75 * radius) ** 2
    for angle in np.arange(7) * 0.9 + plot.uniform(0, 1):
        away, size = radius * plot.uniform(0.42, 0.66), radius * plot.uniform(0.34, 0.5)
        squared = (patch.x - float(away * np.cos(angle))) ** 2 + (patch.y - float(away * np.sin(angle))) ** 2
        dome = np.maximum(dome, 0.55 * (1 - squared / size**2))
    clumps = plot.canvas.clumps[patch.where]
    dome += 0.16 * (clumps - 0.5) + 0.06 * patch.grain(0)
    bulge = np.sqrt(np.maximum(dome, 0))
    height = radius * (1.1 + 0.8 * bulge) + 0.3 * clumps + 0.07 * patch.grain(0)
    crown = patch.inset(patch.depth - np.minimum(dome, patch.depth))
    crown.build(plot.pick(LEAVES), height, 0.68 + 0.3 * bulge + 0.16 * clumps)
