"""What vehicles look like to the Siamese tracker's encoder, to settle close calls and hold stopped ones."""

from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.following.follower import Follower
from wamitrack.geometry.boxes import around
from wamitrack.geometry.pixels import Window, transform
from wamitrack.preprocessing.shots import Shot

# The cosine at which a pair is as likely one vehicle as two, and the log odds for each unit above it.
EVEN_COSINE, SHARPNESS, MOST_LOG_ODDS = 0.5, 6.0, 2.5
MEMORY_RATE = 0.5
# A waiting vehicle's place is compared with how it looked when the wait began.
THERE_COSINE, GONE_COSINE = 0.8, 0.3


class Appearance:
    """What is remembered of each vehicle."""

    def __init__(self, model: str | Path | None = None) -> None:
        self.matcher = Follower.load(model).matcher
        self.forget()

    def forget(self) -> None:
        self.driving: dict[float, Array] = {}
        self.waiting: dict[float, Array] = {}


class FrameLooks:
    """One frame, with its detections, as association asks about it."""

    def __init__(self, memory: Appearance, shot: Shot, xy: Array, to_ground: Array, metres: float) -> None:
        self.memory, self.frame, self.metres = memory, shot.frame, metres
        self._from_ground = np.linalg.inv(to_ground @ shot.to_own)
        self._described = self._describe(transform(np.linalg.inv(shot.to_own), xy))

    def log_odds(self, ids: Array, detections: Array) -> Array:
        if not len(ids):
            return np.empty(0)
        remembered = np.stack([self.memory.driving[vehicle] for vehicle in ids.tolist()])
        cosines = (remembered * self._described[detections]).sum(axis=1)
        return np.asarray((SHARPNESS * (cosines - EVEN_COSINE)).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS))

    def remember(self, ids: Array, detections: Array, alive: Array) -> None:
        memory = self.memory
        for vehicle, seen in zip(ids.tolist(), self._described[detections], strict=True):
            memory.driving[vehicle] = _unit(seen + (1 / MEMORY_RATE - 1) * memory.driving.get(vehicle, seen))
            memory.waiting.pop(vehicle, None)
        for table in (memory.driving, memory.waiting):
            for vehicle in table.keys() - set(alive.tolist()):
                del table[vehicle]

    def still_there(self, ids: Array, places: Array) -> Array:
        xy = transform(self._from_ground, places / self.metres)
        cosines = np.array(
            [
                seen @ self.memory.waiting.setdefault(vehicle, seen)
                for vehicle, seen in zip(ids.tolist(), self._describe(xy), strict=True)
            ]
        )
        return np.asarray((cosines > THERE_COSINE).astype(int) - (cosines < GONE_COSINE))

    def _describe(self, xy: Array) -> Array:
        """Return a unit vector for each place: how the middle of its embedding differs from the rim."""
        if not len(xy):
            return np.empty((0, 0))
        frame, matcher = self.frame, self.memory.matcher
        length = CAR_LENGTH_METRES / self.metres * frame.scale
        reach, described = int(2 * length) + 2, []
        for x, y in xy.tolist():
            left, top = (
                int(np.clip(at - reach, 0, side - 2)) for at, side in zip((x, y), frame.size, strict=True)
            )
            pixels = Window(left, top, 2 * reach, 2 * reach).cut(frame.pixels).astype(np.float32)
            picture = cv2.convertScaleAbs(((pixels - frame.centre) / frame.spread * 200 + 110).clip(0))
            box = around(np.array([x - left, y - top]) + 0.5, np.full(2, 1.3 * length))
            cells = matcher.embed(picture, [box])[0]
            rim = len(cells[0]) // 3
            middle = cells[:, rim:-rim, rim:-rim]
            described.append(_unit((middle - cells.mean(axis=(1, 2), keepdims=True)).ravel()))
        return np.stack(described)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-9))
