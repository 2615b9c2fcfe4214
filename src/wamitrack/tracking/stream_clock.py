"""The times that a caller gives with the frames of a live stream."""

import math

from wamitrack.data.resolution import Resolution
from wamitrack.errors import InputError

# Times in another unit than seconds show in a stream's opening: so many frames in a row, each of which
# comes this many usual intervals after the last. A loop that is slow to warm up has fewer, or shorter ones.
OPENING_GAPS = 5
LONG_GAP_INTERVALS = 100


class StreamClock:
    def __init__(self, resolution: Resolution) -> None:
        self._resolution = resolution
        self._opening_gaps: list[float] = []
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
        if not self._resolution.known_fps:
            raise InputError("with times, the tracker also needs fps: the usual rate of the pushed frames")
        if not math.isfinite(time) or time < self._last:
            raise InputError(f"frame {frame}: its time must be finite and never go back; got {time}")
        if self._is_timed and len(self._opening_gaps) < OPENING_GAPS:
            self._check_unit(frame, [*self._opening_gaps, time - self._last])
            self._opening_gaps.append(time - self._last)
        self._is_timed, self._first, self._last = True, min(self._first, time), time
        return float(time - self._first)

    def _check_unit(self, frame: int, gaps: list[float]) -> None:
        fps = self._resolution.selected_fps
        if len(gaps) == OPENING_GAPS and min(gaps) * fps > LONG_GAP_INTERVALS:
            raise InputError(
                f"frame {frame}: the times so far are {min(gaps):g} or more apart, at {fps:g} frames a"
                " second; they must be in seconds"
            )
