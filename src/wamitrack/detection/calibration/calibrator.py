"""The scale and the frame spacing to work at, from what is stated and from the first frames' traffic."""

import contextlib
from dataclasses import dataclass, field, replace

from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration.probes import PROBE_FRAMES
from wamitrack.detection.calibration.traffic import Traffic, TrafficWatch
from wamitrack.detection.frame_buffer import ClipCache, FrameBuffer
from wamitrack.detection.model import DetectorModel
from wamitrack.errors import InputError
from wamitrack.preprocessing.clips import frame_spacing, rate_for_spacing
from wamitrack.preprocessing.frames import working_scale
from wamitrack.preprocessing.shots import Shot, read_shot

# The spacings of video at 10 and at 30 frames a second are tried.
WIDER_SPACINGS = (4, 12)
# That of 60 may be chosen.
WIDEST_SPACING = 24
# The percentile of the steps that stands for the faster vehicles.
FASTER_PERCENTILE = 75
# Frames are far enough apart if those move this far, which none does at 10 frames a second.
ENOUGH_STEP_METRES = 3.5
# The percentile of the steps that stands for the slower vehicles.
SLOWER_PERCENTILE = 35
# Otherwise those should move over their length: too wide a spacing costs less than too narrow.
WANTED_STEP_METRES = 5.5
# A wider spacing brings parallax too, so it must show this many times as much traffic.
LEAST_TRAFFIC_RATIO = 1.4
# Unless most traffic crawls by less than this in a frame, which only video shows.
CRAWL_METRES = 0.8
# No camera that films video moves this far between two frames.
SLOW_CAMERA_METRES = 3.0
# Few move this far, so then a wider spacing needs sure vehicles.
DOUBTFUL_CAMERA_METRES = 0.5
# How sure, as a margin over the threshold: people, and roofs that lean, are seldom so.
LEAST_SURENESS = 0.75
# Without traffic, a wide spacing is still taken if the camera moves less than this in a frame.
STILL_CAMERA_METRES = 0.1
# And if one or two finds are this sure.
FEW_VEHICLES_SURENESS = 0.3
# If most traffic is faster than this, in m/s, the video plays faster than it was filmed.
IMPOSSIBLE_SPEED = 45.0
# So it does at this speed, if the spacing that goes with its rate shows much less than neighbours do.
DOUBTFUL_SPEED = 25.0
# The frames that wait for the choice may fill this much: 49 frames of 40 megapixels.
MOST_HELD_BYTES = 2**31
# So many unreadable or blank frames are passed over at the start: ten seconds of video.
MOST_TRIED_FRAMES = 300


@dataclass(frozen=True)
class Calibration:
    """How footage is read."""

    resolution: Resolution
    """The footage's own, with what was measured in place of what it only assumed."""
    scale: float
    """Frames are shrunk by this before anything else."""
    spacing: int
    """How many frames apart the frames of a clip are."""
    summary: str = ""
    """One line on what was measured; empty if everything was stated."""

    @staticmethod
    def as_stated(
        resolution: Resolution, working_gsd: float | None, detail_gsd: float | None = None
    ) -> "Calibration":
        """Return how footage is read if nothing is measured."""
        fps = resolution.selected_fps if resolution.known_fps else None
        return Calibration(
            resolution, working_scale(resolution.estimated_gsd, working_gsd, detail_gsd), frame_spacing(fps)
        )

    @property
    def apparent_gsd(self) -> float | None:
        """Metres per pixel by the vehicles' size, if none was stated and there was traffic."""
        return self.resolution.gsd if self.resolution.gsd_source is Source.MEASURED else None


@dataclass(frozen=True)
class FirstFrames:
    """The frames that calibration read, at the chosen scale, and work on them that need not be repeated."""

    shots: list[Shot] = field(default_factory=list)
    cache: ClipCache = field(default_factory=ClipCache)


