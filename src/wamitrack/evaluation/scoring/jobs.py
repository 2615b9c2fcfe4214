"""The sequences and areas to score, and running them on one device or on several."""

import functools
import multiprocessing
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from wamitrack.data.datasets import Recording
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences import Selection
from wamitrack.detection.detector import Detector
from wamitrack.errors import InputError
from wamitrack.evaluation.metrics.boxes import BoxCurves, score_boxes
from wamitrack.evaluation.metrics.detections import DetectionCounts
from wamitrack.evaluation.metrics.tables import (
    USUAL_RADIUS_PX,
    Ranking,
    Rules,
    score_detections,
    usual_radius,
)
from wamitrack.following.follower import Follower
from wamitrack.geometry.boxes import present
from wamitrack.io.progress import progress_bar, with_progress
from wamitrack.model_files.folder import SHIPPED, ModelFolder
from wamitrack.preprocessing.areas import within_area

# Average precision needs the detections under the model's threshold too.
LOWEST_SCORE = 0.05
VISO_RADIUS_PX = 5.0


@dataclass(frozen=True)
class Settings:
    model: str | None
    gsd: float | None
    fps: float | None
    radius: float | None
    score_all: bool
    published: bool
    frames: Selection


@dataclass(frozen=True)
class TrafficResult:
    counts: DetectionCounts
    ranking: Ranking
    radius: float


@dataclass(frozen=True)
class Job:
    recording: Recording
    settings: Settings
    area: str | None = None

    @property
    def name(self) -> str:
        return f"area {self.area}" if self.area and self.settings.published else self.recording.name

    def run(self, device: str, quiet: bool) -> TrafficResult | BoxCurves:
        return self._follow(device) if self.recording.has_target else self._detect(device, quiet)

    def _follow(self, device: str) -> BoxCurves:
        target = self.recording.target(self.settings.fps)
        indices, frames = target.sampled(None), self.settings.frames
        indices = indices[frames.includes(np.array(target.sequence.numbers)[indices])]
        if not (seen := present(target.boxes[indices])).any():
            raise InputError(
                f"{self.recording.footage}: the target is in none of the frames that were asked for"
            )
        indices, follower = (
            indices[seen.argmax() :],
            Follower.load(self.settings.model, device, fps=target.fps / frames.stride),
        )
        followed = follower.follow(map(target.read, indices.tolist()), target.boxes[indices[:1]])
        return score_boxes(np.array([targets[0].box for targets in followed]), target.boxes[indices])

    def _detect(self, device: str, quiet: bool) -> TrafficResult:
        settings, labels = self.settings, self.recording.labels
        sequence = within_area(self.recording.open(settings.gsd, settings.fps), self.area)
        truth, detector = self.recording.truth(sequence), _detector(settings, device)
        labelled = self.recording.labelled_frames(sequence, truth)
        sequence = replace(sequence, numbers=settings.frames.among(sequence.numbers))
        labelled = np.intersect1d(labelled, sequence.numbers)
        threshold = ModelFolder.open(settings.model or SHIPPED, "detector").stages["keypoints"]["threshold"]
        detector = detector.for_sequence(sequence)
        if detector.choice:
            tqdm.write(f"{self.name}: {detector.choice}", sys.stderr)
        results = detector.detect(sequence)
        found = as_table(results if quiet else with_progress(results, self.name, "frame", len(sequence)))
        found, truth = (table[np.isin(table.frame, labelled)] for table in (found, truth))
        truth = truth.inside(sequence.area_at)
        radius = VISO_RADIUS_PX if labels and labels.layout == "VISO" else usual_radius(sequence.gsd)
        radius = USUAL_RADIUS_PX if settings.published else radius
        rules = Rules(settings.radius or radius, settings.score_all, settings.published)
        assert found.score is not None
        counts = score_detections(found[found.score > threshold], truth, rules)
        return TrafficResult(counts, Ranking.of(found, truth, rules), rules.radius)


@functools.lru_cache(1)
def _detector(settings: Settings, device: str) -> Detector:
    return Detector.load(settings.model, device, stationary=settings.score_all, threshold=LOWEST_SCORE)


def run_jobs(jobs: list[Job], devices: list[str]) -> Iterator[TrafficResult | BoxCurves]:
    """Yield the results in order. Each device gets a process, which takes the next job when it is free."""
    with progress_bar("score", "sequence", len(jobs)) as bar:
        if len(devices) == 1 or len(jobs) == 1:
            for job in jobs:
                yield job.run(devices[0], quiet=False)
                bar.update()
            return
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        free = context.SimpleQueue()
        for device in devices:
            free.put(device)
        with ProcessPoolExecutor(len(devices), context, _take_device, (free,)) as pool:
            try:
                for result in pool.map(_run_here, jobs):
                    yield result
                    bar.update()
            except BrokenExecutor as error:
                raise OSError("a scoring process was killed; was it out of memory?") from error
            finally:
                for child in multiprocessing.active_children():
                    child.terminate()


_device: list[str] = []


def _take_device(free: "multiprocessing.SimpleQueue[str]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    _device.append(free.get())


def _run_here(job: Job) -> TrafficResult | BoxCurves:
    return job.run(_device[0], quiet=True)
