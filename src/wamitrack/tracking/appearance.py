"""What vehicles look like to the Siamese tracker's encoder, to settle close calls and hold stopped ones."""

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import FramePose
from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.following.matching import Matcher
from wamitrack.geometry.boxes import around
from wamitrack.geometry.pixels import Window, transform
from wamitrack.io.journal import State
from wamitrack.preprocessing.shots import Shot

# The cosine at which a pair is as likely one vehicle as two.
EVEN_COSINE = 0.5
# The log odds for each unit of cosine above it.
LOG_ODDS_PER_COSINE = 6.0
# Looks settle close calls, and never outweigh where a vehicle can be.
MOST_LOG_ODDS = 2.5
# The share of a vehicle's remembered embedding that each new view replaces.
MEMORY_RATE = 0.5
# A waiting vehicle's place is compared with how it looked when the wait began. Above this, it is still there.
THERE_COSINE = 0.8
# Under this, it has gone.
GONE_COSINE = 0.3
# Finer frames are shrunk to this many metres per pixel, at which the cosines above were set.
APPEARANCE_GSD = 0.8
# The encoder takes 8-bit pictures. A frame's median becomes this grey level.
MEDIAN_LEVEL = 110
# And its 1st to 99th percentile span this many.
CONTRAST_LEVELS = 200
# The side of the box that is embedded, in car lengths: it holds a car at any heading.
BOX_CAR_LENGTHS = 1.3


class AppearanceMemory:
    """The embedding of each vehicle in one stream."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.driving: dict[float, Array] = {}
        self.waiting: dict[float, Array] = {}

    def state(self) -> State:
        state: State = {}
        for name, table in (("driving", self.driving), ("waiting", self.waiting)):
            state |= {f"{name}_ids": np.array(list(table)), name: np.array(list(table.values()))}
        return state

    def restore(self, state: State) -> None:
        self.driving, self.waiting = (
            dict(zip(state[f"{name}_ids"].tolist(), state[name], strict=True))
            for name in ("driving", "waiting")
        )


class FrameAppearance:
    """One frame, with its detections, as association asks about it."""

    def __init__(self, memory: AppearanceMemory, shot: Shot, pose: FramePose, resolution: Resolution) -> None:
        self.memory = memory
        self.frame = shot.frame
        self.gsd = resolution.gsd
        self._from_plane = np.linalg.inv(pose.to_plane @ shot.to_own)
        self._from_own = np.linalg.inv(shot.to_own)
        self._described = np.empty((0, 0))

    def describe(self, xy: Array) -> None:
        self._described = self._embed(transform(self._from_own, xy))

    def log_odds(self, ids: Array, detections: Array) -> Array:
        if not len(ids):
            return np.empty(0)
        remembered = np.stack([self.memory.driving[vehicle] for vehicle in ids.tolist()])
        cosines = (remembered * self._described[detections]).sum(axis=1)
        return np.asarray((LOG_ODDS_PER_COSINE * (cosines - EVEN_COSINE)).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS))

    def remember(self, ids: Array, detections: Array, alive: Array) -> None:
        memory = self.memory
        for vehicle, seen in zip(ids.tolist(), self._described[detections], strict=True):
            memory.driving[vehicle] = _unit(seen + (1 / MEMORY_RATE - 1) * memory.driving.get(vehicle, seen))
            memory.waiting.pop(vehicle, None)
        for table in (memory.driving, memory.waiting):
            for vehicle in table.keys() - set(alive.tolist()):
                del table[vehicle]

    def still_there(self, ids: Array, places: Array) -> Array:
        xy = transform(self._from_plane, places / self.gsd)
        cosines = np.array(
            [
                seen @ self.memory.waiting.setdefault(vehicle, seen)
                for vehicle, seen in zip(ids.tolist(), self._embed(xy), strict=True)
            ]
        )
        return np.asarray((cosines > THERE_COSINE).astype(int) - (cosines < GONE_COSINE))

    def _embed(self, xy: Array) -> Array:
        """Return a unit vector for each place: how the middle of its embedding differs from the rim."""
        if not len(xy):
            return np.empty((0, 0))
        frame, matcher = self.frame, self.memory.matcher
        length = CAR_LENGTH_METRES / self.gsd * frame.scale
        reach, described = int(2 * length) + 2, []
        for x, y in xy.tolist():
            left, top = (
                int(np.clip(at - reach, 0, side - 2)) for at, side in zip((x, y), frame.size, strict=True)
            )
            pixels = Window(left, top, 2 * reach, 2 * reach).cut(frame.pixels).astype(np.float32)
            levels = (pixels - frame.centre) / frame.spread * CONTRAST_LEVELS + MEDIAN_LEVEL
            picture = cv2.convertScaleAbs(levels.clip(0))
            box = around(np.array([x - left, y - top]) + 0.5, np.full(2, BOX_CAR_LENGTHS * length))
            cells = matcher.embed(picture, [box])[0]
            rim = len(cells[0]) // 3
            middle = cells[:, rim:-rim, rim:-rim]
            described.append(_unit((middle - cells.mean(axis=(1, 2), keepdims=True)).ravel()))
        return np.stack(described)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-9))
