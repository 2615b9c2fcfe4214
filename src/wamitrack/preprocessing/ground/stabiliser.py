"""`Stabiliser`: shots in, poses out."""

from collections.abc import Mapping

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.errors import InputError
from wamitrack.preprocessing.ground.alignment import PatchAlignment
from wamitrack.preprocessing.ground.final_poses import final_ground
from wamitrack.preprocessing.ground.flight_log import TABLES, UNPLACED, GrowingTable
from wamitrack.preprocessing.ground.key_frame_map import KeyFrameMap
from wamitrack.preprocessing.ground.key_frames import motion_between
from wamitrack.preprocessing.ground.live_plane import LivePlane
from wamitrack.preprocessing.ground.odometry import Odometry, RegisteredFrame
from wamitrack.preprocessing.ground.pyramid import Pyramid
from wamitrack.preprocessing.shots import Shot


class Stabiliser:
    """Finds each frame's pose: at once with `add`, and better with `finish`, which knows the whole flight."""

    def __init__(self, resolution: Resolution, frame_size: tuple[int, int] | None = None) -> None:
        """Give the whole frame's width and height if shots show an area: its middle is on the lens's axis."""
        self.resolution = resolution
        self.frame_size = frame_size
        self._map = KeyFrameMap(frame_size or (1, 1))
        self._plane = LivePlane()
        self._odometry: Odometry | None = None
        # The frame just before, if it showed something and could not be placed. It may begin a new segment.
        self._stray: Pyramid | None = None

    def add(self, shot: Shot) -> FramePose:
        """Return the next shot's live pose. Its plane's unit is a pixel at the first frame's middle."""
        is_placed = self.register(shot)
        if is_placed and self._odometry:
            last = self._odometry.last
            before = self._map.pose(last)
            if self._map.log.look_for_tilt(last.key):
                self._plane.absorb(before, self._map.pose(last))
        return self._live_pose(shot.number, is_placed)

    def register(self, shot: Shot) -> bool:
        """Take the next shot for `finish` alone, which is quicker. Return whether it could be placed."""
        if self.frame_size is None:
            searched = shot.searched
            self.frame_size = searched.left + searched.width, searched.top + searched.height
            self._map = KeyFrameMap(self.frame_size)
        frames = self._map.log.frames
        if len(frames) and shot.number <= frames[-1]["number"]:
            raise InputError(f"frame {shot.number} was added after frame {frames[-1]['number']}")
        picture = Pyramid.of(shot)
        frames.append(number=shot.number, key=UNPLACED, to_key=np.eye(3))
        is_blank = picture.is_blank
        is_placed = not is_blank and self._place(shot.number, picture)
        self._stray = None if is_blank or is_placed else picture
        return is_placed

    def finish(self) -> Ground:
        """Return the final pose of every frame so far. More shots may still be added."""
        return final_ground(self._map.log, self.resolution)

    def state(self) -> dict[str, Array]:
        """Return plain arrays, from which `restore` goes on to the very same poses."""
        log, store = self._map.log, self._map.store
        state = {name: getattr(log, name)[:].copy() for name in TABLES}
        state |= {"frame_size": np.array(log.frame_size), "kept": np.array(list(store.pictures), int)}
        pictures = {f"key_{key}": picture for key, picture in store.pictures.items()}
        if self._stray:
            pictures["stray"] = self._stray.pixels, self._stray.to_own
        if odometry := self._odometry:
            last, plane = odometry.last, self._plane
            pictures["last"] = last.picture.pixels, last.picture.to_own
            state["homographies"] = np.array([last.alignment.to_key, odometry.step, plane.shift, plane.bend])
            state["counts"] = np.array([last.number, last.key, odometry.step_frames])
            state["support"] = np.array(last.alignment.support)
        for name, (pixels, to_own) in pictures.items():
            state |= {f"{name}_pixels": pixels, f"{name}_to_own": to_own}
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a `state`. This stabiliser must be new, and made with the same arguments."""

        def picture(name: str) -> tuple[Array, Array]:
            return state[f"{name}_pixels"], state[f"{name}_to_own"]

        if not len(state["frames"]):
            return
        width, height = state["frame_size"].tolist()
        self.frame_size = (width, height)
        self._map = KeyFrameMap((width, height))
        for name in TABLES:
            setattr(self._map.log, name, GrowingTable(state[name]))
        self._map.store.pictures = {key: picture(f"key_{key}") for key in state["kept"].tolist()}
        self._stray = Pyramid(*picture("stray")) if "stray_pixels" in state else None
        if "last_pixels" in state:
            to_key, step, shift, bend = state["homographies"]
            number, key, step_frames = state["counts"].tolist()
            alignment = PatchAlignment(to_key, np.empty((0, 2)), float(state["support"]), 0)
            last = RegisteredFrame(number, Pyramid(*picture("last")), key, self._map.store[key], alignment)
            self._odometry = Odometry(last, step, step_frames)
            self._plane = LivePlane(shift, bend)

    def _place(self, number: int, picture: Pyramid) -> bool:
        """Register the newest frame and record it, if that can be done."""
        row = len(self._map.log.frames) - 1
        if self._odometry is None:
            self._map.record(row, self._jump_to(self._map.begin_segment(number, picture)).last)
            return True
        frame = self._odometry.follow(number, picture) or self._recover(
            number, picture, self._odometry.last.key
        )
        if frame is None:
            return False
        self._plane.ease((number - self._odometry.last.number) / self.resolution.fps)
        if not self._map.is_measurable(frame):
            frame = self._jump_to(self._map.begin_segment(number, picture)).last
        elif not self._map.holds(frame):
            frame = self._change_key_frame(frame)
        self._odometry.last = frame
        self._map.record(row, frame)
        return True

    def _change_key_frame(self, frame: RegisteredFrame) -> RegisteredFrame:
        if regained := self._map.in_segment_before(frame):
            frame = self._jump_to(regained).last
            if self._map.holds(frame):
                return frame
        before, frame = self._map.pose(frame), self._map.hand_over(frame)
        self._plane.absorb(before, self._map.pose(frame))
        return frame

    def _recover(self, number: int, picture: Pyramid, lost_key: int) -> RegisteredFrame | None:
        """Find a frame that does not follow from the last in an earlier view, or in a new segment."""
        if self._stray and motion_between(picture, self._stray) is None:
            return None  # it may be noise, which is not worth searching for
        if frame := self._map.relocalise(number, picture, lost_key):
            return self._jump_to(frame).last
        if self._stray is None:
            return None
        frames = self._map.log.frames
        first = self._map.begin_segment(int(frames[-2]["number"]), self._stray)
        self._map.record(len(frames) - 2, first)
        return self._jump_to(first).follow(number, picture)

    def _jump_to(self, frame: RegisteredFrame) -> Odometry:
        """Go on from a frame that does not follow from the last."""
        segments = self._map.log.keys["segment"]
        if self._odometry and segments[self._odometry.last.key] != segments[frame.key]:
            self._plane = LivePlane()
        self._odometry = Odometry(frame)
        return self._odometry

    def _live_pose(self, number: int, registered: bool) -> FramePose:
        if self._odometry is None:
            return FramePose(number, registered=False)
        log, last = self._map.log, self._odometry.last
        segment, best = log.segment_of(last.key), self._map.pose(last)
        live = self._plane.pose(best)
        to_first = np.linalg.inv(log.to_plane(segment["first_key"])) @ best @ np.linalg.inv(live)
        to_plane, plane_to_ground = log.to_pixels @ np.array([live, to_first]) @ log.from_pixels
        return FramePose(number, int(segment["number"]), to_plane, plane_to_ground, registered)
