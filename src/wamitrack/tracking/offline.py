"""Tracking recorded footage in two passes, either of which can stop and go on.

The first reads each frame once, to detect and to register. Only then are the camera's tilt and the height
that it held longest known, so the second links the stored detections on the ground as it finally is. In
between, any stretches that were flown at quite another height are searched again.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from wamitrack.data.results.detections import Detections
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences import Sequence
from wamitrack.detection.heights import with_scale_of_plane
from wamitrack.detection.rescans import merged
from wamitrack.detection.scan import Scan
from wamitrack.geometry.pixels import Window
from wamitrack.io.journal import Journal, OnProgress, Record, State, ignore_progress, nested, part_of
from wamitrack.preprocessing.frames import working_scale
from wamitrack.preprocessing.ground import Stabiliser, ground_scale
from wamitrack.preprocessing.shots import Shot, read_shot
from wamitrack.tracking.appearance import APPEARANCE_GSD, AppearanceMemory, FrameAppearance
from wamitrack.tracking.settings import TrackingSettings
from wamitrack.tracking.table_scan import TableScan


@dataclass(frozen=True)
class SearchedFrame:
    """One frame's detections, and the part of the frame that they were sought in."""

    found: Detections
    window: Window | None = None

    def to_record(self) -> Record:
        assert self.window is not None
        record = self.found.to_record()
        return replace(record, head=[*astuple(self.window), *record.head])

    @staticmethod
    def from_record(record: Record) -> "SearchedFrame":
        found = Detections.from_record(replace(record, head=record.head[4:]))
        return SearchedFrame(found, Window(*map(int, record.head[:4])))


@dataclass(frozen=True)
class _ForGround:
    shot: Shot
    searched: Window


def detect_and_register(
    sequence: Sequence, source: Scan | TableScan, journal: Journal, on_progress: OnProgress = ignore_progress
) -> Ground:
    """The first pass. It fills `journal` with `SearchedFrame` records, from a detector or a table."""
    size = sequence.first_readable(sequence.size)
    stabiliser = Stabiliser(sequence.resolution, size)
    last_placed = sequence.numbers.start - sequence.numbers.step
    if journal.state:
        stabiliser.restore(part_of(journal.state, "ground"))
        last_placed = int(journal.state["last_placed"])
        source.restore(part_of(journal.state, "scan"))

    def state() -> State:
        own = {"last_placed": np.array(last_placed)}
        return own | nested("ground", stabiliser.state()) | nested("scan", source.state())

    def for_ground(whole: Shot) -> _ForGround:
        return _ForGround(
            whole.shrunk_to(ground_scale(sequence.resolution, whole.frame.size)), whole.searched
        )

    searched: dict[int, Window] = {}
    for step in () if journal.is_complete else source.steps(for_ground):
        if frame := step.also:
            searched[frame.shot.number] = frame.searched
            # After a stop, the detector reads again the frames that its next clips hold.
            if frame.shot.number > last_placed:
                stabiliser.register(frame.shot)
                last_placed = frame.shot.number
                on_progress(last_placed)
        for found in step.finished:
            journal.append(SearchedFrame(found, searched.pop(found.frame)).to_record())
        journal.save_if_due(state)
    journal.complete(state)
    measured_at = source.calibration.measured_at if isinstance(source, Scan) else None
    ground = with_scale_of_plane(stabiliser.finish(), measured_at)
    if sequence.resolution.known_fps:
        return replace(ground, seconds=np.array([sequence.seconds(n) for n in ground.frames.tolist()]))
    return ground


def searched_frames(first_pass: Journal, rescanned: list[Journal]) -> Iterator[SearchedFrame]:
    """Yield the first pass's frames, each with the detections of its rescan if it had one."""
    frames, copies = itertools.tee(map(SearchedFrame.from_record, first_pass))
    best = merged((each.found for each in copies), map(Detections.from_record, itertools.chain(*rescanned)))
    return (replace(frame, found=found) for frame, found in zip(frames, best, strict=True))


def link_detections(
    settings: TrackingSettings,
    frames: Iterable[SearchedFrame],
    ground: Ground,
    sequence: Sequence | None,
    journal: Journal,
    on_progress: OnProgress = ignore_progress,
) -> None:
    """The second pass. It fills `journal` with `Tracks` records. With no `sequence`, the camera is still."""
    if journal.is_complete:
        return
    linker, linked = settings.at(ground.resolution).new_linker(), 0
    memory = AppearanceMemory(settings.appearance) if settings.appearance else None

    def appearance_of(found: Detections) -> FrameAppearance | None:
        if not memory or not sequence or not found.searched:
            return None
        shot = read_shot(sequence, found.frame, working_scale(ground.resolution.gsd, APPEARANCE_GSD))
        return FrameAppearance(memory, shot, ground.pose(found.frame), ground.resolution)

    def state() -> State:
        own = {"linked": np.array(linked)} | nested("memory", memory.state() if memory else {})
        return own | nested("linker", linker.state())

    frames = iter(frames)
    if journal.state:
        linker.restore(part_of(journal.state, "linker"))
        linked, unassociated = int(journal.state["linked"]), linker.unassociated
        if memory:
            memory.restore(part_of(journal.state, "memory"))
        for frame in itertools.islice(frames, linked):
            if pending := unassociated.get(frame.found.frame):
                pending.appearance = appearance_of(frame.found)
    for frame in frames:
        number = frame.found.frame
        pose = None if ground.is_still else ground.pose(number)
        seconds = sequence.seconds(number) if sequence else None
        for tracks in linker.add(frame.found, seconds, pose, frame.window, appearance_of(frame.found)):
            journal.append(tracks.to_record())
        linked += 1
        on_progress(number)
        journal.save_if_due(state)
    for tracks in linker.flush():
        journal.append(tracks.to_record())
    journal.complete()
