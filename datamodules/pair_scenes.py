"""Three views of one target, and what hides it or looks like it: recorded, photographed or put together."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.boxes import around, centres, iou
from wamitrack.preprocessing.crops import CropSpec
from wamitrack.simulation.solids import Car, Rendering, Shape, Solid, Viewpoint

from .chips import Chip, ChipSource
from .pair_photos import PhotoObject, filled

# The places of a sample's three crops: the target's first view, a recent one, and the search field.
FIRST = 0
RECENT = 1
SEARCH = 2
# How far a box may be from the truth when a crop is cut around it: the spread of its centre, in
# target sizes, and of the logarithm of its size. The first box is given, and the others predicted.
# A search field's centre is in shares of its reach.
BOX_JITTER = {FIRST: (0.01, 0.02), RECENT: (0.04, 0.07), SEARCH: (0.2, 0.11)}
# In target sizes. Nearer than this to a search field's edge, too little of a target shows.
EDGE_MARGIN = 0.4
# The share of samples whose memory is of a box that has drifted. If it is seldom wrong, the network
# copies it, and in use its own errors add up.
DRIFTED_SHARE = 0.85
# The share whose first box was drawn badly.
MISDRAWN_SHARE = 0.3
# People draw boxes a little loose, each in their own way, and want them kept so. This is the mean
# logarithm of a drawn side over the object's own, and the same for a vehicle from above.
USUAL_MARGIN = 0.06
VEHICLE_MARGIN = 0.15
# A box is misdrawn from this logarithm of its sides over the right ones: less could be a margin.
LEAST_SIZE_ERROR = 0.2
# The recent view is mostly from within this time of the search field.
RECENT_SECONDS = 0.7
# And the first view mostly from within this time.
NEARBY_SECONDS = 5.0


@dataclass(frozen=True)
class TargetCrop:
    """A crop, and the target's box in it."""

    crop: Array
    box: Array


