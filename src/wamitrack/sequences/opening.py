"""From what the user typed to a `Sequence`."""

import glob
import json
import math
from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.sequences.frame_files import FrameFiles, is_image
from wamitrack.sequences.selection import Selection
from wamitrack.sequences.sequence import FrameStore, Sequence

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
)
FACTS_FILE = "sequence.json"


def open_sequence(
    source: str | Path,
    gsd: float | None = None,
    fps: float | None = None,
    *,
    frames: str | None = None,
    stride: int = 1,
    area: str | None = None,
) -> Sequence:
    """Open a folder of frames, a sequence folder, a video file or a glob.

    `gsd` (metres per pixel) and `fps` override what the footage says of itself. `frames`, `stride`
    and `area` limit it as the command line's options of the same names do.
    """
    path, selection = Path(source), Selection.parse(frames, stride, area)
    store, facts = _open_store(path), _read_facts(path / FACTS_FILE)
    gsd = facts.get("gsd") if gsd is None else gsd
    fps = facts.get("fps", store.fps) if fps is None else fps
    for name, value in (("gsd", gsd), ("fps", fps)):
        if value is not None:
            require_positive(f"{path}: {name}", value)
    last = len(store) if selection.last is None else min(selection.last, len(store))
    numbers = range(selection.first, last + 1, selection.stride)
    if not numbers:
        raise InputError(f"{path}: has {len(store)} frames, and none of them in {frames or 'it can be read'}")
    return Sequence(path, store, numbers, gsd, fps, selection.area)


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}")


def holds_footage(folder: Path) -> bool:
    return folder.is_dir() and any(
        is_image(entry) or _is_video(entry) or entry.name.casefold() == "frames" for entry in folder.iterdir()
    )


def _open_store(path: Path) -> FrameStore:
    if path.is_dir():
        return _open_folder(path)
    if path.is_file():
        return FrameFiles([path]) if is_image(path) else _open_video(path)
    if not glob.has_magic(str(path)):
        raise InputError(f"{path}: no such file or folder")
    if images := [file for file in map(Path, glob.glob(str(path), recursive=True)) if is_image(file)]:
        return FrameFiles(images)
    raise InputError(f"{path}: no image matches this pattern")


def _open_folder(folder: Path) -> FrameStore:
    entries = sorted(folder.iterdir())
    for entry in entries:
        if entry.name.casefold() == "frames" and entry.is_dir():
            return _open_folder(entry)
    images, videos = list(filter(is_image, entries)), list(filter(_is_video, entries))
    if len(images) > 1 or (images and not videos):
        return FrameFiles(images)
    if len(videos) == 1:
        return _open_video(videos[0])
    if videos:
        raise InputError(f"{folder}: holds {len(videos)} videos; name one, such as {videos[0]}")
    raise InputError(f"{folder}: holds no frames and no video")


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")


def _open_video(path: Path) -> FrameStore:
    from wamitrack.sequences.video import Video  # PyAV is slow to import

    return Video(path)


def _read_facts(path: Path) -> dict[str, float]:
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f'{path}: expected JSON such as {{"gsd": 0.5, "fps": 2}} ({error})') from error
