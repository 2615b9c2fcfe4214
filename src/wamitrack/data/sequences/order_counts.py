"""The count of pictures in display order that a codec keeps. In a raw stream, nothing else shows a loss."""

import contextlib
from collections.abc import Callable
from itertools import accumulate, pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.h264_headers import SequenceParameters
from wamitrack.data.sequences.nal_units import SLICE_HEADER_BYTES, START_CODE, Bits, nal_units

# An encoder whose count skips after more than this share of its frames just counts that way.
MOST_SKIPPING_SHARE = 0.1
# Streams are spliced at key frames, and the count may then land anywhere in its range. So only a jump of
# up to this share of the range is taken for a loss there.
MOST_JUMP_SHARE = 1 / 8
_MPEG_PICTURE = START_CODE + b"\0"
_MPEG_GROUP = START_CODE + b"\xb8"
_MPEG_COUNT_BITS = 10
# HEVC's kinds of unit. The count of a broken link, 16 to 18, says nothing of the frames before it.
_HEVC_IDR, _HEVC_CLEAN_ACCESS = (19, 20), 21
_HEVC_SLICES = (*range(10), *_HEVC_IDR, _HEVC_CLEAN_ACCESS)
_HEVC_SEQUENCE_PARAMETERS, _HEVC_PICTURE_PARAMETERS = 33, 34
_HEVC_PROFILE_BITS, _HEVC_LEVEL_BITS = 88, 8


class OrderCount(NamedTuple):
    value: int = 0
    bits: int = 0
    """The count's width, at which it wraps around; 0 if the packet states none."""
    restarts: bool = False
    """Whether counting begins anew with this packet."""


def order_counter(codec: str) -> Callable[[bytes], OrderCount] | None:
    """Return what reads the count of each of a stream's packets in turn, if its codec keeps one."""
    if codec in ("mpeg1video", "mpeg2video"):
        return _mpeg
    return _H264() if codec == "h264" else _Hevc() if codec == "hevc" else None


