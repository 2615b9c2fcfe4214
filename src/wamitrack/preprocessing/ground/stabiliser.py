"""`Stabiliser`: shots in, poses out."""

from collections.abc import Mapping

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import register
from wamitrack.preprocessing.shots import Shot


class Stabiliser:
    def __init__(self, resolution: Resolution, frame_size: tuple[int, int] | None = None) -> None:
        self.resolution, self.frame_size = resolution, frame_size
        self._last: Shot | None = None
        self._frames: list[int] = []
        self._to_plane: list[Array] = []

    def add(self, shot: Shot) -> FramePose:
        self.frame_size = self.frame_size or (shot.searched.width, shot.searched.height)
        to_plane = self._to_plane[-1] if self._to_plane else np.eye(3)
        if self._last and (motion := register(shot.frame, self._last.frame)):
            to_plane = to_plane @ self._last.to_own @ motion.homography @ np.linalg.inv(shot.to_own)
        self._last = shot
        self._frames.append(shot.number)
        self._to_plane.append(to_plane)
        return FramePose(shot.number, 1, to_plane)

    def finish(self) -> Ground:
        every = np.ones(len(self._frames), bool)
        frames, to_plane = np.array(self._frames, int), np.reshape(self._to_plane, (-1, 3, 3))
        return Ground(
            self.resolution,
            self.frame_size,
            frames,
            every.astype(int),
            to_plane,
            every,
            every,
            np.eye(3)[None],
        )

    def state(self) -> dict[str, Array]:
        if self._last is None:
            return {}
        return {
            "frames": np.array(self._frames),
            "to_plane": np.array(self._to_plane),
            "pixels": self._last.frame.pixels,
            "scale": np.array(self._last.frame.scale),
            "origin": np.array(self._last.origin),
            "frame_size": np.array(self.frame_size),
        }

    def restore(self, state: Mapping[str, Array]) -> None:
        if "frames" in state:
            self._frames, self._to_plane = state["frames"].tolist(), list(state["to_plane"])
            frame = Frame(state["pixels"])
            frame.scale = float(state["scale"])
            self._last = Shot(self._frames[-1], frame, tuple(state["origin"].tolist()))
            self.frame_size = tuple(state["frame_size"].tolist())
