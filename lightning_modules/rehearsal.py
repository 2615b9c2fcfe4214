"""Asking the starting weights what the labels do not say, so that fine-tuning does not forget it."""

import numpy as np
import torch
from torch import Tensor

from wamitrack.detection.peaks import Peaks, sizes_at
from wamitrack.model_files.weights import StageWeights
from wamitrack.objectives.batches import ClipBatch, Points
from wamitrack.objectives.keypoint_objective import parked_scores

from .keypoint_reading import Reading, read
from .stage import as_array


class Rehearsal:
    """It is no torch module, so that checkpoints, optimisers and DDP pass over its network."""

    def __init__(self, weights: StageWeights, device: torch.device) -> None:
        self.network = weights.network().to(device)
        self.knows_sizes = weights.settings.get("knows_sizes", False)

    @torch.no_grad()
    def __call__(self, batch: ClipBatch) -> tuple[ClipBatch, Tensor | None]:
        """Return the batch with sizes for its points; and for its clips with detail, what stands in them."""
        points = batch.points
        lacks_size = torch.zeros_like(points.doubtful)
        if self.knows_sizes and points.sizes is not None:
            inside = ((points.xy >= 0) & (points.xy < batch.frames.shape[-1])).all(dim=1)
            lacks_size = points.sizes[:, 0].isnan() & ~points.doubtful & inside
        lacks_parked = batch.detailed is not None and not batch.fully_labelled[batch.detailed].all()
        if not (lacks_size.any() or (lacks_parked and self.network.detail is not None)):
            return batch, None
        reading = read(self.network, batch)
        if lacks_size.any():
            batch = batch._replace(points=_with_sizes(points, lacks_size, reading))
        return batch, None if reading.detail is None else parked_scores(reading.detail.logits)


def _with_sizes(points: Points, rows: Tensor, reading: Reading) -> Points:
    # A network that answers for every frame has maps for each, and no detail.
    maps = reading.prediction.sizes if reading.detail is None else reading.sizes
    assert maps is not None and points.sizes is not None and points.oriented is not None
    places = Peaks(as_array(points.image[rows]), as_array(points.xy[rows]), np.ones(int(rows.sum())))
    sizes = points.sizes.index_put((rows,), points.sizes.new_tensor(sizes_at(as_array(maps), places)))
    return points._replace(sizes=sizes, oriented=points.oriented | rows)
