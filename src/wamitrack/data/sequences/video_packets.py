"""What a video's container says of its packets. Nothing is decoded, so a long video is listed quickly."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, cast

import av
import numpy as np
from av.container import InputContainer

from wamitrack.arrays import Array
from wamitrack.data.sequences.h264_headers import FieldPairing, is_b_frame
from wamitrack.data.sequences.nal_units import START_CODE
from wamitrack.data.sequences.order_counts import OrderCount, order_counter
from wamitrack.errors import InputError
from wamitrack.limits import MOST_FRAMES

Packet: TypeAlias = "av.Packet[Any]"

# AVI stores no display times, and MPEG-PS only some. FFmpeg's guesses at them can be out of order.
GUESSED_DISPLAY_TIMES = ("avi", "mpeg")
# Here, as in a raw stream, FFmpeg may time packets by counting them, and only the codec then shows a loss.
COUNTED_TIMES = ("mpeg", "mxf")
# The containers, besides MP4 and AVI, whose header says how long they are.
STATED_LENGTHS = ("matroska", "flv", "mxf")
# So many frames show whether a decoder reorders them.
PROBED_FRAMES = 12
# This is enough to reorder a pyramid of 15 B-frames. Too much only holds frames a little longer.
UNANNOUNCED_DEPTH = 4
# A container's stated length may be this much more than its packets', with nothing missing.
LENGTH_SLACK_FRAMES = 2
LENGTH_SLACK_SECONDS = 0.1
# Between two of Matroska's packets lie headers of a few dozen bytes. More is data that was skipped.
MOST_HEADER_BYTES = 128
# A transport stream is cells that each hold this byte at one place: their sizes, and that place.
SYNC_BYTE = b"\x47"
TRANSPORT_CELLS = ((188, 0), (192, 4), (192, 0), (204, 0))
# In a program stream, these follow the start codes of a pack's header and of its end. All else has a length.
PACK_CODE, END_CODE = 0xBA, 0xB9
# A Video CD has zeros after each pack of sound, and sectors of nothing else.
VIDEO_CD_ZEROS = re.compile(rb"(?:\0{20})?(?:\0{2324})*(?=\0\0\x01|\Z)")
AVI_CHUNK_HEADER_BYTES = 8
VP8_SHOW_FRAME = 0x10
# Tags may be in any encoding. PyAV 18 must be told so, and later versions have no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

# A row a packet, in decoding order. Times are in ticks, NaN if not stated; a position that is not is -1.
ROW = np.dtype(
    [
        ("pts", float),
        ("dts", float),
        ("position", np.int64),
        ("size", np.int64),
        ("skipped", np.int64),  # the longest stretch of no stream's bytes since the packet before
        ("is_key", bool),
        ("is_shown", bool),  # whether it begins a frame that a player shows
        ("is_cut", bool),
        ("order_count", [("value", np.int32), ("bits", np.int8), ("restarts", bool)]),
    ]
)


def open_container(path: Path, **options: str) -> InputContainer:
    # A name such as `10:30.mp4` would be taken for a URL.
    return av.open(str(path.absolute()), mode="r", options=options, **_ANY_TAGS)


def demux(container: InputContainer) -> Iterator[Packet]:
    """Yield every stream's packets, up to the end or to damage that FFmpeg cannot get past."""
    with contextlib.suppress(av.FFmpegError):
        for packet in container.demux():
            if packet.size:
                yield packet
            elif packet.pos is None and packet.dts is None:  # the end, where PyAV would flush decoders
                return


