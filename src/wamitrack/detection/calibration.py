"""The scale and the frame spacing to work at, from what is stated and from the first frames' traffic."""

import contextlib
from dataclasses import dataclass, replace

from wamitrack.data.sequences import Sequence
from wamitrack.detection.cascade import Cascade
from wamitrack.detection.probes import PROBE_FRAMES
from wamitrack.detection.stream import Findings, NotYetError, Stream
from wamitrack.detection.traffic import Traffic, TrafficWatch
from wamitrack.errors import InputError
from wamitrack.preprocessing.clips import frame_spacing
from wamitrack.preprocessing.frames import working_scale
from wamitrack.preprocessing.shots import Shot, read_shot

# Those of video at 10 and at 30 frames a second are tried, and that of 60 may be chosen.
WIDER_SPACINGS, WIDEST_SPACING = (4, 12), 24
# Frames are far enough apart if the faster vehicles move further than any does at 10 frames a second.
FASTER_PERCENTILE, ENOUGH_STEP_METRES = 75, 3.5
# If not, the slower ones should move over their length: too wide a spacing costs less than too narrow.
SLOWER_PERCENTILE, WANTED_STEP_METRES = 35, 5.5
# A wider spacing brings parallax too, so it must show this many times as much traffic; unless most of
# it crawls by less than this in a frame, which only video shows.
LEAST_GAIN, CRAWL_METRES = 1.4, 0.8
# No camera that films video moves this far between two frames. Few move the shorter way, so then a wider
# spacing needs vehicles as sure as this: people, and roofs that lean, are seldom so.
SLOW_CAMERA_METRES, DOUBTFUL_CAMERA_METRES, LEAST_SURENESS = 3.0, 0.5, 0.75
# Without traffic, a wide spacing is still taken if the camera moves less than this, and a find is this sure.
STILL_CAMERA_METRES, FEW_VEHICLES_SURENESS = 0.1, 0.3
# If most traffic is faster than this, in m/s, the video plays faster than it was filmed. So it does
# at the lower speed, if the spacing that goes with its rate shows much less than neighbouring frames do.
IMPOSSIBLE_SPEED, DOUBTFUL_SPEED = 45.0, 25.0
# The frames that wait for the choice may fill this much: 49 frames of 40 megapixels.
MOST_HELD_BYTES = 2**31
# To check a stated scale, frames wait at full size. That is worth no more than 1.6 s of 4K video at 30 fps.
MOST_DOUBTED_BYTES = 400 * 2**20


@dataclass(frozen=True)
class Hints:
    """What the user or the footage states."""

    gsd: float | None
    fps: float | None
    fps_is_nominal: bool = False
    """It is only a video's rate of playback."""
    gsd_is_surveyed: bool = False


@dataclass(frozen=True)
class Calibration:
    """How footage is read. What was measured here is too rough to report speeds by."""

    scale: float
    """Frames are shrunk by this before anything else."""
    spacing: int
    """How many frames apart the frames of a clip are."""
    apparent_gsd: float | None = None
    """Metres per pixel by the vehicles' size, if there was traffic and none was stated or it belied that."""
    fps_is_false: bool = False
    """The traffic is too fast for the video's own rate, which was then set aside."""
    summary: str = ""
    """One line on what was chosen, unless everything was stated and believed."""


