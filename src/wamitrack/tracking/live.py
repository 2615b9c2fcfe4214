"""Tracking frames as they are pushed, with the camera's place as it is known at the time."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass

from wamitrack.arrays import Array
from wamitrack.data.results.detections import Detections, as_table
from wamitrack.data.results.ground import FramePose
from wamitrack.data.results.tracks import Tracks
from wamitrack.detection.detector import Detector
from wamitrack.detection.heights import differ, scale_at, zooms
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window, are_normalised
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.ground import Stabiliser, ground_scale
from wamitrack.preprocessing.shots import Shot
from wamitrack.tracking.appearance import AppearanceMemory, FrameAppearance
from wamitrack.tracking.linker import Linker
from wamitrack.tracking.settings import TrackingSettings, scaled_by_boxes
from wamitrack.tracking.stream_clock import StreamClock


@dataclass(frozen=True)
class _Waiting:
    """A frame whose detections are not yet in."""

    pose: FramePose
    searched: Window
    shot: Shot | None
    """Kept only if vehicles' looks are compared."""


class LiveLinking:
    """One stream of anyone's detections. The camera is still, unless the stream `has_images`."""

    def __init__(self, settings: TrackingSettings, has_images: bool) -> None:
        self.settings = settings
        self._stated = settings.resolution
        self._linker = settings.new_linker()
        self._has_detections = False
        self._opening: list[Detections] | None = []
        """The frames before the second that was searched; None once that has come."""
        self._stabiliser = Stabiliser(settings.resolution) if has_images else None
        self._clock = StreamClock(settings.resolution)

    def add(self, found: Detections, image: Array | None, time: float | None) -> list[Tracks]:
        if (image is None) != (self._stabiliser is None):
            raise InputError(f"frame {found.frame}: give an image with every frame of a stream, or with none")
        if not self._has_detections and are_normalised(found.xy):
            raise InputError(
                f"frame {found.frame}: its positions are all from 0 to 1; they must be in pixels"
            )
        seconds = self._clock.seconds_at(found.frame, time)
        self._suit_skipping(found)
        if len(found) and not self._has_detections:  # the linker holds nothing in metres yet
            self._linker.resolution = scaled_by_boxes(self._stated, as_table([found]))
            self._has_detections = True
        if self._stabiliser is None or image is None:
            return self._linker.add(found, seconds)
        shot = Shot(found.frame, Frame.copied(image))
        pose = self._stabiliser.add(shot.shrunk_to(ground_scale(self._stated, shot.frame.size)))
        return self._linker.add(found, seconds, pose, shot.searched)

    def flush(self) -> list[Tracks]:
        return self._linker.flush()

    def _suit_skipping(self, found: Detections) -> None:
        """The linker counts in searched frames. If the first two are not neighbours, it starts again."""
        if self._opening is None:
            return
        searched = [index for index, each in enumerate(self._opening) if each.searched]
        if not (searched and found.searched):
            self._opening.append(deepcopy(found))
            return
        opening, self._opening = self._opening, None
        if (every := len(opening) - searched[0]) > 1:
            self.settings = self.settings.at(self._linker.resolution, every)
            self._linker = self.settings.new_linker()
            for each in opening:
                self._linker.add(each)  # it finishes nothing that has not been returned


class LiveTracking:
    """One stream of images. The `detector` is its own."""

    def __init__(self, settings: TrackingSettings, detector: Detector) -> None:
        self.settings = settings
        self.detector = detector
        self._stabiliser = Stabiliser(settings.resolution)
        self._waiting = deque[_Waiting]()
        self._memory = AppearanceMemory(settings.appearance) if settings.appearance else None
        self._linker: Linker | None = None
        self._zoom = 1.0
        """The scale that the detector was last set for, against the first frame's."""
        self._frames_at_zoom = 0

    def add(self, number: int, frame: Frame) -> list[Tracks]:
        """Take the next frame, at full size."""
        shot = Shot(number, frame)
        for_ground = shot.shrunk_to(ground_scale(self.settings.resolution, frame.size))
        pose = self._stabiliser.add(for_ground)
        finished = self._follow_height(pose, shot)
        kept = shot.shrunk_to(self.detector.scale) if self._memory else None
        finished += self.detector.push_shot(shot)
        self._waiting.append(_Waiting(pose, shot.searched, kept))
        return self._link(finished)

    def flush(self) -> list[Tracks]:
        settled = self.detector.settle()
        linker = self._calibrated_linker()
        return self._link(settled + self.detector.flush()) + linker.flush()

    def _follow_height(self, pose: FramePose, shot: Shot) -> list[Detections]:
        """Keep vehicles at the size that the detector knows, and return what a change of scale finishes."""
        detector = self.detector
        self._frames_at_zoom += 1
        if not detector.is_settled or self._frames_at_zoom <= detector.clip_span + 1:  # not yet a whole clip
            return []
        zoom = float(zooms(pose.to_plane, shot.frame.size))
        used, wanted = (
            scale_at(each, detector.resolution, detector.model, shot.searched) for each in (self._zoom, zoom)
        )
        if not differ(used, wanted):
            return []
        self._zoom = zoom
        self._frames_at_zoom = 1
        return detector.rescale(wanted)

    def _calibrated_linker(self) -> Linker:
        """It is made once the detector has measured what was not stated."""
        detector = self.detector
        self._linker = (
            self._linker or self.settings.at(detector.resolution, detector.schedule.every).new_linker()
        )
        return self._linker

    def _link(self, results: list[Detections]) -> list[Tracks]:
        finished = []
        for found in results:
            linker = self._calibrated_linker()
            frame = self._waiting.popleft()
            appearance = None
            if self._memory and frame.shot and found.searched:
                appearance = FrameAppearance(self._memory, frame.shot, frame.pose, linker.resolution)
            finished += linker.add(found, None, frame.pose, frame.searched, appearance)
        return finished
