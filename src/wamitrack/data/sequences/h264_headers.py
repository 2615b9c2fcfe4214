"""The first bits of H.264's headers (ITU-T H.264, 7.3.2.1.1 and 7.3.3), which FFmpeg does not hand on."""

import contextlib
from dataclasses import dataclass

from wamitrack.data.sequences.nal_units import SLICE_HEADER_BYTES, Bits, nal_units

_IDR_TYPE = 5
_SLICE_TYPES = (1, _IDR_TYPE)
_SEQUENCE_PARAMETERS_TYPE = 7
_B_SLICES = (1, 6)
# The profiles whose sequence parameters state a chroma format, a depth and scaling lists.
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_CHROMA_444 = 3


@dataclass(frozen=True)
class Slice:
    is_idr: bool
    is_reference: bool
    frame_number: int
    field: int | None
    """1 for a bottom field, 0 for a top one, and None for a frame."""
    order_count: int | None


@dataclass(frozen=True)
class SequenceParameters:
    colour_plane_bits: int
    frame_number_bits: int
    order_type: int
    """0 where each slice states its order count, and 2 where frames are shown in the order stored."""
    order_count_bits: int
    has_fields: bool

    @staticmethod
    def read(unit: bytes) -> "SequenceParameters | None":
        """Return None for a unit of another kind, or a damaged one."""
        if unit[0] & 31 == _SEQUENCE_PARAMETERS_TYPE:
            with contextlib.suppress(ValueError):
                return _read_sequence_parameters(Bits(unit[1:]))
        return None

    def read_slice(self, unit: bytes) -> Slice | None:
        """Return None for a unit of another kind, or a damaged one."""
        if unit[0] & 31 in _SLICE_TYPES:
            with contextlib.suppress(ValueError):
                bits, is_idr = Bits(unit[1:SLICE_HEADER_BYTES]), unit[0] & 31 == _IDR_TYPE
                for _ in ("first macroblock", "slice type", "picture parameter set"):
                    bits.unsigned()
                bits.skip(self.colour_plane_bits)
                number = bits.read(self.frame_number_bits)
                field = bits.read(1) if self.has_fields and bits.read(1) else None
                if is_idr:
                    bits.unsigned()  # its id
                order_count = bits.read(self.order_count_bits) if self.order_type == 0 else None
                return Slice(is_idr, bool(unit[0] >> 5), number, field, order_count)
        return None


@dataclass
class FieldPairing:
    """Interlaced cameras write two packets a frame. Given a stream's in order, this knows each second one."""

    parameters: SequenceParameters
    length_bytes: int
    _awaited: tuple[int, int] | None = None

    @staticmethod
    def of(extradata: bytes) -> "FieldPairing | None":
        """Return None if the stream's sequence parameters allow only whole frames."""
        length_bytes = _length_bytes(extradata)
        units = [extradata[8:]] if length_bytes else nal_units(extradata)  # they come first in avcC
        parameters = next(filter(None, map(SequenceParameters.read, units)), None)
        return FieldPairing(parameters, length_bytes) if parameters and parameters.has_fields else None

    def is_second_field(self, packet: bytes) -> bool:
        first = next(
            filter(None, map(self.parameters.read_slice, nal_units(packet, self.length_bytes))), None
        )
        field = None if first is None or first.field is None else (first.frame_number, first.field)
        is_second = field is not None and field == self._awaited
        self._awaited = None if is_second or field is None else (field[0], 1 - field[1])
        return is_second


def is_b_frame(packet: bytes, extradata: bytes) -> bool:
    for unit in nal_units(packet, _length_bytes(extradata)):
        if unit[0] & 31 in _SLICE_TYPES:
            with contextlib.suppress(ValueError):
                bits = Bits(unit[1:SLICE_HEADER_BYTES])
                bits.unsigned()  # first macroblock
                return bits.unsigned() in _B_SLICES
    return False


def _length_bytes(extradata: bytes) -> int:
    """Return the size of the length that leads each unit, by MP4's avcC record; 0 if there is none."""
    return (extradata[4] & 3) + 1 if extradata[:1] == b"\1" and len(extradata) > 8 else 0


def _read_sequence_parameters(bits: Bits) -> SequenceParameters:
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
    frame_number_bits = bits.count_width()
    order_type = bits.unsigned()
    order_count_bits = bits.count_width() if order_type == 0 else 0
    if order_type == 1:
        bits.read(1)
        bits.signed()
        bits.signed()
        for _ in range(bits.unsigned()):
            bits.signed()
    bits.unsigned()  # reference frames
    bits.read(1)  # gaps in frame numbers
    bits.unsigned()  # width
    bits.unsigned()  # height
    has_fields = not bits.read(1)
    return SequenceParameters(colour_plane_bits, frame_number_bits, order_type, order_count_bits, has_fields)


def _skip_scaling_lists(bits: Bits, count: int) -> None:
    for index in range(count):
        if bits.read(1):
            scale = 8
            for _ in range(16 if index < 6 else 64):
                scale = (scale + bits.signed()) % 256
                if not scale:
                    break
