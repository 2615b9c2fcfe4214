"""Videos of one target each: pairs for the tracker, crops for the CVAE, and clips for the VQ-VAE."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from wamitrack.data.datasets import find_dataset
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.networks.architecture import ClipSpec
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.simulation.chase import Chase

from .chips import cached_chips
from .clip_samples import TEST, TRAINING, VALIDATION, ClipMixture, RandomClips
from .footage import FootageDataModule, require_shares
from .loading import require_counts
from .pair_photos import Photos, coco_objects, still_objects
from .pair_samples import PairMixture
from .scenes import RecordedScene
from .vehicle_targets import vehicle_targets

# Without a val split, every so-manyth training sequence stands in for one.
HELD_BACK_EVERY = 5


class RtDataModule(FootageDataModule):
    default_sample_spec = CvaeArchitecture().crops

    def __init__(
        self,
        sample_fps: float | None = None,
        val_fps: float | None = None,
        tracks: list[str] | None = None,
        photos: list[str] | None = None,
        photo_share: float = 0.35,
        labelled_stills: list[str] | None = None,
        labelled_stills_share: float = 0.1,
        near_share: float = 0.0,
        pair_reuse: int = 1,
        **kwargs: Any,
    ) -> None:
        """Sequences with the boxes of one target. Validation follows whole sequences.

        Args:
            sample_fps: Train on the frames nearest to this rate; by default, on all.
            val_fps: Validate and test at this rate; by default, at `sample_fps`.
            tracks: Data folders of many vehicles. Each track of their train split is one more target.
            photos: Labelled photographs of any objects: COCO's JSON files, or folders that hold them.
            photo_share: The share of training pairs that are made from `photos`.
            labelled_stills: Folders of aerial pictures whose vehicles have boxes.
            labelled_stills_share: The share of training pairs that are made from those.
            near_share: The share of steps whose search fields are the smaller ones, which cost less.
            pair_reuse: How many times a pair is trained on, in other colours. Where no core is spare for
                loading, 3 saves a third of the time.
        """
        super().__init__(**kwargs)
        require_shares(
            photo_share=photo_share, labelled_stills_share=labelled_stills_share, near_share=near_share
        )
        require_counts(pair_reuse=pair_reuse)
        self.near_share = near_share
        self.pair_reuse = pair_reuse
        self._track_folders = [Path(folder) for folder in tracks or []]
        kinds = (photos, photo_share, coco_objects), (labelled_stills, labelled_stills_share, still_objects)
        self._pictures = [
            (list(map(Path, paths)), share, read) for paths, share, read in kinds if paths and share
        ]
        if sum(share for _, share, _ in self._pictures) > 1:
            raise InputError("data.photo_share and data.labelled_stills_share must not add up to over 1")
        self.sample_fps = sample_fps
        self.val_fps = val_fps or sample_fps
        if any(rate is not None and rate <= 0 for rate in (sample_fps, val_fps)):
            raise InputError("data.sample_fps and data.val_fps must be above 0")

    def recorded_names(self) -> list[Path]:
        tracked = [sequence.path for sequence, _ in self._tracks]
        return [target.sequence.path for target in self._split_training[0]] + tracked

    def provenance(self) -> dict[str, Any]:
        known = super().provenance()
        pictures = {f"pictures: {path.resolve().name}" for paths, _, _ in self._pictures for path in paths}
        return known | {"trained_on": sorted({*known["trained_on"], *pictures})}

    def state_dict(self) -> dict[str, Any]:
        """A run that is resumed must also find the same boxes in its tracks and its pictures."""
        boxes = [target.boxes for _, targets in self._tracks for target in targets]
        boxes += [thing.box for photos in self._photos for thing in photos.objects]
        digest = hashlib.sha256(b"".join(each.tobytes() for each in boxes)).hexdigest()
        return super().state_dict() | ({"other_boxes": digest} if boxes else {})

    def train_dataloader(self) -> DataLoader[Any]:
        if isinstance(self.sample_spec, ClipSpec):
            return self.training_loader(self._clips(self._split_training[0], TRAINING))
        mixture = self._mixture(self._split_training[0])
        tracked = [
            chips for each in self._tracks for chips in cached_chips(*each, self.sample_spec, self.cache)
        ]
        return self.pair_loader(
            replace(
                mixture,
                sources=[*mixture.sources, *tracked],
                photos=self._photos,
                near_share=self.near_share,
                reuse=self.pair_reuse,
                batch_size=self.batch_size,
            )
        )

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
        sources = [cached_chips(each.sequence, [each], self.sample_spec, self.cache)[0] for each in targets]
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
    def _photos(self) -> tuple[Photos, ...]:
        return tuple(
            Photos([thing for path in paths for thing in read(path)], share)
            for paths, share, read in self._pictures
        )

    @cached_property
    def _tracks(self) -> list[tuple[Sequence, list[Target]]]:
        if self._track_folders and not self.root:
            raise InputError("data.tracks adds to the videos of data.root, so give that too")
        found = []
        for folder in self._track_folders:
            recordings = [each for each in find_dataset(folder).recordings if each.split == "train"]
            opened = [(each, each.open(fps=self.fps)) for each in recordings if each.has_traffic]
            tracks = [
                (sequence, vehicle_targets(sequence, each.truth(sequence))) for each, sequence in opened
            ]
            if not any(targets for _, targets in tracks):
                raise InputError(f"{folder}: has no vehicles with ids to train on; see `wamitrack inspect`")
            found += [(sequence, targets) for sequence, targets in tracks if targets]
        return found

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
