"""What is asked of the follower, beside TrackerNano in one run: accuracy, recovery, `lost` and speed.

Everything runs on one thread, and decoding is left out.
"""

import argparse
import copy
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tracker_peers import Start, nano, ours

from wamitrack import Follower
from wamitrack.arrays import Array
from wamitrack.data.datasets import Recording, find_dataset
from wamitrack.data.results.followed import Followed
from wamitrack.data.sequences import Sequence
from wamitrack.datamodules.cache import cache_folder
from wamitrack.evaluation.metrics.boxes import score_boxes
from wamitrack.geometry.boxes import around, centres, iou, present
from wamitrack.io.atomic import atomic_folder
from wamitrack.io.text_tables import format_table

# A vehicle is followed for so many frames, from where its box is this far inside the frame: the label
# of one that is still driving in may stop a few pixels short of the edge.
VEHICLE_FRAMES = 150
BORDER_PX = 10
# A small copy of each video makes its usual target this size.
SMALL_TARGET_PX = 11
# Five times in a video, the target is covered, and must then be found within the grace.
COVER_TRIALS = 5
COVERED_FRAMES = 15
GRACE_FRAMES = 10
COVER_SIZE = 1.2
# A vehicle is followed for a while, and is then taken out of the frames.
SEEN_FRAMES = 20
GONE_FRAMES = 300
# Or it comes back after this many, and has so many more to be found in.
AWAY_FRAMES = 60
RETURN_FRAMES = 30
# The camera swings off the target in so many frames, and as many later swings back.
SWING_FRAMES = 30
HELD_OVERLAP = 0.5
PARTS = ("success", "slow", "first-box", "small", "covered", "gone", "back", "swing", "exits")


@dataclass(frozen=True)
class Clip:
    """A target from its first box to the end of its video; `length` frames of that are scored."""

    name: str
    frames: Array
    boxes: Array
    fps: float
    length: int

    def at(self, fps: float) -> "Clip":
        kept = np.floor(np.arange(0, self.length - 0.5, self.fps / fps) + 0.5).astype(int)
        return Clip(self.name, self.frames[kept], self.boxes[kept], fps, len(kept))

    def shrunk(self) -> "Clip":
        boxes, size = self.boxes[: self.length], np.array(self.frames.shape[2:0:-1])
        zoom = min(SMALL_TARGET_PX / np.nanmedian(np.sqrt(boxes[:, 2:].prod(axis=1))), 1)
        small = np.rint(size * zoom).astype(int)
        frames = [
            cv2.resize(each, small.tolist(), interpolation=cv2.INTER_AREA)
            for each in self.frames[: self.length]
        ]
        return replace(self, frames=np.array(frames), boxes=boxes * np.tile(small / size, 2))


def decoded(sequence: Sequence, cache: Path | None) -> Array:
    if cache is None:
        return np.array([sequence.read(number) for number in sequence.numbers])
    if not (folder := cache_folder(cache, "decoded", sequence)).is_dir():
        with atomic_folder(folder) as partial:
            np.save(partial / "frames.npy", decoded(sequence, None))
    return np.asarray(np.load(folder / "frames.npy", "r"))


def clips(data: Path, cache: Path | None) -> Iterator[Clip]:
    """Yield each one-target sequence, and each vehicle that mostly moves."""
    for recording in find_dataset(data).recordings:
        frames = decoded(sequence := recording.open(), cache)
        fps = sequence.resolution.as_video().fps
        if recording.has_target:
            yield Clip(recording.name, frames, recording.target().boxes, fps, len(frames))
            continue
        for name, boxes, in_view, moves in vehicles(recording, sequence, frames):
            first = int(in_view.argmax())
            is_long = present(boxes[first:]).sum() >= VEHICLE_FRAMES
            if in_view.any() and is_long and moves:
                yield Clip(name, frames[first:], boxes[first:], fps, VEHICLE_FRAMES)


def exits(data: Path, cache: Path | None) -> Iterator[Clip]:
    """Yield each vehicle that drives out of the frame for good. `length` is the frames that show it."""
    for recording in find_dataset(data).recordings:
        if recording.has_target:
            continue
        frames = decoded(sequence := recording.open(), cache)
        for name, boxes, in_view, _ in vehicles(recording, sequence, frames):
            seen, whole = np.flatnonzero(present(boxes)), np.flatnonzero(in_view)
            if len(whole) >= SEEN_FRAMES and whole[-1] < seen[-1] < len(frames) - RETURN_FRAMES:
                first, end = whole[-SEEN_FRAMES], seen[-1] + 1
                shown = slice(first, end + GONE_FRAMES)
                yield Clip(name, frames[shown], boxes[shown], sequence.resolution.as_video().fps, end - first)


