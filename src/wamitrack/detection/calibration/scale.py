"""Metres per pixel, as a car's length over that of the usual detection."""

import math

import numpy as np

from wamitrack.data.vehicles import CAR_LENGTH_METRES
from wamitrack.detection.calibration.probes import LEAST_TRAFFIC, SURE_TRAFFIC, Probe, Prober
from wamitrack.preprocessing.frames import DETAIL_SCALE, has_detail

# Footage that is worked at full size, with no detail.
COARSE_GSD = 0.8
# The finer ones that are tried. Any footage from 0.013 m up is near enough to one of them.
FINE_GSDS = (0.3, 0.15, 0.075, 0.0375, 0.01875)
# A vehicle's parts pass for vehicles, and not the reverse. So each halving of a frame counts this much more.
GAIN_OF_HALVING = 1.3
# Roofs in coarse footage pass for parked cars. So a thing that stands counts only with this weight.
PLAIN_WEIGHT = 0.55
# And with no traffic, it takes so many of those to tell the scale.
FEWEST_STANDING = 6
# Blur and shadow add about this many working pixels to a vehicle's length.
BLUR_PX = 1.0
# Lengths are drawn towards those that the network was trained on, so they are measured again this often.
MOST_ROUNDS = 4
# Or until the scale changes by less than this share.
SETTLED = 0.08


def measure_gsd(prober: Prober, spacing: int, only_if_sure: bool = False) -> float | None:
    """Return None if too few vehicles are seen at any scale."""
    scale_for, tried = prober.model.scale_for, _best_rung(prober, spacing)
    if only_if_sure and prober.probe(scale_for(tried), spacing).traffic < SURE_TRAFFIC:
        return None
    confirmed, has_tried_coarse = None, False
    for _ in range(MOST_ROUNDS):
        scale = scale_for(tried)
        probe = prober.probe(scale, spacing)
        if not _tells_scale(probe):
            return confirmed
        # A car that fills the frame must not have it shrunk to nothing.
        length_px = max(float(probe.length_px[_usual(probe)]) - BLUR_PX / scale, 1)
        gsd = max(CAR_LENGTH_METRES / length_px, prober.least_gsd)
        has_tried_coarse |= tried == COARSE_GSD
        if has_detail(scale_for(gsd)):
            confirmed, tried = tried, gsd
            if abs(math.log(scale_for(gsd) / scale)) < SETTLED:
                break
        elif has_tried_coarse:
            break
        else:  # detail gives no car under a certain length, so coarse footage is measured at full size
            confirmed, tried = gsd, COARSE_GSD
    return gsd


def measured_frame(prober: Prober, gsd: float) -> int:
    """Return the frame that a measured `gsd` holds for, if the height changes: that of the usual vehicle."""
    wanted = prober.model.scale_for(gsd)
    _, probe = min(
        ((scale, probe) for (scale, _), probe in prober.probes.items() if _tells_scale(probe)),
        key=lambda each: (abs(math.log(each[0] / wanted)), -each[1].traffic),
    )
    return int(probe.frame[_usual(probe)])


def _tells_scale(probe: Probe) -> bool:
    return probe.traffic > LEAST_TRAFFIC or bool((probe.weight > PLAIN_WEIGHT).sum() >= FEWEST_STANDING)


def _usual(probe: Probe) -> int:
    """Return the row of the vehicle of median length."""
    weights = probe.weight * ((probe.pace_px > 0) | (probe.weight > PLAIN_WEIGHT))
    median = np.quantile(probe.length_px, 0.5, weights=weights, method="inverted_cdf")
    return int(np.argmax(probe.length_px == median))


def _best_rung(prober: Prober, spacing: int) -> float:
    """Return the one with the most traffic; or if none has any, with the most plain vehicles."""
    probes: dict[float, Probe] = {}
    merits: dict[float, float] = {}
    # The smallest frames are the quickest to search, and once past a sure peak the larger need not be.
    for gsd in (*reversed(FINE_GSDS), COARSE_GSD):
        scale = prober.model.scale_for(gsd)
        probes[gsd] = probe = prober.probe(scale, spacing)
        # Detail scores higher as it is, so the first halving gains nothing.
        halvings = max(math.log2(DETAIL_SCALE / scale), 0)
        merits[gsd] = probe.traffic * GAIN_OF_HALVING**halvings if probe.traffic > LEAST_TRAFFIC else 0
        best = max(merits, key=merits.__getitem__)
        if best != gsd and probes[best].traffic >= SURE_TRAFFIC:
            break
    return best if merits[best] else max(FINE_GSDS, key=lambda gsd: (probes[gsd].weight > PLAIN_WEIGHT).sum())