@dataclass(frozen=True)
class Packets:
    """Those of a file's first video stream."""

    path: Path
    rows: Array
    tick: float
    """In seconds."""
    header_rates: tuple[float, ...]
    container: str
    is_stream: bool
    """Whether the container may begin anywhere and reset its clock, as MPEG-TS and raw H.264 may."""
    codec: str
    reorder_depth: int
    """How many frames a decoder holds back to put them in order; 0 without B-frames."""
    missing_ticks: float
    """How much shorter than its header says the video is."""

    @staticmethod
    def read(path: Path) -> "Packets":
        try:
            with open_container(path) as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise InputError(f"{path}: holds no video that FFmpeg can decode")
                return _list_packets(path, container)
        except av.FFmpegError as error:
            raise InputError(f"{path}: not a readable video ({error.strerror})") from error

    def reopen(self) -> InputContainer:
        """To open H.264, FFmpeg would decode frames only to learn their reordering, which is known."""
        if self.codec != "h264":
            return open_container(self.path)
        container = open_container(self.path, skip_frame="all")
        container.streams.video[0].codec_context.reorder_depth = self.reorder_depth
        return container

    def destroyed_bytes(self, ordinal: int) -> int:
        """Return the room for packets that damage has swallowed just before this one; 0 if there is none."""
        if self.container in ("matroska", "avi", "mxf"):
            skipped = int(self.rows["skipped"][ordinal])
            return skipped if skipped > MOST_HEADER_BYTES else 0
        is_whole = {"mpegts": _has_whole_cells, "mpeg": _has_whole_packs}.get(self.container)
        start, stop = self._positions[ordinal - 1 : ordinal + 1].tolist()
        is_damaged = is_whole and start >= 0 and not is_whole(_bytes(self.path, start, stop))
        return stop - start if is_damaged else 0

    @property
    def is_cut_short(self) -> bool:
        if self.container != "mpegts":
            return self.missing_ticks > 0
        return not _has_whole_cells(_bytes(self.path, max(self._positions[-1], 0), self.path.stat().st_size))

    def hides_reordering(self) -> bool:
        """Whether B-frames have stamps in decoding order, as a raw stream that was put in a container has."""
        if not self.reorder_depth or (np.diff(self.rows["pts"]) < 0).any():
            return False
        with contextlib.suppress(av.FFmpegError), self.reopen() as container:
            stamps = [frame.pts or 0 for frame in itertools.islice(container.decode(video=0), PROBED_FRAMES)]
            return stamps != sorted(stamps)
        return False

    @cached_property
    def _positions(self) -> Array:
        """A packet that states none lies after the one before it."""
        return np.maximum.accumulate(self.rows["position"])


