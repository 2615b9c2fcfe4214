"""The times that a caller gives with the frames of a live stream."""

import math

from wamitrack.errors import InputError


class StreamClock:
    def __init__(self, has_rate: bool) -> None:
        self._has_rate = has_rate
        self._is_timed: bool | None = None
        self._first = math.inf
        self._last = -math.inf

    def seconds_at(self, frame: int, time: float | None) -> float | None:
        """Return the seconds since the first frame, or None if the stream has no times."""
        if self._is_timed == (time is None):
            raise InputError(f"frame {frame}: give a time with every frame of a stream, or with none")
        if time is None:
            self._is_timed = False
            return None
        if not self._has_rate:
            raise InputError("with times, the tracker also needs fps: the usual rate of the pushed frames")
        if not math.isfinite(time) or time < self._last:
            raise InputError(f"frame {frame}: its time must be finite and never go back; got {time}")
        self._is_timed, self._first, self._last = True, min(self._first, time), time
        return float(time - self._first)
