"""The scale and the frame spacing to work at, from what is stated and from the vehicles."""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import cache

from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration.pace import TRIED_SPACINGS, WIDEST_SPACING, belies_fps, spacing_by_pace
from wamitrack.detection.calibration.probes import SURE_TRAFFIC, Prober
from wamitrack.detection.calibration.samples import (
    SAMPLE_FRAMES,
    FramesToComeError,
    PushedStretch,
    RecordedStretch,
    Sample,
    samples_of,
    starts,
)
from wamitrack.detection.calibration.scale import measure_gsd, measured_frame
from wamitrack.detection.model import DetectorModel
from wamitrack.preprocessing.clips import frame_spacing, rate_for_spacing
from wamitrack.preprocessing.frames import working_scale
from wamitrack.preprocessing.shots import Shot

# Coarse footage measures up to a third too fine, and shrinking it too far costs more than leaving it.
LEAST_SURE_SHRINK = 0.7
# In costly footage, the scale is first sought with a clip's frames this many times closer than usual.
NARROWING = 3
# And footage of fewer clips than this, end to end, is first sampled at its start alone: about 13 seconds.
FEW_CLIPS = 8
# Fewer frames than this hold no clip but one of neighbours, so there is no spacing to choose.
FEWEST_TO_SPACE = 2 * SAMPLE_FRAMES - 1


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
    measured_at: int | None = None
    """The number of a frame that a measured scale holds for."""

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


def with_measured_rate(resolution: Resolution, spacing: int) -> Resolution:
    """Return it with the rate that goes with a spacing, unless it has one."""
    rate = rate_for_spacing(spacing)
    return resolution.or_else(Resolution.of(None, rate and rate * resolution.stride, Source.MEASURED))


