"""`open_sequence`: footage, limited to the frames and the area that the user asks for."""

from wamitrack.data.sequences import Sequence, open_frames
from wamitrack.data.sequences.opening import FootagePaths
from wamitrack.preprocessing.areas import within_area


def open_sequence(
    source: FootagePaths,
    gsd: float | None = None,
    fps: float | None = None,
    *,
    frames: str | None = None,
    stride: int = 1,
    area: str | None = None,
) -> Sequence:
    """Open a folder of frames, a sequence folder, a video file, a multi-page TIFF or a glob.

    A list of these, or a glob that matches videos, is one flight in several parts: frame numbers and
    time run on from each to the next.

    `gsd` (metres per pixel) and `fps` override what the footage says of itself. `frames`, `stride`
    and `area` limit it as the command line's options of the same names do.
    """
    return within_area(open_frames(source, gsd, fps, frames=frames, stride=stride), area)
