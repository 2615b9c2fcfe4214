"""Each frame's place on the ground."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.sequences.georeference import from_azimuthal


@dataclass(frozen=True)
class FramePose:
    """Where one frame lies. The defaults are those of a still camera that looks straight down.

    The *plane* is the flat ground seen from above, in units of one `gsd`: lengths and speeds are measured
    there. The *ground* grid is the pixels of the segment's first frame, in which users give places.
    Each homography gives a third coordinate above 0 just where its result means something: a pixel above
    the horizon is not on the plane, and a place behind the first camera is not in its pixels.
    """

    frame: int
    segment: int = 1
    """A cut, or a loss of registration that is never regained, starts a new one, with a plane of its own.
    Footage that comes back to an earlier segment's view has that segment's number again."""
    to_plane: Array = field(default_factory=lambda: np.eye(3))
    """The homography from the frame's own pixels."""
    plane_to_ground: Array = field(default_factory=lambda: np.eye(3))
    registered: bool = True
    """False if the frame could not be placed: its pose is its neighbours', and its speeds are unknown."""
    on_map: bool = False
    """True if control points have placed its segment. The plane's x then points east, and its y south."""

    @property
    def to_ground(self) -> Array:
        return np.asarray(self.plane_to_ground @ self.to_plane)


@dataclass(frozen=True, eq=False)
class Ground:
    """The poses of a whole flight, with a row in each array for every frame that was read."""

    resolution: Resolution
    frame_size: tuple[int, int] | None
    """Width and height; None if there was no footage."""
    frames: Array
    """Their numbers, rising."""
    segments: Array
    """Counted from 1."""
    to_plane: Array
    """(frames, 3, 3)."""
    registered: Array
    at_reference_height: Array
    """True for the frames at the height that their segment held longest, whose middle has the `gsd`."""
    plane_to_ground: Array
    """(segments, 3, 3)."""
    seconds: Array | None = None
    """Each frame's time, if it is known."""
    origins: Array | None = None
    """With control points: the longitude and latitude of (0, 0) on each segment's plane, or NaN."""
    stationary: bool | None = None
    """Whether the tracks have rows for vehicles that stand, if that is known."""

    @staticmethod
    def still(resolution: Resolution, frame_size: tuple[int, int] | None = None) -> "Ground":
        """Return the ground of a camera that is taken to be still. It lists no frames, and has every pose."""
        numbers, flags = np.empty(0, np.int64), np.empty(0, bool)
        return Ground(
            resolution, frame_size, numbers, numbers, np.empty((0, 3, 3)), flags, flags, np.eye(3)[None]
        )

    @staticmethod
    def held(resolution: Resolution, numbers: range) -> "Ground":
        """As `still`, but it lists these frames, and so can be given another plane."""
        frames = np.array(numbers or [1])
        every, to_plane = np.ones(len(frames), bool), np.broadcast_to(np.eye(3), (len(frames), 3, 3))
        return Ground(
            resolution, None, frames, every.astype(np.int64), to_plane, every, every, np.eye(3)[None]
        )

    def replaned(self, changes: Array) -> "Ground":
        """Return it with each segment's plane taken through that segment's homography."""
        to_plane = changes[self.segments - 1] @ self.to_plane
        return replace(self, to_plane=to_plane, plane_to_ground=self.plane_to_ground @ np.linalg.inv(changes))

    @property
    def is_still(self) -> bool:
        return not len(self.frames)

    @property
    def segment_count(self) -> int:
        return len(self.plane_to_ground)

    def __iter__(self) -> Iterator[FramePose]:
        return (self.pose(frame) for frame in self.frames.tolist())

    def pose(self, frame: int) -> FramePose:
        """A frame that was not read has the pose of the one before it, and is not `registered`."""
        if self.is_still:
            return FramePose(frame)
        row = self._rows(np.array(frame))
        segment = int(self.segments[row])
        registered = bool(self.registered[row] and self.frames[row] == frame)
        to_ground = self.plane_to_ground[segment - 1]
        return FramePose(frame, segment, self.to_plane[row], to_ground, registered, self.is_on_map(segment))

    def is_on_map(self, segment: int) -> bool:
        return self.origins is not None and bool(np.isfinite(self.origins[segment - 1, 0]))

    def lonlat(self, frame: int, xy: Array) -> Array:
        """Return the WGS 84 longitude and latitude of (n, 2) pixels; NaN for any that is not on the map."""
        pose = self.pose(frame)
        if self.origins is None or not pose.on_map:
            return np.full((len(xy), 2), np.nan)
        east_south = _projected(pose.to_plane[None], xy) * self.resolution.gsd
        return from_azimuthal(east_south * (1, -1), self.origins[pose.segment - 1])

    def on_plane(self, frames: Array, xy: Array) -> Array:
        """Return where (n, 2) pixels, each of its own frame, lie on the plane; NaN above the horizon."""
        return xy if self.is_still else _projected(self.to_plane[self._rows(frames)], xy)

    def on_ground(self, frames: Array, xy: Array) -> Array:
        """Return the same in the first frame's pixels; NaN where those cannot express the place."""
        if self.is_still:
            return xy
        segments = self.segments[self._rows(frames)]
        return _projected(self.plane_to_ground[segments - 1], self.on_plane(frames, xy))

    def reference_frames(self, segment: int = 1) -> list[tuple[int, int]]:
        """Return the first and last frame of each stretch at the height that a segment held longest."""
        placed = self.frames[self.registered]
        held = (self.at_reference_height & (self.segments == segment))[self.registered]
        changes = np.flatnonzero(np.diff(held, prepend=False, append=False))
        return list(zip(placed[changes[::2]].tolist(), placed[changes[1::2] - 1].tolist(), strict=True))

    def _rows(self, frames: Array) -> Array:
        return np.maximum(np.searchsorted(self.frames, frames, side="right") - 1, 0)


def _projected(homographies: Array, xy: Array) -> Array:
    mapped = np.einsum("nij,nj->ni", homographies[:, :, :2], xy) + homographies[:, :, 2]
    return mapped[:, :2] / np.where(mapped[:, 2:] > 0, mapped[:, 2:], np.nan)
