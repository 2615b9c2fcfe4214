"""Labelled footage that training did not use, on which whole detectors are compared."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.data.labels import PointTable, read_truth
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.data.sequences.spreading import spread_ranges
from wamitrack.data.vehicles import Vehicles
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.scene_frames import by_scene
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.detection.detector import Detector
from wamitrack.evaluation.gains import THRESHOLDS, LabelledFrames
from wamitrack.evaluation.metrics.tables import Rules, usual_radius
from wamitrack.geometry.pixels import scaling, transform
from wamitrack.io.progress import with_progress
from wamitrack.model_files.folder import ModelFolder
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight

# Working pixels that each model is run on. They take about a minute on two cores.
SCORING_BUDGET_PX = 100_000_000
# However small they are, no more frames are scored: reading them takes longer than detection.
SCORING_BUDGET_FRAMES = 1000
# A longer sequence is scored in runs of about this many frames, spread over it.
RUN_FRAMES = 25
# The simulator's stand-in for ordinary footage: small flights, over enough kinds of scene to average out.
FLIGHTS = 8
FLIGHT_PLAN = FlightPlan(256, 192, frames=5, gsd=0.8, fps=2)
# Keeps these flights apart from those that training and validation draw.
FLIGHT_SEED = 7


@dataclass(frozen=True)
class HeldOut:
    sequences: list[Sequence]
    parts: list[LabelledFrames]
    """One for each sequence."""
    name: str
    is_simulated: bool = False
    is_held_back: bool = False
    """Whether it is of the very flights that were trained on."""

    def __str__(self) -> str:
        labels = sum(int(part.truth.moving.sum()) for part in self.parts)
        return f"{self.name} ({labels} labels)"

    def detect(self, model: ModelFolder, threshold: float | None) -> list[PointTable]:
        """Return what `detect` finds in each sequence; without a threshold, at the lowest worth trying."""
        detector = Detector.load(model.path, threshold=threshold or THRESHOLDS[0])
        sequences = with_progress(self.sequences, "compare", "run", len(self.sequences))
        return [as_table(detector.detect(sequence)) for sequence in sequences]


def validation_footage(config: dict[str, Any], scratch: Path) -> HeldOut | None:
    """Return what the DataModule of a run's config validates on.

    None if it is not one of ours, or has only stills, which show no motion for a whole detector to go by.
    """
    if not config["class_path"].endswith(f".{WamiDataModule.__name__}"):
        return None
    data = WamiDataModule(**config["init_args"])
    indices = by_scene(data.validation_frames())
    if not indices:
        return simulated_flights(scratch) if data.simulated_validation else None
    sizes = {scene: scene.sequence.first_readable(scene.sequence.size) for scene in indices}
    pixels = sum(len(each) * math.prod(sizes[scene]) * scene.scale**2 for scene, each in indices.items())
    share = min(SCORING_BUDGET_PX / pixels, SCORING_BUDGET_FRAMES / sum(map(len, indices.values())))
    sequences, parts = [], []
    for scene, each in indices.items():
        for run in _runs(each, math.ceil(share * len(each))):
            numbers = np.array([scene.number(index) for index in run])
            sequences.append(scene.sequence.between(int(numbers[0]), int(numbers[-1])))
            parts.append(
                LabelledFrames(
                    _truth(scene, run), numbers, sizes[scene], _rules(scene.sequence), scene.spacing
                )
            )
    if data.split("val"):
        return HeldOut(sequences, parts, "the val split")
    return HeldOut(sequences, parts, "the held-back end of each training sequence", is_held_back=True)


def simulated_flights(scratch: Path) -> HeldOut:
    sequences, parts = [], []
    for number in range(FLIGHTS):
        write_flight(Flight(FLIGHT_PLAN, [FLIGHT_SEED, number]), folder := scratch / str(number))
        sequences.append(sequence := open_frames(folder))
        truth = read_truth(folder / TRUTH_FILE)
        parts.append(LabelledFrames(truth, np.array(sequence.numbers), sequence.size(1), _rules(sequence)))
    return HeldOut(sequences, parts, "simulated daylight flights", is_simulated=True)


def _runs(indices: list[int], affordable: int) -> list[list[int]]:
    """Return runs of labelled frames, evenly spread. A run never spans a long stretch without labels."""
    spread = spread_ranges(range(len(indices)), affordable, RUN_FRAMES)
    chosen = np.array([indices[position] for run in spread for position in run])
    return [run.tolist() for run in np.split(chosen, np.flatnonzero(np.diff(chosen) > RUN_FRAMES) + 1)]


def _truth(scene: RecordedScene, indices: list[int]) -> PointTable:
    """Return the labels as training reads them. Doubtful ones are neutral, as stationary ones are."""
    assert scene.truth is not None
    frames = [scene.vehicles(index) for index in indices]
    numbers = np.repeat([scene.number(index) for index in indices], [len(each) for each in frames])
    vehicles = Vehicles.join(frames)
    xy = transform(scaling(1 / scene.scale), vehicles.xy)
    return PointTable.of(numbers, xy, vehicles.moving & ~vehicles.doubtful, ignored=scene.truth.ignored)


def _rules(sequence: Sequence) -> Rules:
    return Rules(usual_radius(sequence.resolution.gsd))
