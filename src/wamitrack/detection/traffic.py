"""What a stream's first frames show of their traffic: how much there is, how large and how fast."""

from dataclasses import dataclass
from statistics import fmean, geometric_mean

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_GSD
from wamitrack.detection.cascade import Cascade
from wamitrack.detection.gauges import gsd_of_cars
from wamitrack.detection.probes import PROBE_FRAMES, Probe, Prober
from wamitrack.detection.stream import NotYetError, Stream
from wamitrack.preprocessing.frames import working_scale

# One of these brings any footage from 0.1 m a pixel within the networks' reach.
LADDER = (1.0, 0.5, 0.25, 0.125)
SMALLEST_PROBED_PX = 32
# A scale's say grows with its strength to this power, so that only a near tie is shared.
SHARPNESS = 6
# Lorries, and cars that touch, are larger than a car, and few things are smaller.
CAR_PERCENTILE = 40
# The networks are surest near their own scale, which is a second witness beside the outlines, of this weight.
SURENESS_WEIGHT = 0.4
# A measured scale may err by a third, so it is acted on only under this share of the model's own.
LEAST_SURE_SHRINK = 0.7
# A queue passes for one large car, so a scale must also show this share of the best one's strength.
LEAST_STRENGTH_KEPT, NEXT_TRIED_GSD = 0.65, 1.15
# The middle of what users bring, for want of anything to measure.
MIDDLING_GSD = 0.35
# Given time, people and leaning roofs move too. Traffic is this many steady things, this share of what was
# found, and at most this many times smaller than a car.
FEWEST_VEHICLES, LEAST_STEADY_SHARE, MOST_UNDERSIZED = 3, 0.33, 1.6
# A stated scale that is too fine by a third leaves vehicles this many times too small. One that is too
# coarse by as much costs nothing, so it is not looked for.
MOST_OVERSHRUNK = 1.5
# Vehicles that are too small already lose most of their margins if shrunk by that again. Outlines are a
# second witness, of this weight. Some doubt pays for a finer probe. On KIT AIS and simulated flights one
# right scale in ten is corrected, at little cost, and five in six of those that are wrong by a third.
OUTLINE_WEIGHT, SOME_DOUBT, MOST_DOUBT = 0.4, 0.4, 0.63
# This brings a wrong scale within the networks' reach, and leaves a right one there. Outlines that ask for
# as much are doubt enough, if their margins add up to this many thresholds: people's seldom do.
LEAST_CORRECTION, LEAST_STRENGTH = 4 / 3, 2


@dataclass(frozen=True)
class Traffic:
    """What one clip shows."""

    gsd: float | None
    evidence: float
    """The sum of the steady detections' margins over the threshold."""
    sureness: float
    """The mean margin of the best few, as a share of the threshold."""
    steps_metres: Array
    """Of the vehicles that move, and none unless they amount to traffic."""
    frames_apart: float
    drift_metres: float
    """How far the camera moves in one frame."""

    def __bool__(self) -> bool:
        return len(self.steps_metres) > 0

    def step_metres(self, percentile: float) -> float:
        """0 without traffic."""
        return float(np.percentile(self.steps_metres, percentile)) if self else 0


