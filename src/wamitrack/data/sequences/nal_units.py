"""The units that H.264 and HEVC packets are made of, and the bits of their headers."""

from collections.abc import Iterator

START_CODE = b"\0\0\1"
# What is read of a slice's header lies within so many bytes.
SLICE_HEADER_BYTES = 24
# Sequence parameters with every scaling list fit in so many.
PARAMETERS_BYTES = 1024


class Bits:
    """Past the end it raises a `ValueError`."""

    def __init__(self, payload: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in payload.replace(b"\0\0\3", b"\0\0"))
        self._at = 0

    def skip(self, count: int) -> None:
        self._at += count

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

    def count_width(self) -> int:
        """Read how many bits a count of pictures has, which both standards hold to between 4 and 16."""
        if (width := self.unsigned() + 4) > 16:
            raise ValueError(width)
        return width


def nal_units(data: bytes, length_bytes: int = 0) -> Iterator[bytes]:
    """Yield how each begins. Its length leads it, as in MP4; or a start code, without `length_bytes`."""
    at = 0
    while True:
        if length_bytes:
            start = at + length_bytes
            at = start + int.from_bytes(data[at:start])
        else:
            found = data.find(START_CODE, at)
            start = at = len(data) if found < 0 else found + len(START_CODE)
        if start >= len(data):
            return
        yield data[start : start + PARAMETERS_BYTES]
