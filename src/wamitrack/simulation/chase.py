"""A simulated drone video: one car to follow, among distractors, under a wandering camera."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.store import FrameStore
from wamitrack.geometry.boxes import around
from wamitrack.geometry.pixels import Window
from wamitrack.simulation.ground import coloured_ground
from wamitrack.simulation.solids import Car, Rendering, Viewpoint

# Width and height.
FRAME_SIZE_PX = np.array([480, 320])
# How far the view wanders from its middle.
CAMERA_REACH_PX = 60
# Cars besides the target, so that a tracker has to tell them apart.
DISTRACTORS = 4
# Frames a second: half of video's usual rate, so that a short chase covers some ground.
FPS = 15.0


class Chase(FrameStore):
    """Frames that are a pure function of the seed."""

    def __init__(self, seed: int | Sequence[int], frames: int = 90) -> None:
        rng = np.random.default_rng(seed)
        super().__init__([], FPS)
        self.frames = frames
        self.ground = coloured_ground(rng, *(FRAME_SIZE_PX + 2 * CAMERA_REACH_PX))
        target = Car.sample(rng)
        self.cars = [target, *(target.distractor(rng) for _ in range(DISTRACTORS))]
        self.phases = rng.uniform(0, math.tau, (len(self.cars) + 1, 2))
        self.rates = rng.uniform(0.015, 0.04, self.phases.shape)
        self.elevation = rng.uniform(0.5, 1.2)

    def __len__(self) -> int:
        return self.frames

    def read(self, index: int, window: Window | None = None) -> Array:
        left, top = self._camera(index) + CAMERA_REACH_PX
        image = cv2.getRectSubPix(
            self.ground, FRAME_SIZE_PX.tolist(), (left + FRAME_SIZE_PX[0] / 2, top + FRAME_SIZE_PX[1] / 2)
        )
        looks, boxes = zip(*(self._place(car, index) for car in range(len(self.cars))), strict=True)
        # A car whose box ends lower in the frame is nearer, and hides the others.
        for car in np.argsort([box[1] + box[3] for box in boxes], kind="stable"):
            looks[car].paste(image, boxes[car])
        noise = np.random.default_rng(index).integers(0, 5, image.shape, np.uint8)
        image = cv2.add(cv2.GaussianBlur(image, (3, 3), 0.6), noise)
        return window.cut(image) if window else image

    def boxes(self) -> Array:
        return np.array([self._place(0, index)[1] for index in range(self.frames)])

    def _camera(self, index: int) -> Array:
        return np.asarray(np.sin(self.phases[-1] + 2 * self.rates[-1] * index) * (CAMERA_REACH_PX - 2))

    def _place(self, number: int, index: int) -> tuple[Rendering, Array]:
        angle = self.phases[number] + self.rates[number] * index
        reach = FRAME_SIZE_PX / 2 - CAMERA_REACH_PX - 25
        xy = np.sin(angle) * reach
        across, down = np.cos(angle) * self.rates[number] * reach
        heading = math.atan2(down / math.sin(self.elevation), across)
        rendering = self.cars[number].render(Viewpoint(heading, self.elevation))
        nearness = 0.55 + 0.15 * xy[1] / reach[1]
        return rendering, around(xy + FRAME_SIZE_PX / 2 - self._camera(index), rendering.box[2:] * nearness)
