"""Footage stored as a video file."""

import copy
import os
from contextlib import closing
from pathlib import Path
from typing import Any

import av
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.store import FrameStore
from wamitrack.data.sequences.video_clock import frame_times
from wamitrack.data.sequences.video_decoder import VideoDecoder
from wamitrack.data.sequences.video_index import MISSING, VideoIndex
from wamitrack.data.sequences.video_packets import Packets
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.geometry.pixels import Window

# Pixel formats whose first plane is 8-bit brightness.
LUMA_FIRST_FORMATS = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p", "nv12")


class Video(FrameStore):
    """Frames by their position in display order. Reading in order decodes each frame once."""

    def __init__(self, path: Path) -> None:
        self._index = VideoIndex.of(Packets.read(path))
        super().__init__([path], self._index.fps)
        self._decoder: VideoDecoder | None = None
        self._is_threaded = False
        self._process = os.getpid()
        self._first_size: list[tuple[int, int]] = []  # once known; copies share it, so one decodes for all
        self._times: Array | None = None

    def __len__(self) -> int:
        return len(self._index.ordinals)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_decoder": None, "_is_threaded": False}

    def read(self, index: int, window: Window | None) -> Array:
        frame = self._whole(index)
        is_deep = frame.format.components[0].bits > 8
        is_grey = frame.format.name.startswith("gray")
        if is_deep:
            image = frame.to_ndarray(format="gray16le" if is_grey else "bgr48le")
        else:
            image = frame.to_ndarray(format="gray" if is_grey else "bgr24")
        image = np.rot90(image, frame.rotation // 90)
        # A copy, if no conversion has made one: the decoder still predicts from the frame's own memory.
        return np.array(window.cut(image) if window else image, order="C", copy=is_grey or None)

    def read_luma(self, index: int, window: Window | None) -> Array:
        """The usual formats hold it as a plane of its own, which needs no conversion and no copy."""
        frame = self._whole(index)
        if frame.format.name not in LUMA_FIRST_FORMATS:
            return self.read(index, window)
        plane = frame.planes[0]
        rows = np.ndarray(
            (frame.height, frame.width), np.uint8, memoryview(plane), strides=(plane.line_size, 1)
        )
        image = np.rot90(rows, frame.rotation // 90)
        return window.cut(image) if window else image

    def size(self, index: int) -> tuple[int, int]:
        """Return that of the first readable frame."""
        if not self._first_size:
            with self._aside() as video:
                frame = next(filter(None, map(video._decode, range(len(self)))), None)
            if frame is None:
                raise InputError(f"{self.files[0]}: none of its frames can be decoded")
            self._first_size[:] = [_shown_size(frame)]
        return self._first_size[0]

    def seconds(self, index: int) -> float | None:
        if self._index.intervals is None or not self.fps:
            return None
        if self._times is None:
            is_stream = self._index.packets.is_stream
            with self._aside() as video:
                self._times = frame_times(self._index.intervals, self.fps, is_stream, video._grey)
        return round(float(self._times[index]), 9)  # without what summing has added

    def use_threads(self) -> None:
        self._is_threaded = True

    def close(self) -> None:
        if self._decoder:
            self._decoder.close()
        self._decoder = None

    def _aside(self) -> "closing[Video]":
        """Return the same video with a decoder of its own, since another thread may be reading ahead."""
        return closing(copy.copy(self))

    def _whole(self, index: int) -> av.VideoFrame:
        frame = self._decode(index)
        if frame is None:
            is_missing = self._index.ordinals[index] == MISSING
            cause = "is missing (the file is damaged or cut short)" if is_missing else "is damaged"
            raise UnreadableFrameError(f"{self.name(index)}: {cause}")
        if index == 0:
            self._first_size[:] = [_shown_size(frame)]
        return frame

    def _decode(self, index: int) -> av.VideoFrame | None:
        # A forked loader worker must not share its parent's position in the file.
        if self._decoder is None or self._process != os.getpid():
            self._decoder = VideoDecoder(self._index, self._is_threaded)
            self._process = os.getpid()
        try:
            return self._decoder.frame(index)
        except av.FFmpegError as error:
            self._decoder = None
            raise InputError(f"{self.files[0]}: can no longer be opened ({error.strerror})") from error

    def _grey(self, index: int) -> Array | None:
        frame = self._decode(index)
        return frame.to_ndarray(format="gray") if frame else None


def _shown_size(frame: av.VideoFrame) -> tuple[int, int]:
    is_turned = frame.rotation // 90 % 2
    return (frame.height, frame.width) if is_turned else (frame.width, frame.height)
