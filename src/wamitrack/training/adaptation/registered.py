"""An excerpt that is placed on the ground once, however many models then label it."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table
from wamitrack.data.results.ground import Ground
from wamitrack.data.sequences import Sequence
from wamitrack.detection.detector import Detector
from wamitrack.detection.model import DetectorModel
from wamitrack.geometry.pixels import Window, transform
from wamitrack.io.progress import with_progress
from wamitrack.preprocessing.ground import Stabiliser
from wamitrack.preprocessing.shots import read_shot


@dataclass(frozen=True)
class RegisteredExcerpt:
    sequence: Sequence
    """Its frames count from 1, at the detector's own spacing."""
    ground: Ground
    scale: float
    """The detector's working pixels for each of the excerpt's own."""

    @staticmethod
    def of(sequence: Sequence, model: DetectorModel) -> "RegisteredExcerpt":
        stabiliser = Stabiliser(sequence.resolution)
        shots = sequence.read_ahead(lambda number: read_shot(sequence, number, 1))
        for _, shot in with_progress(shots, "register", "frame", len(sequence)):
            stabiliser.add(shot)
        return RegisteredExcerpt(sequence, stabiliser.finish(), Detector(model).for_sequence(sequence).scale)

    @property
    def window(self) -> Window:
        return Window(0, 0, *self.sequence.size(1))

    def detect(self, model: DetectorModel, stationary: bool = False) -> PointTable:
        """Nothing above the horizon is a vehicle."""
        results = Detector(model, stationary=stationary).detect(self.sequence)
        label = "label parked" if stationary else "label"
        found = as_table(with_progress(results, label, "frame", len(self.sequence)))
        return found[np.isfinite(self.places(found)[:, 0])]

    def places(self, table: PointTable) -> Array:
        """Return where points lie on the ground, in working pixels."""
        return np.asarray(self.ground.on_plane(table.frame, table.xy) * self.scale)

    def in_frames(self, places: Array) -> Array:
        """Return the pixels of (n, frames, 2) places on the ground, each column in its own frame."""
        columns = (
            transform(np.linalg.inv(pose.to_plane), places[:, pose.frame - 1] / self.scale)
            for pose in self.ground
        )
        return np.stack(list(columns), axis=1)
