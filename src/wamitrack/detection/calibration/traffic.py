"""What a stream's first frames show of their traffic: how much there is, how large and how fast."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_GSD
from wamitrack.detection.calibration.gauges import gsd_of_cars
from wamitrack.detection.calibration.probes import PROBE_FRAMES, Probe, Prober
from wamitrack.detection.cascade import Cascade
from wamitrack.detection.frame_buffer import FrameBuffer
from wamitrack.preprocessing.frames import working_scale

# One of these brings any footage from 0.1 m a pixel within the networks' reach.
LADDER = (1.0, 0.5, 0.25, 0.125)
# No scale is tried that leaves a frame a shorter side than this.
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
LEAST_STRENGTH_KEPT = 0.65
# If it does not, one that is coarser by this factor is tried.
NEXT_TRIED_GSD = 1.15
# Metres per pixel at which steps are judged until cars have been measured: the middle of what users bring.
# It never becomes the footage's scale.
MIDDLING_GSD = 0.35
# Given time, people and leaning roofs move too. Traffic is at least this many steady things.
FEWEST_VEHICLES = 3
# They must also be this share of all that was found.
LEAST_STEADY_SHARE = 0.33
# And each at most this many times smaller than a car.
MOST_UNDERSIZED = 1.6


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

    @property
    def is_seen(self) -> bool:
        return len(self.steps_metres) > 0

    def step_metres(self, percentile: float) -> float:
        """0 without traffic."""
        return float(np.percentile(self.steps_metres, percentile)) if self.is_seen else 0


class TrafficWatch:
    """Probes a stream at the scale for its `gsd`; or without one, at every scale."""

    def __init__(
        self,
        buffer: FrameBuffer,
        cascade: Cascade,
        gsd: float | None,
        working_gsd: float | None,
        detail_gsd: float | None,
    ) -> None:
        self.buffer = buffer
        self.cascade = cascade
        self.gsd = gsd
        self.working_gsd = working_gsd
        self.detail_gsd = detail_gsd
        self.seeks_scale = bool(working_gsd and not gsd)
        self.probers: dict[float, Prober] = {}

    def at(self, spacing: int, last: bool = False) -> Traffic | None:
        """Probe the first clip of a spacing, or the last. Return None until its frames have come."""
        clip = self._clip(spacing, last)
        ladder = [scale for scale in LADDER if scale >= self._least_scale()]
        scales = ladder if self.seeks_scale else [self.scale_for(None)]
        if clip is None or not all(self._prober(scale).is_ready(*clip) for scale in scales):
            return None
        probes = [self._probe(scale, clip) for scale in scales]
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
        margins = best.margin[best.steady].tolist()
        drift = best.drift_px * metres / best.frames_apart
        sureness = sum(margins[:FEWEST_VEHICLES]) / FEWEST_VEHICLES / self.cascade.keypoints.threshold
        return Traffic(
            gsd, sum(margins), sureness, steps if is_traffic else steps[:0], best.frames_apart, drift
        )

    def scale_for(self, apparent_gsd: float | None) -> float:
        if not self.seeks_scale:
            return working_scale(self.gsd, self.working_gsd, self.detail_gsd)
        scale = max(working_scale(apparent_gsd, self.working_gsd), self._least_scale())
        return round(scale, 2) if scale < LEAST_SURE_SHRINK else 1.0

    def _clip(self, spacing: int, last: bool) -> tuple[int, int] | None:
        """Return the index of its middle frame, and a spacing that the frames allow."""
        buffer, half = self.buffer, PROBE_FRAMES // 2
        pictures = sorted(set(map(buffer.original, range(len(buffer)))))
        if buffer.ended:
            spacing = max(min(spacing, (len(buffer) - 1) // (PROBE_FRAMES - 1)), 1)
        elif last or len(pictures) <= half:
            return None
        index = max(half * spacing, pictures[: half + 1][-1], (len(buffer) - 1 - half * spacing) * last)
        if buffer.ended:
            return min(index, len(buffer) - 1), spacing
        return (index, spacing) if index < len(buffer) else None

    def _probe(self, scale: float, clip: tuple[int, int]) -> Probe:
        return self._prober(scale).probe(*clip)

    def _prober(self, scale: float) -> Prober:
        return self.probers.setdefault(scale, Prober(self.buffer, self.cascade, scale))

    def _least_scale(self) -> float:
        return min(SMALLEST_PROBED_PX / min(min(shot.frame.size) for shot in self.buffer.shots.values()), 1)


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
