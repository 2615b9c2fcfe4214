"""Videos of one target each: pairs for the tracker, crops for the CVAE, and clips for the VQ-VAE."""

from functools import cached_property
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.networks.architecture import ClipSpec
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.simulation.chase import Chase

from .chips import CachedChips
from .clip_samples import TEST, TRAINING, VALIDATION, ClipMixture, RandomClips
from .footage import FootageDataModule
from .pair_samples import PairMixture
from .scenes import RecordedScene

# Without a val split, every so-manyth training sequence stands in for one.
HELD_BACK_EVERY = 5


class RtDataModule(FootageDataModule):
    default_sample_spec = CvaeArchitecture().crops

    def __init__(self, sample_fps: float | None = None, val_fps: float | None = None, **kwargs: Any) -> None:
        """Sequences with the boxes of one target. Validation follows whole sequences.

        Args:
            sample_fps: Train on the frames nearest to this rate; by default, on all.
            val_fps: Validate and test at this rate; by default, at `sample_fps`.
        """
        super().__init__(**kwargs)
        self.sample_fps = sample_fps
        self.val_fps = val_fps or sample_fps
        if any(rate is not None and rate <= 0 for rate in (sample_fps, val_fps)):
            raise InputError("data.sample_fps and data.val_fps must be above 0")

    def recorded_names(self) -> list[Path]:
        return [target.sequence.path for target in self._split_training[0]]

    def train_dataloader(self) -> DataLoader[Any]:
        if isinstance(self.sample_spec, ClipSpec):
            return self.training_loader(self._clips(self._split_training[0], TRAINING))
        return self.pair_loader(self._mixture(self._split_training[0]))

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation([] if self.simulated_validation else self._split_training[1], VALIDATION)

    def test_dataloader(self) -> DataLoader[Any]:
        targets = self._targets("test")
        if self.root and not targets:
            raise self.no_test_split()
        return self._evaluation(targets, TEST)

    def predict_dataloader(self) -> DataLoader[Any]:
        targets = self._targets(self.predicted_split)
        if self.root and not targets:
            raise InputError(
                f"{self.root}: no {self.predicted_split} sequence has a target's box to start from"
            )
        return self._evaluation(targets, TEST)

    def _evaluation(self, targets: list[Target], split: int) -> DataLoader[Any]:
        if isinstance(self.sample_spec, ClipSpec):
            return self.sampled_loader(self._clips(targets, split))
        if self.sample_spec.templates_only:
            return self.crop_loader(self._mixture(targets), split)
        chases = [
            Chase([split, n], frames=min(self.val_samples, 90))
            for n in range(min(self.val_samples // 4 + 1, 8))
        ]
        simulated = (
            Target(Sequence.of(chase, f"simulated chase {n}"), chase.boxes())
            for n, chase in enumerate(chases, 1)
        )
        return self.target_loader(targets or list(simulated), self.val_fps, split)

    def _mixture(self, targets: list[Target]) -> PairMixture:
        sources = [CachedChips(target, self.sample_spec, self.cache) for target in targets]
        return PairMixture(
            list(sources), self.simulated_share, self.absent_share, self.sample_fps, self.stills
        )

    def _clips(self, targets: list[Target], split: int) -> RandomClips:
        if self.sample_spec.needs_labels:
            raise InputError(
                "one-target sequences label no traffic: of the detector's stages, only vqvae trains"
                " on RtDataModule"
            )
        scenes = [RecordedScene(target.sequence, None, None, True, self.cache) for target in targets]
        frames = [
            (scene, int(index))
            for scene, target in zip(scenes, targets, strict=True)
            for index in target.sampled(self.sample_fps)
        ]
        training = split == TRAINING
        simulated_share = self.simulated_share if training else 0
        mixture = ClipMixture(frames, simulated_share if frames else 1, anywhere_share=1, stills=self.stills)
        return RandomClips(
            self.sample_spec, mixture, self.seed if training else 0, split, self.augment and training
        )

    @cached_property
    def _split_training(self) -> tuple[list[Target], list[Target]]:
        """The targets to train on, and those to validate on."""
        training = self._targets("train")
        validation = [] if self.simulated_validation else self._targets("val")
        if self.root and not training:
            raise InputError(
                f"{self.root}: has no sequence with one target's boxes to train on; see `wamitrack inspect`"
            )
        if validation or self.simulated_validation:
            return training, validation
        if len(training) < 2:
            raise InputError(
                f"{self.root}: one sequence cannot be both trained on and validated on; add a val/"
                " split, or --data.simulated_validation true"
            )
        kept = [target for n, target in enumerate(training) if n % HELD_BACK_EVERY]
        return kept, training[::HELD_BACK_EVERY]

    def _targets(self, split: str) -> list[Target]:
        return [recording.target(self.fps) for recording in self.split(split) if recording.has_target]
