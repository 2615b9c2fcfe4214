"""The scale and the frame spacing to work at, from what is stated and from the first frames' traffic."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.clips import frame_spacing
from wamitrack.detection.cascade import Cascade
from wamitrack.detection.gauges import gsd_of_cars
from wamitrack.detection.probes import PROBE_FRAMES, Probe, Prober
from wamitrack.detection.stream import Findings, NotYetError, Stream
from wamitrack.errors import InputError
from wamitrack.frames import working_scale
from wamitrack.sequences import Sequence
from wamitrack.shots import Shot, read_shot

# One of these brings any footage from 0.1 m a pixel within the networks' reach.
LADDER = (1.0, 0.5, 0.25, 0.125)
SMALLEST_PROBED_PX = 32
# A scale's say grows with its strength to this power, so that only a near tie is shared.
SHARPNESS = 6
# Lorries, and cars that touch, are larger than a car, and few things are smaller.
CAR_PERCENTILE = 40
# A measured scale errs by a fifth, so it is acted on only under this share of the model's own.
LEAST_SURE_SHRINK = 0.7
# A queue passes for one large car, so a scale must also show this share of the best one's strength.
LEAST_STRENGTH_KEPT, NEXT_TRIED_GSD = 0.65, 1.15
# The middle of what users bring, for want of anything to measure.
MIDDLING_GSD = 0.35

# Those of video at 10 and at 30 frames a second are tried, and that of 60 may be chosen.
WIDER_SPACINGS, WIDEST_SPACING = (4, 12), 24
# Frames are far enough apart if the faster vehicles move further than any does at 10 frames a second.
FASTER_PERCENTILE, ENOUGH_STEP_METRES = 75, 3.5
# If not, the slower ones should move over their length: too wide a spacing costs less than too narrow.
SLOWER_PERCENTILE, WANTED_STEP_METRES = 35, 5.5
# A wider spacing brings parallax too, so it must show this many times as much traffic.
LEAST_GAIN = 1.4
# Steps are measured in whole pixels.
SHORTEST_STEP_PX = 2
# Given time, people and leaning roofs move too. Traffic is this many steady things, most of what was
# found, and no smaller than this many times the scale allows.
FEWEST_VEHICLES, LEAST_STEADY_SHARE, MOST_UNDERSIZED = 3, 0.33, 1.6
# No camera that films video moves this far between two frames.
SLOW_CAMERA_METRES = 3.0
# If most traffic is faster than this, in m/s, the video plays faster than it was filmed. So it does
# at the lower speed, if the spacing that goes with its rate shows much less than neighbouring frames do.
IMPOSSIBLE_SPEED, DOUBTFUL_SPEED = 45.0, 25.0
# The frames that wait for the choice may fill this much: 1.6 s of 4K video.
MOST_HELD_BYTES = 2**29


@dataclass(frozen=True)
class Hints:
    """What the user or the footage states."""

    gsd: float | None
    fps: float | None
    fps_is_nominal: bool = False
    """It is only a video's rate of playback."""


@dataclass(frozen=True)
class Calibration:
    """How footage is read. What was measured here is too rough to report speeds by."""

    scale: float
    """Frames are shrunk by this before anything else."""
    spacing: int
    """How many frames apart the frames of a clip are."""
    apparent_gsd: float | None = None
    """Metres per pixel by the vehicles' size, if none was stated and there was traffic."""
    fps_is_false: bool = False
    """The traffic is too fast for the video's own rate, which was then set aside."""
    summary: str = ""
    """One line on what was chosen, unless everything was stated."""


@dataclass(frozen=True)
class _Traffic:
    """What one clip shows, over all scales."""

    gsd: float | None
    evidence: float
    """The sum of the steady detections' margins over the threshold."""
    steps_metres: Array
    """Of the vehicles that clearly move, and none unless they amount to traffic."""
    frames_apart: float
    drift_metres: float

    def step_metres(self, percentile: float) -> float:
        """0 without traffic."""
        return float(np.percentile(self.steps_metres, percentile)) if len(self.steps_metres) else 0