class _Run(NamedTuple):
    """A key frame and those stored after it, up to the next."""

    counts: list[int]
    """Unwrapped."""
    bits: int
    is_from_zero: bool

    def lost_before(self, last: int, step: int) -> int:
        """Return how many frames are missing since the run before, which counted up to `last`."""
        if self.is_from_zero:
            return max(min(self.counts) // step, 0)
        jump = (min(self.counts) - last) % 2**self.bits
        return max(jump // step - 1, 0) if jump <= MOST_JUMP_SHARE * 2**self.bits else 0


def display_places(counts: Array, is_key: Array) -> Array | None:
    """Return each frame's place in display order, if some are left empty and the counts can be believed."""
    runs = _runs([OrderCount(*each) for each in counts.tolist()], is_key) if counts["bits"].all() else []
    places: list[int] = []
    start = last = 0
    for run in runs:
        rising = sorted(run.counts)
        steps = []
        if rises := [later - count for count, later in pairwise(rising)]:
            # Joined streams may each have their own. Less than a step more is a repeated field.
            step = median_low(rises)
            steps = [max(rise // step, 1) for rise in rises]
            start += run.lost_before(last, step)
        place = dict(zip(rising, accumulate(steps, initial=start), strict=True))
        places += [place[count] for count in run.counts]
        last = rising[-1]
        start = place[last] + 1
    empty = np.diff(np.sort(places)) - 1
    is_rare = 0 < np.count_nonzero(empty) <= MOST_SKIPPING_SHARE * len(places)
    return np.array(places) if is_rare and empty.sum() < len(places) else None


def _runs(counts: list[OrderCount], is_key: Array) -> list[_Run]:
    """Return nothing if a count is out of place."""
    runs: list[_Run] = []
    taken: set[int] = set()
    for at, (count, bits, restarts) in enumerate(counts):
        if runs and not restarts and not is_key[at]:
            nearest = _unwrapped(counts[at], runs[-1].counts[-1])
            if nearest not in taken:
                runs[-1].counts.append(nearest)
                taken.add(nearest)
                continue
            # Two repeats in a row mean that the restart itself was lost. One alone is a damaged header.
            if not any(_unwrapped(each, nearest) in taken for each in counts[at + 1 : at + 2]):
                return []
        runs.append(_Run([count], bits, restarts or not is_key[at]))
        taken = {count}
    return runs


def _unwrapped(stated: OrderCount, near: int) -> int:
    half = 2**stated.bits // 2
    return near + (stated.value - near + half) % 2**stated.bits - half


def _mpeg(packet: bytes) -> OrderCount:
    """The temporal reference (ITU-T H.262, 6.2.3)."""
    at = packet.find(_MPEG_PICTURE)
    if at < 0:
        return OrderCount()
    header = packet[at + len(_MPEG_PICTURE) :][:2]
    return OrderCount(
        int.from_bytes(header) >> 16 - _MPEG_COUNT_BITS, _MPEG_COUNT_BITS, _MPEG_GROUP in packet[:at]
    )


class _H264:
    def __init__(self) -> None:
        self._parameters: SequenceParameters | None = None
        self._uncounted = 0

    def __call__(self, packet: bytes) -> OrderCount:
        for unit in nal_units(packet):
            parameters = self._parameters = SequenceParameters.read(unit) or self._parameters
            if not parameters or not (first := parameters.read_slice(unit)):
                continue
            if first.order_count is not None:
                return OrderCount(first.order_count, parameters.order_count_bits, first.is_idr)
            if parameters.order_type == 2:  # the frame number serves, but counts only reference frames
                before = 0 if first.is_idr else self._uncounted
                self._uncounted = before + (not first.is_reference and not first.field)
                return OrderCount(first.frame_number + before, parameters.frame_number_bits, first.is_idr)
        return OrderCount()


class _Hevc:
    """The picture order count (ITU-T H.265, 7.3.2.2, 7.3.2.3 and 7.3.6.1)."""

    def __init__(self) -> None:
        self._count_bits = self._colour_plane_bits = self._output_bits = self._extra_bits = 0

    def __call__(self, packet: bytes) -> OrderCount:
        with contextlib.suppress(ValueError):
            for unit in nal_units(packet):
                kind = unit[0] >> 1
                if kind == _HEVC_SEQUENCE_PARAMETERS:
                    self._read_sequence_parameters(Bits(unit[2:]))
                elif kind == _HEVC_PICTURE_PARAMETERS:
                    self._read_picture_parameters(Bits(unit[2:SLICE_HEADER_BYTES]))
                elif kind in _HEVC_SLICES:
                    return self._read_slice(Bits(unit[2:SLICE_HEADER_BYTES]), kind)
        return OrderCount()

    def _read_slice(self, bits: Bits, kind: int) -> OrderCount:
        if kind in _HEVC_IDR:
            return OrderCount(0, self._count_bits, restarts=True)
        if not bits.read(1):  # the picture's first slice is lost
            return OrderCount()
        bits.skip(kind == _HEVC_CLEAN_ACCESS)
        bits.unsigned()  # picture parameter set
        bits.skip(self._extra_bits)
        bits.unsigned()  # slice type
        bits.skip(self._output_bits + self._colour_plane_bits)
        return OrderCount(bits.read(self._count_bits), self._count_bits)

    def _read_sequence_parameters(self, bits: Bits) -> None:
        bits.skip(4)  # video parameter set
        layers = bits.read(3)
        bits.skip(1 + _HEVC_PROFILE_BITS + _HEVC_LEVEL_BITS)
        stated = sum(
            _HEVC_PROFILE_BITS * bits.read(1) + _HEVC_LEVEL_BITS * bits.read(1) for _ in range(layers)
        )
        bits.skip(-2 * layers % 16 + stated)
        bits.unsigned()  # the set's id
        self._colour_plane_bits = 2 if bits.unsigned() == 3 and bits.read(1) else 0  # 4:4:4, coded apart
        bits.unsigned()  # width
        bits.unsigned()  # height
        for _ in range(4 * bits.read(1) + 2):  # margins, and the two depths
            bits.unsigned()
        self._count_bits = bits.count_width()

    def _read_picture_parameters(self, bits: Bits) -> None:
        bits.unsigned()  # the set's id
        bits.unsigned()  # that of its sequence parameters
        bits.skip(1)  # dependent slices
        self._output_bits, self._extra_bits = bits.read(1), bits.read(3)