def _bytes(path: Path, start: int, stop: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(stop - start)


def _has_whole_cells(data: bytes) -> bool:
    return any(
        data[at::size] == SYNC_BYTE * (len(data) // size) and not len(data) % size
        for size, at in TRANSPORT_CELLS
    )


def _has_whole_packs(data: bytes) -> bool:
    """Whether each header of a program stream leads to the next (ITU-T H.222.0, 2.5.3)."""
    at = 0
    while (header := data[at : at + 14].ljust(14, b"\0")).startswith(START_CODE):
        if header[3] == PACK_CODE:
            is_mpeg2 = header[4] >> 6
            at += 14 + (header[13] & 7) if is_mpeg2 else 12
        else:
            at += 4 if header[3] == END_CODE else 6 + int.from_bytes(header[4:6])
        if at < len(data) and (zeros := VIDEO_CD_ZEROS.match(data, at)):
            at = zeros.end()
    return at == len(data)


def _list_packets(path: Path, container: InputContainer) -> Packets:
    stream = container.streams.video[0]
    kind = container.format.name.partition(",")[0]
    tick = float(stream.time_base or 1)
    rates = tuple(float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate)
    flags = [flag for flag in av.format.Flags if container.format.flags & cast(int, flag.value)]
    is_raw = av.format.Flags.no_timestamps in flags
    is_stream = is_raw or av.format.Flags.ts_discont in flags
    avi_index = [(entry.pos, entry.timestamp) for entry in stream.index_entries] if kind == "avi" else []

    ends: dict[int, float] = {}
    reads_counts = is_raw or kind in COUNTED_TIMES
    # Field-coded video has two packets a frame.
    rows = np.fromiter(itertools.islice(_rows(container, reads_counts, ends), 2 * MOST_FRAMES + 2), ROW)
    if not rows["is_shown"].any():
        raise InputError(f"{path}: not a readable video (it has no frames)")
    # Before the end, the mark is also set on whole packets where two streams were joined.
    rows["is_cut"][:-1] = False
    if is_raw or kind in GUESSED_DISPLAY_TIMES:
        rows["pts"] = math.nan
    if kind == "avi":
        _go_by_avi_index(rows, avi_index)

    missing = 0.0
    if kind == "mov" and len(rows) < len(stream.index_entries):
        missing = (stream.start_time or 0) + (stream.duration or 0) - ends.get(stream.index, 0) / tick
    elif kind == "avi" and _lacks_its_end(path, rows, avi_index):
        missing = stream.frames - 1 - rows["dts"][-1]
    elif kind in STATED_LENGTHS:
        seconds = (container.duration or 0) / av.time_base - max(ends.values(), default=math.inf)
        if seconds > LENGTH_SLACK_SECONDS + LENGTH_SLACK_FRAMES / max(rates, default=1):
            missing = seconds / tick
    return Packets(
        path,
        rows,
        tick,
        rates,
        kind,
        is_stream,
        stream.codec_context.name,
        stream.codec_context.reorder_depth or _unannounced_depth(path, kind, stream, rows),
        missing if missing > 0 else 0,
    )


def _unannounced_depth(path: Path, kind: str, stream: av.VideoStream, rows: Array) -> int:
    """In MP4, FFmpeg goes by the headers and stamps alone, and neither need show H.264's B-frames."""
    codec = stream.codec_context
    if (kind, codec.name) != ("mov", "h264"):
        return 0
    places = rows[["position", "size"]][:PROBED_FRAMES].tolist()
    packets = (_bytes(path, start, start + size) for start, size in places)
    return UNANNOUNCED_DEPTH if any(is_b_frame(each, codec.extradata or b"") for each in packets) else 0


def _rows(
    container: InputContainer, reads_counts: bool, ends: dict[int, float]
) -> Iterator[tuple[object, ...]]:
    """Yield a `ROW` for each packet of the video, and keep in `ends` the seconds that each stream reaches."""
    video = container.streams.video[0]
    ticks = {stream.index: float(stream.time_base or 0) for stream in container.streams}
    begins_frame, read_to, skipped = _frame_beginnings(video), 0, 0
    count = order_counter(video.codec_context.name) if reads_counts else None
    for packet in demux(container):
        stream = packet.stream_index
        pts = packet.pts
        dts = packet.dts
        position = packet.pos
        if pts is not None:
            ends[stream] = max(ends.get(stream, 0), (pts + (packet.duration or 0)) * ticks.get(stream, 0))
        skipped = max(skipped, (position or 0) - read_to)
        read_to = max(read_to, position or 0) + packet.size
        if stream == video.index:
            begins = begins_frame(packet)
            yield (
                math.nan if pts is None else pts,
                math.nan if dts is None else dts,
                -1 if position is None else position,
                packet.size,
                skipped,
                begins and packet.is_keyframe,
                begins and not packet.is_discard,
                packet.is_corrupt,
                count(bytes(packet)) if count else OrderCount(),
            )
            skipped = 0


def _go_by_avi_index(rows: Array, index: list[tuple[int, int]]) -> None:
    """FFmpeg times AVI's packets by counting them, which goes wrong after damage. The index has the truth."""
    entries = {position + AVI_CHUNK_HEADER_BYTES: entry for entry, (position, _) in enumerate(index)}
    found = np.array([entries.get(position, -1) for position in rows["position"].tolist()])
    if (found >= 0).all():
        rows["dts"] = np.array(index)[found, 1]
    # A frame that the camera dropped leaves an empty chunk, and no entry.
    rows["skipped"][np.diff(found, prepend=-1) <= 1] = 0


def _lacks_its_end(avi: Path, rows: Array, index: list[tuple[int, int]]) -> bool:
    """An AVI is RIFF chunks, which state their sizes; its index, at the end, names each packet."""
    size, at = avi.stat().st_size, 0
    with avi.open("rb") as file:
        while (header := file.read(AVI_CHUNK_HEADER_BYTES)).startswith(b"RIFF"):
            at = file.seek(at + AVI_CHUNK_HEADER_BYTES + int.from_bytes(header[4:], "little"))
    return at > size or (bool(index) and index[-1][0] > rows["position"][-1])


def _frame_beginnings(stream: av.VideoStream) -> Callable[[Packet], bool]:
    """Return what says, of each packet in turn, whether a frame comes of it."""
    codec = stream.codec_context
    if codec.name == "h264" and (pairing := FieldPairing.of(codec.extradata or b"")):
        return lambda packet: not pairing.is_second_field(bytes(packet))
    if codec.name == "vp8":  # its alternate reference frames have packets of their own
        return lambda packet: bool(memoryview(packet)[0] & VP8_SHOW_FRAME)
    return lambda packet: True
