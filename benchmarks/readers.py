"""Each reader on a usual input and on one ten times its size; frames beside the bare library call."""

import argparse
import functools
import json
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import av
import cv2
import numpy as np
import rasterio
import tifffile

from wamitrack import open_sequence
from wamitrack.data.labels import read_boxes, read_points
from wamitrack.simulation.ground import coloured_ground

# Of each form: enough that opening the footage does not outweigh reading it.
FRAMES = 6
# Vehicles in each frame of labels, about as in WPAFB.
ROWS_A_FRAME = 1000
# The usual video is 100 s long.
VIDEO_FRAMES = [3000, 30_000]


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def write(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(lines)
    return path


def label_readers(folder: Path, count: int) -> dict[str, Callable[[], object]]:
    rows = [(n // ROWS_A_FRAME + 1, n % ROWS_A_FRAME, n % 997 + 0.25, n % 991 + 0.5) for n in range(count)]
    frames = range(1, rows[-1][0] + 1)
    tracks = (
        f'<track id="{vehicle}">'
        + "".join(
            f'<box frame="{f}" xtl="{x}" ytl="{y}" xbr="{x + 5}" ybr="{y + 5}"/>'
            for f, _, x, y in rows[vehicle::ROWS_A_FRAME]
        )
        + "</track>"
        for vehicle in range(ROWS_A_FRAME)
    )
    coco = {
        "images": [{"id": f, "file_name": f"{f}.png"} for f in frames],
        "annotations": [{"image_id": f, "track_id": i, "bbox": [x, y, 5, 5]} for f, i, x, y in rows],
    }
    for kind in ("images", "labels"):
        (folder / kind).mkdir()
    for f in frames:
        cv2.imwrite(str(folder / f"images/{f}.png"), np.zeros((16, 16), np.uint8))
        write(folder / f"labels/{f}.txt", ["0 0.512345 0.412345 0.012345 0.012345\n"] * ROWS_A_FRAME)
    header = "id,LATITUDE,LONGITUDE,X,Y,TIME,FRAME_NUMBER,TYPE\n"
    paths = {
        "truth.csv": write(
            folder / "a.csv", ["frame,id,x,y\n", *("{},{},{},{}\n".format(*row) for row in rows)]
        ),
        "a spreadsheet's CSV": write(
            folder / "b.csv",
            ["frame;id;x;y\n", *("{};{};{};{}\n".format(*row).replace(".", ",") for row in rows)],
        ),
        "WPAFB": write(
            folder / "c.csv",
            [header, *(f"{i},{39 + y / 1e5},{-84 + x / 1e5},{x},{y},0,{f},R\n" for f, i, x, y in rows)],
        ),
        "MOT": write(folder / "gt.txt", ("{},{},{},{},5,5,1,-1,-1,-1\n".format(*row) for row in rows)),
        "CVAT": write(folder / "a.xml", ["<annotations>", *tracks, "</annotations>"]),
        "COCO": write(folder / "a.json", [json.dumps(coco)]),
        "YOLO": folder / "labels",
    }
    boxes = write(folder / "boxes.txt", (f"{x},{y},5,5\n" for _, _, x, y in rows[::20]))

    def fresh(path: Path) -> Callable[[], object]:
        return lambda: (path.touch(), read_points(path))  # parsed JSON is kept while its file is unchanged

    return {name: fresh(path) for name, path in paths.items()} | {
        "one target, 1/20": lambda: read_boxes(boxes)
    }


def frame_readers(folder: Path, side: int) -> dict[str, tuple[Path, Callable[[], object]]]:
    """Return each form's source, and the plainest library call that reads all of its frames."""
    ground = cv2.resize(coloured_ground(np.random.default_rng(0), 1000, 1000)[..., 1], (side, side))
    images = [
        cv2.add(ground, np.random.default_rng(n).integers(0, 4, ground.shape, np.uint8))
        for n in range(FRAMES)
    ]
    forms = {}

    def by_gdal(path: Path) -> object:
        with rasterio.open(path) as dataset:
            return dataset.read()

    drivers = {"tif": "GTiff", "ntf": "NITF", "jp2": "JP2OpenJPEG"}
    for suffix in ("png", "jpg", "bmp", "pgm", *drivers):
        (folder / suffix).mkdir()
        paths = [folder / f"{suffix}/{n}.{suffix}" for n in range(2 if suffix == "jp2" else FRAMES)]
        for path, image in zip(paths, images, strict=False):
            if suffix in drivers:
                with rasterio.open(path, "w", drivers[suffix], side, side, 1, dtype="uint8") as dataset:
                    dataset.write(image, 1)
            else:
                cv2.imwrite(str(path), image)
        bare = by_gdal if suffix in drivers else lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        forms[suffix] = folder / suffix, lambda bare=bare, paths=paths: [bare(path) is None for path in paths]
    stack, video = folder / "stack.tif", folder / "a.mp4"
    tifffile.imwrite(stack, np.stack(images), photometric="minisblack")
    forms["pages"] = stack, lambda: [by_gdal(f"GTIFF_DIR:{n + 1}:{stack}") is None for n in range(FRAMES)]
    with av.open(str(video), "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "veryfast"}, width=side, height=side)
        for frame in [*(av.VideoFrame.from_ndarray(image, "gray") for image in images * 4), None]:
            container.mux(stream.encode(frame))

    def by_pyav() -> object:
        with av.open(str(video)) as container:
            return [frame.to_ndarray(format="bgr24") is None for frame in container.decode(video=0)]

    return forms | {"mp4": (video, by_pyav)}


def long_video(path: Path, frames: int) -> Path:
    """Write tiny frames: the time to open a video goes with their number, and not their size."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"}, width=32, height=32)
        for number in range(frames):
            image = np.full((32, 32), number % 256, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[150_000, 1_500_000])
    parser.add_argument("--sides", type=int, nargs="*", default=[1264, 4000])
    parser.add_argument("--video-frames", type=int, nargs="*", default=VIDEO_FRAMES)
    options = parser.parse_args()

    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    for count in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            for name, read in label_readers(Path(scratch), count).items():
                print(
                    f"{name:20} {count:9} rows  {seconds(read, 1):6.2f} s  {peak_mb(read):6.0f} MB",
                    flush=True,
                )
    for frames in options.video_frames:
        with tempfile.TemporaryDirectory() as scratch:
            opening = functools.partial(open_sequence, long_video(Path(scratch, "a.mp4"), frames))
            print(f"opening a video {frames:9} frames  {seconds(opening):6.2f} s  {peak_mb(opening):6.0f} MB")
    for side in options.sides:
        with tempfile.TemporaryDirectory() as scratch:
            for name, (source, bare) in frame_readers(Path(scratch), side).items():

                def read(source: Path = source) -> int:
                    sequence = open_sequence(source)
                    return len([sequence.read(number) is None for number in sequence.numbers])

                ours, theirs = seconds(read), seconds(bare)
                print(
                    f"{name:6} {side}x{side}  {1000 * ours / read():7.1f} ms each, {ours / theirs:.2f} x"
                    f" the bare call  {peak_mb(read):5.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
