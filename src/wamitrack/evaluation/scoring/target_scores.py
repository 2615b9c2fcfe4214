"""What one followed target adds to a table: the reference measures, and LaSOT's and GOT-10k's own."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.bootstrap import in_blocks
from wamitrack.evaluation.metrics.boxes import PRECISION_PX, WIDE_PRECISION_PX, passed_thresholds
from wamitrack.evaluation.metrics.intervals import Sums
from wamitrack.geometry.boxes import iou, present

# LaSOT's toolkit ranks by the centres within 0.2 of the box's size, which is this one of its thresholds.
LASOT_NORMALISED_INDEX = 20
GOT10K_OVERLAPS = (0.5, 0.75)


@dataclass(frozen=True)
class TargetResult:
    sums: Sums
    is_lasot: bool = False
    unreadable_frames: int = 0


def target_sums(found: Array, truth: Array, frame_size: tuple[int, int], origin: int = 0) -> Sums:
    """Take (frames, 4) boxes, of which the first was given. `origin` is that of their label file."""
    visible, passed = present(truth), passed_thresholds(found, truth)
    # GOT-10k leaves out the given frame, and holds both boxes to the image as its files write them.
    written = origin, origin, 0, 0
    followed = visible & (np.arange(len(truth)) > 0)
    overlap = np.where(followed, _overlap_in_image(found + written, truth + written, frame_size), 0)
    per_frame = {
        "frames": np.ones(len(truth)),
        "visible": visible,
        "success": passed.success,
        "precision": passed.precision,
        "normalised_precision": passed.normalised_precision,
        "followed": followed,
        "overlap": overlap,
        "overlap_above": overlap[:, None] > GOT10K_OVERLAPS,
    }
    return {name: in_blocks(values)[:, None] for name, values in per_frame.items()}


def target_curves(sums: Sums, is_lasot: bool) -> dict[str, Array]:
    """Return the share of frames that pass each threshold. LaSOT counts an absent target as a failure."""
    frames = np.maximum(sums["frames"], 1)[..., None]
    counted = frames if is_lasot else np.maximum(sums["visible"], 1)[..., None]
    return {
        "success": sums["success"] / counted,
        "precision": sums["precision"] / counted,
        "normalised_precision": sums["normalised_precision"] / frames,
    }


def target_metrics(sums: Sums) -> dict[str, Array]:
    """Return the figures in which sequences weigh equally."""
    curves = target_curves(sums, is_lasot=False)
    return {
        "success": curves["success"].mean(axis=-1),
        "precision_20": curves["precision"][..., PRECISION_PX],
        "precision_50": curves["precision"][..., WIDE_PRECISION_PX],
        "normalised_precision": curves["normalised_precision"][..., LASOT_NORMALISED_INDEX],
    }


def lasot_metrics(sums: Sums) -> dict[str, Array]:
    curves = target_curves(sums, is_lasot=True)
    return {
        "lasot_success": curves["success"].mean(axis=-1),
        "lasot_precision": curves["precision"][..., PRECISION_PX],
    }


def got10k_metrics(sums: Sums) -> dict[str, Array]:
    """Return the figures that pool the frames of all sequences."""
    frames = np.maximum(sums["followed"], 1)
    rates = {
        f"success_at_{at}": sums["overlap_above"][..., n] / frames for n, at in enumerate(GOT10K_OVERLAPS)
    }
    return {"mean_overlap": sums["overlap"] / frames, **rates}


def _overlap_in_image(found: Array, truth: Array, size: tuple[int, int]) -> Array:
    def held(boxes: Array) -> Array:
        corner = boxes[:, :2].clip(0, size)
        return np.hstack([corner, boxes[:, 2:].clip(0, size - corner)])

    with np.errstate(invalid="ignore"):  # both boxes may be outside
        return np.nan_to_num(iou(held(found), held(truth)))
