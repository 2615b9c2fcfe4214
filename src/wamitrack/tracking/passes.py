"""The order of the passes that track a recording, for the command and for Python alike."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.sequences import Sequence
from wamitrack.detection.scan import Scan
from wamitrack.io.journal import JobFolder, Journal, OnProgress
from wamitrack.tracking.classes import FinalBodies
from wamitrack.tracking.heights import rescans
from wamitrack.tracking.offline import SearchedFrame, detect_and_register, link_detections, searched_frames
from wamitrack.tracking.settings import TrackingSettings
from wamitrack.tracking.table_scan import TableScan

FIRST_PASS = "detections"

Watch = Callable[[str, range, Journal], AbstractContextManager[OnProgress]]
"""It is given a pass's name, frames and journal, and yields what to tell of its progress."""


@dataclass(frozen=True)
class Sightings:
    """What was found in a recording, before any of it is linked."""

    ground: Ground
    numbers: range
    frames: Callable[[], Iterator[SearchedFrame]]
    sequence: Sequence | None = None

    @staticmethod
    def of_footage(
        sequence: Sequence, source: Scan | PointTable, folder: JobFolder, watch: Watch
    ) -> "Sightings":
        """Detect and register; then search again the stretches that were flown at quite another height."""
        scan = source if isinstance(source, Scan) else TableScan(source, sequence)
        found, again = Journal(folder, FIRST_PASS), list[Journal]()
        with watch(
            "detect and register" if scan is source else "register", sequence.numbers, found
        ) as reached:
            ground = detect_and_register(sequence, scan, found, reached)
        for part in rescans(scan, ground) if isinstance(scan, Scan) else ():
            numbers = part.sequence.numbers
            again.append(Journal(folder, f"detections-from-{numbers[0]}"))
            with watch(
                f"detect {numbers[0]}:{numbers[-1]} at their own height", numbers, again[-1]
            ) as reached:
                part.record(again[-1], reached)
        return Sightings(ground, sequence.numbers, lambda: searched_frames(found, again), sequence)

    @staticmethod
    def of_table(table: PointTable, numbers: range, ground: Ground) -> "Sightings":
        return Sightings(
            ground, numbers, lambda: (SearchedFrame(Detections.in_table(table, n)) for n in numbers)
        )

    def link(self, settings: TrackingSettings, folder: JobFolder, watch: Watch) -> "Linked":
        journal = Journal(folder, "tracks")
        with watch("link", self.numbers, journal) as reached:
            link_detections(settings, self.frames(), self.ground, self.sequence, journal, reached)
        bodies = FinalBodies(lambda: map(Tracks.from_record, journal), self.ground.resolution.known_gsd)
        return Linked(replace(self.ground, stationary=settings.stationary), bodies)


@dataclass(frozen=True)
class Linked:
    """A recording's tracks. They can be read for as long as the job's folder is open."""

    ground: Ground
    bodies: FinalBodies

    def __iter__(self) -> Iterator[Tracks]:
        return self.bodies.tracks()
