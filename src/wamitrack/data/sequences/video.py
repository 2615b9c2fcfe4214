"""Footage stored as a video file."""

import bisect
import copy
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.store import FrameStore
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.geometry.pixels import Window
from wamitrack.limits import MOST_FRAMES

# A container's stated length may be this much more than its packets', with nothing missing.
LENGTH_SLACK_FRAMES, LENGTH_SLACK_SECONDS = 2, 0.1


class Video(FrameStore):
    """Frames by their position in display order. Reading in order decodes each frame once."""

    def __init__(self, path: Path) -> None:
        try:
            with av.open(str(path.absolute())) as container:
                if not container.streams.video:
                    raise InputError(f"{path}: holds no video")
                stream = container.streams.video[0]
                rate = stream.average_rate or stream.guessed_rate
                super().__init__([path], float(rate) if rate else None)
                packets, self._tick = self._survey(container), float(stream.time_base or 0)
                timed = all(pts is not None for pts, _, _ in packets) and container.format.name != "avi"
        except av.FFmpegError as error:
            raise InputError(f"{path}: not a readable video ({error.strerror})") from error
        # A captured stream may start between keyframes, with frames that cannot be decoded.
        packets = list(itertools.dropwhile(lambda packet: not packet[1], packets)) or packets
        packets = [packet for packet in packets if not timed or (packet[0] or 0) >= (packets[0][0] or 0)]
        self._count = sum(not discarded for _, _, discarded in packets)
        # Without trustworthy timestamps, frames are counted from the start of the file.
        self._times = sorted(pts or 0 for pts, _, discarded in packets if not discarded) if timed else []
        self._keyframes = sorted(pts or 0 for pts, is_key, _ in packets if is_key) if timed else []
        # A variable rate's header gives the nominal one, which the frames need not keep to.
        span = self.seconds(self._count - 1)
        if span and abs(span * (self.fps or 0) - (self._count - 1)) > LENGTH_SLACK_FRAMES:
            self.fps = (self._count - 1) / span
        self._frames: Iterator[tuple[int, av.VideoFrame]] | None = None
        self._next, self._process = 0, os.getpid()
        self._size: tuple[int, int] | None = None

    def _survey(self, container: av.container.InputContainer) -> list[tuple[int | None, bool, bool]]:
        """Return each packet's time, and whether it is a keyframe or discarded. Refuse a file cut short."""
        stream, kind = container.streams.video[0], container.format.name
        packets, end, last_slot = list[tuple[int | None, bool, bool]](), 0.0, 0
        for packet in container.demux():
            if packet.size and packet.stream is stream:
                packets.append((packet.pts, packet.is_keyframe, packet.is_discard))
                last_slot = packet.dts or 0
                if len(packets) > MOST_FRAMES:
                    return packets
            if "matroska" in kind and packet.pts is not None and packet.time_base:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        slack = LENGTH_SLACK_SECONDS + LENGTH_SLACK_FRAMES / (self.fps or 1)
        if (
            ("mp4" in kind and len(packets) < stream.frames)
            # AVI counts dropped frames too.
            or (kind == "avi" and last_slot + LENGTH_SLACK_FRAMES < stream.frames - 1)
            or ("matroska" in kind and end + slack < (container.duration or 0) / av.time_base)
        ):
            raise InputError(f"{self.files[0]}: is cut short after {len(packets)} frames")
        return packets

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_frames": None}

    def seconds(self, index: int) -> float | None:
        return (self._times[index] - self._times[0]) * self._tick if self._times else None

    def size(self, index: int) -> tuple[int, int]:
        # A decoder of its own, since another thread may be reading ahead.
        self._size = self._size or FrameStore.size(copy.copy(self), 0)
        return self._size

    def read(self, index: int, window: Window | None) -> Array:
        try:
            frame = self._decode(index)
        except av.FFmpegError as error:
            self._frames = None
            raise UnreadableFrameError(f"{self.name(index)}: cannot be decoded ({error.strerror})") from error
        deep, grey = frame.format.components[0].bits > 8, frame.format.name.startswith("gray")
        image = frame.to_ndarray(format="gray16le" if deep else "gray" if grey else "bgr24")
        image = np.rot90(image, frame.rotation // 90)
        return np.ascontiguousarray(window.cut(image) if window else image)

    def _decode(self, index: int) -> av.VideoFrame:
        keyframe = self._keyframe_before(index)
        # A forked loader worker must not share its parent's position in the file.
        usable = self._process == os.getpid() and self._next <= index
        if self._frames is None or not usable or keyframe > self._keyframe_before(self._next):
            self._frames, self._process = self._decode_from(keyframe), os.getpid()
        for position, frame in self._frames:
            if position == index and not frame.is_corrupt:
                self._next = index + 1
                return frame
            if position >= index:
                break
        self._frames = None
        raise UnreadableFrameError(
            f"{self.name(index)}: cannot be decoded (the file is damaged or cut short)"
        )

    def _keyframe_before(self, index: int) -> int:
        return max(bisect.bisect_right(self._keyframes, self._times[index]) - 1, 0) if self._times else 0

    def _decode_from(self, keyframe: int) -> Iterator[tuple[int, av.VideoFrame]]:
        with av.open(str(self.files[0].absolute())) as container:
            stream = container.streams.video[0]
            # Some containers seek by decoding time and land late, so start one keyframe early.
            if keyframe > 1:
                container.seek(self._keyframes[keyframe - 1], stream=stream)
            for count, frame in enumerate(container.decode(stream)):
                if not self._times:
                    yield count, frame
                elif (frame.pts or 0) >= self._times[0]:
                    yield bisect.bisect_left(self._times, frame.pts or 0), frame
