"""The map of key frames: when to leave one, which to take up again, and how they are linked."""

from collections.abc import Iterator

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import transform
from wamitrack.preprocessing.ground.alignment import FEWEST_INLIERS, PatchAlignment
from wamitrack.preprocessing.ground.camera import CAMERA_SIZE, LOG_SCALE, POSITION, spans
from wamitrack.preprocessing.ground.flight_log import FlightLog
from wamitrack.preprocessing.ground.key_frames import KeyFrame, KeyFrameStore, motion_between
from wamitrack.preprocessing.ground.odometry import RegisteredFrame
from wamitrack.preprocessing.ground.overlap import lands_within, overlap, spread_over
from wamitrack.preprocessing.ground.pose_graph import new_link, summary_points
from wamitrack.preprocessing.ground.pyramid import Pyramid

# A key frame is left when it shares less of the view than this.
LEAST_OVERLAP = 0.65
# Or when parallax, traffic or the light have left it less than this share of the most support that it had.
LEAST_KEPT_SUPPORT = 0.5
# An earlier key frame is taken up again if it does this much better on both counts, so that it lasts a while.
RETURN_MARGIN = 1.15
# With this overlap it can still close a loop.
LEAST_LOOP_OVERLAP = 0.45
# And with this share of its support.
LEAST_LOOP_SUPPORT = 0.35
# In frames. Over a shorter way than this, the guess at an earlier key frame's place is good to a few pixels.
SAFE_TRAVEL = 2.0
# No more earlier key frames than this are tried at a time.
MOST_TRIED = 3
# A segment may be only a passing cloud, so its first few key frames each look for the segment before.
SEARCHING_KEYS = 8
# Nearer the horizon, the middle of the frame has no scale to speak of.
STEEPEST_TILT_DEGREES = 83
# No flight climbs or zooms by this factor. Beyond it, numbers lose their precision.
WIDEST_SCALE_CHANGE = 1e4
# No registration is trusted beyond this many working pixels.
LEAST_NOISE_PX = 0.03


