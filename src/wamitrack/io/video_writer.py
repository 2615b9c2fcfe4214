"""Writing frames as an H.264 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.io.atomic import whole_file

WRITTEN_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
# Most players stop at 4K.
LONGEST_SIDE_PX = 3840
# Without `cpu-independent`, the same frames give other bytes from run to run.
X264_OPTIONS = {"preset": "veryfast", "crf": "20", "x264-params": "cpu-independent=1"}


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds a BGR frame to an H.264 video, at the first frame's size."""
    import av  # slow, and most commands write no video

    with whole_file(path) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=X264_OPTIONS)

        def add(image: Array) -> None:
            if not stream.codec_context.is_open:
                shrink = min(LONGEST_SIDE_PX / max(image.shape), 1)
                # Its colour is stored at half size, so the sides must be even.
                stream.height, stream.width = (
                    max(int(side * shrink) // 2 * 2, 2) for side in image.shape[:2]
                )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))

        yield add
        container.mux(stream.encode())
