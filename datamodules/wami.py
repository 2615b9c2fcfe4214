"""Clips of many tiny vehicles: from labelled sequences, unlabelled ones and the simulator."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from wamitrack.errors import InputError
from wamitrack.sequences import open_sequence
from wamitrack.sequences.sequence import TRUTH_FILE
from wamitrack.simulation import Stills
from wamitrack.tables import read_points

from .clip_samples import TEST, TRAINING, VALIDATION, Mixture, RandomClips, TiledClips
from .folders import find_file, find_splits
from .loading import StepDataModule
from .regions import RoiScorer
from .scenes import FrameCache, RecordedScene

# Without a val split, this share at the end of each training sequence stands in for one.
HELD_BACK = 0.2
EVALUATION_BATCH = 8

SceneFrames = list[tuple[RecordedScene, int]]


class WamiDataModule(StepDataModule):
    def __init__(
        self,
        root: str | None = None,
        batch_size: int = 16,
        num_workers: int | None = None,
        seed: int | None = None,
        gsd: float | None = None,
        fps: float | None = None,
        working_gsd: float | None = 0.7,
        refine_registration: bool = True,
        simulated_share: float = 0.0,
        simulated_validation: bool = False,
        stills: list[str] | None = None,
        flight_reuse: int = 6,
        anywhere_share: float = 0.3,
        roi: str | None = None,
        augment: bool = True,
        train_samples: int | None = None,
        val_samples: int = 512,
    ) -> None:
        """The module being trained says how long and how large the clips are.

        Args:
            root: A data folder. Without one, every sample is simulated.
            batch_size: Samples in a step, over all ranks together.
            num_workers: Loader processes for each rank; by default, the spare cores.
            seed: By default, the run's `seed_everything`.
            gsd: Metres per pixel of the footage, in place of each `sequence.json`'s.
            fps: Frames a second of the footage, likewise.
            working_gsd: Finer footage is shrunk to this scale, here and by the trained model.
            refine_registration: Sub-pixel refinement and local correction, here and by the trained model.
            simulated_share: The share of simulated samples to mix into `root`'s.
            simulated_validation: Validate on the simulator, even though `root` is given.
            stills: Folders of aerial pictures for the simulator's ground; procedural without.
            flight_reuse: Samples cut from each simulated flight.
            anywhere_share: The share of clips that need not hold a moving vehicle.
            roi: A trained ROI stage, to choose the regions of unlabelled footage.
            augment: Whether training clips are augmented.
            train_samples: Cycle through this many clips, in place of an endless supply.
            val_samples: The most clips that a validation scores. A test scores every tile.
        """
        super().__init__(batch_size, num_workers, seed)
        for name, share in (("simulated_share", simulated_share), ("anywhere_share", anywhere_share)):
            if not 0 <= share <= 1:
                raise InputError(f"data.{name} must be from 0 to 1, not {share}")
        self.root, self.gsd, self.fps = Path(root) if root else None, gsd, fps
        self.working_gsd, self.refine_registration = working_gsd, refine_registration
        self.simulated_validation, self.roi, self.augment = (simulated_validation or not root, roi, augment)
        self.train_samples, self.val_samples = train_samples, val_samples
        self.splits = find_splits(self.root) if self.root else {}
        ground = Stills([Path(folder) for folder in stills]) if stills else None
        self.mixture = Mixture([], simulated_share if root else 1, anywhere_share, ground, flight_reuse)
        self.sources = [f"stills: {Path(folder).resolve().name}" for folder in stills or []]
        self.cache = FrameCache()

    def provenance(self) -> dict[str, Any]:
        """Return what a model trained on this data must know of it."""
        recorded = sorted({scene.sequence.path.resolve().name for scene, _ in self._training_frames[0]})
        simulated = ["simulator", *self.sources] if self.mixture.simulated_share else []
        return {
            "working_gsd": self.working_gsd,
            "refine_registration": self.refine_registration,
            "trained_on": recorded + simulated,
        }

    def train_dataloader(self) -> DataLoader[Any]:
        scorer = RoiScorer(self.roi) if self.roi else None
        mixture = replace(self.mixture, frames=self._training_frames[0], score_regions=scorer)
        return self.training_loader(
            RandomClips(self.sample_spec, mixture, self.seed, TRAINING, self.augment, self.train_samples)
        )

    def val_dataloader(self) -> DataLoader[Any]:
        if self.simulated_validation:
            return self._simulated_loader(VALIDATION)
        return self._tiled_loader(self._frames("val") or self._training_frames[1], self.val_samples)

    def test_dataloader(self) -> DataLoader[Any]:
        if self.root is None:
            return self._simulated_loader(TEST)
        if not (frames := self._frames("test")):
            raise InputError(
                f"{self.root}: has no labelled sequences under test/; `validate` scores those under val/"
            )
        return self._tiled_loader(frames, None)

    def _simulated_loader(self, split: int) -> DataLoader[Any]:
        mixture = replace(self.mixture, simulated_share=1, flight_reuse=1)
        # One seed for all runs, so that their figures can be compared.
        samples = RandomClips(self.sample_spec, mixture, 0, split, augment=False)
        return self.evaluation_loader(samples, self.val_samples, EVALUATION_BATCH)

    def _tiled_loader(self, frames: SceneFrames, most: int | None) -> DataLoader[Any]:
        samples = TiledClips(self.sample_spec, frames, most)
        return self.evaluation_loader(samples, len(samples), EVALUATION_BATCH)

    @cached_property
    def _training_frames(self) -> tuple[SceneFrames, SceneFrames]:
        """The frames to train on, and those held back for want of a val split."""
        if self.mixture.simulated_share == 1 and self.simulated_validation:
            return [], []
        frames = self._frames("train") + ([] if self.sample_spec.needs_labels else self._frames("unlabelled"))
        if not frames:
            raise InputError(f"{self.root}: has no sequence with a {TRUTH_FILE} under train/")
        if self.simulated_validation or self._frames("val"):
            return frames, []
        usable = {scene: scene.usable_indices for scene in dict(frames)}
        first_held = {
            scene: indices[int(len(indices) * (1 - HELD_BACK))] for scene, indices in usable.items()
        }
        held = [(scene, index) for scene, index in frames if index >= first_held[scene]]
        if len(held) == len(frames):
            raise InputError(f"{self.root}: with no val/ split, a sequence needs two labelled frames or more")
        return [(scene, index) for scene, index in frames if index < first_held[scene]], held

    def _frames(self, split: str) -> SceneFrames:
        frames = []
        for folder in self.splits.get(split, []):
            truth_path = find_file(folder, TRUTH_FILE)
            if truth_path is None and self.sample_spec.needs_labels:
                continue
            sequence = open_sequence(folder, self.gsd, self.fps)
            if len(sequence) < 2:
                raise InputError(f"{folder}: has one frame, and motion needs two or more")
            truth = read_points(truth_path) if truth_path else None
            if truth and len(truth.frame) and not 1 <= truth.frame[0] <= truth.frame[-1] <= len(sequence):
                raise InputError(
                    f"{truth_path}: labels frames {truth.frame[0]} to {truth.frame[-1]}, but the footage has 1 to {len(sequence)}"
                )
            scene = RecordedScene(sequence, truth, self.working_gsd, self.refine_registration, self.cache)
            frames += [(scene, index) for index in scene.usable_indices]
        return frames