class TrafficWatch:
    """Probes a stream at the scale for its `gsd`; or without one, at every scale."""

    def __init__(
        self, stream: Stream, cascade: Cascade, gsd: float | None, working_gsd: float | None
    ) -> None:
        self.stream, self.cascade, self.gsd, self.working_gsd = stream, cascade, gsd, working_gsd
        self.seeks_scale = bool(working_gsd and not gsd)
        self.probers: dict[float, Prober] = {}

    def at(self, spacing: int, last: bool = False) -> Traffic:
        """Probe the first clip of a spacing, or the last. Raise `NotYetError` until its frames are in."""
        clip = self._clip(spacing, last)
        scales = [scale for scale in LADDER if scale >= self._least_scale()]
        probes = [
            self._probe(scale, clip) for scale in (scales if self.seeks_scale else [self.scale_for(None)])
        ]
        best = max(probes, key=lambda probe: probe.strength)
        gsd = self.gsd or _apparent_gsd(probes, best, self.working_gsd or ASSUMED_GSD)
        while (
            gsd
            and (scale := self.scale_for(gsd)) < best.scale
            and self._probe(scale, clip).strength < LEAST_STRENGTH_KEPT * best.strength
        ):
            gsd *= NEXT_TRIED_GSD
        metres = (gsd or MIDDLING_GSD) / best.scale
        full_size = np.array([gsd_of_cars(area) for area in best.area_px]) < MOST_UNDERSIZED * metres
        steps = best.step_px[best.steady & full_size & (best.step_px > 0)] * metres
        is_traffic = len(steps) >= max(FEWEST_VEHICLES, LEAST_STEADY_SHARE * len(best.steady))
        margins, drift = best.margin[best.steady].tolist(), best.drift_px * metres / best.frames_apart
        sureness = sum(margins[:FEWEST_VEHICLES]) / FEWEST_VEHICLES / self.cascade.keypoints.threshold
        return Traffic(
            gsd, sum(margins), sureness, steps if is_traffic else steps[:0], best.frames_apart, drift
        )

    def corrected_gsd(self, spacing: int) -> float | None:
        """Return a coarser scale than the stated one, if that leaves the vehicles clearly too small."""
        assert self.gsd
        gsd, clip, stated = self.gsd, self._clip(spacing, last=False), self.scale_for(None)
        coarser, finer = stated / MOST_OVERSHRUNK, min(stated * MOST_OVERSHRUNK, 1)
        if stated < self._least_scale() or self._probe(stated, clip).steady.sum() < FEWEST_VEHICLES:
            return None
        is_sure = self._probe(stated, clip).strength > LEAST_STRENGTH * self.cascade.keypoints.threshold
        for scales, needed in (([stated], SOME_DOUBT), ([stated, finer], MOST_DOUBT)):
            probes = [probe for scale in scales if (probe := self._probe(scale, clip)).strength]
            undersized = geometric_mean(_gsd_by_outlines(each) * each.scale for each in probes) / gsd
            kept = self._margins(coarser, clip) / fmean(self._margins(scale, clip) for scale in scales)
            is_plain = is_sure and undersized >= LEAST_CORRECTION
            if not is_plain and 1 - kept + OUTLINE_WEIGHT * np.log(undersized) < needed:
                return None
        return gsd * min(max(undersized, LEAST_CORRECTION), MOST_OVERSHRUNK)

    def scale_for(self, apparent_gsd: float | None) -> float:
        if not self.seeks_scale:
            return working_scale(self.gsd, self.working_gsd)
        scale = max(working_scale(apparent_gsd, self.working_gsd), self._least_scale())
        return round(scale, 2) if scale < LEAST_SURE_SHRINK else 1.0

    def _clip(self, spacing: int, last: bool) -> tuple[int, int]:
        """Return the index of its middle frame, and a spacing that the frames allow."""
        stream, half = self.stream, PROBE_FRAMES // 2
        pictures = sorted(set(map(stream.original, range(stream.count))))
        if stream.ended:
            spacing = max(min(spacing, (stream.count - 1) // (PROBE_FRAMES - 1)), 1)
        elif last or len(pictures) <= half:
            raise NotYetError
        index = max(half * spacing, pictures[: half + 1][-1], (stream.count - 1 - half * spacing) * last)
        return min(index, stream.count - 1) if stream.ended else index, spacing

    def _probe(self, scale: float, clip: tuple[int, int]) -> Probe:
        return self._prober(scale).probe(*clip)

    def _margins(self, scale: float, clip: tuple[int, int]) -> float:
        """Sum them over a clip's three middle frames, since one frame's vary too much."""
        middle, spacing = clip
        indices = {middle - spacing, middle, middle + spacing}
        prober = self._prober(scale)
        return sum(prober.margins(index, spacing) for index in sorted(indices) if 0 <= index < len(prober))

    def _prober(self, scale: float) -> Prober:
        return self.probers.setdefault(scale, Prober(self.stream, self.cascade, scale))

    def _least_scale(self) -> float:
        return min(SMALLEST_PROBED_PX / min(min(shot.frame.size) for shot in self.stream.shots.values()), 1)


def _gsd_by_outlines(probe: Probe) -> float:
    """In metres per pixel of the probe's own scale."""
    return gsd_of_cars(float(np.percentile(probe.area_px[probe.steady], CAR_PERCENTILE)))


def _apparent_gsd(probes: list[Probe], best: Probe, working_gsd: float) -> float | None:
    """At a fine scale people pass for cars, and at a coarse one lorries do; but neither as surely."""
    if best.steady.sum() < FEWEST_VEHICLES:
        return None
    probes = [probe for probe in probes if probe.strength]
    by_outline = np.log([*map(_gsd_by_outlines, probes)])
    logs = (
        by_outline
        + SURENESS_WEIGHT * (np.log(working_gsd) - by_outline)
        + np.log([probe.scale for probe in probes])
    )
    return float(np.exp(np.average(logs, weights=[probe.strength**SHARPNESS for probe in probes])))
