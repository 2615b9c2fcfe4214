"""The frame spacing, from how far the traffic moves in a frame."""

import numpy as np

from wamitrack.detection.calibration.probes import LEAST_TRAFFIC, SURE_TRAFFIC, Probe, Prober

# Neighbours are tried first, then the spacings of video at 10 and at 30 frames a second.
TRIED_SPACINGS = (1, 4, 12)
# That of 60 may be chosen.
WIDEST_SPACING = 24
# Queues and turns hold many vehicles back, so this percentile of their paces stands for the traffic.
FASTER_PERCENTILE = 75
# Those should move about their own length between the frames of a clip.
WANTED_STEP_METRES = 4.5
# Steps are measured to a whole working pixel, so shorter ones than this are measured again, further apart.
MEASURABLE_PX = 2.5
# No camera that films video moves this far between two frames.
SLOW_CAMERA_METRES = 3.0
# If most traffic is faster than this, in m/s, the video plays faster than it was filmed.
IMPOSSIBLE_SPEED = 45.0
# Fewer vehicles than this may be chance matches. The spacing that goes with the rate must then show no more.
FEWEST_PACES = 3
# A video also plays too fast at this speed, if neighbours show much more traffic than that spacing.
DOUBTFUL_SPEED = 25.0
# "Much more" traffic is so many times as much.
LEAST_TRAFFIC_RATIO = 1.4


def spacing_by_pace(prober: Prober, gsd: float, tried: int) -> int | None:
    """Return the spacing that suits the traffic, or None if clips of the `tried` one do not show its pace."""
    scale = prober.model.scale_for(gsd)
    probe = prober.probe(scale, tried)
    if len(probe.drift_px) and np.median(probe.drift_px) * gsd > SLOW_CAMERA_METRES:
        return 1
    least = 1.0
    for narrower in TRIED_SPACINGS[: TRIED_SPACINGS.index(tried)][-1:]:
        traffic = prober.probe(scale, narrower).traffic
        # A wider spacing brings parallax and turns too, which in slow footage hide more than it shows.
        if traffic > max(LEAST_TRAFFIC_RATIO * probe.traffic, LEAST_TRAFFIC):
            return narrower
        if traffic >= LEAST_TRAFFIC:
            # What only the wider spacing shows is too slow for less, whatever the pace of the rest.
            least = float(np.interp(probe.traffic / traffic, (1, LEAST_TRAFFIC_RATIO), (1, tried)))
    pace = _pace(probe)
    if not pace or (pace * tried * scale < MEASURABLE_PX and tried < TRIED_SPACINGS[-1]):
        return None
    spacing = min(round(max(WANTED_STEP_METRES / (pace * gsd), least)), WIDEST_SPACING)
    # In neighbours slow traffic is unseen, and a chance match or two pass for fast traffic.
    if tried == 1 and probe.traffic < SURE_TRAFFIC:
        return None
    # Frames that are too close show only the fastest vehicles, so a wider spacing must bear this one out.
    return None if 1 < tried < TRIED_SPACINGS[-1] and spacing >= tried else spacing


def belies_fps(prober: Prober, gsd: float, fps: float, spacing: int) -> bool:
    """Whether the traffic is too fast for a video's rate, and for the `spacing` that goes with it."""
    scale = prober.model.scale_for(gsd)
    neighbours = prober.probe(scale, 1)
    if neighbours.traffic < LEAST_TRAFFIC:
        return False
    # Between neighbours of true video most steps round to nothing, and those must outvote a chance match.
    paces = neighbours.pace_px[~np.isnan(neighbours.pace_px)]
    # A step may be rounded up by half a pixel, which at 60 frames a second is the speed of a motorway.
    speed = (float(np.median(paces)) - 0.5 / scale) * gsd * fps
    if speed <= DOUBTFUL_SPEED:
        return False
    if speed > IMPOSSIBLE_SPEED and len(paces) >= FEWEST_PACES:
        return True
    ratio = 1 if speed > IMPOSSIBLE_SPEED else LEAST_TRAFFIC_RATIO
    return neighbours.traffic >= ratio * prober.probe(scale, spacing).traffic


def _pace(probe: Probe) -> float:
    """In the footage's pixels a frame; 0 without traffic."""
    if probe.traffic < LEAST_TRAFFIC:
        return 0
    return float(np.percentile(probe.pace_px[probe.pace_px > 0], FASTER_PERCENTILE))
