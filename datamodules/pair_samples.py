"""Choosing and augmenting the tracker's samples, and joining them into batches."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from wamitrack.arrays import Array
from wamitrack.data.sequences.targets import Target
from wamitrack.geometry.boxes import centres, present
from wamitrack.objectives.batches import PairBatch, TargetBatch
from wamitrack.preprocessing.crops import CropSpec
from wamitrack.simulation import Stills
from wamitrack.simulation.ground import coloured_ground

from .chips import SCENERY_PX, Chip, ChipSource
from .loading import WORKER_CYCLE_STEPS
from .pair_looks import restyled
from .pair_photos import PhotoObject, Photos
from .pair_scenes import RECENT, SEARCH, PairScenes, TargetCrop

# Of simulated targets, this share is a piece of the ground itself.
LANDMARK_SHARE = 0.2
# The share of search fields in which something covers part of the target.
PARTLY_HIDDEN_SHARE = 0.3
# Of the absent targets, these are gone and leave only ground, and these leave a look-alike in their place.
# The others are covered.
GONE_SHARE = 0.2
REPLACED_SHARE = 0.3
# The share of samples in which an object cut from a photograph passes the target.
NEIGHBOUR_SHARE = 0.2
# The share in which the target fills the frame, or is at its edge.
FRAME_EDGE_SHARE = 0.08
# A scene serves again after this many steps: in the same worker, and once the network has forgotten it.
REUSE_STEPS = 5 * WORKER_CYCLE_STEPS
# Pictures of ground that each process draws and keeps, where there are no stills.
PROCEDURAL_GROUNDS = 64


@dataclass(frozen=True)
class PairMixture:
    sources: list[ChipSource]
    simulated_share: float
    absent_share: float
    fps: float | None
    stills: Stills | None
    photos: tuple[Photos, ...] = ()
    """Each takes its share of all samples. The simulator's share is of the rest."""
    near_share: float = 0.0
    batch_size: int = 1
    """A batch's search fields are all near, or all full."""
    reuse: int = 1
    """Each scene serves so many samples, each time in other colours and perhaps mirrored."""


@dataclass(frozen=True)
class Pair:
    first: Array
    recent: Array
    search: Array
    target: Array
    present: bool
    first_share: float


@dataclass(frozen=True)
class _Subject:
    views: list[TargetCrop]
    blurred_share: float
    look_alike: Callable[[], Chip | None] | None
    """Finds one, if it can. A piece of ground has none, and cannot leave."""
    video: int | None = None


@dataclass(frozen=True)
class _Scene:
    views: list[TargetCrop]
    present: bool
    blurred_share: float


