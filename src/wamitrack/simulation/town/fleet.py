"""Cars, vans, lorries and buses, as they look from above. Lengths are in metres, and fronts face +x."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.simulation.town.canvas import bgr, depth_in_box

# Most cars are white, grey or black.
CAR_PAINTS = (
    *("#ecedee", "#e6e6e2", "#f2f2f0", "#b9bdc2", "#a9aeb3", "#c6c8c9", "#787d84", "#5b6067"),
    *("#34363b", "#3d4046", "#303b4d", "#a3262a", "#b8352e", "#2c4f8a", "#5581ad", "#c9bb9c"),
)
VAN_PAINTS = ("#f0f0ee", "#f0f0ee", "#e4e6e8", "#b4b9bf", "#e2b93b")
LIVERIES = ("#b9312c", "#2d5fa3", "#2f7a5a", "#d9a92f")
GLASS, WHITE, TRIM = "#182027", "#ecedec", "#25272a"
SKY = bgr("#d5e2f2")
# Bodies are painted at this scale, and then shrunk to the canvas's.
PAINT_PX_PER_METRE = 20
# Around a body, for its mirrors.
BORDER_METRES = 0.4


class _Body:
    """BGRA, with colour multiplied by opacity."""

    def __init__(self, model: "Model") -> None:
        self.length, self.width = model.length, model.width
        columns, rows = (
            round((side + 2 * BORDER_METRES) * PAINT_PX_PER_METRE) for side in (self.length, self.width)
        )
        self.x = (np.arange(columns, dtype=np.float32) - (columns - 1) / 2) / PAINT_PX_PER_METRE
        self.y = (np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) / 2) / PAINT_PX_PER_METRE
        self.image = np.zeros((rows, columns, 4), np.float32)

    def panel(
        self,
        code: str,
        back: float,
        front: float,
        width: float,
        radius: float,
        curve: float = 0.0,
        bow: float = 0.0,
    ) -> None:
        """Paint between two shares of the length. Edges darken by `curve`, and ends bulge by `bow`."""
        x = self.x - (back + front - 1) / 2 * self.length
        x = np.abs(x) + bow * self.y**2
        depth = depth_in_box(x, self.y, (front - back) * self.length, width * self.width, radius)
        shade = 1 - curve * np.exp(-np.maximum(depth, 0) / 0.16)
        opacity = np.clip(depth * PAINT_PX_PER_METRE + 0.5, 0, 1)[..., None]
        # Paint mirrors the sky: a little all over, and most along its shoulders.
        sheen = curve * (0.1 + 0.45 * np.exp(-(((depth - 0.17) / 0.09) ** 2)))[..., None]
        colour = shade[..., None] * bgr(code) * (1 - sheen) + sheen * SKY
        self.image += (np.dstack([colour, np.ones_like(shade)]) - self.image) * opacity

    def mirrors(self, code: str, at: float) -> None:
        self.panel(code, at, at + 0.16 / self.length, 1 + 0.4 / self.width, 0.05, curve=0.4)


def _paint_car(body: _Body, rng: np.random.Generator) -> None:
    paint = rng.choice(CAR_PAINTS)
    # A saloon has a boot behind its rear window, and a hatchback none.
    rear_window, roof = (0.13, 0.27) if rng.random() < 0.45 else (0.04, 0.14)
    body.mirrors(paint, 0.63)
    body.panel(paint, 0, 1, 1, 0.42, curve=0.5, bow=0.16)
    body.panel(GLASS, rear_window, 0.76, 0.86, 0.22, bow=0.3)
    body.panel(paint, roof, 0.59, 0.69, 0.12, curve=0.25, bow=0.12)
    if rng.random() < 0.25:
        body.panel(GLASS, 0.42, 0.53, 0.46, 0.06)


def _paint_van(body: _Body, rng: np.random.Generator) -> None:
    paint = rng.choice(VAN_PAINTS)
    body.mirrors(TRIM, 0.73)
    body.panel(paint, 0, 1, 1, 0.3, curve=0.45, bow=0.08)
    body.panel(GLASS, 0.55, 0.85, 0.88, 0.15, bow=0.22)
    body.panel(paint, 0.02, 0.71, 0.84, 0.12, curve=0.12, bow=0.06)


def _paint_lorry(body: _Body, rng: np.random.Generator) -> None:
    paint, cab = rng.choice([*LIVERIES, WHITE]), 1 - 2.0 / body.length
    body.mirrors(TRIM, 1 - 0.7 / body.length)
    body.panel(TRIM, 0.1, 0.9, 0.8, 0)
    body.panel(paint, cab, 1, 0.93, 0.3, curve=0.45)
    body.panel(GLASS, cab + 0.05, 0.985, 0.84, 0.2, bow=0.1)
    body.panel(paint, cab, 1 - 0.6 / body.length, 0.84, 0.15, curve=0.2)
    body.panel(rng.choice([WHITE, "#d5d8da", "#dfdacd"]), 0, cab - 0.025, 1, 0.05, curve=0.3)


def _paint_bus(body: _Body, rng: np.random.Generator) -> None:
    paint = rng.choice(LIVERIES)
    body.mirrors(TRIM, 0.975)
    body.panel(paint, 0, 1, 1, 0.35, curve=0.45)
    body.panel(GLASS, 0.9, 0.995, 0.88, 0.25, bow=0.08)
    body.panel(paint, 0.5, 0.96, 0.9, 0.15)
    body.panel(WHITE, 0.04, 0.92, 0.76, 0.2, curve=0.1)
    body.panel("#cfd2d4", 0.52, 0.72, 0.62, 0.2, curve=0.5)  # the air conditioner
    for hatch in (0.14, 0.33, 0.8):
        body.panel("#9da3a8", hatch, hatch + 0.055, 0.3, 0.05, curve=0.3)


@dataclass(frozen=True)
class Kind:
    share: float
    """Of the traffic."""
    lengths: tuple[float, float]
    width: float
    height: float
    paint: Callable[[_Body, np.random.Generator], None]
    label: str
    """Its class, as `track` names it."""


CAR = Kind(0.8, (4.0, 4.8), 1.82, 1.3, _paint_car, "car")
VAN = Kind(0.07, (4.7, 5.1), 1.95, 1.9, _paint_van, "car")
LORRY = Kind(0.07, (7.0, 9.5), 2.45, 3.2, _paint_lorry, "heavy")
BUS = Kind(0.06, (11.0, 12.0), 2.55, 3.0, _paint_bus, "heavy")


@dataclass(frozen=True)
class Model:
    kind: Kind
    length: float
    seed: int

    @property
    def width(self) -> float:
        return self.kind.width

    def picture(self, px_per_metre: float) -> Array:
        """Return it as BGRA, with colour multiplied by opacity."""
        body = _Body(self)
        self.kind.paint(body, np.random.default_rng(self.seed))
        size = [max(round(side * px_per_metre / PAINT_PX_PER_METRE), 2) for side in body.image.shape[1::-1]]
        return cv2.resize(body.image, size, interpolation=cv2.INTER_AREA)


def sample_model(rng: np.random.Generator, kinds: tuple[Kind, ...] = (CAR, VAN, LORRY, BUS)) -> Model:
    shares = np.array([kind.share for kind in kinds])
    kind = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
    return Model(kind, rng.uniform(*kind.lengths), int(rng.integers(2**62)))