def with_measured_rate(resolution: Resolution, spacing: int) -> Resolution:
    """Return it with the rate that goes with a spacing, unless it has one."""
    rate = rate_for_spacing(spacing)
    return resolution.or_else(Resolution.of(None, rate and rate * resolution.stride, Source.MEASURED))


class Calibrator:
    """Holds a stream's first frames until they settle its calibration, the same however they arrive."""

    def __init__(self, model: DetectorModel, resolution: Resolution) -> None:
        self.cascade = model.cascade
        self.resolution = resolution
        self._buffer = FrameBuffer(model.refine_registration)
        self._watch = TrafficWatch(
            self._buffer, model.cascade, resolution.estimated_gsd, model.working_gsd, model.detail_gsd
        )
        self._fps = resolution.selected_fps if resolution.known_fps else None
        self.stated = Calibration.as_stated(resolution, model.working_gsd, model.detail_gsd)
        self.model = model
        self._doubts_fps = resolution.fps_source is Source.FOOTAGE and self.stated.spacing > 1
        must_measure = self._watch.seeks_scale or self._doubts_fps or not self._fps
        self.result = None if must_measure else self.stated
        widest_probed = self.stated.spacing if self._fps else WIDER_SPACINGS[-1]
        self._most_frames = (PROBE_FRAMES - 1) * widest_probed + 1

    @property
    def widest_spacing(self) -> int:
        """The most that it may choose."""
        return self.stated.spacing if self._fps else WIDEST_SPACING

    def add(self, shot: Shot) -> None:
        """Take the next frame, at the stated scale."""
        self._buffer.add(shot)
        held_bytes = sum(each.frame.pixels.nbytes for each in self._buffer.shots.values())
        if len(self._buffer) >= (PROBE_FRAMES if held_bytes > MOST_HELD_BYTES else self._most_frames):
            self._buffer.ended = True
        self.result = self._choose()

    def finish(self) -> tuple[Calibration, FirstFrames]:
        """Choose now, and give up the frames."""
        self._buffer.ended = True
        if self.result is None and len(self._buffer):
            self.result = self._choose()
        self.result = self.result or self.stated
        prober = self._watch.probers.get(self.result.scale)
        shots = [
            shot.shrunk_to(self.result.scale, self.model.reads_detail) for shot in self._buffer.shots.values()
        ]
        self._buffer.shots.clear()
        self._watch.probers.clear()
        return self.result, FirstFrames(shots, prober.cache.successes() if prober else ClipCache())

    def read(self, footage: Sequence) -> tuple[Calibration, FirstFrames]:
        """Add as many frames as the choice needs, and `finish`. Damaged and blank ones are passed over."""
        ahead: dict[int, Shot] = {}

        def read(number: int) -> None:
            # A frame that is unfit is reported when its turn comes, if it was asked for.
            with contextlib.suppress(InputError):
                ahead[number] = read_shot(footage, number, self.stated.scale, self.model.reads_detail)
                ahead[number].frame.reduced(self.cascade.roi.clips.reduction)

        opening = replace(footage, numbers=footage.numbers[: MOST_TRIED_FRAMES + self._most_frames])
        for number, _ in () if self.result else opening.read_ahead(read, self.cascade.readers):
            shot = ahead.pop(number, None)
            if shot and (len(self._buffer) or not shot.frame.is_blank):
                self.add(shot)
            if self.result:
                break
        calibration, first = self.finish()
        unused = [shot.shrunk_to(calibration.scale, self.model.reads_detail) for shot in list(ahead.values())]
        return calibration, replace(first, shots=first.shots + unused)

    def _choose(self) -> Calibration | None:
        """Return None while that takes frames which have not come. So do the methods below."""
        fps_is_false = self._belies_fps() if self._doubts_fps else False
        if fps_is_false is None:
            return None
        resolution = self.resolution.without_fps() if fps_is_false else self.resolution
        spacing, traffic = self.stated.spacing, None
        if not resolution.known_fps:
            if (found := self._find_spacing()) is None:
                return None
            spacing, traffic = found
            resolution = with_measured_rate(resolution, spacing)
        scale = self.stated.scale
        if self._watch.seeks_scale:
            sized = traffic or self._watch.at(spacing)
            if sized and not sized.gsd:  # a video may fade in, so its last clip gets a turn too
                sized = self._watch.at(spacing, last=True)
            if sized is None:
                return None
            scale = (
                self.model.scale_for(sized.gsd)
                if self.model.reads_detail
                else self._watch.scale_for(sized.gsd)
            )
            resolution = resolution.or_else(Resolution.of(sized.gsd, None, Source.MEASURED))
        chosen = Calibration(resolution, scale, spacing)
        has_traffic = traffic is not None and traffic.evidence > 0
        return replace(chosen, summary=self._summary(chosen, has_traffic, fps_is_false))

    def _belies_fps(self) -> bool | None:
        if (first := self._watch.at(1)) is None:
            return None
        speed = first.step_metres(50) / first.frames_apart * self.resolution.selected_fps
        if not DOUBTFUL_SPEED < speed <= IMPOSSIBLE_SPEED:
            return speed > IMPOSSIBLE_SPEED
        stated = self._watch.at(self.stated.spacing)
        return None if stated is None else first.evidence > LEAST_TRAFFIC_RATIO * stated.evidence

    def _find_spacing(self) -> tuple[int, Traffic] | None:
        if (first := self._watch.at(1)) is None:
            return None
        if (
            first.step_metres(FASTER_PERCENTILE) >= ENOUGH_STEP_METRES
            or first.drift_metres > SLOW_CAMERA_METRES
        ):
            return 1, first
        best = widest = first
        gain = LEAST_TRAFFIC_RATIO if first.step_metres(50) > CRAWL_METRES else 1
        least_sure = LEAST_SURENESS if first.drift_metres > DOUBTFUL_CAMERA_METRES else 0
        for wider in map(self._watch.at, WIDER_SPACINGS):
            if wider is None:
                return None
            widest = wider
            shows_more = wider.evidence > max(best.evidence, gain * first.evidence)
            if wider.is_seen and shows_more and wider.sureness > least_sure:
                best = wider
            elif best.is_seen:
                break
        if best is first:
            # One or two vehicles are not traffic, but under a camera this still they show that it is video.
            is_video = first.drift_metres < STILL_CAMERA_METRES and not first.evidence
            sure = is_video and widest.sureness > FEW_VEHICLES_SURENESS
            return (round(widest.frames_apart), widest) if sure else (1, first)
        # A few vehicles' pace is a poor guide, so go only half-way to it from the spacing that showed them.
        wanted = round(best.frames_apart * (WANTED_STEP_METRES / best.step_metres(SLOWER_PERCENTILE)) ** 0.5)
        return min(max(wanted, 1), WIDEST_SPACING), best

    def _summary(self, chosen: Calibration, has_traffic: bool, fps_is_false: bool) -> str:
        # Footage in which nothing registers is warned of already.
        if not any(prober.cache.successes().motions for prober in self._watch.probers.values()):
            return ""
        parts = []
        deserted = f"the first {len(self._buffer)} frames show too little traffic to judge by"
        gsd = chosen.apparent_gsd
        size = f"frames shrunk to {chosen.scale:.0%}" if chosen.scale < 1 else "full size"
        if self._watch.seeks_scale:
            seen = f"cars look like about {gsd:.2g} m a pixel" if gsd else deserted
            parts.append(f"no --gsd, and {seen}: {size}")
        apart = "each frame with the next" if chosen.spacing == 1 else f"frames {chosen.spacing} apart"
        if fps_is_false:
            parts.append(f"traffic is too fast for the video's {self._fps:g} fps: comparing {apart}")
        elif not self._fps:
            reason = "" if has_traffic or parts else f", and {deserted}"
            parts.append(f"no --fps{reason}: comparing {apart}")
        return "; ".join(parts)
