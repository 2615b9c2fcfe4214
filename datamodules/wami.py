"""Footage of many tiny vehicles: labelled sequences, unlabelled ones and the simulator."""

import itertools
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader

from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import DOUBTFUL_FILE
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.networks.architecture import ClipSpec

from .clip_samples import TEST, TRAINING, VALIDATION, Mixture, RandomClips, TiledClips
from .footage import FootageDataModule, require_shares
from .loading import WORKER_CYCLE_STEPS
from .pair_samples import PairMixture
from .regions import RoiScorer
from .scenes import RecordedScene
from .tracks import FrameTrack
from .vehicle_tracks import simulated_targets, vehicle_targets

# Without a val split, this share at the end of each training sequence stands in for one.
HELD_BACK = 0.2
TRACKED_FLIGHTS, MOST_VALIDATION_TRACKS = 24, 64

SceneFrames = list[tuple[RecordedScene, int]]


class WamiDataModule(FootageDataModule):
    def __init__(
        self,
        gsd: float | None = None,
        working_gsd: float | None = 0.8,
        refine_registration: bool = True,
        flight_reuse: int = 8,
        anywhere_share: float = 0.3,
        deserted_share: float = 0.15,
        roi: str | None = None,
        train_samples: int | None = None,
        pasted_share: float = 0.0,
        flicker_share: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """Clips for the detector's stages; for the tracker's, single vehicles by their ids.

        Args:
            gsd: Metres per pixel of the footage, in place of what each sequence states.
            working_gsd: Finer footage is shrunk to this scale, here and by the trained model.
            refine_registration: Sub-pixel refinement and local correction, here and by the trained model.
            flight_reuse: Clips cut from each simulated flight.
            anywhere_share: The share of clips that need not hold a moving vehicle.
            deserted_share: The share of simulated flights with no traffic at all.
            pasted_share: The share of `root`'s training clips that get more vehicles drawn into them:
                simulated ones, and real ones cut out wherever the labels have ids.
            flicker_share: The share of simulated training clips that get the noise and flicker of `root`'s.
            roi: A trained ROI stage, to choose the regions of unlabelled footage.
            train_samples: Cycle through this many clips, in place of an endless supply.
        """
        super().__init__(**kwargs)
        require_shares(
            anywhere_share=anywhere_share,
            deserted_share=deserted_share,
            pasted_share=pasted_share,
            flicker_share=flicker_share,
        )
        self.gsd, self.working_gsd, self.refine_registration = gsd, working_gsd, refine_registration
        self.roi, self.train_samples = roi, train_samples
        self.mixture = Mixture(
            [],
            self.simulated_share,
            anywhere_share,
            self.stills,
            flight_reuse,
            live_flights=WORKER_CYCLE_STEPS * self.batch_size,
            deserted_share=deserted_share,
            pasted_share=pasted_share,
            flicker_share=flicker_share,
        )

    def recorded_names(self) -> list[Path]:
        return [scene.sequence.path for scene in dict(self._training_frames[0])]

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {
            "working_gsd": self.working_gsd,
            "refine_registration": self.refine_registration,
        }

    def train_dataloader(self) -> DataLoader[Any]:
        frames = self._training_frames[0]
        if not isinstance(self.sample_spec, ClipSpec):
            return self.pair_loader(self._pair_mixture(frames, TRAINING))
        mixture = replace(
            self.mixture, frames=frames, score_regions=RoiScorer(self.roi) if self.roi else None
        )
        return self.training_loader(
            RandomClips(self.sample_spec, mixture, self.seed, TRAINING, self.augment, self.train_samples)
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation(
            [] if self.simulated_validation else self._frames("val") or self._training_frames[1], VALIDATION
        )

    def test_dataloader(self) -> DataLoader[Any]:
        frames = self._frames("test")
        if self.root and not frames:
            raise self.no_test_split()
        return self._evaluation(frames, TEST)

    def _evaluation(self, frames: SceneFrames, split: int) -> DataLoader[Any]:
        """Score the given frames, or the simulator if there are none. A test leaves nothing out."""
        spec = self.sample_spec
        if not isinstance(spec, ClipSpec):
            if spec.templates_only:
                return self.crop_loader(self._pair_mixture(frames, split), split)
            most = None if frames and split == TEST else min(self.val_samples, MOST_VALIDATION_TRACKS)
            return self.target_loader(self._targets(frames, split)[:most], None)
        if frames:
            tiles = TiledClips(spec, frames, None if split == TEST else self.val_samples)
            return self.sampled_loader(tiles, len(tiles))
        # One seed for all runs, so that their figures can be compared.
        return self.sampled_loader(
            RandomClips(
                spec,
                replace(self.mixture, simulated_share=1, flight_reuse=1),
                0,
                split,
                augment=False,
            )
        )

    def _pair_mixture(self, frames: SceneFrames, split: int) -> PairMixture:
        tracks = [FrameTrack(target, self.sample_spec.template) for target in self._targets(frames, split)]
        return PairMixture(
            list(tracks), self.simulated_share if frames else 0, self.absent_share, None, self.stills
        )

    def _targets(self, frames: SceneFrames, split: int) -> list[Target]:
        if not frames:
            return simulated_targets(
                [self.seed * (split == TRAINING), split],
                TRACKED_FLIGHTS if split == TRAINING else 4,
                self.stills,
            )
        targets = []
        for (scene, first), last in zip(
            reversed(dict(reversed(frames)).items()), dict(frames).values(), strict=True
        ):
            assert scene.truth is not None
            numbers = scene.sequence.numbers
            inside = (scene.truth.frame >= numbers[first]) & (scene.truth.frame <= numbers[last])
            targets += vehicle_targets(scene.sequence, scene.truth[inside])
        if not targets:
            raise InputError(
                f"{self.root}: no labels have an id that follows a moving vehicle for three frames"
            )
        return targets

    @cached_property
    def _training_frames(self) -> tuple[SceneFrames, SceneFrames]:
        """The frames to train on, and those held back for want of a val split."""
        if self.simulated_share == 1 and self.simulated_validation:
            return [], []
        frames = self._frames("train") + ([] if self._needs_labels else self._frames("unlabelled"))
        if not frames:
            raise InputError(
                f"{self.root}: has no sequence with labelled vehicles to train on; see `wamitrack inspect`"
            )
        if self.simulated_validation or self._frames("val"):
            return frames, []
        usable = {
            scene: [index for _, index in group]
            for scene, group in itertools.groupby(frames, lambda pair: pair[0])
        }
        first_held = {
            scene: indices[int(len(indices) * (1 - HELD_BACK))] for scene, indices in usable.items()
        }
        held = [(scene, index) for scene, index in frames if index >= first_held[scene]]
        if len(held) == len(frames):
            raise InputError(f"{self.root}: with no val/ split, a sequence needs two labelled frames or more")
        return [(scene, index) for scene, index in frames if index < first_held[scene]], held

    @property
    def _needs_labels(self) -> bool:
        return not isinstance(self.sample_spec, ClipSpec) or self.sample_spec.needs_labels

    def _frames(self, split: str) -> SceneFrames:
        frames = []
        for recording in self.split(split):
            if self._needs_labels and not recording.has_traffic:
                continue
            sequence = recording.open(self.gsd, self.fps)
            if len(sequence) < 2:
                raise InputError(f"{recording.footage}: has one frame, and motion needs two or more")
            truth = recording.truth(sequence) if recording.has_traffic else None
            doubts = recording.footage / DOUBTFUL_FILE
            doubtful = read_points(doubts, sequence) if truth is not None and doubts.is_file() else None
            scene = RecordedScene(
                sequence, truth, self.working_gsd, self.refine_registration, self.cache, doubtful
            )
            numbers = (
                sequence.numbers if truth is None else recording.labelled_frames(sequence, truth).tolist()
            )
            frames += [(scene, sequence.numbers.index(number)) for number in numbers]
        return frames
