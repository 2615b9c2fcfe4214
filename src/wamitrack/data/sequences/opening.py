"""From what the user typed to a `Sequence`."""

import contextlib
import glob
import itertools
import logging
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences.facts import FACTS_FILE, stated_facts
from wamitrack.data.sequences.frame_files import FrameFiles
from wamitrack.data.sequences.frame_names import frames_among, natural_order, quoted_glob
from wamitrack.data.sequences.images import is_image
from wamitrack.data.sequences.joined import Joined
from wamitrack.data.sequences.lost_frames import LostFrames
from wamitrack.data.sequences.selection import Selection
from wamitrack.data.sequences.sequence import BOXES_FILE, TRUTH_FILE, Sequence
from wamitrack.data.sequences.store import FrameStore
from wamitrack.data.sequences.wpafb import WpafbFrames, files_under, is_wpafb_frame
from wamitrack.errors import InputError, UnreadableFrameError
from wamitrack.limits import MOST_FRAMES

log = logging.getLogger(__name__)

# One file, folder or glob; or the parts of one flight.
FootagePaths = str | Path | Iterable[str | Path]

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv"}
    | {".flv", ".mxf", ".ogv", ".3gp"}
)
# Where sequence folders keep their frames: ours, OTB's and VISO's, MOTChallenge's, YOLO's and VOT's.
FRAME_FOLDERS = ("frames", "img", "img1", "images", "color")


