"""Our tracker beside OpenCV's, in one run: success, precision, and updates per CPU second.

Everything runs on one thread, and decoding is left out. OpenCV's CSRT is only in its contrib
wheel, which overwrites the plain one: see benchmarks/README.md for an environment of its own.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from wamitrack import Follower
from wamitrack.arrays import Array
from wamitrack.data.datasets import find_dataset
from wamitrack.evaluation.metrics.boxes import (
    DISTANCE_THRESHOLDS_PX,
    OVERLAP_THRESHOLDS,
    BoxCurves,
    score_boxes,
)
from wamitrack.io.text_tables import format_table

RATES = {"1 fps": 1.0, "6 fps": 6.0, "native": None}

Update = Callable[[Array], tuple[float, ...]]
Start = Callable[[Array, Array, float], Update]
"""Starts a tracker on an image and a box, at a frame rate."""


def ours(model: str | None, **policy: float) -> Start:
    def start(image: Array, box: Array, fps: float) -> Update:
        follower = Follower.load(model, fps=fps, **policy)
        follower.init(image, box)
        return lambda image: follower.update(image).box

    return start


def opencv(create: Callable[[], cv2.Tracker]) -> Start:
    def start(image: Array, box: Array, fps: float) -> Update:
        tracker, last = create(), [tuple(box)]
        tracker.init(image, np.rint(box).astype(int).tolist())

        def update(image: Array) -> tuple[float, ...]:
            found, box = tracker.update(image)
            last[0] = tuple(box) if found else last[0]
            return last[0]

        return update

    return start


def nano(folder: Path) -> Start:
    settings = cv2.TrackerNano.Params()
    settings.backbone, settings.neckhead = (
        str(folder / f"nanotrack_{part}_sim.onnx") for part in ("backbone", "head")
    )
    return opencv(lambda: cv2.TrackerNano.create(settings))


def contenders(options: argparse.Namespace) -> dict[str, Start]:
    starts = {"wamitrack": ours(options.model), "wamitrack, memory off": ours(options.model, write_rate=0)}
    starts |= {name: ours(model) for name, model in options.also}
    if options.nano:
        starts["TrackerNano"] = nano(options.nano)
    if options.vit:
        vit = cv2.TrackerVit.Params()
        vit.net = str(options.vit)
        starts["TrackerVit"] = opencv(lambda: cv2.TrackerVit.create(vit))
    if hasattr(cv2, "TrackerCSRT"):
        starts["CSRT"] = opencv(cv2.TrackerCSRT.create)
    return starts


def plot(curves: dict[tuple[str, str], BoxCurves], path: Path) -> None:
    figure = Figure((12, 6.8), layout="constrained")
    for (top, bottom), rate in zip(figure.subplots(2, len(RATES), sharey=True).T, RATES, strict=True):
        for (name, at), curve in curves.items():
            if at == rate:
                style = "-" if "," not in name else "--"
                top.plot(DISTANCE_THRESHOLDS_PX, curve.precision, style, label=name)
                bottom.plot(OVERLAP_THRESHOLDS, curve.success, style)
        top.set(title=rate, xlabel="centre error, px", ylabel="precision", ylim=(0, 1))
        bottom.set(xlabel="overlap", ylabel="success")
    figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of one-target sequence folders")
    parser.add_argument("--model")
    parser.add_argument("--also", nargs=2, action="append", default=[], metavar=("NAME", "MODEL"))
    parser.add_argument("--nano", type=Path, help="the folder with NanoTrack v2's two ONNX files")
    parser.add_argument("--vit", type=Path, help="TrackerVit's ONNX file")
    parser.add_argument("--plot", type=Path, help="where to save the precision and success plots")
    options = parser.parse_args()

    cv2.setNumThreads(1)
    starts, scores = contenders(options), defaultdict(list)
    updates, seconds = defaultdict[tuple[str, str], int](int), defaultdict[tuple[str, str], float](float)
    for recording in find_dataset(options.data).recordings:
        target = recording.target()
        frames = [target.read(index) for index in range(len(target.boxes))]
        for rate, fps in RATES.items():
            first, *rest = indices = target.sampled(fps)
            for name, start in starts.items():
                update = start(frames[first], target.boxes[first], min(fps or target.fps, target.fps))
                began = time.process_time()
                boxes = [target.boxes[first], *(update(frames[index]) for index in rest)]
                seconds[name, rate] += time.process_time() - began
                updates[name, rate] += len(rest)
                scores[name, rate].append(score_boxes(np.array(boxes, float), target.boxes[indices]))
    curves = {key: BoxCurves.mean(each) for key, each in scores.items()}
    rows = [
        {
            "rate": rate,
            "tracker": name,
            **curve.metrics(),
            "updates per CPU second": round(updates[name, rate] / seconds[name, rate]),
        }
        for (name, rate), curve in curves.items()
    ]
    print(format_table(rows))
    if options.plot:
        plot(curves, options.plot)


if __name__ == "__main__":
    main()
