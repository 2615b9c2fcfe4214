"""An excerpt that is registered once, however many models then label it."""

from collections.abc import Iterator
from dataclasses import dataclass

from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import Detections, as_table
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences import Sequence
from wamitrack.detection.frame_buffer import ClipCache
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.stream import DetectionStream
from wamitrack.io.progress import with_progress
from wamitrack.preprocessing.ground import Stabiliser
from wamitrack.preprocessing.registration import register
from wamitrack.preprocessing.shots import Shot, read_shot


@dataclass(frozen=True)
class RegisteredExcerpt:
    sequence: Sequence
    """At the detector's own scale and spacing."""
    ground: Ground
    cache: ClipCache
    """The motion from each frame to the next."""

    @staticmethod
    def of(sequence: Sequence, model: DetectorModel) -> "RegisteredExcerpt":
        stabiliser, cache = Stabiliser(sequence.resolution), ClipCache()
        last: Shot | None = None
        for shot in with_progress(_shots(sequence), "register", "frame", len(sequence)):
            stabiliser.add(shot)
            if last:
                cache.motions[last.number, shot.number] = register(
                    last.frame, shot.frame, model.refine_registration
                )
            last = shot
        return RegisteredExcerpt(sequence, stabiliser.finish(), cache)

    def detect(self, model: DetectorModel, stationary: bool = False) -> PointTable:
        label = "label parked" if stationary else "label"
        return as_table(
            with_progress(self._detections(model, stationary), label, "frame", len(self.sequence))
        )

    def _detections(self, model: DetectorModel, stationary: bool) -> Iterator[Detections]:
        # A stream forgets the motions that it has passed, so it gets a copy.
        stream = DetectionStream(model, 1, stationary, cache=ClipCache(dict(self.cache.motions)))
        for shot in _shots(self.sequence):
            yield from stream.add(shot)
        yield from stream.flush()


def _shots(sequence: Sequence) -> Iterator[Shot]:
    return (shot for _, shot in sequence.read_ahead(lambda number: read_shot(sequence, number, 1)))
