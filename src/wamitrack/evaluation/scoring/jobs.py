"""Running a model on one sequence or area of a data set, and scoring what it finds."""

import functools
import sys
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from wamitrack.arrays import Array
from wamitrack.data.datasets import Recording
from wamitrack.data.datasets.drones import LAYOUTS_WITH_PARKED
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences import Selection, Sequence
from wamitrack.detection.detector import Detector
from wamitrack.detection.schedule import Schedule
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.tables import RADIUS_METRES, USUAL_RADIUS_PX, Rules, usual_radius
from wamitrack.evaluation.scoring.target_scores import TargetResult, target_sums
from wamitrack.evaluation.scoring.traffic_scores import TrafficResult, score_traffic, track_sums
from wamitrack.following.follower import Follower
from wamitrack.geometry.boxes import present
from wamitrack.io.progress import progress_bar, with_progress
from wamitrack.model_files.folder import SHIPPED
from wamitrack.preprocessing.areas import within_area
from wamitrack.tracking.settings import keen_threshold
from wamitrack.tracking.tracker import Tracker

# Average precision needs the detections under the model's threshold too.
LOWEST_SCORE = 0.05
# VISO's own.
VISO_RADIUS_PX = 5.0


@dataclass(frozen=True)
class ScoringOptions:
    """What `score` was given. None leaves a value to the model or to the data."""

    model: str = SHIPPED
    gsd: float | None = None
    fps: float | None = None
    radius: float | None = None
    score_all: bool = False
    published: bool = False
    frames: Selection = field(default_factory=Selection)
    passes: int | None = None
    tracks: bool = True


@dataclass(frozen=True)
class ScoringJob:
    recording: Recording
    options: ScoringOptions
    area: str | None = None

    @property
    def name(self) -> str:
        return f"area {self.area}" if self.area and self.options.published else self.recording.name

    def run(self, device: str, quiet: bool) -> TrafficResult | TargetResult:
        return self._follow(device) if self.recording.has_target else self._detect(device, quiet)

    def _follow(self, device: str) -> TargetResult:
        target = self.recording.target(self.options.fps)
        sequence = self._selected(target.sequence)
        first = target.sequence.numbers[0]
        followed: list[int] = []

        def images() -> Iterator[Array]:
            """Yield the readable frames, from the first that shows the target."""
            for number, image in sequence.read_each(sequence.read):
                if image is not None and (followed or present(target.boxes[number - first])):
                    followed.append(number - first)
                    yield image

        follower = Follower.load(self.options.model, device, fps=target.fps / sequence.numbers.step)
        frames = images()
        if (start := next(frames, None)) is None:
            raise InputError(
                f"{self.recording.footage}: the target is in none of the frames that were asked for"
            )
        boxes = [follower.init_all(start, target.boxes[followed])[0].box]
        boxes += [follower.update_all(image)[0].box for image in frames]
        assert self.recording.labels is not None
        size = (start.shape[1], start.shape[0])
        origin = self.recording.labels.origin
        sums = target_sums(np.array(boxes), target.boxes[followed], size, origin)
        return TargetResult(sums, self.recording.layout == "LaSOT", len(sequence.lost))

    def _detect(self, device: str, quiet: bool) -> TrafficResult:
        options = self.options
        whole = self.recording.open(options.gsd, options.fps)
        truth = self.recording.truth(whole)
        rules = self._rules(whole, truth)
        sequence = self._selected(within_area(whole, self.area))
        scores_tracks = options.tracks and truth.follows_vehicles()

        detector = _detector(options.model, device, rules.score_all, options.passes).for_sequence(sequence)
        if detector.choice:
            tqdm.write(f"{self.name}: {detector.choice}", sys.stderr)
        results = detector.detect(sequence)
        found = as_table(results if quiet else with_progress(results, self.name, "frame", len(sequence)))

        frames = np.intersect1d(self.recording.labelled_frames(whole, truth), sequence.numbers)
        frames = np.setdiff1d(frames, sequence.lost.numbers)
        truth = truth[np.isin(truth.frame, frames)].inside(sequence.area_at)
        threshold = detector.model.threshold
        result = score_traffic(found[np.isin(found.frame, frames)], threshold, truth, frames, rules)
        if scores_tracks:
            tracks = self._track(sequence, found, detector, quiet)
            sums = track_sums(tracks[np.isin(tracks.frame, frames)], truth, frames, rules)
            result = replace(result, tracks=sums)
        return replace(result, unreadable_frames=len(sequence.lost))

    def _track(self, sequence: Sequence, found: PointTable, detector: Detector, quiet: bool) -> PointTable:
        """Link the detections that `track` would: those of the frames that it searches."""
        assert found.score is not None
        sequence, threshold = replace(sequence, resolution=detector.resolution), detector.model.threshold
        found = found[found.score > keen_threshold(threshold)]
        every = Schedule.of(detector.spacing, frames=len(sequence)).every
        tracker = Tracker(stationary=detector.stationary, detect_every=every)
        tracker.settings = tracker.settings.for_model(threshold)
        if quiet:
            return as_table(tracker.track(sequence, found))
        with progress_bar(f"{self.name}, tracks", "frame", len(sequence)) as bar:

            def advance(number: int) -> None:
                bar.update(bisect_right(sequence.numbers, number) - bar.n)

            return as_table(tracker.track(sequence, found, on_progress=advance))

    def _selected(self, sequence: Sequence) -> Sequence:
        numbers = self.options.frames.among(sequence.numbers)
        if not numbers:
            raise InputError(f"{self.recording.footage}: has none of the frames that were asked for")
        return replace(sequence, numbers=numbers, resolution=sequence.resolution.strided(numbers.step))

    def _rules(self, sequence: Sequence, truth: PointTable) -> Rules:
        options = self.options
        layout = self.recording.layout
        measured = truth.measured_resolution()
        if options.radius:
            radius = options.radius
        elif options.published:
            radius = USUAL_RADIUS_PX
        elif layout == "VISO":
            radius = VISO_RADIUS_PX
        elif sequence.gsd is None and truth.usual_length():
            radius = max(RADIUS_METRES / measured.gsd, USUAL_RADIUS_PX)
        else:
            radius = usual_radius(sequence.gsd)
        return Rules(radius, options.score_all or layout in LAYOUTS_WITH_PARKED, options.published)


@functools.lru_cache(1)
def _detector(model: str, device: str, stationary: bool, passes: int | None) -> Detector:
    return Detector.load(model, device, stationary=stationary, threshold=LOWEST_SCORE, passes=passes)
