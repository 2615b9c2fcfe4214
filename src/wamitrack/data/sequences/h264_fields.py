"""Field-coded H.264, as interlaced cameras write it: two packets may make one frame.

FFmpeg tells them apart only by decoding, so the first bits of each slice header are read here
(ITU-T H.264, 7.3.2.1.1 and 7.3.3).
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

_START_CODE = b"\0\0\1"
_SLICE_TYPES = (1, 5)
_SEQUENCE_PARAMETERS_TYPE = 7
# The profiles whose sequence parameters state a chroma format, a depth and scaling lists.
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_CHROMA_444 = 3
# A slice header has said whether it is a field within so many bytes.
_SLICE_HEADER_BYTES = 16
# Sequence parameters with every scaling list fit in so many.
_SEQUENCE_PARAMETERS_BYTES = 1024


class _Bits:
    """Reads a NAL unit after its first byte. Past the end it raises a `ValueError`."""

    def __init__(self, unit: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in unit[1:].replace(b"\0\0\3", b"\0\0"))
        self._at = 0

    def read(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def unsigned(self) -> int:
        """Read an Exp-Golomb code."""
        zeros = self._bits.index("1", self._at) - self._at
        return self.read(2 * zeros + 1) - 1

    def signed(self) -> int:
        code = self.unsigned()
        return (code + 1) // 2 if code % 2 else -(code // 2)


@dataclass
class FieldPairing:
    """Is given a stream's packets in order, and says which complete the frame of the packet before."""

    length_bytes: int
    """The size of the length that leads each NAL unit, as in MP4; or 0 where start codes part them."""
    bits_before_frame_number: int
    frame_number_bits: int
    _awaited: tuple[int, int] | None = None

    @staticmethod
    def of(extradata: bytes) -> "FieldPairing | None":
        """Return None if the stream's sequence parameters allow only whole frames."""
        if extradata[:1] == b"\1" and len(extradata) > 8:  # MP4's avcC record, whose first unit has them
            length_bytes, units = (extradata[4] & 3) + 1, [extradata[8:]]
        else:
            length_bytes = 0
            units = list(_units(extradata, 0, _SEQUENCE_PARAMETERS_BYTES))
        for unit in units:
            if unit[0] & 31 == _SEQUENCE_PARAMETERS_TYPE:
                with contextlib.suppress(ValueError):
                    return _read_sequence_parameters(_Bits(unit), length_bytes)
        return None

    def is_second_field(self, packet: bytes) -> bool:
        field = self._field(packet)
        is_second = field is not None and field == self._awaited
        self._awaited = None if is_second or field is None else (field[0], 1 - field[1])
        return is_second

    def _field(self, packet: bytes) -> tuple[int, int] | None:
        """Return the frame number, and 1 for a bottom field or 0 for a top one; or None for a frame."""
        for unit in _units(packet, self.length_bytes, _SLICE_HEADER_BYTES):
            if unit[0] & 31 in _SLICE_TYPES:
                with contextlib.suppress(ValueError):
                    bits = _Bits(unit)
                    for _ in ("first macroblock", "slice type", "picture parameter set"):
                        bits.unsigned()
                    number = bits.read(self.bits_before_frame_number + self.frame_number_bits)
                    return (number, bits.read(1)) if bits.read(1) else None
        return None


def _units(data: bytes, length_bytes: int, most_bytes: int) -> Iterator[bytes]:
    """Yield the beginning of each NAL unit."""
    at = 0
    while True:
        if length_bytes:
            start = at + length_bytes
            at = start + int.from_bytes(data[at:start])
        else:
            found = data.find(_START_CODE, at)
            start = at = len(data) if found < 0 else found + len(_START_CODE)
        if start >= len(data):
            return
        yield data[start : start + most_bytes]


def _read_sequence_parameters(bits: _Bits, length_bytes: int) -> FieldPairing | None:
    profile, colour_plane_bits = bits.read(8), 0
    bits.read(16)  # constraints and level
    bits.unsigned()  # the set's id
    if profile in _HIGH_PROFILES:
        is_444 = bits.unsigned() == _CHROMA_444
        colour_plane_bits = 2 if is_444 and bits.read(1) else 0
        bits.unsigned()  # luma depth
        bits.unsigned()  # chroma depth
        bits.read(1)  # transform bypass
        if bits.read(1):
            _skip_scaling_lists(bits, 12 if is_444 else 8)
    frame_number_bits = bits.unsigned() + 4
    picture_order_type = bits.unsigned()
    if picture_order_type == 0:
        bits.unsigned()
    elif picture_order_type == 1:
        bits.read(1)
        bits.signed()
        bits.signed()
        for _ in range(bits.unsigned()):
            bits.signed()
    bits.unsigned()  # reference frames
    bits.read(1)  # gaps in frame numbers
    bits.unsigned()  # width
    bits.unsigned()  # height
    frames_only = bits.read(1)
    return None if frames_only else FieldPairing(length_bytes, colour_plane_bits, frame_number_bits)


def _skip_scaling_lists(bits: _Bits, count: int) -> None:
    for index in range(count):
        if bits.read(1):
            scale = 8
            for _ in range(16 if index < 6 else 64):
                scale = (scale + bits.signed()) % 256
                if not scale:
                    break
