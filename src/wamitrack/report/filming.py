"""A video of results, written in pieces so that a stopped job need not draw it all again."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from wamitrack.arrays import Array
from wamitrack.data.sequences import Sequence
from wamitrack.io.journal import VIDEO_PIECE, JobFolder
from wamitrack.io.progress import progress_bar
from wamitrack.io.video_writer import join_videos, video_writer

# A stop costs at most one of so many pieces.
MOST_PIECES = 16
# Each piece begins with a key frame, which takes the room of many others.
LEAST_PIECE_FRAMES = 16
# The last has more than this. In fewer the encoder reorders none, and its times would not follow on.
LEAST_LAST_FRAMES = 3


class OfFrame(Protocol):
    @property
    def frame(self) -> int: ...


R = TypeVar("R", bound=OfFrame)


def film(
    results: Iterable[R],
    sequence: Sequence,
    new_draw: Callable[[], Callable[[Array, tuple[int, int], R], Array]],
    path: Path,
    folder: JobFolder,
) -> None:
    """`new_draw` returns a function of an image, where it begins in its frame, and its results.

    Each piece gets its own, so what that remembers is the same after a stop. `folder` holds the pieces.
    """
    pieces, upcoming = _pieces(sequence), iter(results)
    files = [folder.path / VIDEO_PIECE.format(piece.start) for piece in pieces] if pieces[1:] else [path]
    result = next(upcoming, None)

    def pictures(piece: range) -> Iterator[Array]:
        """A frame that cannot be read shows the picture beside it, so that the video keeps its length."""
        nonlocal result
        draw, picture, owed = new_draw(), None, 0
        for number, read in replace(sequence, numbers=piece).read_each(sequence.read_area):
            while result is not None and result.frame < number:
                result = next(upcoming, None)
            if read and result is not None and result.frame == number:
                picture = draw(*read, result)
            owed += 1
            while picture is not None and owed:
                yield picture
                owed -= 1

    if pieces[1:]:
        folder.make()
    left = [
        (piece, file) for piece, file in zip(pieces, files, strict=True) if file == path or not file.exists()
    ]
    done = len(sequence) - sum(len(piece) for piece, _ in left)
    try:
        with progress_bar("video", "frame", len(sequence), done) as bar:
            for piece, file in left:
                like = None if file == files[0] else files[0]
                with video_writer(file, sequence.resolution.selected_fps, like, quick=True) as add_frame:
                    for picture in pictures(piece):
                        add_frame(picture)
                        bar.update()
    except OSError as error:
        if error.errno and error.filename in map(str, files):  # the user has never heard of a piece
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    if pieces[1:]:
        join_videos(files, path)


def _pieces(sequence: Sequence) -> list[range]:
    """Return the frames of each piece. Every piece has some that can be read."""
    numbers = sequence.numbers
    readable = [number for number in numbers if number not in sequence.lost]
    length = max(math.ceil(len(readable) / MOST_PIECES), LEAST_PIECE_FRAMES)
    starts = [numbers.start, *readable[length:-LEAST_LAST_FRAMES:length]]
    return [
        range(start, stop, numbers.step)
        for start, stop in zip(starts, [*starts[1:], numbers.stop], strict=True)
    ]
