"""The order of the passes that track a recording, for the command and for Python alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from wamitrack.data.control_points import ControlPoints
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.sequences import Sequence
from wamitrack.detection import rescans
from wamitrack.detection.scan import Scan
from wamitrack.io.journal import JobFolder, Journal, Watch
from wamitrack.preprocessing.ground.georeferencing import MappedGround, put_on_map, put_still_on_map
from wamitrack.tracking.classes import FinalBodies
from wamitrack.tracking.offline import SearchedFrame, detect_and_register, link_detections, searched_frames
from wamitrack.tracking.settings import TrackingSettings
from wamitrack.tracking.still_views import StillTilt, with_tilts
from wamitrack.tracking.table_scan import TableScan

FIRST_PASS = "detections"


@dataclass(frozen=True)
class Sightings:
    """What was found in a recording, before any of it is linked."""

    ground: Ground
    frame_size: tuple[int, int]
    """A guess, if there is no footage."""
    numbers: range
    frames: Callable[[], Iterator[SearchedFrame]]
    sequence: Sequence | None
    mapped: MappedGround | None
    every: int = 1
    """One frame in so many was searched."""

    @staticmethod
    def of_footage(
        sequence: Sequence,
        source: Scan | TableScan,
        points: ControlPoints | None,
        folder: JobFolder,
        watch: Watch,
    ) -> "Sightings":
        """Detect and register; then search again the stretches that were flown at quite another height."""
        found = Journal(folder, FIRST_PASS)
        name = "detect and register" if isinstance(source, Scan) else "register"
        with watch(name, sequence.numbers, found) as reached:
            ground = detect_and_register(sequence, source, found, reached)
        mapped = None
        if points:
            mapped = put_on_map(points, ground, sequence, (each.found for each in searched_frames(found, [])))
            ground = mapped.ground
        again = rescans.recorded(source, ground, folder, watch) if isinstance(source, Scan) else []
        frames = partial(searched_frames, found, again)
        assert ground.frame_size is not None
        return Sightings(
            ground, ground.frame_size, sequence.numbers, frames, sequence, mapped, source.schedule.every
        )

    @staticmethod
    def of_table(
        table: PointTable,
        frame_size: tuple[int, int],
        numbers: range,
        resolution: Resolution,
        points: ControlPoints | None,
    ) -> "Sightings":
        """Without footage, the camera is taken to be still."""

        def found() -> Iterator[Detections]:
            return (Detections.in_table(table, number) for number in numbers)

        mapped = put_still_on_map(points, resolution, numbers, found()) if points else None
        ground = mapped.ground if mapped else Ground.still(resolution)
        return Sightings(ground, frame_size, numbers, lambda: map(SearchedFrame, found()), None, mapped)

    def link(self, settings: TrackingSettings, folder: JobFolder, watch: Watch) -> "Linked":
        journal, settings = Journal(folder, "tracks"), replace(settings, every=self.every)
        with watch("link", self.numbers, journal) as reached:
            ground, tilts = with_tilts(self.ground, self.frame_size, self.numbers, self.frames(), settings)
            link_detections(settings, self.frames(), ground, self.sequence, journal, reached)
        bodies = FinalBodies(map(Tracks.from_record, journal), ground.resolution.known_gsd)
        return Linked(journal, ground, bodies, self.mapped, tilts)


@dataclass(frozen=True)
class Linked:
    """A recording's tracks. They can be read for as long as the job's folder is open."""

    journal: Journal
    ground: Ground
    bodies: FinalBodies
    mapped: MappedGround | None
    tilts: list[StillTilt]

    def __iter__(self) -> Iterator[Tracks]:
        results = map(self.bodies.given_to, map(Tracks.from_record, self.journal))
        return map(self.mapped.placed, results) if self.mapped else results
