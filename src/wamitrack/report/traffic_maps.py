"""Maps of where the traffic is and how fast it goes, as pictures to lay over the ground."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps

from wamitrack.arrays import Array

# Under a lane's width, so that lanes show apart.
CELL_METRES = 2.0
# Cells a side. A larger map gets larger cells, which bounds its memory.
MOST_CELLS = 2048
# So that one queue or one stray does not take up the whole colour scale.
TOP_PERCENTILE = 99


@dataclass(frozen=True)
class TrafficMap:
    file: str
    edges: list[float]
    """Left, top, right and bottom, on the ground."""
    top: float
    """The value at the bright end of the colour scale."""
    colours: list[str]


def write_maps(
    ground: Array, speed: Array | None, frames: int, gsd: float, folder: Path
) -> dict[str, TrafficMap]:
    """Density is the mean number of vehicles in a cell's surroundings, per million square pixels."""
    if not len(ground):
        return {}
    cell = max(CELL_METRES / gsd, float(np.ptp(ground, axis=0).max()) / MOST_CELLS)
    low = ground.min(axis=0) - 4 * cell
    columns, rows = ((ground - low) // cell).astype(int).T
    shape = (rows.max() + 5, columns.max() + 5)

    def summed(weights: Array | None) -> Array:
        sums = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1]).reshape(shape)
        return cv2.GaussianBlur(sums.astype(np.float32), (0, 0), 1.2)

    count, edges = summed(None), [*low.tolist(), *(low + cell * np.array(shape[::-1])).tolist()]
    layers = {"density": (count / frames / cell**2 * 1e6, "inferno")}
    if speed is not None:
        layers["speed"] = summed(speed) / np.maximum(count, 1e-9), "viridis"
    maps, opacity = {}, (count / 0.08).clip(0, 0.9)
    for name, (values, palette) in layers.items():
        top = float(np.percentile(values[count > 0.05], TOP_PERCENTILE)) or 1.0
        picture = colormaps[palette](values / top, alpha=opacity, bytes=True)
        np.asarray(cv2.imencode(".png", picture[..., [2, 1, 0, 3]])[1]).tofile(folder / f"{name}.png")
        steps = colormaps[palette](np.linspace(0, 1, 9), bytes=True)
        maps[name] = TrafficMap(
            f"{name}.png", edges, top, ["#{:02x}{:02x}{:02x}".format(*step) for step in steps]
        )
    return maps
