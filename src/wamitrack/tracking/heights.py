"""The detector's scale under a camera whose height changes. After a climb, cars would shrink to nothing."""

from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.results.ground import Ground
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.scan import Scan
from wamitrack.geometry.pixels import Window, translation
from wamitrack.preprocessing.ground.camera import spans

# The detector takes a new scale once a change of height has put its own out by this factor.
MOST_SCALE_ERROR = 1.5
# However low the camera comes, frames keep this many pixels a side to be registered by.
LEAST_SIDE_PX = 48


def zooms(to_plane: Array, size: tuple[int, int]) -> Array:
    """Return how many units of the plane a pixel spans, at the middle of frames of this size."""
    return spans(to_plane @ translation(size[0] / 2, size[1] / 2))[0]


def scale_at(zoom: float, resolution: Resolution, model: DetectorModel, searched: Window) -> float:
    """Return what frames should be shrunk by, when a pixel spans `zoom` times the `gsd`."""
    if resolution.gsd_source is Source.ASSUMED:
        return 1.0
    return max(model.scale_for(resolution.gsd * zoom), _least_scale(searched))


def differ(scale: float, other: float) -> bool:
    return max(scale / other, other / scale) > MOST_SCALE_ERROR


def with_scale_of_plane(ground: Ground) -> Ground:
    """A scale is measured all over the footage, but the plane's unit is that of the height held longest."""
    resolution = ground.resolution
    if resolution.gsd_source is not Source.MEASURED or ground.at_reference_height.all():
        return ground
    assert ground.frame_size is not None
    zoom = float(np.median(zooms(ground.to_plane, ground.frame_size)))
    return replace(ground, resolution=replace(resolution, gsd=resolution.gsd / zoom))


def rescans(scan: Scan, ground: Ground) -> list[Scan]:
    """Return a scan, at the right scale, of each stretch that was flown far above or below the rest."""
    assert ground.frame_size is not None
    searched = scan.sequence.area_at(scan.sequence.numbers[0]) or Window(0, 0, *ground.frame_size)
    scales = [
        scale_at(zoom, ground.resolution, scan.model, searched)
        for zoom in zooms(ground.to_plane, ground.frame_size).tolist()
    ]
    starts = [0]
    for index, scale in enumerate(scales):
        if differ(scale, scales[starts[-1]]):
            starts.append(index)
    used, scans = max(scan.calibration.scale, _least_scale(searched)), []
    for start, stop in zip(starts, [*starts[1:], len(scales)], strict=True):
        if differ(scale := float(np.median(scales[start:stop])), used):
            scans.append(scan.part(int(ground.frames[start]), int(ground.frames[stop - 1]), scale))
    return scans


def _least_scale(searched: Window) -> float:
    return min(LEAST_SIDE_PX / min(searched.width, searched.height), 1)
