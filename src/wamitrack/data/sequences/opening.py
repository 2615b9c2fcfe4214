"""From what the user typed to a `Sequence`."""

import glob
import re
from pathlib import Path

from wamitrack.data.resolution import Resolution, Source
from wamitrack.data.sequences.facts import FACTS_FILE, stated_facts
from wamitrack.data.sequences.frame_files import FrameFiles
from wamitrack.data.sequences.frame_names import frames_among
from wamitrack.data.sequences.images import is_image
from wamitrack.data.sequences.lost_frames import LostFrames
from wamitrack.data.sequences.selection import Selection
from wamitrack.data.sequences.sequence import BOXES_FILE, TRUTH_FILE, Sequence
from wamitrack.data.sequences.store import FrameStore
from wamitrack.data.sequences.wpafb import WpafbFrames, files_under, is_wpafb_frame
from wamitrack.errors import InputError
from wamitrack.limits import MOST_FRAMES

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv"}
    | {".flv", ".mxf", ".ogv", ".3gp"}
)
# Where sequence folders keep their frames: ours, OTB's and VISO's, MOTChallenge's, YOLO's and VOT's.
FRAME_FOLDERS = ("frames", "img", "img1", "images", "color")


def open_frames(
    source: str | Path,
    gsd: float | None = None,
    fps: float | None = None,
    *,
    frames: str | None = None,
    stride: int = 1,
) -> Sequence:
    """Open footage with its frames whole. `wamitrack.open_sequence` adds an area, and has the details."""
    path, selection = Path(source), Selection.parse(frames, stride)
    store = _open_store(path)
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
    facts = stated_facts(sequence_folder(path if path.exists() else store.files[0].parent))
    try:
        resolution = Resolution.of(gsd, fps).or_else(
            Resolution.of(facts.get("gsd"), facts.get("fps"), Source.SEQUENCE_FILE)
        )
        # A georeference takes time to read, so it is asked for only if nothing else gives the scale.
        own_gsd = None if resolution.known_gsd else store.gsd(indices[0])
        resolution = resolution.or_else(Resolution.of(own_gsd, store.fps, Source.FOOTAGE))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Sequence(path, store, numbers, resolution.strided(stride), LostFrames(path, numbers))


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def sequence_folder(path: Path) -> Path:
    """Return the sequence folder whose `frames/`, or whose one video, this is; or else the path itself."""
    if path.is_file():
        beside = {entry.name.casefold(): entry for entry in path.parent.iterdir()}
        is_its_video = {FACTS_FILE, TRUTH_FILE, BOXES_FILE} & set(beside) and list(
            filter(is_video, beside.values())
        ) == [path]
        return path.parent if is_its_video else path
    is_inner = path.name.casefold() in FRAME_FOLDERS and any(map(is_image, path.iterdir()))
    return path.parent if is_inner else path


def footage_among(entries: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the frames, and the files that are each a sequence. Beside a video, frames need a number."""
    images, videos = list(filter(is_image, entries)), list(filter(is_video, entries))
    if len(images) > 1 and all(map(_is_tiff, images)) and len(_open_images(images[:1])) > 1:
        return [], images + videos
    return [path for path in images if not videos or re.search(r"\d", path.stem)], videos


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def _open_store(path: Path) -> FrameStore:
    if path.is_dir():
        return _open_folder(path)
    if path.is_file():
        return _open_images([path]) if is_image(path) else _open_video(path)
    if not glob.has_magic(str(path)):
        raise InputError(f"{path}: no such file or folder")
    base = next(folder for folder in path.parents if folder.is_dir())  # its own name may have brackets
    if images := [
        base / name
        for name in glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)
        if is_image(Path(name))
    ]:
        return _open_images(images, chosen=True)
    raise InputError(f"{path}: no image matches this pattern")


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
        raise InputError(f"{folder}: holds {len(videos)} videos; name one, such as {videos[0]}")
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
