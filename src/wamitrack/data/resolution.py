"""The scale and the frame rate of a piece of footage, and where each came from.

One `Resolution` is made when footage is opened, and handed to whatever needs either. Nothing else
supplies a value that is missing.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from wamitrack.errors import require_positive

# Metres per pixel where nothing says: cars are then about as large as the shipped detector likes them.
ASSUMED_GSD = 0.75
# Frames a second where nothing says: a wide-area camera's rate.
ASSUMED_FPS = 2.0
# And where one target is followed: that of drone video, and of the public sets whose folders state none.
ASSUMED_VIDEO_FPS = 30.0
# Metres a second, in km/h.
KMH = 3.6
SPEED_UNITS = ("kmh", "m_per_frame", "px_per_s", "px_per_frame")


class Source(StrEnum):
    """Where a scale or a rate came from, the most trusted first."""

    USER = "user"
    """An option or an argument."""
    CONTROL_POINTS = "control points"
    """Pixels whose longitude and latitude the user gave."""
    SEQUENCE_FILE = "sequence file"
    """`sequence.json`, or a public data set's own description."""
    FOOTAGE = "footage"
    """A georeference's scale; or a video's rate of playback, which need not be the camera's."""
    MEASURED = "measured"
    """From the traffic or the labels. Good enough to work by, and too rough to report speeds by."""
    ASSUMED = "assumed"

    @property
    def is_known(self) -> bool:
        return self not in (Source.MEASURED, Source.ASSUMED)


@dataclass(frozen=True)
class Resolution:
    """Spatial and temporal resolution. `gsd` and `fps` always hold the best value that there is."""

    gsd: float = ASSUMED_GSD
    """Ground sample distance: metres per pixel."""
    fps: float = ASSUMED_FPS
    """Frames a second as filmed, which is before any stride."""
    gsd_source: Source = Source.ASSUMED
    fps_source: Source = Source.ASSUMED
    stride: int = 1
    """Every so many frames are read."""

    @staticmethod
    def of(gsd: object = None, fps: object = None, source: Source = Source.USER) -> "Resolution":
        """Return what one source says. Either value may be None, or any kind of number above 0."""
        said = Resolution()
        if gsd is not None:
            said = replace(said, gsd=require_positive("gsd", gsd), gsd_source=source)
        if fps is not None:
            said = replace(said, fps=require_positive("fps", fps), fps_source=source)
        return said

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Resolution":
        """Undo `dataclasses.asdict`."""
        sources: dict[str, Any] = {name: Source(values[name]) for name in ("gsd_source", "fps_source")}
        return Resolution(**values | sources)

    def or_else(self, other: "Resolution") -> "Resolution":
        """Return this one, with `other`'s scale or rate wherever this one only assumes it."""
        merged = self
        if self.gsd_source is Source.ASSUMED:
            merged = replace(merged, gsd=other.gsd, gsd_source=other.gsd_source)
        if self.fps_source is Source.ASSUMED and other.fps_source is not Source.ASSUMED:
            merged = replace(merged, fps=other.fps, fps_source=other.fps_source)
        return merged

    def strided(self, stride: int) -> "Resolution":
        """Return that of every `stride`-th frame. An assumed rate is taken to be that of the frames read."""
        fps = ASSUMED_FPS * stride if self.fps_source is Source.ASSUMED else self.fps
        return replace(self, fps=fps, stride=stride)

    def without_fps(self) -> "Resolution":
        """Return it with the rate set aside, as for a video that plays faster than it was filmed."""
        return replace(self, fps_source=Source.ASSUMED).strided(self.stride)

    def as_video(self) -> "Resolution":
        """Return it for following one target, where footage with no rate is taken to be ordinary video."""
        return replace(self, fps=ASSUMED_VIDEO_FPS) if self.fps_source is Source.ASSUMED else self

    @property
    def known_gsd(self) -> float | None:
        """The scale, if results may be reported in metres."""
        return self.gsd if self.gsd_source.is_known else None

    @property
    def estimated_gsd(self) -> float | None:
        """The scale, if it is known or measured. Frames are shrunk only by such a one."""
        return None if self.gsd_source is Source.ASSUMED else self.gsd

    @property
    def known_fps(self) -> float | None:
        """The rate, if results may be reported in seconds."""
        return self.fps if self.fps_source.is_known else None

    @property
    def selected_fps(self) -> float:
        """The rate of the frames that are read, which is after the stride."""
        return self.fps / self.stride

    @property
    def speed_unit(self) -> str:
        """The best of `SPEED_UNITS` that is known."""
        if self.known_gsd and self.known_fps:
            return "kmh"
        return f"{'m' if self.known_gsd else 'px'}_per_{'s' if self.known_fps else 'frame'}"

    @property
    def speed_factor(self) -> float:
        """What turns metres a second, as worked out with `gsd` and `fps`, into `speed_unit`."""
        if self.speed_unit == "kmh":
            return KMH
        return (1 if self.known_gsd else 1 / self.gsd) / (1 if self.known_fps else self.fps)