class PairScenes:
    """Makes the first, a recent and the current view of a target. Each call draws from `rng`."""

    def __init__(self, spec: CropSpec, rng: np.random.Generator) -> None:
        self.spec = spec
        self.rng = rng
        self.roles = (FIRST, RECENT) if spec.templates_only else (FIRST, RECENT, SEARCH)
        self.margin = rng.normal(0, (0.025, 0.025, 0.045, 0.045))
        self.margin[2:] += rng.normal(0, 0.06)
        # A tracker that has drifted remembers the wrong box, and searches with it too. The network
        # must learn to pull back to the target then, and not to copy its memory.
        self.first_error = _box_error(rng, LEAST_SIZE_ERROR) if rng.random() < MISDRAWN_SHARE else np.zeros(4)
        self.drift = self.first_error * rng.uniform(0, 1.1)
        if rng.random() < DRIFTED_SHARE:
            self.drift += _box_error(rng) * (0.3 if self.first_error.any() else rng.uniform(0.3, 1.3))

    def recorded(self, source: ChipSource, indices: Array) -> list[TargetCrop]:
        """Views from among the given frames, in each of which the target has a box."""
        rng, target = self.rng, source.target
        self.margin /= 2  # its labels have their own
        now = rng.choice(indices)
        seconds = np.abs(indices - now) / target.fps

        def within(span: float) -> int:
            nearest = seconds[seconds > 0].min() if len(indices) > 1 else 0
            return int(rng.choice(indices[(seconds >= nearest) & (seconds <= max(span, nearest))]))

        first = within(NEARBY_SECONDS if rng.random() < 0.6 else math.inf)
        recent = within(RECENT_SECONDS if rng.random() < 0.6 else NEARBY_SECONDS)
        chips = [source.chip(index) for index in (first, recent, now)[: len(self.roles)]]
        views = [self.view(chip, role) for chip, role in zip(chips, self.roles, strict=True)]
        if not self.spec.templates_only and rng.random() < 0.2:
            twin = cut_out(views[FIRST].crop[:, ::-1, rng.permutation(3)], self.spec.target_px)
            darkened = cv2.multiply(twin.image, (*[rng.uniform(0.4, 0.8)] * 3, 1))
            self.paste_beside(views[SEARCH], Rendering(darkened, twin.box))
        return views

    def photographed(self, thing: PhotoObject, ground: Callable[[], Array]) -> list[TargetCrop]:
        """One picture, turned and bent anew for each view; an outlined object also changes its ground."""
        rng, image = self.rng, thing.picture()
        self.margin[2:] += VEHICLE_MARGIN if thing.from_above else USUAL_MARGIN
        now = _turn(rng.uniform(0, math.tau) if thing.turns_freely else rng.normal(0, 0.08))
        if thing.from_above and rng.random() < 0.5:
            now = now[::-1]
        change = rng.choice([0.05, 0.25, 1.5 if thing.turns_freely else 0.3])
        mirror = -1 if rng.random() < 0.15 else 1
        warps = [_turn(rng.normal(0, change)) * (mirror, 1), _turn(rng.normal(0, 0.2 * change)), np.eye(2)]
        views, moves = [], bool(thing.outline) and rng.random() < 0.6
        for role in self.roles:
            warp = (np.eye(2) + rng.normal(0, 0.05, (2, 2))) @ warps[role] @ now
            points = thing.hull @ warp.T
            low, high = points.min(axis=0), points.max(axis=0)
            view = self.view(Chip(image, np.concatenate([low, high - low]), warp), role)
            if role != SEARCH:
                if moves:
                    zoom = view.box[2:] / (high - low)
                    outline = [(part @ warp.T - low) * zoom + view.box[:2] for part in thing.outline]
                    self._change_ground(view, outline, ground())
                view = self._bent(view)
            views.append(view)
        return views

    def pasted(self, scenery: list[Array]) -> list[TargetCrop]:
        """A simulated target among its look-alikes, over ground that moves under it."""
        rng = self.rng
        is_car = rng.random() < 0.7
        self.margin[2:] += USUAL_MARGIN
        solid: Solid = (
            Car.sample(rng) if is_car else Shape.sample(rng, self._patch(scenery[1], rng.integers(20, 90, 2)))
        )
        now = Viewpoint(rng.uniform(0, math.tau), 0).turned(0, rng.uniform(0, 1) ** 1.5 * 1.6)
        change = rng.choice([0.1, 0.4, 1.5], p=[0.4, 0.35, 0.25]) * (1 if is_car else 0.3)
        poses = [now.turned(*rng.normal(0, (change, 0.15))), now.turned(*rng.normal(0, (0.12, 0.03))), now]
        crowd = [
            solid.distractor(rng).render(now.turned(*rng.normal(0, (0.3, 0.02))))
            for _ in range(rng.choice([0, 1, 1, 2]))
        ]
        size = math.exp(rng.uniform(math.log(14), math.log(70)))
        # A target that comes nearer grows while its ground does not, so the ground must not set its size.
        approach = rng.choice([0.05, 0.3], p=[0.3, 0.7])
        ground_at, views = rng.random(2), []
        for role in self.roles:
            rendering = solid.render(poses[role])
            began_elsewhere = role == FIRST and rng.random() < 0.5
            ground = scenery[1] if began_elsewhere else scenery[0]
            extent = rendering.box[2:] * size / np.sqrt(rendering.box[2:].prod())
            extent *= math.exp(rng.normal(0, approach))
            slip = rng.normal(0, size * rng.choice([0.05, 0.6]), 2)
            centre = (0.2 + 0.6 * ground_at) * ground.shape[1::-1] + slip
            view = self.view(Chip(ground, around(centre, extent)), role)
            distractors = crowd * int(rng.integers(1, 3)) if role == SEARCH else crowd[: rng.integers(2)]
            for other in distractors:
                self.paste_beside(view, other, scale=other.box[2:] / rendering.box[2:], may_touch=True)
            rendering.paste(view.crop, view.box)
            views.append(view)
        return views

    def landmark(self, scenery: Array) -> list[TargetCrop]:
        """The busiest of a few places in a picture, as a target that stands still."""
        rng = self.rng
        self.first_error = np.zeros(4)  # only the first box says what such a target is
        size = np.exp(rng.uniform(math.log(14), math.log(60)) + rng.normal(0, 0.3, 2))
        places = [around(rng.uniform(0.2, 0.8, 2) * scenery.shape[1::-1], size) for _ in range(5)]
        box = max(places, key=lambda place: float(cv2.meanStdDev(self.spec.cut(scenery, place, 33))[1].sum()))
        turns = [
            cv2.getRotationMatrix2D((centres(box) - 0.5).tolist(), rng.normal(0, 4), 1) for _ in self.roles
        ]
        turned = [
            cv2.warpAffine(scenery, turn, scenery.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
            for turn in turns
        ]
        return [self.view(Chip(image, box), role) for image, role in zip(turned, self.roles, strict=True)]

    def view(self, chip: Chip, role: int) -> TargetCrop:
        rng, (shift, stretch) = self.rng, BOX_JITTER[role]
        spec, error = self.spec, self.margin + (self.first_error if role == FIRST else self.drift)
        reach = (spec.search - 1) / 2 / spec.target_px - EDGE_MARGIN
        if not spec.stretch:
            reach = 0.9 * (spec.search - spec.template) / 2 / spec.target_px
        noise = rng.normal(size=5)
        offset, log_change = shift * noise[:2], stretch * (noise[2] + 0.6 * noise[3:])
        if role == SEARCH:
            offset = reach * (rng.uniform(-1, 1, 2) if rng.random() < 0.35 else offset)
        size = chip.box[2:] * np.exp(log_change + error[2:])
        zoom = spec.zoom(around(np.zeros(2), size))
        offset = (offset * spec.target_px + error[:2] * chip.box[2:] * zoom).clip(
            -reach * spec.target_px, reach * spec.target_px
        )
        guess = around(centres(chip.box) + offset / zoom, size)
        side = spec.search if role == SEARCH else spec.template
        crop = spec.cut(chip.image, guess, side, chip.warp)
        return TargetCrop(crop, around(side / 2 - offset, chip.box[2:] * zoom))

    def as_drawn(self, view: TargetCrop) -> TargetCrop:
        """Give a view's box the margin that the first box was drawn with."""
        size = view.box[2:]
        box = around(centres(view.box) + self.margin[:2] * size, size * np.exp(self.margin[2:]))
        return TargetCrop(view.crop, box)

    def paste_neighbour(self, views: list[TargetCrop], rendering: Rendering) -> None:
        """Let another object pass close by the target, or a little in front of it."""
        rng, shape = self.rng, rendering.box[2:] / np.sqrt(rendering.box[2:].prod())
        size, bearing = shape * rng.uniform(0.6, 1.4), rng.uniform(0, math.tau)
        for view in views:
            bearing += rng.normal(0, 0.4)
            way = np.array([math.cos(bearing), math.sin(bearing)])
            offset = way / np.abs(way).max() * (1 + size) / 2 * rng.uniform(0.6, 1.1)
            rendering.paste(view.crop, around(centres(view.box) + offset * view.box[2:], size * view.box[2:]))

    def paste_beside(
        self, view: TargetCrop, rendering: Rendering, scale: Array | float = 1.0, may_touch: bool = False
    ) -> None:
        size = view.box[2:] * scale * self.rng.uniform(0.8, 1.2)
        for _ in range(4):
            box = around(centres(view.box) + self.rng.normal(0, 1.2, 2) * view.box[2:], size)
            if iou(box, view.box) <= (0.15 if may_touch else 0):
                rendering.paste(view.crop, box)
                return

    def end_frame(self, view: TargetCrop) -> None:
        """Let the frame end close to the target on some sides. A crop repeats the last pixels from there."""
        rng, side = self.rng, len(view.crop)
        gaps = np.where(rng.random((2, 2)) < 0.5, rng.uniform(0, 0.4, (2, 2)) * view.box[2:], side)
        left, top = (view.box[:2] - gaps[0]).clip(0, side // 2).astype(int)
        right, bottom = (view.box[:2] + view.box[2:] + gaps[1]).clip(side // 2 + 1, side).astype(int)
        inside = view.crop[top:bottom, left:right]
        view.crop[:] = cv2.copyMakeBorder(
            inside, top, side - bottom, left, side - right, cv2.BORDER_REPLICATE
        )

    def hide_part(self, view: TargetCrop, scenery: Array) -> None:
        """Cover up to about half of the target, or some ground near it, or draw a pole across it."""
        rng = self.rng
        if rng.random() < 0.3:
            self._draw_branches(view, scenery)
            return
        is_pole = rng.random() >= 0.7
        shape = rng.permutation([rng.uniform(0.05, 0.3), 4]) if is_pole else rng.uniform(0.4, 1.5, 2)
        size = view.box[2:] * shape
        box = around(centres(view.box) + rng.normal(0, 0.9, 2) * view.box[2:], size)
        shared = iou(box, view.box)
        hidden_share = shared / (1 + shared) * (1 + size.prod() / view.box[2:].prod())
        if hidden_share < 0.55:
            self._occluder(view, scenery).paste(view.crop, box)

    def hide_all(self, view: TargetCrop, scenery: Array) -> None:
        size = view.box[2:] * np.minimum(1 + self.rng.exponential(0.3) + self.rng.uniform(0, 0.1, 2), 2.5)
        centre = centres(view.box) + self.rng.uniform(-0.5, 0.5, 2) * (size - view.box[2:])
        self._occluder(view, scenery).paste(view.crop, around(centre, size))

    def elsewhere(self, scenery: Array, like: TargetCrop) -> TargetCrop:
        """Return a search field of ground alone."""
        size = np.exp(self.rng.uniform(math.log(12), math.log(60)) + self.rng.normal(0, 0.3, 2))
        box = around(self.rng.uniform(0, 1, 2) * scenery.shape[1::-1], size)
        return TargetCrop(self.spec.cut(scenery, box, self.spec.search), like.box)

    def _change_ground(self, view: TargetCrop, outline: list[Array], scenery: Array) -> None:
        side = len(view.crop)
        opacity = cv2.blur(filled(outline, (side, side)), (2, 2)) * np.float32(1 / 255)
        ground = cv2.resize(self._patch(scenery, self.rng.integers(40, 140, 2)), (side, side))
        view.crop[:] = cv2.blendLinear(view.crop, ground, opacity, 1 - opacity)

    def _bent(self, view: TargetCrop) -> TargetCrop:
        """Bend a crop smoothly, as a change of pose would. Its box stays about right."""
        side = len(view.crop)
        shifts = self.rng.normal(0, self.rng.uniform(0, 0.06) * self.spec.target_px, (6, 6, 2))
        # OpenCV 5.1's own relative maps give stripes.
        places = cv2.resize(shifts.astype(np.float32), (side, side)) + _pixel_grid(side)
        bent = cv2.remap(view.crop, places, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return TargetCrop(bent, view.box)

    def _draw_branches(self, view: TargetCrop, scenery: Array) -> None:
        """Veil a crop with twigs or wires, or with the dappled shadow of leaves."""
        rng, side = self.rng, len(view.crop)
        veil = np.zeros((side, side), np.uint8)
        if rng.random() < 0.5:
            starts = rng.uniform(0, side, (rng.integers(10, side), 1, 2))
            cv2.polylines(
                veil, list((starts + rng.normal(0, 18, (len(starts), 3, 2))).astype(np.int32)), False, 255
            )
        else:
            coarse = rng.random(rng.integers(3, 16, 2), np.float32)
            veil[cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC) > 0.6] = 255
        opacity = cv2.blur(veil, (2, 2)) * np.float32(rng.uniform(0.3, 0.7) / 255)
        cover = (
            cv2.resize(self._patch(scenery, np.array([60, 60])), (side, side)) // rng.choice([1, 6]).item()
        )
        view.crop[:] = cv2.blendLinear(cover, view.crop, opacity, 1 - opacity)

    def _occluder(self, view: TargetCrop, scenery: Array) -> Rendering:
        patch = self._patch(scenery, np.exp(self.rng.uniform(2.5, 4.3, 2)).astype(int))
        return Rendering(
            cv2.cvtColor(patch, cv2.COLOR_BGR2BGRA),
            np.array([0.5, 0.5, patch.shape[1] - 1, patch.shape[0] - 1]),
        )

    def _patch(self, image: Array, size: Array) -> Array:
        top, left = self.rng.integers(np.maximum(image.shape[:2] - size, 0) + 1)
        return image[top : top + size[0], left : left + size[1]]


def _box_error(rng: np.random.Generator, least: float = 0) -> Array:
    """Return a wrong box's offset, in target sizes, and the logarithms of its sides over the true ones."""
    kind = rng.random()
    if kind < 0.55:  # too large or too small all round
        growth = rng.choice([rng.uniform(-0.56, -least), rng.uniform(least, 0.45)])
        return np.concatenate([rng.normal(0, 0.05, 2), growth + rng.normal(0, 0.06, 2)])
    if kind < 0.7:
        return rng.normal(0, (0.12, 0.12, 0.2, 0.2))
    # On one end of the target, or swollen over what lies at one side of it.
    error, axis = rng.normal(0, 0.04, 4), rng.integers(2)
    growth = rng.choice([-1, 1]) * rng.uniform(least, 0.62)
    error[axis] += rng.choice([-0.5, 0.5]) * math.expm1(growth)
    error[2 + axis] += growth
    return error


@functools.cache
def _pixel_grid(side: int) -> Array:
    return np.dstack([*np.indices((side, side), np.float32)[::-1]])


def _turn(radians: float) -> Array:
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin], [sin, cos]])


def cut_out(template: Array, target_px: float) -> Rendering:
    """Return the middle of a template with a soft edge."""
    side = len(template)
    opacity = _soft_disc(side, target_px)
    image = cv2.multiply(
        cv2.cvtColor(np.ascontiguousarray(template), cv2.COLOR_BGR2BGRA), opacity, dtype=cv2.CV_8U
    )
    return Rendering(image, around(np.full(2, side / 2), np.full(2, target_px)))


@functools.cache
def _soft_disc(side: int, diameter: float) -> Array:
    radius = np.hypot(*np.indices((side, side)) - (side - 1) / 2) / diameter
    return np.clip((0.68 - radius) * 6, 0, 1).astype(np.float32)[..., None].repeat(4, axis=-1)
