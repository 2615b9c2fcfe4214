"""Running the keypoint network on a batch, and decoding its maps as `detect` does."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from wamitrack.arrays import Array
from wamitrack.detection.decoding import Decoder, TileMaps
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
    detail = network.read_detail(clips.frames, clips.detail, clips.detailed, prediction)
    assert sizes is not None and detail.sizes is not None and clips.detailed is not None
    heatmaps = heatmaps.index_copy(0, clips.detailed, detail_heatmaps(detail.logits).to(heatmaps))
    return Reading(prediction, detail, heatmaps, sizes.index_copy(0, clips.detailed, detail.sizes.to(sizes)))


def decode(
    reading: Reading, clips: Tensor | ClipBatch, threshold: float, knows_sizes: bool
) -> list[PredictedVehicles]:
    """Return each clip's moving vehicles in its own pixels, but for those in ignored regions."""
    heatmaps = as_array(reading.heatmaps)
    sizes = None if reading.sizes is None else as_array(reading.sizes)
    valid, detailed = np.ones(heatmaps[:, 0].shape, bool), np.zeros(len(heatmaps), bool)
    ignored = ~valid
    if isinstance(clips, ClipBatch):
        images = [reference_image(clips, clip) for clip in range(len(heatmaps))]
        if clips.ignored is not None:
            ignored = as_array(clips.ignored[images])
        # Blanking a region first would leave false peaks along its edge.
        valid = as_array(clips.valid[images]) | ignored
        if reading.detail is not None and clips.detailed is not None:
            detailed[as_array(clips.detailed)] = True
    found = []
    for n in range(len(heatmaps)):
        decoder = Decoder(threshold, detailed[n], knows_sizes)
        maps = TileMaps(valid[n, None], heatmaps[n, None], None if sizes is None else sizes[n, None])
        peaks = decoder.candidates(maps, threshold)
        vehicles = decoder.vehicles(decoder.distinct(peaks, peaks.score))
        column, row = np.rint(vehicles.xy).astype(int).clip(0, ignored.shape[-1] - 1).T
        vehicles = vehicles[~ignored[n, row, column]]
        found.append(PredictedVehicles(None, None, vehicles.xy, vehicles.score, vehicles.sizes))
    return found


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
