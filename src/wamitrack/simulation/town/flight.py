"""A drone that hovers over the town's junction: its frames with their truth, in any order."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import PARKED_SPEED, Vehicles
from wamitrack.errors import InputError
from wamitrack.geometry.oriented_boxes import long_side_first, transform_sizes
from wamitrack.geometry.pixels import Window, transform, translation
from wamitrack.simulation.flight import DOUBTFUL_OCCLUSION, UNLABELLED_OCCLUSION
from wamitrack.simulation.sprites import place
from wamitrack.simulation.town.canvas import MAST_METRES, Canvas, Plot, bgr, rotation
from wamitrack.simulation.town.driving import SPEED_LIMIT, Traffic
from wamitrack.simulation.town.fleet import CAR, VAN, Model, sample_model
from wamitrack.simulation.town.junction import ARMS, CYCLE_SECONDS, green_phase, lay_routes
from wamitrack.simulation.town.lighting import HAZE, SKYLIGHT, SUNLIGHT, leaning, light_town
from wamitrack.simulation.town.streets import lay_town, signal_heads
from wamitrack.simulation.world import SUBPIXEL_BITS, SUPERSAMPLING, check_limits

# The canvas is finer than the frames, but need not be finer than this, in metres per pixel.
FINEST_CANVAS_GSD = 0.085
# Nor is it made finer beyond this many pixels, which take about a gigabyte while they are lit.
MOST_FINE_CANVAS_PX = 8_000_000
# The wind moves the drone by up to so many metres each way, and turns it by up to so many degrees.
SWAY_METRES = 1.0
SWAY_DEGREES = 0.4
# The drone's height over the longer side of its view, and its least height, which clears every roof.
ALTITUDE_SHARE = 1.1
LOWEST_METRES = 120.0
# Routes reach so far beyond the view, and the shortest has room for the turning lane and a queue.
OUT_OF_VIEW_METRES = 25.0
SHORTEST_REACH_METRES = 100.0
# The first frame is so long before the avenue's green light, when its queues are at their longest.
BEFORE_GREEN_SECONDS = 2.0
RED, GREEN = bgr("#ff4a3a").tolist(), bgr("#3df09a").tolist()
# Drawing a town takes time and memory for each block.
WIDEST_METRES = 1000
# The most vehicles whose pictures are kept.
CACHED_PICTURES = 512


@dataclass(frozen=True)
class TownPlan:
    """What to film. The town and its traffic are drawn from the seed."""

    width: int = 1280
    height: int = 800
    frames: int = 180
    gsd: float = 0.125
    fps: float = 4.0

    def __post_init__(self) -> None:
        sides = {"width": (64, 4096), "height": (64, 4096)}
        check_limits(self, "town", sides | {"frames": (2, 100_000), "gsd": (0.03, 1), "fps": (1, 240)})
        if (metres := max(self.width, self.height) * self.gsd) > WIDEST_METRES:
            raise InputError(f"a simulated town is at most {WIDEST_METRES} m across, not {metres:g}")


@dataclass(frozen=True)
class TownFrame:
    image: Array
    """BGR."""
    vehicles: Vehicles
    classes: Array
    pose: Array
    """The homography from the canvas to this frame."""


class TownFlight:
    """A scene that is a pure function of its plan and its seed."""

    def __init__(self, plan: TownPlan, seed: int | Sequence[int]) -> None:
        self.plan = plan
        rng, scenery_rng, traffic_rng = np.random.default_rng(seed).spawn(3)
        affordable = math.sqrt(MOST_FINE_CANVAS_PX / (plan.width * plan.height))
        self.px_per_metre = max(min(plan.gsd / FINEST_CANVAS_GSD, affordable, SUPERSAMPLING), 1) / plan.gsd
        view = np.array([plan.width, plan.height]) * plan.gsd
        metres = view + 2 * (SWAY_METRES + math.radians(SWAY_DEGREES) * view.max())
        width, height = np.ceil(metres * self.px_per_metre).astype(int).tolist()
        self._middle = np.array([width - 1, height - 1]) / 2
        self._turn = math.radians(rng.uniform(6, 14)) * rng.choice([-1, 1])
        self.to_canvas = translation(*self._middle) @ _similarity(self._turn, self.px_per_metre)
        """From the town's metres."""
        self._phases, self._rates = rng.uniform(0, math.tau, 3), rng.uniform(0.12, 0.3, 3)
        bearing = rng.uniform(-0.8, -0.2) * math.pi  # the sun is in the south
        self._shadow = np.array([math.cos(bearing), math.sin(bearing)]) * rng.uniform(0.6, 0.75)
        self._altitude = max(ALTITUDE_SHARE * float(view.max()), LOWEST_METRES)

        reach = max(math.hypot(*metres) / 2 + OUT_OF_VIEW_METRES, SHORTEST_REACH_METRES)
        self.traffic = Traffic(lay_routes(reach), traffic_rng)
        filling = math.ceil(2 * reach / SPEED_LIMIT / CYCLE_SECONDS) + 1
        self._start = filling * CYCLE_SECONDS - BEFORE_GREEN_SECONDS
        town = Plot(Canvas(width, height, self.px_per_metre, scenery_rng), self.to_canvas)
        lay_town(town, self.traffic.routes, reach)
        self._scenery = light_town(town, self._shadow, self._altitude)
        self._picture = functools.lru_cache(CACHED_PICTURES)(lambda model: model.picture(self.px_per_metre))
        self._parked = [(sample_model(scenery_rng, (CAR, VAN)), *spot) for spot in town.canvas.parked]
        self._draw(self._scenery.image, self._parked)

    def pose(self, index: int) -> Array:
        """Return the homography from the canvas to frame `index`, counted from 0."""
        plan = self.plan
        x, y, turn = np.sin(self._phases + self._rates * index / plan.fps)
        middle = np.array([plan.width - 1, plan.height - 1]) / 2 + np.array([x, y]) * SWAY_METRES / plan.gsd
        turned = _similarity(math.radians(turn * SWAY_DEGREES), 1 / (plan.gsd * self.px_per_metre))
        return translation(*middle) @ turned @ translation(*-self._middle)

    def render(self, index: int) -> TownFrame:
        seconds, pose = self._start + index / self.plan.fps, self.pose(index)
        moment = self.traffic.at(seconds)
        models = [self.traffic.models[number] for number in moment.numbers]
        xy = transform(self.to_canvas, moment.xy)
        driving = list(zip(models, xy, moment.heading + self._turn, strict=True))
        canvas = self._scenery.image.copy()
        self._draw(canvas, driving)
        self._show_signals(canvas, green_phase(seconds))
        image = cv2.warpAffine(canvas, pose[:2], (self.plan.width, self.plan.height))
        ids = np.r_[: len(self._parked), moment.numbers + len(self._parked)] + 1
        moving = np.r_[np.zeros(len(self._parked), bool), moment.speed >= PARKED_SPEED]
        return TownFrame(image, *self._truth(self._parked + driving, ids, moving, pose), pose)

    def _draw(self, canvas: Array, vehicles: list[tuple[Model, Array, float]]) -> None:
        for vehicle in vehicles:
            self._cast_shadow(canvas, *vehicle)
        for model, xy, heading in vehicles:
            if placed := place(self._picture(model), canvas, xy, heading):
                where, layers = placed
                light = SKYLIGHT + SUNLIGHT * self._scenery.sunlit[where][..., None]
                layers *= self._scenery.visible[where][..., None]
                behind = (canvas[where] - HAZE) * (1 - layers[..., 3:])
                canvas[where] = np.clip(behind + layers[..., :3] * light + HAZE + 0.5, 0, 255)

    def _cast_shadow(self, canvas: Array, model: Model, xy: Array, heading: float) -> None:
        outline = np.array([(1, 0.7), (0.9, 1), (-0.93, 1), (-1, 0.7)]) * (model.length / 2, model.width / 2)
        foot = transform(rotation(heading), np.vstack([outline, -outline]))
        corners = (
            xy + np.vstack([foot * 1.03, foot * 0.9 + self._shadow * model.kind.height]) * self.px_per_metre
        )
        ends = np.clip([corners.min(axis=0) - 3, corners.max(axis=0) + 4], 0, canvas.shape[1::-1]).astype(int)
        where = slice(*ends[:, 1]), slice(*ends[:, 0])
        if not canvas[where].size:
            return
        mask = np.zeros(canvas[where].shape[:2], np.uint8)
        hull = cv2.convexHull(((corners - ends[0]) * 2**SUBPIXEL_BITS).astype(np.int32))
        cv2.fillConvexPoly(mask, hull, 255, cv2.LINE_AA, SUBPIXEL_BITS)
        # It takes away the sun where that shines, and some of the sky everywhere.
        lost = (
            cv2.blur(mask, (3, 3))
            * self._scenery.visible[where]
            * (0.15 + 0.85 * self._scenery.sunlit[where])
        )
        canvas[where] = canvas[where] * (1 - lost[..., None] * (SUNLIGHT / (SKYLIGHT + SUNLIGHT) / 255)) + 0.5

    def _show_signals(self, canvas: Array, green: int | None) -> None:
        to_masts = leaning(canvas.shape[1::-1], MAST_METRES, self._altitude) @ self.to_canvas
        radius = 0.17 * self.px_per_metre
        for arm in ARMS:
            heads = transform(to_masts, arm.in_town(signal_heads(arm)))
            for lane, xy in enumerate((heads * 2**SUBPIXEL_BITS).astype(int).tolist()):
                colour = GREEN if green == arm.phase + (lane == 0) else RED
                cv2.circle(canvas, xy, int(radius * 2**SUBPIXEL_BITS), colour, -1, cv2.LINE_AA, SUBPIXEL_BITS)

    def _truth(
        self, vehicles: list[tuple[Model, Array, float]], ids: Array, moving: Array, pose: Array
    ) -> tuple[Vehicles, Array]:
        rows = [(*xy, model.length, model.width, math.degrees(heading)) for model, xy, heading in vehicles]
        x, y, length, width, degrees = np.reshape(rows, (-1, 5)).T
        # A heading is measured from +x, and a box's angle from up.
        sizes = long_side_first(length * self.px_per_metre, width * self.px_per_metre, degrees + 90)
        xy, sizes = transform(pose, np.c_[x, y]), transform_sizes(pose[:2, :2], sizes)
        side = math.ceil(2 * self.px_per_metre)
        seen = [
            cv2.getRectSubPix(self._scenery.visible, (side, side), each).mean()
            for each in zip(x, y, strict=True)
        ]
        hidden = 1 - np.array(seen)
        truth = Vehicles(
            xy, moving, ids, sizes[:, 0], hidden > DOUBTFUL_OCCLUSION, sizes, np.ones(len(xy), bool)
        )
        is_kept = Window(0, 0, self.plan.width, self.plan.height).contains(xy) & (
            hidden < UNLABELLED_OCCLUSION
        )
        return truth[is_kept], np.array([model.kind.label for model, *_ in vehicles])[is_kept]


def _similarity(radians: float, zoom: float) -> Array:
    return rotation(radians) @ np.diag([zoom, zoom, 1])
