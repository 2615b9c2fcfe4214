"""The camera: how it moves, and what it does to the picture."""

import math

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import scaling, translation
from wamitrack.simulation.sprites import blob
from wamitrack.simulation.world import SUPERSAMPLING, World

# Footage that has detail is no softer than this, in the pixels of the frames that it is shrunk to.
SOFTEST_DETAIL_PX = 0.55


class Camera:
    """Films the canvas with drift, blur, shimmer, changing gain, seams, noise and compression."""

    def __init__(self, world: World) -> None:
        self.world = world
        hardship = world.plan.hardship
        self.phases = world.rng.uniform(0, math.tau, 4)
        self.rates = world.rng.uniform(0.15, 0.5, 4) / max(world.plan.fps / 2, 1)
        self.blur_px = world.uniform(0.12, 0.5) + hardship * world.uniform(0, 0.97) ** 2.3
        self.focus_jitter = hardship * world.uniform(0, 0.6) ** 2
        self.sharpening = world.uniform(0.3, 1) if world.chance(0.2) else 0
        self.noise = world.log_uniform(0.0015, 0.005 + 0.01 * hardship)
        self.coarse_noise = world.chance(0.3)
        self.exposure = world.log_uniform(0.45, 1.25)
        self.haze = world.uniform(0, 0.15)
        self.gain_jitter = hardship * world.uniform(0, 0.1)
        self.jpeg_quality = int(world.uniform(95 - 55 * hardship, 96)) if world.chance(0.3) else None
        self.seam = world.random_direction() if world.chance(0.25 * hardship) else None
        self.cloud = world.noise(world.uniform(40, 150)) if world.chance(0.12 * hardship) else None
        self.cloud_brightness = world.uniform(0, 1)
        self.wind = world.random_direction() * world.uniform(2, 25)
        specks = world.poisson_count(3 * hardship) if world.chance(0.35) else 0
        self.dust = [
            (blob(size, size, 0), world.random_point(), world.uniform(0.82, 0.97))
            for size in world.rng.uniform(7, 22, specks)
        ]
        self.dust_drift = world.random_direction() * world.uniform(6, 70)
        self.shimmer_px = hardship * world.uniform(0.1, 0.7) if world.chance(0.4) else 0
        self.shimmer_grain_px = world.log_uniform(3, 14)

    def pose(self, index: int) -> Array:
        """Return the homography from the canvas to a frame."""
        world, plan = self.world, self.world.plan
        x, y, turn, zoom = np.sin(self.phases + self.rates * index)
        # Turning and zooming each move a corner by at most a quarter of the drift.
        slack = plan.drift_px / 2 / math.hypot(plan.width, plan.height)
        # A hash of the index, so that any frame's jitter is known without the others'.
        shake = np.modf(np.sin(self.phases[:2] + index) * 1e4)[0] * min(plan.drift_px, 0.5)
        middle = (world.width - 1) / 2, (world.height - 1) / 2
        rotation = cv2.getRotationMatrix2D(middle, math.degrees(turn * slack), 1 + zoom * slack)
        turned = np.vstack([rotation, [0, 0, 1]])
        shift = np.array([x, y]) * plan.drift_px + shake - world.margin_px
        return np.asarray(translation(*shift) @ scaling(1 / SUPERSAMPLING) @ turned)

    def draw_dust_and_cloud(self, canvas: Array, index: int, cover: Array) -> None:
        """Paint dust on the sensor, and any cloud or its shadow; add the cloud's opacity to `cover`."""
        # Dust is fixed in a mosaic's cameras, and so sweeps over the ground as they turn.
        for speck, xy, light in self.dust:
            speck.shade(canvas, (xy + self.dust_drift * index) % canvas.shape[::-1], 0, light)
        if self.cloud is not None:
            drift = translation(*self.wind * index)[:2]
            cloud = cv2.warpAffine(self.cloud, drift, canvas.shape[::-1], borderMode=cv2.BORDER_REFLECT)
            opacity = np.clip(cloud - 0.3, 0, 1)
            canvas += (self.cloud_brightness - canvas) * opacity
            cover += opacity

    def film(self, canvas: Array, index: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Return a frame in 8-bit grey, and the gain that it was exposed with."""
        plan = self.world.plan
        blur = self.blur_px + self.focus_jitter * np.abs(rng.standard_normal(2))
        view = self._view(canvas, index, blur)
        image = cv2.resize(view, (plan.width, plan.height), interpolation=cv2.INTER_AREA)
        if self.shimmer_px:
            image = self._shimmering(image, rng)
        if self.seam is not None:
            image = _with_seam(image, self.seam, rng)
        gain = self.exposure * math.exp(self.gain_jitter * rng.standard_normal())
        return self._digitise((image + self.haze) * gain, rng), gain

    def film_detail(self, canvas: Array, index: int, gain: float, rng: np.random.Generator) -> Array:
        """Return the same frame at the canvas's resolution, which is twice the camera's."""
        view = self._view(canvas, index, np.full(2, min(self.blur_px, SOFTEST_DETAIL_PX)))
        return self._digitise((view + self.haze) * gain, rng)

    def _view(self, canvas: Array, index: int, blur_px: Array) -> Array:
        size = self.world.plan.width * SUPERSAMPLING, self.world.plan.height * SUPERSAMPLING
        to_view = scaling(SUPERSAMPLING) @ self.pose(index)
        view = cv2.warpPerspective(canvas, to_view, size, borderMode=cv2.BORDER_REPLICATE)
        return cv2.GaussianBlur(view, (0, 0), blur_px[0] * SUPERSAMPLING, sigmaY=blur_px[1] * SUPERSAMPLING)

    def _shimmering(self, image: Array, rng: np.random.Generator) -> Array:
        """Hot air and a mosaic's resampling make edges wobble and flicker, more in some places."""
        height, width = image.shape
        coarse = (int(side / self.shimmer_grain_px) + 2 for side in (height, width))
        field: Array = rng.standard_normal((*coarse, 3), np.float32)
        left, right = rng.permutation([0.15, 1])
        field *= np.linspace(left, right, field.shape[1], dtype=np.float32)[:, None]
        field = cv2.resize(
            field * np.float32(self.shimmer_px), (width, height), interpolation=cv2.INTER_CUBIC
        )
        x = field[..., 0] + np.arange(width, dtype=np.float32)
        y = field[..., 1] + np.arange(height, dtype=np.float32)[:, None]
        image = cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(image + (image - cv2.blur(image, (5, 5))) * field[..., 2] * 0.7)

    def _digitise(self, image: Array, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal(image.shape, np.float32)
        if self.coarse_noise:
            noise = cv2.GaussianBlur(noise, (0, 0), 0.7) * 1.8
        image = image + noise * (self.noise * self.exposure)
        if self.sharpening:
            image += self.sharpening * (image - cv2.GaussianBlur(image, (0, 0), 1))
        digital = np.clip(image * 255 + 0.5, 1, 255).astype(np.uint8)
        if self.jpeg_quality is None:
            return digital
        _, jpeg = cv2.imencode(".jpg", digital, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def _with_seam(image: Array, normal: Array, rng: np.random.Generator) -> Array:
    """Give one side of a line to another camera of the mosaic: another gain and focus, and a small shift."""
    height, width = image.shape
    x, y = rng.random(2) * (width, height)
    beyond = (np.arange(width) - x) * normal[0] + (np.arange(height)[:, None] - y) * normal[1] > 0
    shift = translation(*rng.normal(0, 0.5, 2))[:2]
    other = cv2.warpAffine(image, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
    other += np.float32(rng.uniform(-0.8, 0.8)) * (other - cv2.blur(other, (3, 3)))
    return np.where(beyond, other * np.float32(rng.uniform(0.75, 1.3)), image)