class RandomPairs:
    """Each sample is a pure function of the seed, the split and its index."""

    def __init__(self, spec: CropSpec, mixture: PairMixture, seed: int, split: int, augment: bool) -> None:
        self.spec = spec
        self.mixture = mixture
        self.seed = [seed, split]
        self.augment = augment
        self._boxed = [_boxed_frames(source.target, mixture.fps) for source in mixture.sources]
        # A long video shows more than a short one, but not in proportion; nor does one with many targets.
        lengths = np.array([len(source.target.boxes) for source in mixture.sources])
        self._videos = np.unique(
            [str(each.target.sequence.path) for each in mixture.sources], return_inverse=True
        )[1]
        weights = lengths / np.sqrt(np.bincount(self._videos, lengths))[self._videos]
        self._source_ends = np.cumsum(weights) / weights.sum()
        self._photo_ends = np.cumsum([photos.share for photos in mixture.photos])
        self._outlined = [thing for photos in mixture.photos for thing in photos.objects if thing.cuts_well]
        self._kept: dict[int, _Scene] = {}

    def sample(self, index: int) -> Pair:
        rng, mixture = np.random.default_rng([*self.seed, index, 1]), self.mixture
        span = REUSE_STEPS * mixture.batch_size
        use = index // span % mixture.reuse
        scene = self._kept.pop(first := index - use * span, None) or self._scene(first)
        if use < mixture.reuse - 1 and len(self._kept) < span:
            self._kept[first] = scene
        views = scene.views
        if self.augment:
            views = restyled(views, self.spec.target_px, rng, scene.blurred_share)
        search = views[-1]
        target = np.concatenate([centres(search.box) - len(search.crop) / 2, search.box[2:]])
        # The memory is an average of many views, and at first it is the first view alone.
        first_share = 1.0 if rng.random() < 0.15 else rng.uniform(0, 0.5)
        return Pair(views[0].crop, views[RECENT].crop, search.crop, target, scene.present, first_share)

    def _scene(self, index: int) -> _Scene:
        rng, mixture, spec = np.random.default_rng([*self.seed, index]), self.mixture, self.spec
        step = index // mixture.batch_size
        if int((step + 1) * mixture.near_share) > int(step * mixture.near_share):
            spec = replace(spec, search=spec.near)
        scenes = PairScenes(spec, rng)
        scenery = functools.cache(lambda: self._scenery(rng))
        subject = self._subject(scenes, scenery)
        views = subject.views
        absent = not spec.templates_only and rng.random() < mixture.absent_share
        if absent:
            self._take_away(subject, scenes, scenery)
        if self.augment:
            if self._outlined and rng.random() < NEIGHBOUR_SHARE:
                neighbour = self._outlined[rng.integers(len(self._outlined))]
                scenes.paste_neighbour(views[rng.integers(RECENT, len(views)) :], neighbour.cut_out())
            for view, share in zip(views[RECENT:], (0.1, PARTLY_HIDDEN_SHARE), strict=False):
                if rng.random() < share:
                    scenes.hide_part(view, scenery())
            if rng.random() < FRAME_EDGE_SHARE:
                for view in views[: rng.integers(len(views)) + 1]:
                    scenes.end_frame(view)
        return _Scene(list(map(scenes.as_drawn, views)), not absent, subject.blurred_share)

    def collate(self, samples: list[Pair]) -> PairBatch:
        columns = [
            np.array(column) for column in zip(*(vars(sample).values() for sample in samples), strict=True)
        ]
        return PairBatch(
            *(torch.from_numpy(c.astype(np.float32) if c.dtype == float else c) for c in columns)
        )

    def _subject(self, scenes: PairScenes, scenery: Callable[[], Array]) -> _Subject:
        rng, mixture = scenes.rng, self.mixture
        if (drawn := np.searchsorted(self._photo_ends, rng.random(), "right")) < len(mixture.photos):
            photos = mixture.photos[drawn]
            thing = photos.pick(rng)
            return _Subject(
                scenes.photographed(thing, scenery), 0.2, lambda: _chip_of(photos.look_alike(thing, rng))
            )
        if mixture.sources and rng.random() >= mixture.simulated_share:
            number = self._source(rng)
            views = scenes.recorded(mixture.sources[number], self._boxed[number])
            return _Subject(views, 0.3, lambda: self._other_target(number, rng), self._videos[number])
        if rng.random() < LANDMARK_SHARE:
            return _Subject(scenes.landmark(scenery()), 0.5, None)
        return _Subject(scenes.pasted([scenery(), self._scenery(rng)]), 0.75, lambda: None)

    def _take_away(self, subject: _Subject, scenes: PairScenes, scenery: Callable[[], Array]) -> None:
        views, draw = subject.views, scenes.rng.random()
        if subject.look_alike and draw < GONE_SHARE:
            views[SEARCH] = scenes.elsewhere(self._scenery(scenes.rng, subject.video), views[SEARCH])
        elif subject.look_alike and draw < GONE_SHARE + REPLACED_SHARE and (chip := subject.look_alike()):
            views[SEARCH] = scenes.view(chip, SEARCH)
        else:
            scenes.hide_all(views[SEARCH], scenery())

    def _source(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._source_ends[:-1], rng.random()))

    def _other_target(self, number: int, rng: np.random.Generator) -> Chip | None:
        """Return another target, of the same video if it has one, from a frame that lacks this one."""
        sources, mates = self.mixture.sources, np.flatnonzero(self._videos == self._videos[number])
        other = rng.choice(mates) if len(mates) > 1 else self._source(rng)
        index = rng.choice(self._boxed[other])
        first, last = (sources[number].target.sequence.numbers[end] for end in (0, -1))
        if other in mates and first <= sources[other].target.sequence.numbers[index] <= last:
            return None
        return sources[other].chip(index)

    def _scenery(self, rng: np.random.Generator, besides_video: int | None = None) -> Array:
        stills, sources = self.mixture.stills, self.mixture.sources
        number = self._source(rng)
        usable = bool(sources) and self._videos[number] != besides_video
        if stills and (not usable or rng.random() < 0.4):
            return stills.pick(rng, colour=True)
        return sources[number].scenery(rng) if usable else _ground(int(rng.integers(PROCEDURAL_GROUNDS)))


def _boxed_frames(target: Target, fps: float | None) -> Array:
    indices = target.sampled(fps)
    return np.asarray(indices[present(target.boxes[indices])])


def _chip_of(thing: PhotoObject | None) -> Chip | None:
    return Chip(thing.picture(), thing.box) if thing else None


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
