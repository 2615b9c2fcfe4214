"""Filling the cache ahead of training."""

import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2

from wamitrack.data.datasets import DataSet, Recording
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.cache import default_cache
from wamitrack.datamodules.chips import CachedChips
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.errors import InputError
from wamitrack.io.progress import progress_bar
from wamitrack.networks.architecture import RoiArchitecture
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.training.config_names import config_paths, read_config

# Each thread holds a few whole frames, and WPAFB's are 143 MB.
MOST_THREADS = 16

Task = tuple[int, Callable[[], object]]
"""How many frames it is worth, and the work."""


def prepare(
    dataset: DataSet, cache: Path | None, configs: list[str], gsd: float | None, fps: float | None
) -> str:
    """Prepare all but the test split, and return a line that sums it up."""
    data = {name: value.default for name, value in inspect.signature(WamiDataModule).parameters.items()}
    data |= _configured(configs, "roi", "data")
    gsd, fps = gsd or data["gsd"], fps or data.get("fps")
    cache = cache or Path(data.get("cache") or default_cache())
    reduction = RoiArchitecture(**_configured(configs, "roi", "model")["architecture"]).clips.reduction
    crops = CvaeArchitecture(**_configured(configs, "cvae", "model")["encoding"]).crops
    recordings = [each for each in dataset.recordings if each.split != "test"]
    if not recordings:
        raise InputError(f"{dataset.root}: has only a test split, which training never reads")
    scenes = [_scene(each, gsd, fps, data, cache) for each in recordings if not each.has_target]
    targets = [each.target(fps) for each in recordings if each.has_target]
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
        + [(len(target.boxes), functools.partial(CachedChips, target, crops, cache)) for target in targets],
    )
    _run_all(
        "register",
        [(1, functools.partial(register, scene, n)) for scene in scenes for n in range(len(scene))],
    )
    frames = sum(map(len, scenes)) + sum(len(target.boxes) for target in targets)
    left_out = f"; {len(unregistered)} register with no neighbour" if unregistered else ""
    return f"{frames} frames of {len(recordings)} sequences are ready in {cache}{left_out}"


def _configured(configs: list[str], stage: str, section: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for path in config_paths(stage, configs):
        for key, value in (read_config(path).get(section) or {}).get("init_args", {}).items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return values


def _scene(
    recording: Recording, gsd: float | None, fps: float | None, data: dict[str, Any], cache: Path
) -> RecordedScene:
    return RecordedScene(
        recording.open(gsd, fps), None, data["working_gsd"], data["refine_registration"], cache
    )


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
