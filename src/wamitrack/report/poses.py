"""Each shown frame's place on the ground that the results have.

It comes from the ground file; or else from the frame's own rows, if they fix it. Only the frames that
neither places are registered, a stretch at a time, and tied to the placed frames at its ends.
"""

from dataclasses import dataclass, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.counting.tracks_file import TracksFile
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.data.sequences import Sequence
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.ground import Stabiliser, ground_scale
from wamitrack.preprocessing.shots import Shot
from wamitrack.preprocessing.warping import UNIT_SQUARE
from wamitrack.report.row_poses import fit_to_rows, fix_a_frame

# The segment of frames that share no ground with the results. Nothing is counted in it.
NO_SEGMENT = 0
# A camera that moves the picture by no more pixels than this is still, as far as a line can tell.
STILL_PX = 2.0


@dataclass(frozen=True)
class _Picture:
    number: int
    image: Array
    origin: tuple[int, int]


class PoseFinder:
    """Takes the readable frames in order with `add`, and gives every frame's pose with `finish`."""

    def __init__(self, file: TracksFile, sequence: Sequence) -> None:
        self._file = file
        self._sequence = sequence
        self._ground_xy = None if file.ground else file.ground_xy
        self._segments = file.segment
        self._poses: dict[int, FramePose] = {}
        self._previous: _Picture | None = None
        self._stabiliser: Stabiliser | None = None
        self._side = 1
        self.registered: Ground | None = None
        """The footage's own ground, once finished, if the results have none and the camera moves."""

    def add(self, number: int, image: Array, origin: tuple[int, int]) -> None:
        picture = _Picture(number, image, origin)
        self._side = max(image.shape)
        known = self._known_pose(number)
        if not known and not self._stabiliser:
            self._stabiliser = Stabiliser(self._sequence.resolution, self._sequence.size(number))
            if self._previous:
                self._register(self._previous)
        if self._stabiliser:
            self._register(picture)
        if known:
            self._poses[number] = known
            self._end_stretch()
        self._previous = picture

    def finish(self) -> list[FramePose]:
        """An unreadable frame has the pose of the one before it, as far as its rows allow."""
        self._end_stretch()
        poses, last = [], self._poses[min(self._poses)]
        for number in self._sequence.numbers:
            neighbour = replace(last, frame=number, registered=False)
            last = self._poses.get(number) or self._on_rows(number, neighbour) or neighbour
            poses.append(last)
        return poses

    def _known_pose(self, number: int) -> FramePose | None:
        if ground := self._file.ground:
            at = np.searchsorted(ground.frames, number)
            return ground.pose(number) if ground.is_still or number in ground.frames[at : at + 1] else None
        xy, ground_xy, segment = self._rows(number)
        fitted = fit_to_rows(xy, ground_xy, self._side) if fix_a_frame(xy, self._side) else None
        return None if fitted is None else FramePose(number, segment, fitted)

    def _rows(self, number: int) -> tuple[Array, Array, int]:
        """Of a frame's rows that have ground positions, return x,y, those positions, and the segment."""
        if self._ground_xy is None:
            return np.empty((0, 2)), np.empty((0, 2)), NO_SEGMENT
        rows = self._file.table.rows_in(number)
        placed = rows.start + np.flatnonzero(np.isfinite(self._ground_xy[rows, 0]))
        segment = int(self._segments[placed[0]]) if len(placed) else NO_SEGMENT
        return self._file.table.xy[placed], self._ground_xy[placed], segment

    def _on_rows(self, number: int, expected: FramePose | None) -> FramePose | None:
        """Return the pose nearest to `expected` that puts a frame's rows on their ground positions."""
        xy, ground_xy, segment = self._rows(number)
        if not len(xy):
            return expected
        start = expected.to_plane if expected and expected.segment == segment else np.eye(3)
        fitted = fit_to_rows(xy, ground_xy, self._side, start)
        return expected if fitted is None else FramePose(number, segment, fitted)

    def _register(self, picture: _Picture) -> None:
        assert self._stabiliser is not None
        height, width = picture.image.shape[:2]
        with self._sequence.blamed(picture.number):
            frame = Frame(picture.image, ground_scale(self._sequence.resolution, (width, height)))
        self._stabiliser.register(Shot(picture.number, frame, picture.origin))

    def _end_stretch(self) -> None:
        if not self._stabiliser:
            return
        ground = self._stabiliser.finish()
        self._stabiliser = None
        stretch = list(ground)
        if not self._file.is_placed:
            self.registered = None if self._is_still(stretch) else ground
            self._poses |= {
                pose.frame: pose if self.registered else FramePose(pose.frame) for pose in stretch
            }
            return
        # Rows that leave a frame free place it alone only where no fixed frame is to be had, either way.
        for from_rows_alone in (False, True):
            self._tie(stretch, from_rows_alone)
            self._tie(stretch[::-1], from_rows_alone)
        for pose in stretch:
            self._poses.setdefault(pose.frame, replace(pose, segment=NO_SEGMENT, registered=False))

    def _is_still(self, stretch: list[FramePose]) -> bool:
        """Such footage is left as it is, so that the page counts just what `count` does."""
        corners = UNIT_SQUARE * self._side
        return all(
            pose.segment == 1 and np.abs(transform(pose.to_ground, corners) - corners).max() <= STILL_PX
            for pose in stretch
        )

    def _tie(self, stretch: list[FramePose], from_rows_alone: bool) -> None:
        """Carry each placed frame's pose on to the frames after it, by the motion that was registered."""
        ties: dict[int, FramePose] = {}  # for each registered segment: from its plane to that of the results
        for own in stretch:
            pose = self._poses.get(own.frame)
            if pose is None:
                tie = ties.get(own.segment)
                carried = tie and replace(tie, frame=own.frame, to_plane=tie.to_plane @ own.to_plane)
                pose = self._on_rows(own.frame, carried) if carried or from_rows_alone else None
            if pose:
                self._poses[own.frame] = pose
                to_plane = pose.to_plane @ np.linalg.inv(own.to_plane)
                ties[own.segment] = replace(pose, to_plane=to_plane, registered=False)
