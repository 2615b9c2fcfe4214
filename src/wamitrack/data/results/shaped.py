"""The sizes and classes that detections and tracks both have."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wamitrack.arrays import Array

SIZE_COLUMNS = {"length": 1, "width": 1, "angle": 1}


def left_out() -> Array:
    return np.empty(0)


@dataclass(frozen=True, kw_only=True)
class Shaped:
    """Whatever is left out is unknown for every vehicle."""

    length: Array = field(default_factory=left_out)
    """In pixels, as is `width`; NaN where it is not known."""
    width: Array = field(default_factory=left_out)
    angle: Array = field(default_factory=left_out)
    """Of the long side, in degrees clockwise from up in the frame, from 0 to under 180."""
    classes: Array = field(default_factory=left_out)
    """Their names; empty strings where they are not known."""

    def __post_init__(self) -> None:
        for name, unknown in (("length", np.nan), ("width", np.nan), ("angle", np.nan), ("classes", "")):
            given = np.asarray(getattr(self, name), type(unknown))
            object.__setattr__(self, name, given if given.size else np.full(len(self), unknown))

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def sizes(self) -> Array:
        """(n, 3) lengths, widths and angles."""
        return np.column_stack([self.length, self.width, self.angle])


def size_fields(sizes: Array | None) -> dict[str, Any]:
    """Return (n, 3) sizes as the keyword arguments of `Detections` or `Tracks`."""
    return {} if sizes is None else dict(zip(SIZE_COLUMNS, sizes.T, strict=True))
