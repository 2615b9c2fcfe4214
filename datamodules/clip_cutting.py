"""Cutting labelled clips out of scenes, and joining them into batches."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from wamitrack.arrays import Array
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry.pixels import Window, grid_points, scaling, transform, translation
from wamitrack.networks.architecture import ClipSpec
from wamitrack.objectives.batches import ClipBatch, ClipOrigin, Points
from wamitrack.preprocessing.clips import AlignedFrame, ClipBuilder

from .augmentation import LabelledClip
from .scene_frames import SceneFrames
from .scenes import RecordedScene, Scene

# Labels this near to a clip still shape its heatmap.
LABEL_REACH_PX = 8


class ClipSamples:
    def __init__(self, spec: ClipSpec) -> None:
        self.spec = spec

    def cut(self, scene: Scene, builder: ClipBuilder, corner: Array, size: int) -> LabelledClip:
        """Return the clip at a corner of the reduced reference frame, with its labels."""
        spec = self.spec
        clips = builder.cut(corner[None], size, spec.reduction)
        answered = range(spec.length) if spec.every_frame else [builder.middle]
        to_clip = translation(*-corner) @ scaling(1 / spec.reduction)
        near = Window(-LABEL_REACH_PX, -LABEL_REACH_PX, size + 2 * LABEL_REACH_PX, size + 2 * LABEL_REACH_PX)
        parts = []
        for slot in answered:
            view = builder.views[slot]
            vehicles = scene.vehicles(view.index)
            if view.path:
                vehicles = replace(vehicles, xy=view.to_reference(vehicles.xy))
            parts.append(vehicles[near.contains(transform(to_clip, vehicles.xy))].mapped(to_clip))
        labelled = scene.fully_labelled(builder.views[builder.middle].index)
        if isinstance(labelled, bool):
            labelled = np.full((size, size), labelled)
        else:
            labelled = (
                cv2.warpPerspective(labelled.view(np.uint8), to_clip, (size, size), flags=cv2.INTER_NEAREST)
                > 0
            )
        frame_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        valid = clips.valid[0, answered]
        ignored = valid & [_ignored(scene, builder.views[slot], to_clip, size) for slot in answered]
        masks = np.stack([*(valid & ~ignored), labelled])
        number = scene.number(builder.views[builder.middle].index)
        left, top = corner.tolist()
        origin = ClipOrigin(scene.name, number, left, top, spec.reduction / scene.scale)
        clip = LabelledClip(clips.frames[0], masks, Vehicles.join(parts), frame_of, origin, ignored)
        if not spec.detail or builder.reference.detail is None:
            return clip
        return replace(clip, detail=builder.cut_detail(corner[None], size, outside=np.nan)[0, 0])

    def cut_at(self, scene: Scene, frame: int, corner: Array) -> LabelledClip:
        """A frame that does not register shows no motion, and its vehicles count as missed."""
        builder = ClipBuilder.around(scene, frame, self.spec.length, scene.spacing)
        builder = builder or ClipBuilder.still(scene, frame, self.spec.length)
        return self.cut(scene, builder, corner, self.spec.size)

    def collate(self, samples: list[LabelledClip]) -> ClipBatch:
        answered = len(samples[0].masks) - 1
        vehicles = Vehicles.join([sample.vehicles for sample in samples])
        image = np.concatenate([n * answered + sample.frame_of for n, sample in enumerate(samples)])
        xy, length_px, sizes = (
            each.astype(np.float32) for each in (vehicles.xy, vehicles.length_px, vehicles.sizes)
        )
        columns = image, xy, length_px, vehicles.moving, vehicles.doubtful, sizes, vehicles.oriented
        detail = {n: sample.detail for n, sample in enumerate(samples) if sample.detail is not None}
        pixels = np.nan_to_num(np.array(list(detail.values()), np.float32), copy=False)
        ignored = [sample.ignored for sample in samples if sample.ignored is not None]
        return ClipBatch(
            torch.from_numpy(np.ascontiguousarray(np.stack([sample.frames for sample in samples]))),
            torch.from_numpy(np.concatenate([sample.masks[:-1] for sample in samples])),
            torch.from_numpy(np.stack([sample.masks[-1] for sample in samples]).repeat(answered, axis=0)),
            Points(*map(torch.from_numpy, columns)),
            ignored=torch.from_numpy(np.concatenate(ignored)) if len(ignored) == len(samples) else None,
            origins=tuple(sample.origin for sample in samples if sample.origin),
            detail=torch.from_numpy(pixels[:, None]) if detail else None,
            detailed=torch.tensor(list(detail)) if detail else None,
        )


def vehicle_paths(scene: Scene, builder: ClipBuilder, clip: LabelledClip, corner: Array) -> Array:
    """Return where a clip's vehicles are in each of its frames, by their ids."""
    ids = clip.vehicles.ids
    paths = np.full((len(builder.views), len(ids), 2), np.nan)
    for path, view in zip(paths, builder.views, strict=True):
        others = scene.vehicles(view.index)
        _, here, there = np.intersect1d(ids, others.ids, return_indices=True)
        path[here] = view.to_reference(others.xy[there]) - corner
    paths[:, ids < 0] = np.nan
    return paths


def _ignored(scene: Scene, view: AlignedFrame, to_clip: Array, size: int) -> Array:
    """Return which pixels of a clip show an ignored region of one of its frames."""
    regions = scene.ignored(view.index)
    if not len(regions):
        return np.zeros((size, size), bool)
    # In the reference frame the clip is upright, so a row of xs and a column of ys say all.
    x, y = (np.arange(size) - to_clip[:2, 2:]) / to_clip[0, 0]
    if view.path:
        x, y = view.from_reference(grid_points(x, y)).T.reshape(2, 1, size, size)
    else:
        x, y = x[None, None], y[None, :, None]
    left, top, right, bottom = regions.reshape(-1, 4).T[..., None, None]
    return np.asarray((((x >= left) & (x <= right)) & ((y >= top) & (y <= bottom))).any(axis=0))


class TiledClips(ClipSamples):
    """The tiles that cover labelled frames; of more than `most`, an even spread of that many."""

    def __init__(self, spec: ClipSpec, frames: SceneFrames, most: int | None) -> None:
        super().__init__(spec)
        self.frames = frames
        self.corners: dict[RecordedScene, Array] = {}
        for scene, index in frames:
            if scene not in self.corners:
                size = np.array(scene.frame(index).size) // spec.reduction
                self.corners[scene] = grid_points(*(np.arange(0, side, spec.size) for side in size))
        self.ends = np.cumsum([len(self.corners[scene]) for scene, _ in frames])
        total = int(self.ends[-1])
        self.chosen = np.arange(total)
        if most and total > most:
            self.chosen = np.sort(np.random.default_rng(0).choice(total, most, replace=False))

    def __len__(self) -> int:
        return len(self.chosen)

    def sample(self, index: int) -> LabelledClip:
        position = int(np.searchsorted(self.ends, self.chosen[index], side="right"))
        scene, frame = self.frames[position]
        corner = self.corners[scene][self.chosen[index] - self.ends[position]]
        return self.cut_at(scene, frame, corner)
