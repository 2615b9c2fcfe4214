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
from .clip_samples import TEST, TRAINING, VALIDATION, ClipMixture, RandomClips, TiledClips
from .footage import FootageDataModule, require_shares
from .loading import WORKER_CYCLE_STEPS
from .pair_samples import PairMixture
from .regions import RoiScorer
from .scenes import RecordedScene
from .still_mosaics import StillMosaics
from .still_splits import StillSplits
from .vehicle_targets import simulated_targets, vehicle_targets

# Without a val split, this share at the end of each training sequence stands in for one.
HELD_BACK_SHARE = 0.2
# Simulated flights whose vehicles the tracker trains on: some hundreds of tracks.
TRAINING_FLIGHTS = 24
# And those that it is scored on.
EVALUATION_FLIGHTS = 4
# Each track is followed from end to end, which takes far longer than a clip does.
MOST_VALIDATION_TRACKS = 64
# For weights that are new. At 0.8 m a pixel, a car is about six pixels long.
DEFAULT_FRAME_PREPARATION = {"working_gsd": 0.8, "refine_registration": True}
# For a detail branch that is new. At 0.3 m a pixel, a car has a roof and windows.
DEFAULT_DETAIL_GSD = 0.3

SceneFrames = list[tuple[RecordedScene, int]]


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
        **kwargs: Any,
    ) -> None:
        """Clips for the detector's stages; for the tracker's, single vehicles by their ids.

        Args:
            gsd: Metres per pixel of the footage, in place of what each sequence states.
            working_gsd: Finer footage is shrunk to this scale, here and by the trained model. `auto` is the
                scale that the module's weights were trained at, or 0.8 for new ones; None shrinks nothing.
            refine_registration: Sub-pixel refinement and local correction, here and by the trained model.
                By default, as the module's weights were trained, or on for new ones.
            flight_reuse: Clips cut from each simulated flight.
            anywhere_share: The share of clips that need not hold a moving vehicle.
            deserted_share: The share of simulated flights with no traffic at all.
            pasted_share: The share of `root`'s training clips that get more vehicles drawn into them:
                simulated ones, and real ones cut out wherever the labels have ids.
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
                reads it at this scale. `auto` is as the module's weights were trained; None uses no detail.
            detail_share: For a detail branch, the share of simulated clips, and of those made of stills,
                that show fine footage.
            night_share: The share of clips with detail that are shown as at night.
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
        self.gsd = gsd
        self.labelled_stills = StillSplits.find(self.dataset, labelled_stills or [], gsd)
        if self.labelled_stills.train and not self.root:  # they are then the data, in place of the simulator
            self.simulated_share = self.hparams["simulated_share"]
            self.simulated_validation = self.hparams["simulated_validation"]
        self._stated: dict[str, Any] = {} if working_gsd == "auto" else {"working_gsd": working_gsd}
        if detail_gsd != "auto":
            self._stated["detail_gsd"] = detail_gsd
        if refine_registration is not None:
            self._stated["refine_registration"] = refine_registration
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
            flicker_share=flicker_share,
            gentle_augmentation=gentle_augmentation,
            stills_share=stills_share,
            detail_share=detail_share,
            night_share=night_share,
        )

    def provenance(self) -> dict[str, Any]:
        provenance = super().provenance()
        sets = {f"labelled stills: {still.source}" for still in self.labelled_stills.train}
        return provenance | {"trained_on": sorted({*provenance["trained_on"], *sets})}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"labelled_stills": self.labelled_stills.digest}

    def recorded_names(self) -> list[Path]:
        return [scene.sequence.path for scene in _by_scene(self.training_frames())]

    @property
    def frame_preparation(self) -> dict[str, Any]:
        if trainer := self._running_trainer:
            self._of_weights = getattr(trainer.lightning_module, "frame_preparation", {})
        usual = DEFAULT_FRAME_PREPARATION | self._of_weights
        detail_gsd = usual.get("detail_gsd")
        if getattr(self.sample_spec, "detail", False):
            detail_gsd = detail_gsd or DEFAULT_DETAIL_GSD
        # Whoever asks for another working scale means it for fine footage too.
        if self._stated.get("working_gsd", usual["working_gsd"]) != usual["working_gsd"]:
            detail_gsd = None
        return usual | {"detail_gsd": detail_gsd} | self._stated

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
        mixture = replace(
            self.mixture, frames=frames, score_regions=RoiScorer(self.roi) if self.roi else None
        )
        if stills := self._training_stills():
            mixture = self._with_stills(mixture, stills)
        return self.training_loader(
            RandomClips(self.sample_spec, mixture, self.seed, TRAINING, self.augment, self.train_samples)
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation(self.validation_frames(), VALIDATION)

    def test_dataloader(self) -> DataLoader[Any]:
        frames = self._frames("test")
        if not (frames or self.labelled_stills.test) and (self.root or self.labelled_stills.train):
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
        return frames if self.simulated_validation or self._frames("val") else self._hold_back(frames)[0]

    def validation_frames(self) -> SceneFrames:
        """Return the val split's frames, or else those held back; none if the simulator is scored."""
        if self.simulated_validation:
            return []
        return self._frames("val") or self._hold_back(self._all_training_frames())[1]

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
        mixture = replace(self.mixture, simulated_share=1, flight_reuse=1)
        if stills := self.labelled_stills.test if split == TEST else self._validation_stills():
            mixture = self._with_stills(replace(mixture, simulated_share=0), stills)
        return self.sampled_loader(RandomClips(spec, mixture, 0, split, augment=False))

    def _with_stills(self, mixture: ClipMixture, stills: list[LabelledStill]) -> ClipMixture:
        share = mixture.stills_share if mixture.frames else 1
        return replace(mixture, mosaics=StillMosaics(stills, self.cache), stills_share=share)

    @property
    def _validates_on_stills(self) -> bool:
        return not (self.simulated_validation or self.validation_frames())

    def _training_stills(self) -> list[LabelledStill]:
        stills = self.labelled_stills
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
        targets = []
        for scene, indices in _by_scene(frames).items():
            assert scene.truth is not None
            first = scene.sequence.numbers[indices[0]]
            last = scene.sequence.numbers[indices[-1]]
            inside = (scene.truth.frame >= first) & (scene.truth.frame <= last)
            targets += vehicle_targets(scene.sequence, scene.truth[inside])
        if not targets:
            raise InputError(
                f"{self.root}: no labels have an id that follows a moving vehicle for three frames"
            )
        return targets

    def _all_training_frames(self) -> SceneFrames:
        frames = self._frames("train") + ([] if self._needs_labels else self._frames("unlabelled"))
        if not frames and not (self.labelled_stills.train and isinstance(self.sample_spec, ClipSpec)):
            raise InputError(
                f"{self.root}: has no sequence with labelled vehicles to train on; see `wamitrack inspect`"
            )
        return frames

    def _hold_back(self, frames: SceneFrames) -> tuple[SceneFrames, SceneFrames]:
        """Split each sequence's frames into those to train on, and its last few."""
        kept: SceneFrames = []
        held: SceneFrames = []
        for scene, indices in _by_scene(frames).items():
            count = int(len(indices) * (1 - HELD_BACK_SHARE))
            kept += [(scene, index) for index in indices[:count]]
            held += [(scene, index) for index in indices[count:]]
        if frames and not kept:
            raise InputError(f"{self.root}: with no val/ split, a sequence needs two labelled frames or more")
        return kept, held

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


def _by_scene(frames: SceneFrames) -> dict[RecordedScene, list[int]]:
    indices: dict[RecordedScene, list[int]] = {}
    for scene, index in frames:
        indices.setdefault(scene, []).append(index)
    return indices
