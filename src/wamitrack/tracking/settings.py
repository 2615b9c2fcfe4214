"""What a tracker was asked for, apart from its detector."""

from dataclasses import dataclass, replace

from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.following.matching import Matcher
from wamitrack.tracking.config import TrackerConfig
from wamitrack.tracking.linker import Linker
from wamitrack.tracking.online import OnlineLinker

# A whole track's scores say more than one frame's. So detections are taken down to this share of the odds
# of the model's threshold, which keeps a faint vehicle's track whole.
KEEN_ODDS = 0.57
# And a track must average this many times those odds, which a false alarm that flickers over it does not.
MEAN_ODDS = 1.35
# One that has never moved must average more. Its frames all show the same thing, so a hedge that is
# mistaken for a vehicle once is mistaken in all of them.
STANDING_ODDS = 1.8


@dataclass(frozen=True)
class TrackingSettings:
    resolution: Resolution
    config: TrackerConfig
    stationary: bool
    """Also report the vehicles that stand."""
    appearance: Matcher | None = None
    """The Siamese model that compares vehicles' looks, if any."""
    every: int = 1
    """One in so many of the frames that are read is searched."""
    online: bool = False
    """Each frame is finished as it is added."""

    def at(self, resolution: Resolution, every: int | None = None) -> "TrackingSettings":
        return replace(self, resolution=resolution, every=every or self.every)

    def for_model(self, threshold: float) -> "TrackingSettings":
        """Return those for linking what a model with this threshold finds at its `keen_threshold`."""
        if self.config.min_mean_score or self.config.min_standing_score:
            return self
        mean, standing = (_with_odds(threshold, odds) for odds in (MEAN_ODDS, STANDING_ODDS))
        return replace(self, config=replace(self.config, min_mean_score=mean, min_standing_score=standing))

    @property
    def lag(self) -> int:
        """The most frames, searched or not, that are linked after one before its tracks are returned."""
        # A skipped frame may have to wait for the next one that is searched.
        return 0 if self.online else self.new_linker().lag * self.every + self.every // 2

    def new_linker(self) -> Linker:
        searched = replace(self.resolution, stride=self.resolution.stride * self.every)
        return (OnlineLinker if self.online else Linker)(searched, self.config, self.stationary)


def scaled_by_boxes(resolution: Resolution, detections: PointTable) -> Resolution:
    """Where only the scale is missing, take the one at which the usual box is a car.

    Linking goes by speeds, which are the scale times the rate. The assumed ones suit each other, since
    finer footage is also faster, so with no rate a true scale would do harm.
    """
    return resolution.or_else(detections.measured_resolution()) if resolution.known_fps else resolution


def keen_threshold(threshold: float) -> float:
    """Return the least score of a detection that is to be linked, from a model's own threshold."""
    return _with_odds(threshold, KEEN_ODDS)


def _with_odds(score: float, factor: float) -> float:
    return score * factor / (1 - score + score * factor)