class Calibrator:
    """Holds a stream's first frames until they settle its calibration, the same however they arrive."""

    def __init__(self, cascade: Cascade, working_gsd: float | None, refine: bool, hints: Hints) -> None:
        self.cascade, self.hints = cascade, hints
        self._stream = Stream(refine)
        self._watch = TrafficWatch(self._stream, cascade, hints.gsd, working_gsd)
        self.stated = Calibration(working_scale(hints.gsd, working_gsd), frame_spacing(hints.fps))
        self._doubts_fps = hints.fps_is_nominal and self.stated.spacing > 1
        self._doubts_gsd = self.stated.scale < 1 and not hints.gsd_is_surveyed
        is_open = self._watch.seeks_scale or self._doubts_gsd or self._doubts_fps or not hints.fps
        self.result = None if is_open else self.stated
        widest_probed = self.stated.spacing if hints.fps else WIDER_SPACINGS[-1]
        self._most_frames = (PROBE_FRAMES - 1) * widest_probed + 1

    @property
    def widest_spacing(self) -> int:
        """The most that it may choose."""
        return self.stated.spacing if self.hints.fps else WIDEST_SPACING

    @property
    def reading_scale(self) -> float:
        """What the next frame may be shrunk by."""
        return self.result.scale if self.result else 1.0 if self._doubts_gsd else self.stated.scale

    def add(self, shot: Shot) -> None:
        """Take the next frame, at `reading_scale` or at full size."""
        held = self._stream.shots
        waiting = max(len(held) + 1, (PROBE_FRAMES - 1) * self.stated.spacing + 1)
        if self._doubts_gsd and waiting * shot.frame.pixels.nbytes > MOST_DOUBTED_BYTES:
            self._doubts_gsd = False
            held.update({index: each.shrunk_to(self.stated.scale) for index, each in held.items()})
        self._stream.add(shot.shrunk_to(self.reading_scale))
        held_bytes = sum(each.frame.pixels.nbytes for each in held.values())
        if self._stream.count >= (PROBE_FRAMES if held_bytes > MOST_HELD_BYTES else self._most_frames):
            self._stream.ended = True
        with contextlib.suppress(NotYetError):
            self.result = self._choose()

    def finish(self) -> tuple[list[Shot], Findings]:
        """Choose now. Give up the frames, at the chosen scale, and work on them that need not be repeated."""
        self._stream.ended = True
        self.result = self.result or (self._choose() if self._stream.count else self.stated)
        prober = self._watch.probers.get(self.result.scale)
        shots = [shot.shrunk_to(self.result.scale) for shot in self._stream.shots.values()]
        self._stream.shots.clear()
        self._watch.probers.clear()
        return shots, prober.findings.successes() if prober else Findings()

    def read(self, footage: Sequence) -> tuple[list[Shot], Findings]:
        """Add as many frames as the choice needs, and `finish`. A damaged one is passed over."""
        ahead: dict[int, Shot] = {}

        def read(number: int) -> None:
            with contextlib.suppress(InputError):
                shot = read_shot(footage, number, self.reading_scale)
                # Also refuses a frame that the stated scale would leave too small.
                shot.frame.shrunk_to(self.stated.scale).reduced(self.cascade.roi.clips.reduction)
                ahead[number] = shot

        opening = replace(footage, numbers=footage.numbers[: self._most_frames])
        for number, _ in () if self.result else opening.read_ahead(read, self.cascade.readers):
            if number in ahead:
                self.add(ahead.pop(number))
            if self.result:
                break
        shots, findings = self.finish()
        assert self.result is not None
        return shots + [shot.shrunk_to(self.result.scale) for shot in ahead.values()], findings

    def _choose(self) -> Calibration:
        is_false = self._doubts_fps and self._belies_fps()
        seeks_spacing = is_false or not self.hints.fps
        spacing, traffic = self._find_spacing() if seeks_spacing else (self.stated.spacing, None)
        chosen = Calibration(self.stated.scale, spacing, fps_is_false=is_false)
        if self._watch.seeks_scale:
            # A video may fade in, so its last clip gets a turn too.
            first = self._watch.at(spacing) if traffic is None else traffic
            gsd = first.gsd or self._watch.at(spacing, last=True).gsd
            chosen = replace(chosen, scale=self._watch.scale_for(gsd), apparent_gsd=gsd)
        elif self._doubts_gsd:
            gsd = self._watch.corrected_gsd(spacing if traffic is None else round(traffic.frames_apart))
            scale = working_scale(gsd or self.hints.gsd, self._watch.working_gsd)
            chosen = replace(chosen, scale=scale, apparent_gsd=gsd)
        return replace(chosen, summary=self._summary(chosen, traffic is not None and traffic.evidence > 0))

    def _belies_fps(self) -> bool:
        first = self._watch.at(1)
        speed = first.step_metres(50) / first.frames_apart * (self.hints.fps or 0)
        return speed > IMPOSSIBLE_SPEED or (
            speed > DOUBTFUL_SPEED
            and first.evidence > LEAST_GAIN * self._watch.at(self.stated.spacing).evidence
        )

    def _find_spacing(self) -> tuple[int, Traffic]:
        first = self._watch.at(1)
        if (
            first.step_metres(FASTER_PERCENTILE) >= ENOUGH_STEP_METRES
            or first.drift_metres > SLOW_CAMERA_METRES
        ):
            return 1, first
        best, gain = first, LEAST_GAIN if first.step_metres(50) > CRAWL_METRES else 1
        least_sure = LEAST_SURENESS if first.drift_metres > DOUBTFUL_CAMERA_METRES else 0
        for wider in map(self._watch.at, WIDER_SPACINGS):
            if (
                wider
                and wider.evidence > max(best.evidence, gain * first.evidence)
                and wider.sureness > least_sure
            ):
                best = wider
            elif best:
                break
        if best is first:
            # One or two vehicles are not traffic, but under a camera this still they show that it is video.
            is_video = first.drift_metres < STILL_CAMERA_METRES and not first.evidence
            sure = is_video and wider.sureness > FEW_VEHICLES_SURENESS
            return (round(wider.frames_apart), wider) if sure else (1, first)
        # A few vehicles' pace is a poor guide, so go only half-way to it from the spacing that showed them.
        wanted = round(best.frames_apart * (WANTED_STEP_METRES / best.step_metres(SLOWER_PERCENTILE)) ** 0.5)
        return min(max(wanted, 1), WIDEST_SPACING), best

    def _summary(self, chosen: Calibration, has_traffic: bool) -> str:
        # Footage in which nothing registers is warned of already.
        if not any(prober.findings.successes().motions for prober in self._watch.probers.values()):
            return ""
        parts, deserted = [], f"the first {self._stream.count} frames show too little traffic to judge by"
        gsd = chosen.apparent_gsd
        size = f"frames shrunk to {chosen.scale:.0%}" if chosen.scale < 1 else "full size"
        if self._watch.seeks_scale:
            seen = f"cars look like about {gsd:.2g} m a pixel" if gsd else deserted
            parts.append(f"no --gsd, and {seen}: {size}")
        elif gsd:
            parts.append(
                f"cars look too small for {self.hints.gsd:.3g} m a pixel: {size}, as for {gsd:.2g} m"
            )
        apart = "each frame with the next" if chosen.spacing == 1 else f"frames {chosen.spacing} apart"
        if chosen.fps_is_false:
            parts.append(f"traffic is too fast for the video's {self.hints.fps:g} fps: comparing {apart}")
        elif not self.hints.fps:
            parts.append(f"no --fps{'' if has_traffic or parts else f', and {deserted}'}: comparing {apart}")
        return "; ".join(parts)
