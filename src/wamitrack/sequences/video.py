"""Footage stored as a video file."""

import bisect
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry import Window


class Video:
    """Frames by their position in display order. Reading in order decodes each frame once."""

    def __init__(self, path: Path) -> None:
        self.files = [path]
        try:
            with av.open(str(path)) as container:
                if not container.streams.video:
                    raise InputError(f"{path}: holds no video")
                stream = container.streams.video[0]
                rate, promised = stream.average_rate or stream.guessed_rate, stream.frames
                packets = [
                    (packet.pts, packet.is_keyframe, packet.is_discard)
                    for packet in container.demux(stream)
                    if packet.size
                ]
                # AVI counts dropped frames too, so only MP4's count is a promise.
                if len(packets) < promised and "mp4" in container.format.name:
                    raise InputError(
                        f"{path}: is cut short ({len(packets)} of its {promised} frames are there)"
                    )
                timed = all(pts is not None for pts, _, _ in packets) and container.format.name != "avi"
        except av.FFmpegError as error:
            raise InputError(f"{path}: not a readable video ({error.strerror})") from error
        self.fps = float(rate) if rate else None
        # A captured stream may start between keyframes, with frames that cannot be decoded.
        packets = list(itertools.dropwhile(lambda packet: not packet[1], packets)) or packets
        packets = [packet for packet in packets if not timed or (packet[0] or 0) >= (packets[0][0] or 0)]
        self._count = sum(not discarded for _, _, discarded in packets)
        # Without trustworthy timestamps, frames are counted from the start of the file.
        self._times = sorted(pts or 0 for pts, _, discarded in packets if not discarded) if timed else []
        self._keyframes = sorted(pts or 0 for pts, is_key, _ in packets if is_key) if timed else []
        self._frames: Iterator[tuple[int, av.VideoFrame]] | None = None
        self._next, self._process = 0, os.getpid()

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_frames": None}

    def name(self, index: int) -> str:
        return f"{self.files[0]}, frame {index + 1}"

    def read(self, index: int, window: Window | None) -> Array:
        try:
            frame = self._decode(index)
        except av.FFmpegError as error:
            self._frames = None
            raise InputError(f"{self.name(index)}: cannot be decoded ({error.strerror})") from error
        deep = frame.format.components[0].bits > 8
        image = frame.to_ndarray(format="gray16le" if deep else "bgr24")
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
        raise InputError(f"{self.name(index)}: cannot be decoded (the file is damaged or cut short)")

    def _keyframe_before(self, index: int) -> int:
        return max(bisect.bisect_right(self._keyframes, self._times[index]) - 1, 0) if self._times else 0

    def _decode_from(self, keyframe: int) -> Iterator[tuple[int, av.VideoFrame]]:
        with av.open(str(self.files[0])) as container:
            stream = container.streams.video[0]
            # Some containers seek by decoding time and land late, so start one keyframe early.
            if keyframe > 1:
                container.seek(self._keyframes[keyframe - 1], stream=stream)
            for count, frame in enumerate(container.decode(stream)):
                if not self._times:
                    yield count, frame
                elif (frame.pts or 0) >= self._times[0]:
                    yield bisect.bisect_left(self._times, frame.pts or 0), frame
