"""Writing frames as an H.264 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.io.atomic import atomic_file

WRITTEN_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")
# Most players stop at 4K.
LONGEST_SIDE_PX = 3840
# Without `cpu-independent`, the same frames give other bytes from run to run.
X264_OPTIONS = {"preset": "veryfast", "crf": "20", "x264-params": "cpu-independent=1"}
# These save a quarter to a half of the time, for a file up to half as large again.
QUICK_X264_OPTIONS = X264_OPTIONS | {"preset": "superfast", "crf": "22"}
# Or Matroska gives each file a random id.
CONTAINER_OPTIONS = {"fflags": "+bitexact"}


@contextmanager
def video_writer(
    path: Path, fps: float, like: Path | None = None, quick: bool = False
) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds a BGR frame to an H.264 video, at the size of `like` or of its first."""
    import av  # slow, and most commands write no video

    with atomic_file(path) as draft, av.open(str(draft), "w", options=CONTAINER_OPTIONS) as container:
        options = QUICK_X264_OPTIONS if quick else X264_OPTIONS
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=options)
        codec = stream.codec_context
        if like:
            with av.open(str(like)) as other:
                model = other.streams.video[0].codec_context
                codec.width, codec.height = model.width, model.height

        def add(image: Array) -> None:
            if not like and not codec.is_open:
                shrink = min(LONGEST_SIDE_PX / max(image.shape), 1)
                # Its colour is stored at half size, so the sides must be even.
                codec.height, codec.width = (max(int(side * shrink) // 2 * 2, 2) for side in image.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))

        yield add
        container.mux(stream.encode())


def join_videos(pieces: list[Path], path: Path) -> None:
    """Write videos of one size and rate as one, without encoding them again."""
    import av

    with atomic_file(path) as draft, av.open(str(draft), "w", options=CONTAINER_OPTIONS) as container:
        stream, start = None, 0
        for piece in pieces:
            with av.open(str(piece)) as source:
                stream = stream or container.add_stream_from_template(source.streams.video[0])
                end = start
                for packet in source.demux(video=0):
                    if packet.pts is None or packet.dts is None:
                        continue  # the empty one that ends a stream
                    packet.pts, packet.dts, packet.stream = packet.pts + start, packet.dts + start, stream
                    end = max(end, packet.pts + (packet.duration or 0))
                    container.mux(packet)
                start = end