def vehicles(
    recording: Recording, sequence: Sequence, frames: Array
) -> Iterator[tuple[str, Array, Array, bool]]:
    """Yield each one's name, its box in every frame, where that is wholly in view, and if it mostly moves."""
    truth, far_corner = recording.truth(sequence), np.array(frames.shape[2:0:-1]) - BORDER_PX
    for vehicle in np.unique(truth.ids):
        track, boxes = truth[truth.ids == vehicle], np.full((len(frames), 4), np.nan)
        boxes[track.frame - sequence.numbers[0]] = track.boxes
        in_view = ((boxes[:, :2] >= BORDER_PX) & (boxes[:, :2] + boxes[:, 2:] <= far_corner)).all(axis=1)
        yield f"{recording.name} {vehicle}", boxes, in_view, track.moving.mean() > 0.5


def run(start: Start, clip: Clip, first_size: float = 1) -> tuple[float, float]:
    """Return the success, and the CPU seconds of the updates."""
    first = around(centres(clip.boxes[0]), clip.boxes[0, 2:] * first_size)
    clip.frames[: clip.length].ravel()[::4096].sum()  # cached frames are paged in before the clock starts
    update, began = start(clip.frames[0], first, clip.fps), time.process_time()
    boxes = [first, *map(update, clip.frames[1 : clip.length])]
    seconds = time.process_time() - began
    return score_boxes(np.array(boxes, float), clip.boxes[: clip.length]).metrics()["success"], seconds


def covered(image: Array, box: Array, away: Array | None) -> Array:
    """Hide a box under texture from a share of the frame further on, or under the ground beside it."""
    if not present(box):
        return image
    size, image = np.array(image.shape[1::-1]), image.copy()
    low = np.floor(centres(box) - box[2:] * COVER_SIZE / 2).clip(0, size - 1).astype(int)
    high = np.ceil(centres(box) + box[2:] * COVER_SIZE / 2).clip(low + 1, size).astype(int)
    patch = image[low[1] : high[1], low[0] : high[0]]
    if away is None:
        patch[:] = np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), axis=0)
    else:
        rows, columns = (np.arange(low[axis], high[axis]) + int(away[axis] * size[axis]) for axis in (1, 0))
        patch[:] = image[np.ix_(rows % size[1], columns % size[0])]
    return image


def flags(follower: Follower, clip: Clip, trials: int) -> Iterator[tuple[str, float]]:
    """Follow a clip once, and branch off to cover the target at evenly spaced frames, held or not."""
    rng, span = np.random.default_rng(0), COVERED_FRAMES + GRACE_FRAMES
    frames, boxes, starts = clip.frames, clip.boxes, np.linspace(10, clip.length - span, trials).astype(int)
    follower.init(frames[0], boxes[0])
    for index in range(1, clip.length):
        if index in starts:
            trial, away = copy.copy(follower), rng.uniform(0.3, 0.7, 2)
            trial.targets = copy.deepcopy(follower.targets)
            for at in range(index, index + COVERED_FRAMES):
                yield "lost while covered", trial.update(covered(frames[at], boxes[at], away)).lost
            after = slice(index + COVERED_FRAMES, index + span)
            yield "found again", is_found(trial, frames[after], boxes[after])
        result = follower.update(frames[index])
        if present(boxes[index]):
            overlap = float(iou(np.array(result.box), boxes[index]))
            yield "Brier score", (result.score - (overlap > HELD_OVERLAP)) ** 2
            if overlap > HELD_OVERLAP:
                yield "lost while held", result.lost


def taken_away(follower: Follower, clip: Clip, frames: int) -> list[Followed]:
    """Follow a target for a while, and return the results of the frames in which it is then painted over."""
    follower.init(clip.frames[0], clip.boxes[0])
    for image in clip.frames[1:SEEN_FRAMES]:
        follower.update(image)
    gone = range(SEEN_FRAMES, SEEN_FRAMES + frames)
    return [follower.update(covered(clip.frames[n], clip.boxes[n], None)) for n in gone]


