"""What both DataModules share: a data folder, the simulator's share, and the loaders for each stage."""

import functools
import hashlib
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from wamitrack.data.datasets import Recording, find_dataset
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.simulation import Stills

from .clip_samples import TRAINING
from .loading import Samples, StepDataModule
from .pair_samples import PairMixture, RandomPairs, WholeTargets

EVALUATION_BATCH = 8


class FootageDataModule(StepDataModule, ABC):
    def __init__(
        self,
        root: str | None = None,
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
        cache: str | None = None,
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
        """
        super().__init__(batch_size, num_workers, seed)
        require_shares(simulated_share=simulated_share, absent_share=absent_share)
        self.root, self.fps = Path(root) if root else None, fps
        self.simulated_share, self.absent_share = simulated_share if root else 1.0, absent_share
        self.simulated_validation, self.augment, self.val_samples = (
            simulated_validation or not root,
            augment,
            val_samples,
        )
        self.recordings = find_dataset(self.root).recordings if self.root else []
        self.cache = Path(cache) if cache else None
        self.stills = Stills([Path(folder) for folder in stills]) if stills else None

    def split(self, name: str) -> list[Recording]:
        return [recording for recording in self.recordings if recording.split == name]

    @abstractmethod
    def recorded_names(self) -> list[Path]:
        """Return the sequences that are trained on."""

    def provenance(self) -> dict[str, Any]:
        """Return what a model trained on this data must know of it."""
        names = [path.resolve().name for path in self.recorded_names()]
        if self.simulated_share:
            names += [
                "simulator",
                *(
                    f"stills: {folder.resolve().name}"
                    for folder in (self.stills.folders if self.stills else [])
                ),
            ]
        return {"trained_on": sorted(set(names))}

    def state_dict(self) -> dict[str, Any]:
        return {"fingerprint": self._fingerprint}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["fingerprint"] != self._fingerprint:
            raise InputError(
                f"{self.root}: holds other sequences or labels than this run began with; use another"
                " --run, and --init to start from this one"
            )

    @cached_property
    def _fingerprint(self) -> str:
        """Stays the same when the data is moved: a digest of each sequence's labels, or of its name."""
        digest = hashlib.sha256()
        for recording in (*self.split("train"), *self.split("val"), *self.split("unlabelled")):
            path = recording.labels.path if recording.labels else None
            for file in [] if path is None else sorted(path.glob("*.txt")) if path.is_dir() else [path]:
                digest.update(_digest(file, file.stat().st_mtime_ns))
            if path is None and recording.footage != self.root:
                digest.update(os.fsencode(recording.name))
        return digest.hexdigest()

    def no_test_split(self) -> InputError:
        return InputError(
            f"{self.root}: has no labelled sequences under test/; `validate` scores those under val/"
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

    def target_loader(self, targets: list[Target], fps: float | None) -> DataLoader[Any]:
        # The module reads the frames itself, so workers would have nothing to do.
        return self.evaluation_loader(WholeTargets(targets, fps), len(targets), 1, workers=0)


@functools.lru_cache(8)  # one file may label every sequence
def _digest(path: Path, changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def require_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 <= share <= 1:
            raise InputError(f"data.{name} must be from 0 to 1, not {share}")
