"""What both DataModules share: a data folder, the simulator's share, and the loaders for each stage."""

import functools
import hashlib
import math
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from lightning.pytorch.trainer.states import TrainerFn
from torch.utils.data import DataLoader

from wamitrack.data.datasets import Recording, find_dataset
from wamitrack.data.labels.ignore_files import ignore_files
from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.data.sequences.sequence import DOUBTFUL_FILE
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.geometry.boxes import present
from wamitrack.simulation import Stills

from .clip_samples import TRAINING, VALIDATION
from .loading import Samples, SeededDataModule
from .pair_samples import PairMixture, RandomPairs, WholeTargets

# Clips or crops in a batch of validation, whatever training's, so that a figure does not depend on that.
EVALUATION_BATCH = 8
# Unless told otherwise, `predict` reads the first of these that the data has.
PREDICTED_SPLITS = ("test", "val", "unlabelled", "train")


class FootageDataModule(SeededDataModule, ABC):
    default_sample_spec: Any
    """What is made while no module has said: what the default networks take."""

    def __init__(
        self,
        root: str | Path | None = None,
        batch_size: int = 16,
        num_workers: int | None = None,
        seed: int | None = None,
        fps: float | None = None,
        simulated_share: float = 0.0,
        simulated_validation: bool = False,
        stills: list[str] | None = None,
        absent_share: float = 0.18,
        augment: bool = True,
        val_samples: int = 512,
        cache: str | Path | None = None,
        samples_per_epoch: int | None = None,
        val_pieces: int = 1,
        predict_split: Literal["train", "val", "test", "unlabelled"] | None = None,
    ) -> None:
        """The module being trained says what kind of samples it needs, and how large.

        Args:
            root: A data folder, in our layout or a public set's. Without one, every sample is simulated.
            batch_size: Samples in a step, over all ranks together.
            num_workers: Loader processes for each rank; by default, the spare cores.
            seed: By default, the run's `seed_everything`.
            fps: Frames a second of the footage, in place of what each sequence states.
            simulated_share: The share of simulated samples to mix into `root`'s.
            simulated_validation: Validate on the simulator, even though `root` is given.
            stills: Folders of aerial pictures for the simulator's ground; procedural without.
            absent_share: The share of the tracker's pairs in which the target is hidden or gone.
            augment: Whether training samples are augmented.
            val_samples: The most clips or crops that a validation scores.
            cache: Where prepared frames are kept; by default $WAMITRACK_CACHE, or the user's cache folder.
            samples_per_epoch: Rounded up to whole optimiser steps; by default, 240 steps' worth. Each
                epoch has new samples.
            val_pieces: With fewer one-target sequences than this, validation cuts each into pieces, which
                are followed from their own first box.
            predict_split: What `Trainer.predict` reads; by default the first of test, val, unlabelled and
                train that there is.
        """
        super().__init__(batch_size, samples_per_epoch, num_workers, seed)
        require_shares(simulated_share=simulated_share, absent_share=absent_share)
        self.root = Path(root) if root else None
        self.name = str(self.root or "the simulator")
        """What errors call the data."""
        self.fps = fps
        self.simulated_share = simulated_share if root else 1.0
        self.absent_share = absent_share
        self.simulated_validation = simulated_validation or not root
        self.augment = augment
        self.val_samples = val_samples
        self.val_pieces = val_pieces
        self.predict_split = predict_split
        self._sample_spec = self.default_sample_spec
        self.dataset = find_dataset(self.root) if self.root else None
        self.cache = Path(cache) if cache else None
        self.stills = Stills([Path(folder) for folder in stills]) if stills else None

    @property
    def sample_spec(self) -> Any:
        """What to make. Under a Trainer its module says; without one, set this to a module's."""
        if trainer := self._running_trainer:
            self._sample_spec = getattr(trainer.lightning_module, "sample_spec", self._sample_spec)
        return self._sample_spec

    @sample_spec.setter
    def sample_spec(self, spec: Any) -> None:
        self._sample_spec = spec

    @property
    def predicted_split(self) -> str:
        """The split that `predict` reads. Without a root it is empty, and the simulator stands in."""
        wanted = [self.predict_split] if self.predict_split else PREDICTED_SPLITS
        found = next(filter(self.split, wanted), None)
        if self.root and found is None:
            which = f"{self.predict_split} sequences" if self.predict_split else "sequences"
            raise InputError(f"{self.root}: has no {which} to predict")
        return found or "test"

    def split(self, name: str) -> list[Recording]:
        return self.dataset.split(name) if self.dataset else []

    @abstractmethod
    def recorded_names(self) -> list[Path]:
        """Return the sequences that are trained on."""

    def provenance(self) -> dict[str, Any]:
        names = [path.resolve().name for path in self.recorded_names()]
        if self.simulated_share:
            folders = self.stills.folders if self.stills else []
            names += ["simulator", *(f"stills: {folder.resolve().name}" for folder in folders)]
        return super().provenance() | {"trained_on": sorted(set(names))}

    def state_dict(self) -> dict[str, Any]:
        return {"fingerprint": self._fingerprint, "side_files": self._side_files_digest}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        resuming = self._running_trainer is None or self._running_trainer.state.fn == TrainerFn.FITTING
        # Earlier releases stored the fingerprint alone.
        if resuming and not state_dict.items() <= self.state_dict().items():
            raise InputError(
                f"{self.name}: holds other sequences or labels than this run began with; use another"
                " --run, and --init to start from this one"
            )

    @property
    def _fitted_recordings(self) -> list[Recording]:
        return [*self.split("train"), *self.split("val"), *self.split("unlabelled")]

    @cached_property
    def _side_files_digest(self) -> str:
        """Of what else decides the targets: ignored regions, doubtful labels, and the scale and rate."""
        digest = hashlib.sha256()
        for number, recording in enumerate(self._fitted_recordings):
            files = [recording.footage / name for name in (DOUBTFUL_FILE, FACTS_FILE)]
            files += ignore_files(recording.labels.path) if recording.labels else []
            for file in filter(Path.is_file, files):
                digest.update(str(number).encode() + _digest(file, file.stat().st_mtime_ns))
        return digest.hexdigest()

    @cached_property
    def _fingerprint(self) -> str:
        """Stays the same when the data is moved: a digest of each sequence's labels, or of its name."""
        digest = hashlib.sha256()
        for recording in self._fitted_recordings:
            path = recording.labels.path if recording.labels else None
            if path is not None:
                files = sorted(path.glob("*.txt")) if path.is_dir() else [path]
                for file in files:
                    digest.update(_digest(file, file.stat().st_mtime_ns))
            elif recording.footage != self.root:
                digest.update(os.fsencode(recording.name))
        return digest.hexdigest()

    def no_test_split(self) -> InputError:
        return InputError(
            f"{self.name}: has no labelled sequences under test/; `validate` scores those under val/"
        )

    def sampled_loader(self, samples: Samples, count: int | None = None) -> DataLoader[Any]:
        return self.evaluation_loader(samples, count or self.val_samples, EVALUATION_BATCH)

    def pair_loader(self, mixture: PairMixture) -> DataLoader[Any]:
        return self.training_loader(RandomPairs(self.sample_spec, mixture, self.seed, TRAINING, self.augment))

    def crop_loader(self, mixture: PairMixture, split: int) -> DataLoader[Any]:
        # One seed for all runs, so that their figures can be compared.
        return self.sampled_loader(
            RandomPairs(self.sample_spec, replace(mixture, simulated_share=0), 0, split, augment=False)
        )

    def target_loader(self, targets: list[Target], fps: float | None, split: int) -> DataLoader[Any]:
        if split == VALIDATION:
            count = math.ceil(self.val_pieces / len(targets))
            targets = [piece for target in targets for piece in _pieces(target, count)]
        # The module reads the frames itself, so workers would have nothing to do.
        return self.evaluation_loader(WholeTargets(targets, fps), len(targets), 1, workers=0)


def _pieces(target: Target, count: int) -> list[Target]:
    """Cut a target's footage into `count` pieces, or fewer, so that each has two boxes or more."""
    boxed = np.flatnonzero(present(target.boxes))
    count = min(count, len(boxed) // 2)
    if count < 2:
        return [target]
    numbers = target.sequence.numbers
    ends = [(part[0], part[-1]) for part in np.array_split(boxed, count)]
    return [
        Target(target.sequence.between(numbers[first], numbers[last]), target.boxes[first : last + 1])
        for first, last in ends
    ]


@functools.lru_cache(8)  # one file may label every sequence
def _digest(path: Path, changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def require_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise InputError(f"data.{name} must be from 0 to 1, not {share}")