def swung(clip: Clip) -> Iterator[tuple[Array, Array]]:
    """Yield frames and boxes, as if the camera swung until the target was past the nearer side, and back."""
    boxes, (height, width) = clip.boxes[: SEEN_FRAMES + 3 * SWING_FRAMES], clip.frames.shape[1:3]
    is_left = np.nanmean(centres(boxes)[:, 0]) < width / 2
    most = (
        -np.nanmax(boxes[:, 0] + 2 * boxes[:, 2]) if is_left else width - np.nanmin(boxes[:, 0] - boxes[:, 2])
    )
    turns = SEEN_FRAMES + SWING_FRAMES * np.arange(4)
    for index in range(turns[-1] + RETURN_FRAMES):
        shift = np.interp(index, turns, [0, most, most, 0])
        matrix = np.array([[1, 0, shift], [0, 1, 0]])
        image = cv2.warpAffine(clip.frames[index], matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        yield image, clip.boxes[index] + (shift, 0, 0, 0)


def is_found(follower: Follower, frames: Array, boxes: Array) -> bool:
    results = zip(map(follower.update, frames), boxes, strict=True)
    return any(not each.lost and iou(np.array(each.box), box) > HELD_OVERLAP for each, box in results)


def measure(
    clip: Clip, starts: dict[str, Start], load: Callable[[float], Follower], parts: list[str]
) -> Iterator[tuple[str, str, float]]:
    """Yield what was measured, of which tracker, and the value."""
    is_vehicle = clip.length < len(clip.frames) or clip.length == VEHICLE_FRAMES
    for name, start in starts.items():
        if {"success", "first-box"} & set(parts):
            success, seconds = run(start, clip)
            yield from [
                ("success", name, success),
                ("seconds", name, seconds),
                ("updates", name, clip.length - 1),
            ]
        if "slow" in parts and not is_vehicle:
            yield "success at 1 fps", name, run(start, clip.at(1))[0]
        for fault, size in {"large": 4 / 3, "small": 2 / 3}.items() if "first-box" in parts else ():
            yield f"success lost, first box a third too {fault}", name, success - run(start, clip, size)[0]
    if "covered" in parts:
        for what, value in flags(load(clip.fps), clip, 1 if is_vehicle else COVER_TRIALS):
            yield what, "wamitrack", value
    if "small" in parts:
        for what, value in flags(
            load(clip.fps), replace(clip, length=min(clip.length, VEHICLE_FRAMES)).shrunk(), 0
        ):
            yield f"{what}, shrunk to {SMALL_TARGET_PX} px", "wamitrack", value
    if "gone" in parts and len(clip.frames) >= SEEN_FRAMES + GONE_FRAMES:
        held = [not each.lost for each in taken_away(load(clip.fps), clip, GONE_FRAMES)]
        yield f"held while gone for {GONE_FRAMES} frames", "wamitrack", float(np.mean(held))
    after = slice(SEEN_FRAMES + AWAY_FRAMES, SEEN_FRAMES + AWAY_FRAMES + RETURN_FRAMES)
    if "back" in parts and clip.length >= after.stop:
        taken_away(follower := load(clip.fps), clip, AWAY_FRAMES)
        found = is_found(follower, clip.frames[after], clip.boxes[after])
        yield f"found again after {AWAY_FRAMES} frames", "wamitrack", found
    if "swing" in parts and clip.length >= SEEN_FRAMES + 3 * SWING_FRAMES + RETURN_FRAMES:
        frames, boxes = zip(*swung(clip), strict=True)
        (follower := load(clip.fps)).init(frames[0], boxes[0])
        for image in frames[1:-RETURN_FRAMES]:
            follower.update(image)
        found = is_found(follower, frames[-RETURN_FRAMES:], boxes[-RETURN_FRAMES:])
        yield "found again after the camera swings away and back", "wamitrack", found


def held_after_exit(follower: Follower, clip: Clip) -> float:
    results = [each.lost for (each,) in follower.follow(clip.frames, clip.boxes[:1])]
    return 1 - float(np.mean(results[clip.length :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="+", help="folders of one-target sequences, or of tracked vehicles"
    )
    parser.add_argument("--model")
    parser.add_argument("--nano", type=Path, help="the folder with NanoTrack v2's two ONNX files")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cache", type=Path, help="where to keep decoded frames between runs, uncompressed")
    parser.add_argument("--each", action="store_true", help="also print each target's figures")
    options = parser.parse_args()

    cv2.setNumThreads(1)
    starts = {"wamitrack": ours(options.model)} | (
        {"TrackerNano": nano(options.nano)} if options.nano else {}
    )
    values = defaultdict[tuple[str, str], dict[str, list[float]]](lambda: defaultdict(list))
    for data in options.data:
        named = "/".join(data.resolve().parts[-2:])
        for clip in clips(data, options.cache):
            own = defaultdict(list)
            for what, name, value in measure(
                clip, starts, lambda fps: Follower.load(options.model, fps=fps), options.only
            ):
                where = "all" if what in ("seconds", "updates") else named
                values[where, what][name].append(value)
                own[f"{name} {what}"].append(value)
            if options.each:
                print(clip.name, *(f"{key} {np.mean(each):.3f}" for key, each in own.items()), sep="; ")
        for clip in exits(data, options.cache) if "exits" in options.only else ():
            held = held_after_exit(Follower.load(options.model, fps=clip.fps), clip)
            values[named, "held after driving out of the frame"]["wamitrack"].append(held)
            if options.each:
                print(clip.name, f"held after driving out {held:.3f}", sep="; ")
    seconds, updates = values.pop(("all", "seconds"), {}), values.pop(("all", "updates"), {})
    values["all", "updates per CPU second"] = {
        name: [sum(updates[name]) / sum(seconds[name])] for name in seconds
    }
    rows = [
        {"data": where, "figure": what}
        | {name: f"{np.mean(each[name]):.3f}" if name in each else "" for name in starts}
        for (where, what), each in values.items()
        if each
    ]
    print(format_table(rows))


if __name__ == "__main__":
    main()
