"""How honest the `lost` flag is: cover the target for a while, and see it reported and found again."""

import argparse
import copy
import json
from pathlib import Path

import cv2
import numpy as np

from wamitrack import Follower
from wamitrack.arrays import Array
from wamitrack.data.datasets import find_dataset
from wamitrack.data.sequences.targets import Target
from wamitrack.geometry.boxes import centres, iou, present

COVERED_FRAMES = 15
GRACE_FRAMES = 10
TRIALS = 5
HELD_OVERLAP = 0.5


def cover(image: Array, box: Array, margin: float, away: Array) -> Array:
    """Hide a box under texture from the given share of the frame further on."""
    if not present(box):
        return image
    size = np.array(image.shape[1::-1])
    low = np.floor(centres(box) - box[2:] * margin / 2).clip(0, size).astype(int)
    high = np.ceil(centres(box) + box[2:] * margin / 2).clip(0, size).astype(int)
    shift = (away * size).astype(int)
    rows, columns = (np.arange(low[axis], high[axis]) + shift[axis] for axis in (1, 0))
    covered = image.copy()
    covered[low[1] : high[1], low[0] : high[0]] = image[np.ix_(rows % size[1], columns % size[0])]
    return covered


def measure(follower: Follower, target: Target, frames: list[Array], margin: float) -> dict[str, list[bool]]:
    """Follow a sequence once, and branch off into a trial at evenly spaced frames, held or not."""
    rng, boxes, span = np.random.default_rng(0), target.boxes, COVERED_FRAMES + GRACE_FRAMES
    starts = np.linspace(10, len(frames) - span, TRIALS).astype(int).tolist()
    seen: dict[str, list[bool]] = {"lost_while_covered": [], "found_again": [], "lost_while_held": []}
    follower.init(frames[0], boxes[0])
    for index in range(1, len(frames)):
        if index in starts:
            trial, away = copy.copy(follower), rng.uniform(0.3, 0.7, 2)
            trial.targets = copy.deepcopy(follower.targets)
            for at in range(index, index + COVERED_FRAMES):
                seen["lost_while_covered"].append(
                    trial.update(cover(frames[at], boxes[at], margin, away)).lost
                )
            after = range(index + COVERED_FRAMES, index + span)
            seen["found_again"].append(
                any(iou(np.array(trial.update(frames[at]).box), boxes[at]) > HELD_OVERLAP for at in after)
            )
        result = follower.update(frames[index])
        if iou(np.array(result.box), boxes[index]) > HELD_OVERLAP:
            seen["lost_while_held"].append(result.lost)
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of one-target sequence folders")
    parser.add_argument("--model")
    parser.add_argument("--margin", type=float, default=1.2, help="the cover's size, over the target's")
    options = parser.parse_args()

    cv2.setNumThreads(1)
    follower, pooled = Follower.load(options.model), dict[str, list[bool]]()
    for recording in find_dataset(options.data).recordings:
        target = recording.target()
        seen = measure(follower, target, [target.read(n) for n in range(len(target.boxes))], options.margin)
        print(f"{recording.name:12}", *(f"{name} {np.mean(flags):.2f}" for name, flags in seen.items()))
        pooled = {name: pooled.get(name, []) + flags for name, flags in seen.items()}
    print(json.dumps({name: round(float(np.mean(flags)), 4) for name, flags in pooled.items()}))


if __name__ == "__main__":
    main()
