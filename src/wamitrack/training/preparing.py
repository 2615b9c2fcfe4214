"""Filling the cache ahead of training."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from wamitrack.data.datasets import DataSet
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.cache import default_cache
from wamitrack.datamodules.chips import cached_chips
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.errors import InputError
from wamitrack.io.progress import progress_bar
from wamitrack.networks.architecture import RoiArchitecture
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.training.job import whole_config

# Each thread holds a few whole frames, and WPAFB's are 143 MB.
MOST_THREADS = 16

Task = tuple[int, Callable[[], object]]
"""How many frames it is worth, and the work."""


def prepare(
    dataset: DataSet, cache: Path | None, configs: list[str], gsd: float | None, fps: float | None
) -> str:
    """Prepare all but the test split, and return a line that sums it up."""
    detector = whole_config("roi", configs)
    tracker = whole_config("cvae", configs)
    given = {"root": dataset.root, "cache": cache, "gsd": gsd, "fps": fps}
    data = WamiDataModule(
        **detector["data"]["init_args"] | {key: value for key, value in given.items() if value}
    )
    cache = data.cache or default_cache()
    reduction = RoiArchitecture(**detector["model"]["init_args"]["architecture"] or {}).clips.reduction
    crops = CvaeArchitecture(**tracker["model"]["init_args"]["encoding"] or {}).crops
    recordings = [each for each in dataset.recordings if each.split != "test"]
    if not dataset.recordings:
        return f"{dataset.root}: holds only labelled stills, which need no preparing"
    if not recordings:
        raise InputError(f"{dataset.root}: has only a test split, which training never reads")
    scenes = [data.scene(each) for each in recordings if not each.has_target]
    targets = [each.target(data.fps) for each in recordings if each.has_target]
    unregistered: list[int] = []

    def decode(scene: RecordedScene, indices: range) -> None:
        for index in indices:
            scene.open(index).reduced(reduction)

    def register(scene: RecordedScene, index: int) -> None:
        # Every clip is joined from the pairs on either side of its frames.
        if ClipBuilder.around(scene, index, 3, scene.spacing) is None:
            unregistered.append(index)

    _run_all(
        "decode",
        [(len(part), functools.partial(decode, scene, part)) for scene in scenes for part in _parts(scene)]
        + [
            (len(each.boxes), functools.partial(cached_chips, each.sequence, [each], crops, cache))
            for each in targets
        ],
    )
    _run_all(
        "register",
        [(1, functools.partial(register, scene, n)) for scene in scenes for n in range(len(scene))],
    )
    frames = sum(map(len, scenes)) + sum(len(target.boxes) for target in targets)
    left_out = f"; {len(unregistered)} register with no neighbour" if unregistered else ""
    return f"{frames} frames of {len(recordings)} sequences are ready in {cache}{left_out}"


def _parts(scene: RecordedScene) -> list[range]:
    """Files are read side by side; a video has one decoder, and is read in order."""
    if scene.sequence.file(scene.sequence.numbers[0]) is None:
        return [range(len(scene))]
    return [range(index, index + 1) for index in range(len(scene))]


def _run_all(label: str, tasks: list[Task]) -> None:
    pool = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS))
    try:
        with progress_bar(label, "frame", sum(frames for frames, _ in tasks)) as bar:
            for frames, done in [(frames, pool.submit(work)) for frames, work in tasks]:
                done.result()
                bar.update(frames)
    finally:
        pool.shutdown(cancel_futures=True)
