"""Running the keypoint network on a batch, and decoding its maps as `detect` does."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from wamitrack.arrays import Array
from wamitrack.detection.peaks import (
    SAME_DETAILED_VEHICLE_PX,
    SAME_VEHICLE_PX,
    find_peaks,
    non_maximum_suppression,
    sizes_at,
)
from wamitrack.geometry.oriented_boxes import unknown_sizes
from wamitrack.networks.detail import detail_heatmaps
from wamitrack.networks.heads import Maps
from wamitrack.networks.keypoints import KeypointNetwork, Prediction
from wamitrack.objectives.batches import ClipBatch, frames_of

from .panels import reference_image
from .stage import as_array


class PredictedVehicles(NamedTuple):
    """The moving vehicles of one tile."""

    sequence: str | None
    frame: int | None
    xy: Array
    """In the frame's own pixels; or in the tile's, if its batch does not say where it was cut."""
    score: Array
    sizes: Array
    """(n, 3) lengths and widths in the same pixels, and angles; NaN if the model has learned none."""


class Reading(NamedTuple):
    prediction: Prediction
    detail: Maps | None
    heatmaps: Tensor
    sizes: Tensor | None
    """These two are the detail branch's for the clips that have detail, and the head's for the rest."""


def read(network: KeypointNetwork, clips: Tensor | ClipBatch) -> Reading:
    prediction = network.predict(frames_of(clips))
    heatmaps, sizes = network.heatmaps(prediction), network.size_maps(prediction)
    if network.detail is None or not isinstance(clips, ClipBatch) or clips.detail is None:
        return Reading(prediction, None, heatmaps, sizes)
    detail = network.read_detail(prediction, clips.detail, clips.detailed)
    assert sizes is not None and detail.sizes is not None and clips.detailed is not None
    heatmaps = heatmaps.index_copy(0, clips.detailed, detail_heatmaps(detail.logits).to(heatmaps))
    return Reading(prediction, detail, heatmaps, sizes.index_copy(0, clips.detailed, detail.sizes.to(sizes)))


def decode(
    reading: Reading, clips: Tensor | ClipBatch, threshold: float, knows_sizes: bool
) -> list[PredictedVehicles]:
    """Return each clip's moving vehicles in its own pixels, but for those in ignored regions."""
    heatmaps = as_array(reading.heatmaps)
    sizes = as_array(reading.sizes) if knows_sizes and reading.sizes is not None else None
    ignored, detailed = np.zeros(heatmaps[:, 0].shape, bool), np.zeros(len(heatmaps), bool)
    if isinstance(clips, ClipBatch):
        images = [reference_image(clips, clip) for clip in range(len(heatmaps))]
        if clips.ignored is not None:
            ignored = as_array(clips.ignored[images])
        # Blanking a region first would leave false peaks along its edge.
        heatmaps = heatmaps * (as_array(clips.valid[images]) | ignored)[:, None]
        if reading.detail is not None and clips.detailed is not None:
            detailed[as_array(clips.detailed)] = True
    return [
        _decode_clip(heatmaps[n], None if sizes is None else sizes[n], ignored[n], detailed[n], threshold)
        for n in range(len(heatmaps))
    ]


def _decode_clip(
    heatmaps: Array, size_maps: Array | None, ignored: Array, detailed: bool, threshold: float
) -> PredictedVehicles:
    """With detail, a vehicle is a peak of both heatmaps together, and moves if that one is the higher."""
    heatmaps = heatmaps if detailed else heatmaps[:1]
    peaks = find_peaks(heatmaps.max(axis=0, keepdims=True), threshold)
    sizes = None if size_maps is None else sizes_at(size_maps[None], peaks)
    radius = SAME_DETAILED_VEHICLE_PX if detailed else SAME_VEHICLE_PX
    column, row = np.rint(peaks.xy).astype(int).clip(0, len(ignored) - 1).T
    moves = heatmaps[0, row, column] >= heatmaps[-1, row, column]
    kept = non_maximum_suppression(peaks.xy, peaks.score, sizes, radius) & moves & ~ignored[row, column]
    sizes = unknown_sizes(len(kept)) if sizes is None else sizes
    return PredictedVehicles(None, None, peaks.xy[kept], peaks.score[kept], sizes[kept])


def in_frames(found: list[PredictedVehicles], batch: ClipBatch) -> list[PredictedVehicles]:
    """Return them in their frames' own pixels, if the batch says where each clip was cut."""
    if len(batch.origins) != len(found):
        return found
    return [
        PredictedVehicles(
            origin.sequence,
            origin.frame,
            origin.to_frame(each.xy),
            each.score,
            each.sizes * (origin.pixel_size, origin.pixel_size, 1),
        )
        for each, origin in zip(found, batch.origins, strict=True)
    ]
