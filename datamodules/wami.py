"""Footage of many tiny vehicles: labelled sequences, unlabelled ones and the simulator."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from torch.utils.data import DataLoader

from wamitrack.data.datasets import Recording
from wamitrack.data.datasets.drones import LAYOUTS_WITH_PARKED
from wamitrack.data.datasets.stills import LabelledStill
from wamitrack.data.labels import read_points
from wamitrack.data.sequences.sequence import DOUBTFUL_FILE
from wamitrack.data.sequences.targets import Target
from wamitrack.errors import InputError
from wamitrack.networks.architecture import ClipSpec, VqVaeArchitecture

from .calibration import calibrate
from .chips import FrameChips
from .clip_cutting import TiledClips
from .clip_samples import TEST, TRAINING, VALIDATION, ClipMixture, RandomClips
from .footage import FootageDataModule, require_shares
from .loading import WORKER_CYCLE_STEPS, require_counts
from .pair_samples import PairMixture
from .regions import RoiScorer
from .scales import frame_preparation, stated_preparation
from .scene_frames import SceneFrames, by_scene, hold_back
from .scenes import RecordedScene
from .still_mosaics import StillMosaics
from .still_splits import StillSplits
from .vehicle_targets import recorded_targets, simulated_targets

# Simulated flights whose vehicles the tracker trains on: some hundreds of tracks.
TRAINING_FLIGHTS = 24
# And those that it is scored on.
EVALUATION_FLIGHTS = 4
# Each track is followed from end to end, which takes far longer than a clip does.
MOST_VALIDATION_TRACKS = 64


class WamiDataModule(FootageDataModule):
    default_sample_spec = VqVaeArchitecture().clips

    def __init__(
        self,
        gsd: float | None = None,
        working_gsd: float | Literal["auto"] | None = "auto",
        refine_registration: bool | None = None,
        flight_reuse: int = 8,
        anywhere_share: float = 0.3,
        deserted_share: float = 0.15,
        roi: str | Path | None = None,
        train_samples: int | None = None,
        pasted_share: float = 0.0,
        flicker_share: float = 0.0,
        gentle_augmentation: bool = False,
        calibrate: bool = True,
        labelled_stills: list[str] | None = None,
        stills_share: float = 0.5,
        detail_gsd: float | Literal["auto"] | None = "auto",
        detail_share: float = 0.5,
        night_share: float = 0.0,
        clip_reuse: int = 1,
        paste_faint: bool = False,
        **kwargs: Any,
    ) -> None:
        """Clips for the detector's stages; for the tracker's, single vehicles by their ids.

        Args:
            gsd: Metres per pixel of the footage, in place of what each sequence states; and of the stills in
                `root` that state none, or with no `root` of `labelled_stills`.
            working_gsd: Finer footage is shrunk to this scale, here and by the trained model. `auto` is the
                scale that the module's weights were trained at, or 0.8 for new ones; None shrinks nothing.
            refine_registration: Sub-pixel refinement and local correction, here and by the trained model.
                By default, as the module's weights were trained, or on for new ones.
            flight_reuse: Clips cut from each simulated flight.
            anywhere_share: The share of clips that need not hold a moving vehicle.
            deserted_share: The share of simulated flights with no traffic at all.
            pasted_share: The share of `root`'s training clips that get more vehicles drawn into them:
                simulated ones, and real ones cut out wherever the labels have ids. Clips that a detail branch
                reads get none.
            flicker_share: The share of simulated training clips that get the noise and flicker of `root`'s.
            gentle_augmentation: Only flip `root`'s clips. Turning and zooming them suits any camera,
                but hides the stripes and streaks of this one.
            roi: A trained ROI stage, to choose the regions of unlabelled footage.
            train_samples: Cycle through this many clips, in place of an endless supply.
            calibrate: Measure a scale or a rate that the footage does not state, from its labels' boxes
                or as `detect` would. Otherwise such frames are taken as they are.
            labelled_stills: Folders of single pictures whose vehicles all have boxes, in YOLO's, COCO's or
                DOTA's format. Any that are in `root` are used too.
            stills_share: The share of the clips that are not simulated which is made of those pictures.
            detail_gsd: Footage up to half as coarse again as this is worked at twice it, and a detail branch
                reads it at this scale. `auto` is as the module's weights were trained; None uses no detail,
                and so does `auto` beside a new `working_gsd`.
            detail_share: For a detail branch, the share of simulated clips, and of those made of stills,
                that show fine footage.
            night_share: The share of clips with detail that are shown as at night.
            clip_reuse: Times that each training clip is shown, 30 steps apart and augmented anew (data
                echoing). It is for a network that takes a clip in faster than a loader can cut one.
            paste_faint: Paste real vehicles at down to a quarter of their contrast, in place of about half.
        """
        super().__init__(**kwargs)
        require_shares(
            anywhere_share=anywhere_share,
            deserted_share=deserted_share,
            pasted_share=pasted_share,
            flicker_share=flicker_share,
            stills_share=stills_share,
            detail_share=detail_share,
            night_share=night_share,
        )
        require_counts(flight_reuse=flight_reuse, clip_reuse=clip_reuse)
        self.gsd = gsd
        self.labelled_stills = StillSplits.find(self.dataset, labelled_stills or [], gsd)
        if self.labelled_stills and not self.root:  # they are then the data, in place of the simulator
            self.name = ", ".join(map(str, labelled_stills or []))
            self.simulated_share = self.hparams["simulated_share"]
            self.simulated_validation = self.hparams["simulated_validation"]
        self._stated = stated_preparation(working_gsd, detail_gsd, refine_registration)
        self._of_weights: dict[str, Any] = {}
        self.roi = roi
        self.train_samples = train_samples
        self.calibrate = calibrate
        self._scenes: dict[tuple[Recording, float | None, float | None, bool], RecordedScene] = {}
        self.mixture = ClipMixture(
            [],
            self.simulated_share,
            anywhere_share,
            self.stills,
            flight_reuse,
            live_flights=WORKER_CYCLE_STEPS * self.batch_size,
            deserted_share=deserted_share,
            pasted_share=pasted_share,
            paste_faint=paste_faint,
            flicker_share=flicker_share,
            gentle_augmentation=gentle_augmentation,
            stills_share=stills_share,
            detail_share=detail_share,
            night_share=night_share,
            clip_reuse=clip_reuse if self.augment else 1,
        )

    def provenance(self) -> dict[str, Any]:
        provenance = super().provenance()
        sets = {f"labelled stills: {still.source}" for still in self._training_stills()}
        return provenance | {"trained_on": sorted({*provenance["trained_on"], *sets})}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"labelled_stills": self.labelled_stills.digest}

    def recorded_names(self) -> list[Path]:
        return [scene.sequence.path for scene in by_scene(self.training_frames())]

    @property
    def frame_preparation(self) -> dict[str, Any]:
        if trainer := self._running_trainer:
            self._of_weights = getattr(trainer.lightning_module, "frame_preparation", {})
        return frame_preparation(self._stated, self._of_weights, getattr(self.sample_spec, "detail", False))

    @property
    def working_gsd(self) -> float | None:
        return self.frame_preparation["working_gsd"]

    @property
    def detail_gsd(self) -> float | None:
        return self.frame_preparation["detail_gsd"]

    @property
    def refine_registration(self) -> bool:
        return self.frame_preparation["refine_registration"]

    def train_dataloader(self) -> DataLoader[Any]:
        frames = self.training_frames()
        if not isinstance(self.sample_spec, ClipSpec):
            return self.pair_loader(self._pair_mixture(frames, TRAINING))
        stills = self._training_stills()
        if not (frames or stills or self.simulated_share == 1):
            raise self._nothing_to_train_on()
        mixture = self._mixture(frames, stills, score_regions=RoiScorer(self.roi) if self.roi else None)
        return self.training_loader(
            RandomClips(self.sample_spec, mixture, self.seed, TRAINING, self.augment, self.train_samples)
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation(self.validation_frames(), VALIDATION)

    def test_dataloader(self) -> DataLoader[Any]:
        frames = self._frames("test")
        if not (frames or self.labelled_stills.test) and (self.root or self.labelled_stills):
            raise self.no_test_split()
        return self._evaluation(frames, TEST)

    def predict_dataloader(self) -> DataLoader[Any]:
        """Every frame of the split, whether or not it is labelled; the tracker needs labels to start from."""
        split = self.predicted_split
        if not isinstance(self.sample_spec, ClipSpec):
            return self._evaluation(self._frames(split), TEST)
        scenes = [self.scene(recording) for recording in self.split(split)]
        return self._evaluation([(scene, index) for scene in scenes for index in range(len(scene))], TEST)

    def training_frames(self) -> SceneFrames:
        """Return the recorded frames that are trained on."""
        if self.simulated_share == 1 and self.simulated_validation:
            return []
        frames = self._all_training_frames()
        return frames if self.simulated_validation or self._frames("val") else hold_back(frames, self.root)[0]

    def validation_frames(self) -> SceneFrames:
        """Return the val split's frames, or else those held back; none if the simulator is scored."""
        if self.simulated_validation:
            return []
        return self._frames("val") or hold_back(self._all_training_frames(), self.root)[1]

    def _evaluation(self, frames: SceneFrames, split: int) -> DataLoader[Any]:
        """Score the given frames; without any, stills or the simulator. A test leaves nothing out."""
        spec = self.sample_spec
        if not isinstance(spec, ClipSpec):
            if spec.templates_only:
                return self.crop_loader(self._pair_mixture(frames, split), split)
            most = None if frames and split == TEST else min(self.val_samples, MOST_VALIDATION_TRACKS)
            return self.target_loader(self._targets(frames, split)[:most], None, split)
        if frames:
            tiles = TiledClips(spec, frames, None if split == TEST else self.val_samples)
            return self.sampled_loader(tiles, len(tiles))
        # One seed for all runs, so that their figures can be compared.
        stills = self.labelled_stills.test if split == TEST else self._validation_stills()
        mixture = self._mixture([], stills, simulated_share=0 if stills else 1, flight_reuse=1, clip_reuse=1)
        return self.sampled_loader(RandomClips(spec, mixture, 0, split, augment=False))

    def _mixture(self, frames: SceneFrames, stills: list[LabelledStill], **changes: Any) -> ClipMixture:
        return replace(
            self.mixture,
            frames=frames,
            mosaics=StillMosaics(stills, self.working_gsd, self.detail_gsd, self.cache) if stills else None,
            stills_share=self.mixture.stills_share if frames else 1,
            # A branch that `detect` will not run must not choose the threshold.
            detail_share=self.mixture.detail_share if self.detail_gsd else 0,
            **changes,
        )

    @property
    def _validates_on_stills(self) -> bool:
        return not (self.simulated_validation or self.validation_frames())

    def _training_stills(self) -> list[LabelledStill]:
        stills = self.labelled_stills
        if not (stills and isinstance(self.sample_spec, ClipSpec)):
            return []
        return stills.holding_back().train if self._validates_on_stills else stills.train

    def _validation_stills(self) -> list[LabelledStill]:
        return self.labelled_stills.holding_back().val if self._validates_on_stills else []

    def _pair_mixture(self, frames: SceneFrames, split: int) -> PairMixture:
        sources = [FrameChips(target, self.sample_spec.template) for target in self._targets(frames, split)]
        return PairMixture(
            list(sources), self.simulated_share if frames else 0, self.absent_share, None, self.stills
        )

    def _targets(self, frames: SceneFrames, split: int) -> list[Target]:
        if not frames:
            seed, flights = (self.seed, TRAINING_FLIGHTS) if split == TRAINING else (0, EVALUATION_FLIGHTS)
            return simulated_targets([seed, split], flights, self.stills)
        if not (targets := recorded_targets(frames)):
            raise InputError(
                f"{self.root}: no labels have an id that follows a moving vehicle for three frames"
            )
        return targets

    def _all_training_frames(self) -> SceneFrames:
        frames = self._frames("train") + ([] if self._needs_labels else self._frames("unlabelled"))
        stills = self.labelled_stills.train + self.labelled_stills.val
        if not frames and not (stills and isinstance(self.sample_spec, ClipSpec)):
            raise self._nothing_to_train_on()
        return frames

    def _nothing_to_train_on(self) -> InputError:
        return InputError(
            f"{self.name}: has no sequence with labelled vehicles to train on; see `wamitrack inspect`"
        )

    @property
    def _needs_labels(self) -> bool:
        return not isinstance(self.sample_spec, ClipSpec) or self.sample_spec.needs_labels

    def _frames(self, split: str) -> SceneFrames:
        """Return a split's labelled frames; and all of an unlabelled sequence, if the stage can use it."""
        frames = []
        for recording in self.split(split):
            if self._needs_labels and not recording.has_traffic:
                continue
            scene = self.scene(recording)
            sequence = scene.sequence
            if scene.truth is None:
                indices = list(range(len(scene)))
            else:
                indices = np.searchsorted(
                    sequence.numbers, recording.labelled_frames(sequence, scene.truth)
                ).tolist()
            frames += [(scene, index) for index in indices]
        return frames

    def scene(self, recording: Recording) -> RecordedScene:
        """Open a recording once, whichever stages and splits ask for it."""
        key = recording, self.working_gsd, self.detail_gsd, self.refine_registration
        if key not in self._scenes:
            sequence = recording.open(self.gsd, self.fps)
            if len(sequence) < 2:
                raise InputError(f"{recording.footage}: has one frame, and motion needs two or more")
            truth = recording.truth(sequence) if recording.has_traffic else None
            doubts = recording.footage / DOUBTFUL_FILE
            doubtful = read_points(doubts, sequence) if truth is not None and doubts.is_file() else None
            self._scenes[key] = RecordedScene(
                sequence,
                truth,
                self.working_gsd,
                self.refine_registration,
                self.cache,
                doubtful,
                calibrate(sequence, truth, self.working_gsd, self.cache, self.detail_gsd)
                if self.calibrate
                else None,
                judge_motion=recording.layout in LAYOUTS_WITH_PARKED,
                detail_gsd=self.detail_gsd,
            )
        return self._scenes[key]
