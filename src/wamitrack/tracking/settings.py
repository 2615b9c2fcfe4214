"""What a tracker was asked for, apart from its detector."""

from dataclasses import dataclass, replace

from wamitrack.data.resolution import Resolution
from wamitrack.following.matching import Matcher
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker


@dataclass(frozen=True)
class TrackingSettings:
    resolution: Resolution
    config: TrackerConfig
    stationary: bool
    """Also report the vehicles that stand."""
    appearance: Matcher | None = None
    """The Siamese model that compares vehicles' looks, if any."""

    def at(self, resolution: Resolution) -> "TrackingSettings":
        return replace(self, resolution=resolution)

    def new_linker(self) -> Linker:
        return Linker(self.resolution, self.config, self.stationary)