def open_frames(
    source: FootagePaths,
    gsd: float | None = None,
    fps: float | None = None,
    *,
    frames: str | None = None,
    stride: int = 1,
) -> Sequence:
    """Open footage with its frames whole. `wamitrack.open_sequence` adds an area, and has the details."""
    selection = Selection.parse(frames, stride)
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(part) for part in source]
    if not paths:
        raise InputError("no footage was named: the list of files is empty")
    store = _open_store(paths[0]) if len(paths) == 1 else _open_parts(paths)
    path = paths[0] if len(paths) == 1 or paths[0].is_dir() else store.files[0]
    if len(store) > MOST_FRAMES:
        raise InputError(f"{path}: has over {MOST_FRAMES:,} frames, which is the limit; split it")
    whole = range(store.first_number, store.first_number + len(store))
    numbers = selection.among(whole)
    if not numbers:
        raise InputError(
            f"{path}: has {len(store)} frames, numbered from {whole.start}, and none of them"
            + (f" in {frames}" if frames else " can be read")
        )
    indices = range(numbers.start - whole.start, numbers.stop - whole.start, numbers.step)
    store.require(indices)
    facts = _facts(paths, store)
    try:
        resolution = Resolution.of(gsd, fps).or_else(
            Resolution.of(facts.get("gsd"), facts.get("fps"), Source.SEQUENCE_FILE)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    # A georeference takes time to read, so it is asked for only if nothing else gives the scale.
    own_gsd = None if resolution.known_gsd else store.first_readable(store.gsd, indices)
    resolution = resolution.or_else(Resolution.of(own_gsd, store.fps, Source.FOOTAGE))
    return Sequence(path, store, numbers, resolution.strided(stride), LostFrames(path, numbers))


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def sequence_folder(path: Path) -> Path:
    """Return the sequence folder whose `frames/`, or whose one video, this is; or else the path itself."""
    if path.is_file():
        beside = {entry.name.casefold(): entry for entry in path.parent.iterdir()}
        is_described = not beside.keys().isdisjoint((FACTS_FILE, TRUTH_FILE, BOXES_FILE))
        is_the_only_video = list(filter(is_video, beside.values())) == [path]
        return path.parent if is_described and is_the_only_video else path
    is_inner = path.name.casefold() in FRAME_FOLDERS and any(map(is_image, path.iterdir()))
    return path.parent if is_inner else path


def footage_among(entries: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the frames, and the files that are each a sequence. Beside a video, frames need a number."""
    images = list(filter(is_image, entries))
    videos = list(filter(is_video, entries))
    if len(images) > 1 and all(map(_is_tiff, images)) and _has_several_pages(images[0]):
        return [], images + videos
    return [path for path in images if not videos or re.search(r"\d", path.stem)], videos


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _facts(paths: list[Path], store: FrameStore) -> dict[str, float]:
    """Return what is stated beside the footage. The parts of a flight must not disagree."""
    if len(paths) == 1 and paths[0].exists():
        return stated_facts(sequence_folder(paths[0]))
    folders = [path if path.is_dir() else path.parent for path in paths if path.exists()]
    facts: dict[str, float] = {}
    for folder in dict.fromkeys(folders or [store.files[0].parent]):
        for key, value in stated_facts(sequence_folder(folder)).items():
            if facts.setdefault(key, value) != value:
                raise InputError(
                    f"{folder}: states {key} {value:g}, and an earlier part {facts[key]:g}, so they are not"
                    " parts of one recording; give each to a command of its own"
                )
    return facts


def _has_several_pages(tiff: Path) -> bool:
    with contextlib.suppress(UnreadableFrameError):
        return len(_open_images([tiff])) > 1
    return False


def _open_parts(paths: list[Path]) -> FrameStore:
    """Join several videos or folders in the order given, or take images as the frames."""
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path}: is named twice")
        seen.add(path.resolve())
    images = [path for path in paths if is_image(path) and path.is_file()]
    if images == paths and footage_among(images)[0]:
        return _open_images(images, chosen=True)
    names = list(map(str, paths))
    # A shell that expands a pattern puts part10 before part2.
    if names in (sorted(names), sorted(names, key=str.casefold)) and natural_order(paths) != paths:
        paths = natural_order(paths)
        log.warning(
            "The parts are taken in the order of their numbers: %s", ", ".join(path.name for path in paths)
        )
    _require_ascending(paths)
    return Joined([_open_store(path) for path in paths])


def _require_ascending(paths: list[Path]) -> None:
    """Numbers that fall may be a slip, or a camera's counter that began again."""
    for earlier, later in itertools.pairwise(paths):
        is_one_series = len({re.sub(r"\d+", "", str(path).casefold()) for path in (earlier, later)}) == 1
        if is_one_series and natural_order([earlier, later])[0] == later:
            raise InputError(
                f"{later}: is given after {earlier}, which has a higher number; give the parts in the order"
                " that they were filmed, and if this is that order, rename them to match"
            )


def _open_store(path: Path) -> FrameStore:
    if path.is_dir():
        return _open_folder(path)
    if path.is_file():
        return _open_images([path]) if is_image(path) else _open_video(path)
    if not glob.has_magic(str(path)):
        raise InputError(f"{path}: no such file or folder")
    return _open_glob(path)


def _open_glob(pattern: Path) -> FrameStore:
    base = next(folder for folder in pattern.parents if folder.is_dir())  # its own name may have brackets
    names = glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True)
    matches = natural_order(base / name for name in names)
    images, videos = footage_among(matches)
    if len(images) > 1 or (images and not videos):
        if videos:
            log.warning("%s: its %d images are taken as the frames, and no video", pattern, len(images))
        return _open_images([path for path in matches if is_image(path)], chosen=True)
    if not videos:
        raise InputError(f"{pattern}: no image or video matches this pattern")
    return _open_store(videos[0]) if len(videos) == 1 else _open_parts(videos)


def _open_folder(folder: Path) -> FrameStore:
    entries = sorted(folder.iterdir())
    inside = {entry.name.casefold(): entry for entry in entries if entry.name.casefold() in FRAME_FOLDERS}
    images, videos = footage_among(entries)
    for name in FRAME_FOLDERS:
        # Any name but ours may be a folder of something else, beside the frames themselves.
        if name in inside and inside[name].is_dir() and (name == "frames" or len(images) < 3):
            return _open_folder(inside[name])
    if len(images) > 1 or (images and not videos):
        return _open_images(images)
    if len(videos) == 1:
        return _open_video(videos[0])
    if videos:
        raise InputError(
            f"{folder}: holds {len(videos)} videos; name one, such as {shlex.quote(str(videos[0]))}, or give"
            f" the parts of one flight as {quoted_glob(videos[0])}"
        )
    if wpafb := list(filter(is_wpafb_frame, files_under(folder))):
        return WpafbFrames(wpafb)
    raise InputError(f"{folder}: holds no frames and no video")


def _open_images(images: list[Path], chosen: bool = False) -> FrameStore:
    """Images that the user has `chosen` one by one are taken as they are."""
    if wpafb := list(filter(is_wpafb_frame, images)):
        return WpafbFrames(wpafb)
    if len(images) == 1 and _is_tiff(images[0]):
        from wamitrack.data.sequences.tiff_pages import TiffPages

        return TiffPages(images[0])
    return FrameFiles(images, gaps_allowed=True) if chosen else FrameFiles(frames_among(images))


def _open_video(path: Path) -> FrameStore:
    from wamitrack.data.sequences.video import Video  # PyAV is slow to import

    return Video(path)
