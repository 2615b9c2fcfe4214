"""Choosing and augmenting the tracker's samples, and joining them into batches."""

import functools
from dataclasses import dataclass

import albumentations
import cv2
import numpy as np
import torch

from wamitrack.arrays import Array
from wamitrack.data.sequences.targets import Target
from wamitrack.geometry.boxes import centres
from wamitrack.objectives.batches import PairBatch, TargetBatch
from wamitrack.preprocessing.crops import CropSpec
from wamitrack.simulation import Stills
from wamitrack.simulation.ground import coloured_ground

from .chips import SCENERY_PX, ChipSource
from .pair_scenes import RECENT, SEARCH, PairScenes, TargetCrop

# Of simulated targets, this share is a piece of the ground itself.
LANDMARK_SHARE = 0.12
# The share of search fields in which something covers part of the target.
PARTLY_HIDDEN_SHARE = 0.3
# Of the absent targets, these are gone altogether, and the others are covered.
GONE_SHARE = 0.3
# Pictures of ground that each process draws and keeps, where there are no stills.
PROCEDURAL_GROUNDS = 64


@dataclass(frozen=True)
class PairMixture:
    sources: list[ChipSource]
    simulated_share: float
    absent_share: float
    fps: float | None
    stills: Stills | None


@dataclass(frozen=True)
class Pair:
    first: Array
    recent: Array
    search: Array
    target: Array
    present: bool
    first_share: float


class RandomPairs:
    """Each sample is a pure function of the seed, the split and its index."""

    def __init__(self, spec: CropSpec, mixture: PairMixture, seed: int, split: int, augment: bool) -> None:
        self.spec = spec
        self.mixture = mixture
        self.seed = [seed, split]
        self.augment = augment
        # A long video shows more than a short one, but not in proportion.
        weights = np.sqrt([len(source.target.boxes) for source in mixture.sources])
        self.weights = weights / weights.sum()
        self.whole_pair = albumentations.Compose(
            [
                albumentations.ChannelShuffle(p=0.3),
                albumentations.ToGray(p=0.15),
                albumentations.RandomBrightnessContrast((-0.15, 0.15), (-0.55, 0.25), p=0.6),
                albumentations.InvertImg(p=0.04),
            ]
        )
        self.one_view = albumentations.Compose(
            [
                albumentations.RandomBrightnessContrast(0.08, 0.25, p=0.6),
                albumentations.RandomGamma((70, 140), p=0.2),
                albumentations.MotionBlur((3, 7), allow_shifted=False, p=0.08),
                albumentations.ImageCompression(quality_range=(30, 85), p=0.2),
            ]
        )

    def sample(self, index: int) -> Pair:
        rng = np.random.default_rng([*self.seed, index])
        scenes, mixture = PairScenes(self.spec, rng), self.mixture
        simulated = not mixture.sources or rng.random() < mixture.simulated_share
        source = None
        if simulated:
            scenery = self._scenery(rng)
            is_landmark = rng.random() < LANDMARK_SHARE
            views = scenes.landmark(scenery) if is_landmark else scenes.pasted([scenery, self._scenery(rng)])
        else:
            source = self._source(rng)
            views = scenes.recorded(source, mixture.fps)
            scenery = source.scenery(rng)
            is_landmark = False
        absent = not self.spec.templates_only and rng.random() < mixture.absent_share
        if absent and not is_landmark and rng.random() < GONE_SHARE:
            views[SEARCH] = scenes.elsewhere(self._scenery(rng, besides=source), views[SEARCH])
        elif absent:
            scenes.hide_all(views[SEARCH], scenery)
        if self.augment:
            for view, share in zip(views[RECENT:], (0.1, PARTLY_HIDDEN_SHARE), strict=False):
                if rng.random() < share:
                    scenes.hide_part(view, scenery)
            views = self._augmented(views, rng, soften=simulated)
        search = views[-1]
        target = np.concatenate([centres(search.box) - len(search.crop) / 2, search.box[2:]])
        # The memory is an average of many views, and at first it is the first view alone.
        first_share = 1.0 if rng.random() < 0.15 else rng.uniform(0, 0.5)
        return Pair(views[0].crop, views[RECENT].crop, search.crop, target, not absent, first_share)

    def collate(self, samples: list[Pair]) -> PairBatch:
        columns = [
            np.array(column) for column in zip(*(vars(sample).values() for sample in samples), strict=True)
        ]
        return PairBatch(
            *(torch.from_numpy(c.astype(np.float32) if c.dtype == float else c) for c in columns)
        )

    def _source(self, rng: np.random.Generator) -> ChipSource:
        return self.mixture.sources[rng.choice(len(self.weights), p=self.weights)]

    def _scenery(self, rng: np.random.Generator, besides: ChipSource | None = None) -> Array:
        stills = self.mixture.stills
        source = self._source(rng) if self.mixture.sources else None
        usable = source is not None and source is not besides
        if stills and (not usable or rng.random() < 0.4):
            return stills.pick(rng, colour=True)
        return source.scenery(rng) if source and usable else _ground(int(rng.integers(PROCEDURAL_GROUNDS)))

    def _augmented(self, views: list[TargetCrop], rng: np.random.Generator, soften: bool) -> list[TargetCrop]:
        for transform in (self.whole_pair, self.one_view):
            transform.set_random_seed(int(rng.integers(2**31)))
        # Side by side in one image, the crops get one change of colour.
        side = len(views[-1].crop)
        strip = np.hstack([np.pad(view.crop, [(0, side - len(view.crop)), (0, 0), (0, 0)]) for view in views])
        crops = np.hsplit(
            self.whole_pair(image=strip)["image"], np.cumsum([len(view.crop) for view in views[:-1]])
        )
        mirrored = rng.random() < 0.5
        # A target of few pixels is blurred when it is enlarged, and it may grow or shrink between views.
        blur = rng.uniform(0.3, 2.0) if rng.random() < (0.75 if soften else 0.3) else 0.0
        result = []
        for role, (crop, view) in enumerate(zip(crops, views, strict=True)):
            crop, box = np.ascontiguousarray(crop[: len(view.crop)]), view.box
            if sigma := blur * self.spec.target_px / 32 * np.exp(rng.normal(0, 0.15 if role else 0.5)):
                crop = cv2.GaussianBlur(crop, (0, 0), sigma)
            if mirrored:
                crop, box = cv2.flip(crop, 1), np.array([len(crop) - box[0] - box[2], *box[1:]])
            result.append(TargetCrop(crop if role == RECENT else self.one_view(image=crop)["image"], box))
        return result


@dataclass(frozen=True)
class WholeTargets:
    """One sequence a batch, to be followed from its first box to its end."""

    targets: list[Target]
    fps: float | None

    def sample(self, index: int) -> TargetBatch:
        return TargetBatch(self.targets[index], self.fps)

    def collate(self, samples: list[TargetBatch]) -> TargetBatch:
        return samples[0]


@functools.cache
def _ground(number: int) -> Array:
    return coloured_ground(np.random.default_rng([number, 2**20]), SCENERY_PX, SCENERY_PX)