class Calibrator:
    """Holds a stream's first frames until they settle its calibration, the same however they arrive."""

    def __init__(self, cascade: Cascade, working_gsd: float | None, refine: bool, hints: Hints) -> None:
        self.cascade, self.working_gsd, self.hints = cascade, working_gsd, hints
        self.stated = Calibration(working_scale(hints.gsd, working_gsd), frame_spacing(hints.fps))
        self._seeks_scale = bool(working_gsd and not hints.gsd)
        self._doubts_fps = hints.fps_is_nominal and self.stated.spacing > 1
        self.result = None if self._seeks_scale or self._doubts_fps or not hints.fps else self.stated
        self._stream, self._held_bytes = Stream(refine), 0
        self._most_frames = (PROBE_FRAMES - 1) * (
            self.stated.spacing if hints.fps else WIDER_SPACINGS[-1]
        ) + 1
        self._probers: dict[float, Prober] = {}

    @property
    def widest_spacing(self) -> int:
        """The most that it may choose."""
        return self.stated.spacing if self.hints.fps else WIDEST_SPACING

    def add(self, shot: Shot) -> None:
        """Take the next frame, at the stated scale."""
        self._stream.add(shot)
        self._held_bytes += shot.frame.pixels.nbytes
        if self._stream.count >= (PROBE_FRAMES if self._held_bytes > MOST_HELD_BYTES else self._most_frames):
            self._stream.ended = True
        with contextlib.suppress(NotYetError):
            self.result = self._choose()

    def finish(self) -> tuple[list[Shot], Findings]:
        """Choose now. Give up the frames, at the chosen scale, and work on them that need not be repeated."""
        self._stream.ended = True
        self.result = self.result or (self._choose() if self._stream.count else self.stated)
        prober = self._probers.get(self.result.scale)
        shots = [shot.shrunk_to(self.result.scale) for shot in self._stream.shots.values()]
        self._stream, self._probers = Stream(self._stream.refine), {}
        return shots, prober.findings.successes() if prober else Findings()

    def read(self, footage: Sequence) -> tuple[list[Shot], Findings]:
        """Add as many frames as the choice needs, and `finish`. A damaged one is passed over."""
        ahead: dict[int, Shot] = {}

        def read(number: int) -> None:
            with contextlib.suppress(InputError):
                ahead[number] = read_shot(footage, number, self.stated.scale)
                ahead[number].frame.reduced(self.cascade.roi.clips.reduction)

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
        if self._seeks_scale:
            gsd = (traffic or self._traffic(spacing)).gsd or self._traffic(spacing, last=True).gsd
            chosen = replace(chosen, scale=self._scale_for(gsd), apparent_gsd=gsd)
        parts = [self._about_scale(chosen)] if self._seeks_scale else []
        parts += [self._about_spacing(chosen)] if seeks_spacing else []
        # Footage in which nothing registers is warned of already.
        measured = any(prober.findings.successes().motions for prober in self._probers.values())
        return replace(chosen, summary="; ".join(parts) if measured else "")

    def _belies_fps(self) -> bool:
        first = self._traffic(1)
        speed = first.step_metres(50) / first.frames_apart * (self.hints.fps or 0)
        return speed > IMPOSSIBLE_SPEED or (
            speed > DOUBTFUL_SPEED
            and first.evidence > LEAST_GAIN * self._traffic(self.stated.spacing).evidence
        )

    def _find_spacing(self) -> tuple[int, _Traffic]:
        first = self._traffic(1)
        slow_camera = first.drift_metres / first.frames_apart > SLOW_CAMERA_METRES
        if first.step_metres(FASTER_PERCENTILE) >= ENOUGH_STEP_METRES or slow_camera:
            return 1, first
        best = first
        for wider in map(self._traffic, WIDER_SPACINGS):
            if len(wider.steps_metres) and wider.evidence > max(best.evidence, LEAST_GAIN * first.evidence):
                best = wider
            elif len(best.steps_metres):
                break
        if best is first:
            return 1, first
        # A few vehicles' pace is a poor guide, so go only half-way to it from the spacing that showed them.
        wanted = round(best.frames_apart * (WANTED_STEP_METRES / best.step_metres(SLOWER_PERCENTILE)) ** 0.5)
        return min(max(wanted, 1), WIDEST_SPACING), best

    def _traffic(self, spacing: int, last: bool = False) -> _Traffic:
        """Probe the first clip of this spacing, or the last that is held: a video may fade in."""
        stream, half = self._stream, PROBE_FRAMES // 2
        if last and not stream.ended:
            raise NotYetError
        if stream.ended:
            spacing = max(min(spacing, (stream.count - 1) // (PROBE_FRAMES - 1)), 1)
        pictures = sorted(set(map(stream.original, range(stream.count))))
        if len(pictures) <= half and not stream.ended:
            raise NotYetError
        index = max(half * spacing, pictures[: half + 1][-1], (stream.count - 1 - half * spacing) * last)
        index = min(index, stream.count - 1)
        probes = [self._prober(scale).probe(index, spacing) for scale in self._scales()]
        best = max(probes, key=lambda probe: probe.strength)
        gsd = self.hints.gsd or _apparent_gsd(probes, best)
        while (
            self._seeks_scale
            and gsd
            and (scale := self._scale_for(gsd)) < best.scale
            and self._prober(scale).probe(index, spacing).strength < LEAST_STRENGTH_KEPT * best.strength
        ):
            gsd *= NEXT_TRIED_GSD
        metres = (gsd or MIDDLING_GSD) / best.scale
        full_size = np.array([gsd_of_cars(area) for area in best.area_px]) < MOST_UNDERSIZED * metres
        steps = best.step_px[best.steady & full_size & (best.step_px >= SHORTEST_STEP_PX)] * metres
        is_traffic = len(steps) >= max(FEWEST_VEHICLES, LEAST_STEADY_SHARE * len(best.steady))
        evidence, drift = float(best.margin[best.steady].sum()), best.drift_px * metres
        return _Traffic(gsd, evidence, steps if is_traffic else steps[:0], best.frames_apart, drift)

    def _scales(self) -> list[float]:
        if not self._seeks_scale:
            return [self.stated.scale]
        return [scale for scale in LADDER if scale >= self._least_scale()]

    def _least_scale(self) -> float:
        return min(SMALLEST_PROBED_PX / min(min(shot.frame.size) for shot in self._stream.shots.values()), 1)

    def _prober(self, scale: float) -> Prober:
        return self._probers.setdefault(scale, Prober(self._stream, self.cascade, scale))

    def _scale_for(self, gsd: float | None) -> float:
        scale = max(working_scale(gsd, self.working_gsd), self._least_scale())
        return round(scale, 2) if scale < LEAST_SURE_SHRINK else 1.0

    def _about_scale(self, chosen: Calibration) -> str:
        if chosen.apparent_gsd is None:
            return (
                f"no --gsd, and no traffic to judge it by in the first {self._stream.count} frames: full size"
            )
        size = "full size" if chosen.scale == 1 else f"frames shrunk to {chosen.scale:.0%}"
        return f"no --gsd, and cars look like about {chosen.apparent_gsd:.2g} m a pixel: {size}"

    def _about_spacing(self, chosen: Calibration) -> str:
        cause = (
            f"traffic is too fast for the video's {self.hints.fps:g} fps"
            if chosen.fps_is_false
            else "no --fps"
        )
        which = "each frame with the next" if chosen.spacing == 1 else f"frames {chosen.spacing} apart"
        return f"{cause}: comparing {which}"


def _apparent_gsd(probes: list[Probe], best: Probe) -> float | None:
    """At a fine scale people pass for cars, and at a coarse one lorries do; but neither as surely."""
    if best.steady.sum() < FEWEST_VEHICLES:
        return None
    probes = [probe for probe in probes if probe.strength]
    areas = [float(np.percentile(probe.area_px[probe.steady], CAR_PERCENTILE)) for probe in probes]
    gsds = [gsd_of_cars(area) * probe.scale for area, probe in zip(areas, probes, strict=True)]
    return float(np.exp(np.average(np.log(gsds), weights=[probe.strength**SHARPNESS for probe in probes])))
