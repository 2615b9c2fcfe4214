"""Drawing training clips at random from footage, stills and the simulator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError
from wamitrack.geometry.pixels import Window
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.simulation import Stills

from .augmentation import ClipAugmenter, LabelledClip
from .clip_cutting import ClipSamples, vehicle_paths
from .flicker import with_flicker
from .night import at_night
from .pasting import Paster
from .scene_frames import SceneFrames
from .scenes import RecordedScene, Scene, SimulatedScene
from .still_clips import still_clip
from .still_mosaics import StillMosaics

# Detection's tiles overhang a frame's edge by up to this much, so training's do too.
OVERHANG_PX = 8
# Frames tried for one clip, before the footage is refused.
ATTEMPTS = 100
# Places in an unlabelled frame among which the ROI stage chooses.
REGION_CANDIDATES = 4
# Places among which the one with the fewest labels lends its flicker.
QUIET_CANDIDATES = 6
# This share of simulated clips is around a flight's middle frame, and the rest around any.
MIDDLE_SHARE = 0.2
# Each split has a stream of samples of its own, and these numbers are part of their seeds.
TRAINING = 0
VALIDATION = 1
TEST = 2

RegionScorer = Callable[[Scene, int, Array, int], Array]
"""Scores a frame's square regions, given as (n, 2) corners and a size, by their traffic."""


@dataclass(frozen=True)
class ClipMixture:
    """Where training clips come from."""

    frames: SceneFrames
    simulated_share: float
    anywhere_share: float
    stills: Stills | None
    flight_reuse: int = 8
    live_flights: int = 512
    """Samples take turns among this many simulated flights."""
    deserted_share: float = 0.0
    pasted_share: float = 0.0
    flicker_share: float = 0.0
    gentle_augmentation: bool = False
    score_regions: RegionScorer | None = None
    mosaics: StillMosaics | None = None
    stills_share: float = 0.0
    """Of the clips that are not simulated, those that are made of `mosaics`."""
    detail_share: float = 0.0
    """Of the clips that are simulated or made of stills, those that are of fine footage."""
    night_share: float = 0.0
    clip_reuse: int = 1
    """Each clip is shown this many times, `live_flights` samples apart, and augmented anew each time."""
    paste_faint: bool = False


@dataclass(frozen=True)
class DrawnClip:
    """A clip before its augmentation."""

    clip: LabelledClip
    source: Literal["simulator", "stills", "footage"]


