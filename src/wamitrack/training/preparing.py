"""Filling the cache ahead of training."""

import functools
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2

from wamitrack.data.datasets import DataSet, Recording
from wamitrack.datamodules import WamiDataModule
from wamitrack.datamodules.cache import default_cache
from wamitrack.datamodules.chips import cached_chips
from wamitrack.datamodules.scales import frame_preparation, stated_preparation
from wamitrack.datamodules.scenes import RecordedScene
from wamitrack.errors import InputError
from wamitrack.io.progress import progress_bar
from wamitrack.model_files.folder import SHIPPED
from wamitrack.model_files.weights import read_weights
from wamitrack.networks.architecture import RoiArchitecture
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.training.job import whole_config

# Each thread holds a few whole frames, and WPAFB's are 143 MB.
MOST_THREADS = 16
# The settings of the data, or else of the weights, that say how frames are prepared.
PREPARATION = ("working_gsd", "detail_gsd", "refine_registration")

Task = tuple[int, Callable[[], object]]
"""How many frames it is worth, and the work."""


def prepare(
    dataset: DataSet,
    cache: Path | None,
    configs: list[str],
    gsd: float | None,
    fps: float | None,
    init: str | None = None,
) -> str:
    """Prepare all but the test split, and return a line that sums it up.

    Without `init`, frames are prepared both for new weights and for the shipped ones.
    """
    given = {"root": dataset.root, "cache": cache, "gsd": gsd, "fps": fps}
    given = {key: value for key, value in given.items() if value}
    recordings = [each for each in dataset.recordings if each.split != "test"]
    if not dataset.recordings:
        return f"{dataset.root}: holds only labelled stills, which need no preparing"
    if not recordings:
        raise InputError(f"{dataset.root}: has only a test split, which training never reads")
    traffic = [each for each in recordings if not each.has_target]
    starts: list[str | None] = [init] if init else [None, SHIPPED]
    scenes = _scenes(traffic, configs, starts, given) if traffic else {}
    tracker = whole_config("cvae", configs)
    options = whole_config("roi", configs)["data"]["init_args"] | given
    cache = Path(options["cache"] or default_cache())
    crops = CvaeArchitecture(**tracker["model"]["init_args"]["encoding"] or {}).crops
    targets = [each.target(options["fps"]) for each in recordings if each.has_target]
    unregistered: set[tuple[Path, int]] = set()

    def decode(scene: RecordedScene, indices: range) -> None:
        for index in indices:
            scene.open(index).reduced(scenes[scene])

    def register(scene: RecordedScene, index: int) -> None:
        # Every clip is joined from the pairs on either side of its frames.
        if ClipBuilder.around(scene, index, 3, scene.spacing) is None:
            unregistered.add((scene.sequence.path, index))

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
    lengths = {scene.sequence.path: len(scene) for scene in scenes}
    frames = sum(lengths.values()) + sum(len(target.boxes) for target in targets)
    left_out = f"; {len(unregistered)} register with no neighbour" if unregistered else ""
    return f"{frames} frames of {len(recordings)} sequences are ready in {cache}{left_out}"


def _scenes(
    recordings: list[Recording], configs: list[str], starts: list[str | None], given: dict[str, Any]
) -> dict[RecordedScene, int]:
    """Return the recordings as each stage would open them from each start, with its frames' reduction."""
    found: dict[object, tuple[RecordedScene, int]] = {}
    for stage, init in itertools.product(("roi", "keypoints"), starts):
        config = whole_config(stage, configs, init)
        settings = read_weights(init, stage).settings if init else {}
        stated = config["model"]["init_args"]["architecture"] or {}
        # New weights have the config's architecture; given ones keep theirs, but may gain a detail branch.
        architecture = settings.get("architecture", stated)
        has_branch = bool(architecture.get("detail") or stated.get("detail"))
        options = config["data"]["init_args"] | given
        asked = stated_preparation(*(options[name] for name in PREPARATION))
        of_weights = {name: settings[name] for name in PREPARATION if name in settings}
        if has_branch and not architecture.get("detail"):
            of_weights.pop("detail_gsd", None)
        data = WamiDataModule(**options | frame_preparation(asked, of_weights, has_branch))
        reduction = RoiArchitecture(**architecture).reduction if stage == "roi" else 1
        for scene in map(data.scene, recordings):
            found.setdefault((scene.folder, scene.spacing, scene.refine), (scene, reduction))
    return dict(found.values())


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