class KeyFrameMap:
    def __init__(self, frame_size: tuple[int, int]) -> None:
        self.log = FlightLog(frame_size)
        self.store = KeyFrameStore()

    def begin_segment(self, number: int, picture: Pyramid) -> RegisteredFrame:
        log, shown_as = self.log, 1
        if len(log.segments):
            # A lone frame that nothing followed uses up no number.
            shown_as = log.segments[-1]["number"] + (log.segments[-1]["frames"] > 1)
        segment = log.segments.append(first_key=len(log.keys), number=shown_as)
        return self._new_key(number, picture, segment, np.zeros(CAMERA_SIZE), support=0)

    def record(self, row: int, frame: RegisteredFrame) -> None:
        """Fill in a frame's record."""
        log, found = self.log, frame.alignment
        record = log.frames[row]
        key = log.keys[frame.key]
        segment = log.segment_of(frame.key)
        record["key"], record["to_key"], record["noise"] = frame.key, self._to_key(frame), self._noise(frame)
        key["frames"] += 1
        segment["frames"] += 1
        segment["last_key"] = frame.key
        if len(found.inliers) and found.support > key["support"]:
            key["support"] = found.support
            key["points"] = transform(log.from_pixels, summary_points(found.inliers))

    def pose(self, frame: RegisteredFrame) -> Array:
        """Return the best homography to the plane that is known so far, in frame widths."""
        return np.asarray(self.log.to_plane(frame.key) @ self._to_key(frame))

    def holds(self, frame: RegisteredFrame, margin: float = 1) -> bool:
        """Whether a frame's key frame is good enough to go on with."""
        found = frame.alignment
        most_support = self.log.keys[frame.key]["support"]
        return bool(
            found.support > margin * LEAST_KEPT_SUPPORT * most_support
            and overlap(found.to_key, frame.picture.bounds, frame.key_frame.picture.bounds)
            >= margin * LEAST_OVERLAP
        )

    def is_measurable(self, frame: RegisteredFrame) -> bool:
        """False for a view that would spoil its segment's plane: the horizon, or an absurd scale."""
        to_plane = self.pose(frame)
        if not to_plane[2, 2] > 0:
            return False
        across, along = spans(to_plane)
        is_below_horizon = across > along * np.cos(np.radians(STEEPEST_TILT_DEGREES))
        return bool(is_below_horizon and 1 / WIDEST_SCALE_CHANGE < across < WIDEST_SCALE_CHANGE)

    def hand_over(self, frame: RegisteredFrame) -> RegisteredFrame:
        """Go on with an earlier key frame that is in view again, or else make this frame one."""
        log, in_view = self.log, []
        log.handovers.append(row=len(log.frames) - 1, key=frame.key, to_key=self._to_key(frame))
        for other in self._in_view(frame):
            if self.holds(other, RETURN_MARGIN):
                log.add_link(self._link(frame, other))
                return other
            in_view.append(other)
        segment = log.keys[frame.key]["segment"]
        camera = log.guess_camera(frame.key, self._to_key(frame))
        new = self._new_key(frame.number, frame.picture, segment, camera, frame.alignment.support)
        log.keys[new.key]["birth"] = len(log.links)
        for other in (frame, *in_view):
            log.add_link(self._link(other, new))
        log.settle(new.key, frame.key)
        return new

    def relocalise(self, number: int, picture: Pyramid, lost_key: int) -> RegisteredFrame | None:
        """Look for a frame where footage most often comes back to: other segments' ends, or its own start."""
        segment = self.log.keys[lost_key]["segment"]
        start = int(self.log.segments[segment]["first_key"])
        return self._find(number, picture, [*self._other_ends(segment), start])

    def in_segment_before(self, frame: RegisteredFrame) -> RegisteredFrame | None:
        """Look for a frame of a young segment in the views that were lost before it began."""
        log, segment = self.log, self.log.keys[frame.key]["segment"]
        if not segment or (log.keys["segment"] == segment).sum() > SEARCHING_KEYS:
            return None
        return self._find(frame.number, frame.picture, self._other_ends(segment))

    def _other_ends(self, segment: int) -> list[int]:
        """Return the key frames at which the latest other segments were left."""
        return list(np.delete(self.log.segments["last_key"], segment)[::-1][: MOST_TRIED - 1].tolist())

    def _find(self, number: int, picture: Pyramid, keys: list[int]) -> RegisteredFrame | None:
        for key in (key for key in keys if key in self.store.pictures):
            key_frame, support = self.store[key], self.log.keys[key]["support"]
            guess = motion_between(picture, key_frame.picture)
            found = None if guess is None else key_frame.align(picture, guess, LEAST_KEPT_SUPPORT * support)
            if found and key_frame.is_surely_in(picture, found, support):
                frame = RegisteredFrame(number, picture, key, key_frame, found)
                if self.is_measurable(frame):
                    return frame
        return None

    def _in_view(self, frame: RegisteredFrame) -> Iterator[RegisteredFrame]:
        """Register a frame to the earlier key frames that it should overlap, the most promising first."""
        log = self.log
        present = self.log.keys[frame.key]
        kept = np.array(list(self.store.pictures))
        kept = kept[(log.keys["segment"][kept] == present["segment"]) & (kept != frame.key)]
        guesses = np.linalg.inv(log.to_plane(kept)) @ self.pose(frame)
        shared = overlap(guesses, transform(log.from_pixels, frame.picture.bounds), log.keys["bounds"][kept])
        # Of those that could be gone on with, the oldest has gathered the least error.
        order = np.argsort(-np.minimum(shared, RETURN_MARGIN * LEAST_OVERLAP), kind="stable")
        for index in order[shared[order] > LEAST_LOOP_OVERLAP][:MOST_TRIED]:
            key = int(kept[index])
            key_frame, support = self.store[key], log.keys[key]["support"]
            is_near = abs(present["travel"] - log.keys[key]["travel"]) < SAFE_TRAVEL
            register = key_frame.align if is_near else key_frame.search
            guess = log.to_pixels @ guesses[index] @ log.from_pixels
            found = register(frame.picture, guess, LEAST_KEPT_SUPPORT * support)
            if found and found.support > LEAST_LOOP_SUPPORT * support:
                yield RegisteredFrame(frame.number, frame.picture, key, key_frame, found)

    def _link(self, first: RegisteredFrame, second: RegisteredFrame) -> Array:
        """Return the link between two key frames that the same frame is registered to."""
        log, inliers = self.log, first.alignment.inliers
        to_second = second.alignment.to_key @ np.linalg.inv(first.alignment.to_key)
        shared = lands_within(to_second, inliers, second.key_frame.picture.bounds)
        points = summary_points(inliers[shared] if shared.sum() >= FEWEST_INLIERS else inliers)
        return new_link(
            first.key,
            second.key,
            transform(log.from_pixels, points),
            log.from_pixels @ to_second @ log.to_pixels,
            np.hypot(self._noise(first), self._noise(second)),
        )

    def _new_key(
        self, number: int, picture: Pyramid, segment: int, camera: Array, support: float
    ) -> RegisteredFrame:
        """`support` is what the next frame is expected to find."""
        log, bounds = self.log, transform(self.log.from_pixels, picture.bounds)
        key = log.keys.append(
            segment=segment,
            birth=-1,
            camera=camera,
            bounds=bounds,
            points=summary_points(spread_over(bounds)),
            travel=log.segments[segment]["travel"],
        )
        self.store.add(key, picture, self._distances)
        itself = PatchAlignment(np.eye(3), np.empty((0, 2)), support, 0)
        return RegisteredFrame(number, picture, key, KeyFrame(picture), itself)

    def _distances(self, keys: Array) -> Array:
        """Return how far apart each pair of key frames' views are, in frames."""
        cameras = self.log.keys["camera"][keys]
        segments = self.log.keys["segment"][keys]
        places, scales = cameras[:, POSITION], cameras[:, LOG_SCALE]
        apart = np.linalg.norm(places[:, None] - places, axis=-1) / np.exp(scales)
        return np.where(segments[:, None] == segments, apart + np.abs(scales[:, None] - scales), np.inf)

    def _to_key(self, frame: RegisteredFrame) -> Array:
        to_key = self.log.from_pixels @ frame.alignment.to_key @ self.log.to_pixels
        return np.asarray(to_key / np.cbrt(np.linalg.det(to_key)))

    def _noise(self, frame: RegisteredFrame) -> float:
        if frame.picture is frame.key_frame.picture:
            return 0.0
        noise_px = max(frame.alignment.noise_px, LEAST_NOISE_PX * frame.picture.pixel_size)
        return noise_px / max(self.log.frame_size)