class RandomClips(ClipSamples):
    """Clips drawn from a mixture: each a pure function of the seed, the split and its index."""

    def __init__(
        self,
        spec: ClipSpec,
        mixture: ClipMixture,
        seed: int,
        split: int,
        augment: bool,
        distinct: int | None = None,
    ) -> None:
        super().__init__(spec)
        self.mixture = mixture
        self.seed = [seed, split]
        self.distinct = distinct
        for_simulated = ClipAugmenter(spec.size, resample=False)
        for_recorded = ClipAugmenter(spec.size, resample=True, gentle=mixture.gentle_augmentation)
        self.augmenters = [for_simulated, for_recorded] if augment else []
        self.paste = Paster(spec, mixture.frames, mixture.paste_faint)
        # Every piece of ground is as likely as any other, so small frames count for less than large ones.
        areas = {scene: math.prod(scene.frame(index).size) for scene, index in dict(mixture.frames).items()}
        self._cumulative_area = np.cumsum([areas[scene] for scene, _ in mixture.frames])
        self._flights: dict[int, tuple[int, SimulatedScene]] = {}
        self._drawn: dict[int, tuple[int, DrawnClip]] = {}

    def sample(self, index: int) -> LabelledClip:
        identity = index % self.distinct if self.distinct else index
        drawn = self._reused(identity) if self.mixture.clip_reuse > 1 else self._draw(identity)
        rng = np.random.default_rng([*self.seed, index, 1])
        clip = self.augmenters[drawn.source == "footage"](drawn.clip, rng) if self.augmenters else drawn.clip
        if drawn.source == "simulator" and self.mixture.frames and rng.random() < self.mixture.flicker_share:
            return with_flicker(clip, self._quiet(rng), rng)
        return clip

    def _reused(self, index: int) -> DrawnClip:
        """Return the clip that was drawn for this sample, or for one a few turns before it."""
        turn, slot = divmod(index, self.mixture.live_flights)
        first = index - min((turn + slot) % self.mixture.clip_reuse, turn) * self.mixture.live_flights
        if slot not in self._drawn or self._drawn[slot][0] != first:
            self._drawn[slot] = first, self._draw(first)
        return self._drawn[slot][1]

    def _draw(self, identity: int) -> DrawnClip:
        rng = np.random.default_rng([*self.seed, identity])
        simulated = rng.random() < self.mixture.simulated_share
        anywhere = rng.random() < self.mixture.anywhere_share
        if not simulated and self.mixture.mosaics and rng.random() < self.mixture.stills_share:
            detailed = self._is_detailed(rng) and self.mixture.mosaics.detail_gsd is not None
            clip = still_clip(self.mixture.mosaics, self.spec, detailed, anywhere, rng)
            return DrawnClip(at_night(clip, rng) if self._is_night(clip, rng) else clip, "stills")
        size = self.augmenters[not simulated].input_size if self.augmenters else self.spec.size
        for attempt in range(ATTEMPTS):
            scene, frame = self._simulated(identity, attempt // 5, rng) if simulated else self._recorded(rng)
            builder = ClipBuilder.around(scene, frame, self.spec.length, scene.spacing)
            corner = self._corner(scene, frame, rng, anywhere) if builder else None
            if builder and corner is not None:
                corner = corner - (size - self.spec.size) // 2
                clip = self.cut(scene, builder, corner, size)
                if self._is_night(clip, rng):
                    clip = at_night(replace(clip, paths=vehicle_paths(scene, builder, clip, corner)), rng)
                # Cut-outs have only the working frames' resolution.
                if (
                    isinstance(scene, RecordedScene)
                    and clip.detail is None
                    and rng.random() < self.mixture.pasted_share
                ):
                    clip = self.paste(clip, scene, builder, rng)
                return DrawnClip(clip, "simulator" if simulated else "footage")
        assert isinstance(scene, RecordedScene)
        raise InputError(
            f"{scene.sequence.path.parent}: of {ATTEMPTS} frames tried, none both registers and has a"
            " moving vehicle"
        )

    def _is_detailed(self, rng: np.random.Generator) -> bool:
        return self.spec.detail and rng.random() < self.mixture.detail_share

    def _is_night(self, clip: LabelledClip, rng: np.random.Generator) -> bool:
        return clip.detail is not None and rng.random() < self.mixture.night_share

    def _simulated(self, index: int, retry: int, rng: np.random.Generator) -> tuple[Scene, int]:
        spec, reuse = self.spec, self.mixture.flight_reuse * self.mixture.clip_reuse
        turn, slot = divmod(index, self.mixture.live_flights)
        generation = (turn + slot) // reuse * ATTEMPTS + retry  # staggered, so that the work is even
        if slot not in self._flights or self._flights[slot][0] != generation:
            side = spec.size * spec.reduction + 2 * OVERHANG_PX
            scene = SimulatedScene(
                side,
                spec.length,
                [*self.seed, slot, generation],
                self.mixture.stills,
                self.mixture.deserted_share,
                self._is_detailed(np.random.default_rng([*self.seed, slot, generation, 2])),
            )
            self._flights[slot] = generation, scene
        # The ends of a flight matter as much as its middle in short sequences, but are rare in long ones.
        frame = spec.length // 2 if rng.random() < MIDDLE_SHARE else int(rng.integers(spec.length))
        return self._flights[slot][1], frame

    def _recorded(self, rng: np.random.Generator) -> tuple[Scene, int]:
        at = rng.uniform(0, self._cumulative_area[-1])
        return self.mixture.frames[np.searchsorted(self._cumulative_area, at)]

    def _quiet(self, rng: np.random.Generator) -> LabelledClip:
        """Return a recorded clip with few labels, since vehicles that have none are mostly among them."""
        (scene, frame), (size, reduction) = self._recorded(rng), (self.spec.size, self.spec.reduction)
        last = np.maximum(np.array(scene.frame(frame).size) // reduction - size, 0)
        corners = rng.integers(0, last + 1, (QUIET_CANDIDATES, 2))
        xy = scene.vehicles(frame).xy / reduction
        counts = [Window(left, top, size, size).contains(xy).sum() for left, top in corners]
        return self.cut_at(scene, frame, corners[np.argmin(counts)])

    def _corner(self, scene: Scene, index: int, rng: np.random.Generator, anywhere: bool) -> Array | None:
        """Choose a clip's place; None if it must hold a moving vehicle and the frame has none."""
        size, reduction = self.spec.size, self.spec.reduction
        last = np.array(scene.frame(index).size) // reduction - size
        # The simulator drops a vehicle that is half out of view, where real labels keep the part in view.
        keeps_inside = isinstance(scene, SimulatedScene) and scene.frame(index).detail is not None
        overhang = 0 if keeps_inside else OVERHANG_PX // reduction
        lowest = np.minimum(last, 0) - overhang
        highest = np.maximum(last, 0) + overhang
        # A sensor has faults of its own along its edges, which few clips would otherwise show.
        beyond = size // 2 if isinstance(scene, RecordedScene) else 0
        corners = rng.integers(lowest - beyond, highest + beyond + 1, (REGION_CANDIDATES, 2))
        corners = corners.clip(lowest, highest)
        if isinstance(scene, RecordedScene) and scene.truth is None:
            score = self.mixture.score_regions
            busiest = score(scene, index, corners * reduction, size * reduction).argmax() if score else 0
            return np.asarray(corners[busiest])
        vehicles = scene.vehicles(index)
        xy = vehicles.xy[vehicles.moving & ~vehicles.doubtful] / reduction
        if anywhere or (not len(xy) and self.mixture.anywhere_share):
            return np.asarray(corners[0])
        if not len(xy):
            return None
        chosen = np.clip(xy[rng.integers(len(xy))].astype(int), 0, last + size - 1)
        earliest = np.clip(chosen - size + 2, lowest, highest)
        latest = np.clip(chosen, lowest, highest)
        return np.asarray(rng.integers(earliest, latest + 1))
