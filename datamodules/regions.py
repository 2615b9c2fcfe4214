"""Choosing the regions of unlabelled footage that the ROI stage would pass on."""

from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.model_files.runners import TorchRunner
from wamitrack.model_files.weights import read_weights
from wamitrack.preprocessing.clips import ClipBuilder

from .scenes import Scene


class RoiScorer:
    """Scores regions by a trained ROI regressor's highest value in them."""

    def __init__(self, source: str | Path) -> None:
        network = read_weights(source, "roi").network()
        self.spec = network.architecture.clips
        self.run = TorchRunner(network, "cpu")

    def __call__(self, scene: Scene, index: int, corners: Array, size: int) -> Array:
        builder = ClipBuilder.around(scene, index, self.spec.length, scene.spacing)
        if builder is None:
            return np.zeros(len(corners))
        reduction = self.spec.reduction
        return np.asarray(
            self.run(builder.cut(corners // reduction, size // reduction, reduction).frames).max(axis=(1, 2))
        )