class Calibrator:
    """Settles the calibration of recorded footage with `read`, or of a stream with `add` and `finish`."""

    def __init__(self, model: DetectorModel, resolution: Resolution) -> None:
        self.model = model
        self.resolution = resolution
        self.stated = self._as_stated(resolution)
        self._seeks_scale = bool(model.working_gsd and not resolution.estimated_gsd)
        self._doubts_fps = resolution.fps_source is Source.FOOTAGE and self.stated.spacing > 1
        self._seeks_spacing = not resolution.known_fps
        self.result = None if self._must_measure else self.stated
        self._pushed = PushedStretch()
        self._probers: list[Prober] = []

    @property
    def widest_spacing(self) -> int:
        """The most that it may choose."""
        return WIDEST_SPACING if self._seeks_spacing else self.stated.spacing

    @property
    def _must_measure(self) -> bool:
        return self._seeks_scale or self._seeks_spacing or self._doubts_fps

    def add(self, shot: Shot) -> None:
        """Hold a stream's next frame, which is at the stated scale."""
        self._pushed.shots.append(shot)
        self._try_pushed()

    def finish(self) -> tuple[Calibration, list[Shot]]:
        """Choose now, and give up the frames, at the chosen scale."""
        self._pushed.ended = True
        self._try_pushed()
        assert self.result is not None
        shots, self._pushed.shots, self._probers = self._pushed.shots, [], []
        return self.result, self._shrunk(shots, self.result)

    def read(self, footage: Sequence) -> tuple[Calibration, list[Shot]]:
        """Measure on frames from all over. Return any that were read at its start, at the chosen scale."""
        self._seeks_spacing &= len(footage) >= FEWEST_TO_SPACE
        if not self._must_measure:
            return self.stated, []
        widest = TRIED_SPACINGS[-1] if self._seeks_spacing else self.stated.spacing
        # A video's rate is seldom false, so that alone is worth no more than its first frames.
        is_check = self.resolution.known_fps and not self._seeks_scale
        span = (SAMPLE_FRAMES - 1) * widest + 1
        with contextlib.ExitStack() as decoders:
            first, *others = (
                RecordedStretch(
                    decoders.enter_context(footage.streamed()),
                    start,
                    self.stated.scale,
                    self.model.reads_detail,
                )
                for start in ([0] if is_check else starts(len(footage), span))
            )
            if self.stated.spacing == 1:  # so neighbours are tried first. The scan takes them over
                readers = self.model.cascade.readers
                first.read_first(math.ceil(SAMPLE_FRAMES / readers) * readers, readers)
            samples = samples_of(first)
            if len(samples) > 1:  # parts of a large frame
                others = []
            if others and samples and samples[0].is_costly and len(footage) < FEW_CLIPS * span:
                self.result = self._from(samples)
            if not (self.result and self.result.apparent_gsd and self.result.resolution.known_fps):
                self.result = self._from(samples + [each for other in others for each in samples_of(other)])
        return self.result, self._shrunk(first.shots, self.result)

    def _from(self, samples: list[Sample]) -> Calibration:
        for sample in samples if self._doubts_fps else ():
            sample.clip(1)  # it is wanted last, when a video would have to be decoded again from a key frame
        return self._choose(self._probers_of(samples))

    def _try_pushed(self) -> None:
        with contextlib.suppress(FramesToComeError):
            if self.result is None:
                self._probers = self._probers or self._probers_of(samples_of(self._pushed))
                self.result = self._choose(self._probers)

    def _probers_of(self, samples: list[Sample]) -> list[Prober]:
        """The shipped model measures the scale, so that footage has one scale in training and in use.

        A user's model may have no sizes; but if it has, it may know a sensor that the shipped one does not.
        """
        models = [_shipped_model() if self._seeks_scale else self.model]
        if self._seeks_scale and self.model.cascade.knows_sizes and not self.model.is_shipped:
            models.append(self.model)
        return [Prober(model, samples) for model in models] if samples else []

    def _choose(self, probers: list[Prober]) -> Calibration:
        chosen = self.stated
        for prober in probers:
            chosen = self._measure(prober)
            if chosen.apparent_gsd:
                break
        return chosen

    def _measure(self, prober: Prober) -> Calibration:
        resolution, spacing, notes = self.resolution, self.stated.spacing, []
        if prober.samples[0].is_costly and spacing >= NARROWING:
            resolution = self._with_gsd(resolution, prober, spacing // NARROWING, only_if_sure=True)
        if not self._seeks_spacing and not resolution.estimated_gsd:
            resolution = self._with_gsd(resolution, prober, spacing)
        if self._doubts_fps:
            if not resolution.estimated_gsd:  # if the rate is false, frames so far apart show nothing
                resolution = self._with_gsd(resolution, prober, 1)
            if belies_fps(prober, resolution.gsd, resolution.selected_fps, spacing):
                notes.append(f"traffic is too fast for the video's {resolution.selected_fps:g} fps")
                resolution = self.resolution.without_fps()
        if self._seeks_spacing or resolution.known_fps != self.resolution.known_fps:
            resolution, found = self._with_pace(resolution, prober)
            spacing = found or 1
            apart = "each frame with the next" if spacing == 1 else f"frames {spacing} apart"
            cause = notes.pop() if notes else "no --fps" if found else "no --fps, and no traffic to judge by"
            notes.append(f"{cause}: comparing {apart}")
        chosen = replace(self._as_stated(resolution), spacing=spacing)
        if self._seeks_scale:
            chosen = replace(chosen, scale=chosen.scale if chosen.scale < LEAST_SURE_SHRINK else 1.0)
            if chosen.apparent_gsd:
                chosen = replace(chosen, measured_at=measured_frame(prober, chosen.apparent_gsd))
            notes.insert(0, _on_scale(chosen.apparent_gsd))
        # Footage in which nothing registers is warned of later, and nothing here is its fault.
        return replace(chosen, summary="; ".join(notes) if prober.has_registered else "")

    def _with_gsd(
        self, resolution: Resolution, prober: Prober, spacing: int, only_if_sure: bool = False
    ) -> Resolution:
        gsd = measure_gsd(prober, spacing, only_if_sure) if self._seeks_scale else None
        return resolution.or_else(Resolution.of(gsd, None, Source.MEASURED))

    def _with_pace(self, resolution: Resolution, prober: Prober) -> tuple[Resolution, int | None]:
        """Coarse footage shows only what moves, so its scale may not be told until its spacing is."""
        scaled, most_traffic = resolution, 0.0
        for tried in TRIED_SPACINGS:
            if most_traffic < SURE_TRAFFIC:  # the scale that shows the most traffic stands
                measured = self._with_gsd(resolution, prober, tried).or_else(scaled)
                traffic = prober.probe(prober.model.scale_for(measured.gsd), tried).traffic
                if traffic >= most_traffic or not scaled.estimated_gsd:
                    scaled, most_traffic = measured, traffic
            if spacing := spacing_by_pace(prober, scaled.gsd, tried):
                return with_measured_rate(scaled, spacing), spacing
        return scaled, None

    def _as_stated(self, resolution: Resolution) -> Calibration:
        return Calibration.as_stated(resolution, self.model.working_gsd, self.model.detail_gsd)

    def _shrunk(self, shots: list[Shot], calibration: Calibration) -> list[Shot]:
        return [shot.shrunk_to(calibration.scale, self.model.reads_detail) for shot in shots]


@cache
def _shipped_model() -> DetectorModel:
    return DetectorModel.load(device="cpu")


def _on_scale(gsd: float | None) -> str:
    if gsd:
        return f"no --gsd, and cars look like about {gsd:.2g} m a pixel"
    return "too few vehicles were seen to tell the scale, so frames are read at full size: give --gsd"
