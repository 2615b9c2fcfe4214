"""Decoding any frame of a video to the very pixels that reading in order gives."""

import bisect
import itertools
from collections import Counter
from collections.abc import Generator, Iterator

import av
import numpy as np
from av.codec.codec import Capabilities
from av.container import InputContainer

from wamitrack.data.sequences.video_index import MISSING, VideoIndex
from wamitrack.data.sequences.video_packets import Packet, demux

# Opening the file again, to seek, costs about as much as decoding so many frames.
SEEK_COST_FRAMES = 4
# After damage, frames may come out of order. One is given up once so many later ones have come.
MOST_EARLY_FRAMES = 8
# A seek goes back past so many damaged key frames, for a picture to conceal them with.
MOST_DAMAGED_KEYS = 3


class VideoDecoder:
    """One position in a video. Reading in order decodes each packet once, whether or not it is damaged."""

    def __init__(self, index: VideoIndex, threaded: bool = False) -> None:
        """A `threaded` one decodes several frames at once, until it meets damage."""
        self._index = index
        self._is_threaded = threaded
        self._rows = index.packets.rows
        is_present = index.ordinals != MISSING
        self._index_of = np.full(len(self._rows), MISSING)
        self._index_of[index.ordinals[is_present]] = np.flatnonzero(is_present)
        # A decoder need not notice that a packet is missing.
        is_beside = ~np.append(is_present[1:], True) | ~np.append(True, is_present[:-1])
        self._beside_missing = set(index.ordinals[is_beside].tolist())
        self._after_missing = np.sort(index.ordinals[1:][is_present[1:] & ~is_present[:-1]])
        self._latest_index = np.maximum.accumulate(self._index_of)
        # A key frame is known again after a seek by its position and size, so these must be its alone.
        keys = np.flatnonzero(self._rows["is_key"] & (self._rows["position"] >= 0))
        marks = self._rows[["position", "size"]][keys].tolist()
        uses = Counter(marks)
        self._key_by_mark = {
            mark: key for mark, key in zip(marks, keys.tolist(), strict=True) if uses[mark] == 1
        }
        self._keys = list(self._key_by_mark.values())

        self._frames: Generator[tuple[int, av.VideoFrame]] | None = None
        self._ready: dict[int, av.VideoFrame] = {}
        self._unreadable: set[int] = set()
        self._wanted = 0
        self._next_ordinal = 0
        self._sought_key = 0
        self._first_whole_key = 0
        self._last_damaged = MISSING

    def frame(self, index: int) -> av.VideoFrame | None:
        """Return None for a frame that is missing or damaged."""
        ordinal = self._index.ordinals[index]
        if ordinal == MISSING or self._rows["is_cut"][ordinal] or index in self._unreadable:
            return None
        key = self._key_before(index)
        is_far_ahead = key >= 0 and self._keys[key] > self._next_ordinal + SEEK_COST_FRAMES
        if self._frames is None or index < self._wanted or is_far_ahead:
            self._seek(key, index)
        self._advance(index)
        # How threads conceal damage depends on their timing. So from here on, one thread decodes.
        if self._is_threaded and (not self._whole(index) or self._last_damaged != MISSING):
            self._is_threaded = False
            self._seek(key, index)
        # Damage is concealed with whatever the decoder held before. So a damaged group of pictures is
        # decoded again, once, just as a seek into it would.
        if self._whole(index) and key != self._sought_key and self._is_damaged_since(key):
            self._seek(key, index)
        frame = self._whole(index)
        if frame is None:
            self._unreadable.add(index)
        return frame

    def close(self) -> None:
        """Let go of the file and the decoder's memory. A later `frame` opens it again."""
        if self._frames:
            self._frames.close()
        self._frames = None
        self._ready = {}

    def _key_before(self, index: int) -> int:
        """Return the place in `_keys` of the last key frame that is shown no later; -1 if there is none."""
        ordinal = self._index.ordinals[index]
        key = bisect.bisect_right(self._keys, ordinal) - 1
        # In an open group of pictures, the B-frames shown before its key frame need the group before.
        is_leading = key >= 0 and self._index_of[self._keys[key]] > index
        return key - is_leading if self._index.is_ordered else key - 1

    def _whole(self, index: int) -> av.VideoFrame | None:
        frame = self._ready.get(index)
        return None if frame is None or frame.is_corrupt else frame

    def _is_damaged_since(self, key: int) -> bool:
        return self._last_damaged >= (self._keys[key] if key > 0 else 0)

    def _seek(self, key: int, index: int) -> None:
        """Decode up to a frame from its key frame; or, if that does not come out whole, from further back."""
        self._sought_key = key
        back = 0
        while True:
            self.close()
            self._frames = self._decode(key - back)
            self._last_damaged = MISSING
            self._first_whole_key = len(self._index.ordinals) if key - back > 0 else 0
            self._advance(index)
            if self._first_whole_key <= index or (back >= MOST_DAMAGED_KEYS and self._is_damaged_since(0)):
                return
            back = 2 * back + 1

    def _advance(self, index: int) -> None:
        """Decode until the frame has come, or will not."""
        self._wanted = index
        self._ready = {other: frame for other, frame in self._ready.items() if other >= index}
        # A B-frame is made from later frames, whose damage shows only when they come.
        last_needed = self._latest_index[self._index.ordinals[index]] if self._index.is_ordered else index
        while self._frames and len(self._ready) < MOST_EARLY_FRAMES:
            if index in self._ready and max(self._ready) >= last_needed:
                return
            other, frame = next(self._frames, (MISSING, None))
            if frame is None:
                return
            if frame.key_frame and not frame.is_corrupt:
                self._first_whole_key = min(self._first_whole_key, other)
            if other >= index:
                self._ready[other] = frame

    def _decode(self, key: int) -> Generator[tuple[int, av.VideoFrame]]:
        """Yield frames with their indices, from a key frame on."""
        decoded = self._decode_packets(key)
        numbered: Iterator[tuple[int, av.VideoFrame]]
        if self._index.is_ordered:
            numbered = ((self._index_of[ordinal], frame) for ordinal, frame in decoded if frame)
        else:
            numbered = self._counted(decoded)
        try:
            yield from ((int(index), frame) for index, frame in numbered if index != MISSING)
        finally:
            decoded.close()

    def _counted(
        self, decoded: Iterator[tuple[int, av.VideoFrame | None]]
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Number frames as they come, afresh from each key frame. A loss ends the count until the next."""
        groups = np.cumsum(self._rows["is_key"])
        next_index: dict[int, int] = {}
        for ordinal, frame in decoded:
            group = int(groups[ordinal])
            # A frame that the decoder still held when it met a gap may be shown after those that are lost.
            since_key = [int(np.searchsorted(groups, group)) + 1, self._next_ordinal]
            if np.ptp(np.searchsorted(self._after_missing, since_key)):
                continue
            if group not in next_index:
                ordinals = np.arange(*np.searchsorted(groups, [group, group + 1]))
                indices = self._index_of[ordinals]
                next_index[group] = min(indices[indices != MISSING], default=MISSING)
            index = next_index[group]
            is_known = (
                frame and index != MISSING and self._index.ordinals[index : index + 1].tolist() != [MISSING]
            )
            next_index[group] = index + 1 if is_known else MISSING
            if frame and is_known:
                yield index, frame

    def _decode_packets(self, key: int) -> Generator[tuple[int, av.VideoFrame | None]]:
        """Yield each frame with its packet's ordinal, and None with that of a packet that fails."""
        # A container may seek by another time than we give, and land late.
        for aim in (key, key - 1, 0):
            with self._index.packets.reopen() as container:
                packets = self._packets_from(container, key, aim)
                if packets is None:
                    continue
                codec = _set_up(container.streams.video[0].codec_context, self._is_threaded)
                for ordinal, packet in itertools.chain(packets, [(len(self._rows) - 1, None)]):
                    self._next_ordinal = ordinal + 1
                    if ordinal in self._beside_missing:
                        self._last_damaged = ordinal
                    if packet is not None:
                        packet.pts = ordinal  # the decoder hands it on to the frame
                    try:
                        frames = codec.decode(packet)
                    except av.FFmpegError:
                        self._last_damaged = ordinal
                        yield ordinal, None
                    else:
                        if any(frame.is_corrupt for frame in frames):
                            self._last_damaged = ordinal
                        yield from ((frame.pts, frame) for frame in frames if frame.pts is not None)
                return

    def _packets_from(
        self, container: InputContainer, key: int, aim: int
    ) -> Iterator[tuple[int, Packet]] | None:
        """Seek to key frame `aim`, and return the numbered packets from `key` on; None if it landed past."""
        stream = container.streams.video[0]
        packets = (packet for packet in demux(container) if packet.stream_index == stream.index)
        first = self._keys[key] if key > 0 else 0
        ordinals = range(first, len(self._rows))
        if aim <= 0:
            return zip(ordinals, itertools.islice(packets, first, None), strict=False)
        row = self._rows[self._keys[aim]]
        try:
            if self._index.packets.is_stream:  # whose clock may show one time twice
                container.seek(int(row["position"]), stream=stream, unsupported_byte_offset=True)
            else:
                container.seek(int(np.fmax(row["pts"], row["dts"])), stream=stream)
        except (av.FFmpegError, ValueError):
            return None
        for packet in packets:
            found = self._key_by_mark.get((packet.pos, packet.size), MISSING)
            if found == first:
                return zip(ordinals, itertools.chain([packet], packets), strict=False)
            if found > first:
                break
        return None


def _set_up(codec: av.VideoCodecContext, threaded: bool) -> av.VideoCodecContext:
    """Have damage reported, and concealed alike on any machine."""
    if threaded and codec.codec.capabilities & Capabilities.frame_threads.value:
        codec.thread_type = "FRAME"
    elif codec.name == "h264":
        codec.thread_count = 1  # with threads for its slices, it conceals nothing
    if codec.name == "hevc" or codec.codec.intra_only:
        codec.options = {"err_detect": "explode"}  # otherwise they hand on garbage as a whole frame
    return codec
