"""`track` on video, beside plain decoding and the camera's rate; and the time from a push to its result."""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from detector_speed import timed

from wamitrack import Detector, Tracker, open_sequence
from wamitrack.arrays import Array
from wamitrack.data.labels import read_points, read_truth
from wamitrack.data.sequences.sequence import TRUTH_FILE
from wamitrack.evaluation.metrics.tracks import score_tracks
from wamitrack.io.text_tables import format_table
from wamitrack.model_files.folder import INT8_SUFFIX, SHIPPED, ModelFolder

DECODE = """
import sys, av
with av.open(sys.argv[1]) as video:
    video.streams.video[0].thread_type = "AUTO"
    for _ in video.decode(video=0):
        pass
"""
# The scale of the 4K video, which does not state it; and the radii that tracks are scored within.
GSD_4K = 0.06
RADIUS_4K_PX = 40
RADIUS_NIGHT_PX = 15
# So many frames are held in memory to be pushed, which bounds it on 4K.
HELD_BYTES = 1.6e9
# A stream lasts this long, or for a `Tracker` this much longer than its lag.
PUSHED_SECONDS = 10


def without_8_bits(scratch: Path) -> Path:
    shipped = ModelFolder.open(SHIPPED, "detector").path
    return shutil.copytree(shipped, scratch / "exact", ignore=shutil.ignore_patterns(f"*{INT8_SUFFIX}"))


def seconds_of(repeats: int, *words: object) -> float:
    return statistics.median(timed([sys.executable, *map(str, words)])[0] for _ in range(repeats))


def idf1(tracks: Path, sequence: Path, radius: float) -> float:
    truth = read_truth(sequence / TRUTH_FILE)
    return score_tracks(read_points(tracks), truth, radius).idf1


def whole_commands(options: argparse.Namespace, models: dict[str, Path | str], out: Path) -> str:
    night = open_sequence(options.night)
    assert night.fps is not None
    decoding = seconds_of(options.repeats, "-c", DECODE, options.video_4k / "video.mp4")
    jobs = [
        (options.video_4k, RADIUS_4K_PX, ["--stationary", f"--gsd={GSD_4K}"], "decoding", decoding),
        (options.video_4k, RADIUS_4K_PX, ["--stationary"], "decoding", decoding),
        (options.night, RADIUS_NIGHT_PX, [], "filming", len(night) / night.fps),
    ]
    rows = []
    for footage, radius, words, peer, peer_seconds in jobs:
        for name, model in models.items():
            command = "-m", "wamitrack", "track", footage, *words, "--model", model, "--out", out
            seconds = seconds_of(options.repeats, *command)
            rows.append(
                {
                    "track": " ".join([footage.name, *words]),
                    "ONNX": name,
                    "seconds": seconds,
                    "beside": f"{peer}, {peer_seconds:.2f} s",
                    "times as long": seconds / peer_seconds,
                    "IDF1": idf1(out, footage, radius),
                }
            )
    return format_table(rows)


def from_camera(stream: Detector | Tracker, images: list[Array], fps: float) -> dict[str, object]:
    """Push frames when a camera would give them, there and back again. A slow stream falls behind."""
    there_and_back, waits, busy, behind = images + images[-2:0:-1], [], 0.0, 0.0
    count = round(PUSHED_SECONDS * fps) + (stream.lag if isinstance(stream, Tracker) else 0)
    began = time.perf_counter()
    for index in range(count):
        time.sleep(max(began + index / fps - time.perf_counter(), 0))
        pushed = time.perf_counter()
        results = stream.push(there_and_back[index % len(there_and_back)])
        now = time.perf_counter()
        busy, behind = busy + now - pushed, pushed - began - index / fps
        waits += [now - began - (result.frame - 1) / fps for result in results]
    stream.flush()
    return {
        "ms in push": 1000 * busy / count,
        "s behind at the end": behind,
        "s to a result, median": float(np.median(waits)),
        "longest": max(waits),
    }


def pushed_streams(options: argparse.Namespace, models: dict[str, Path | str]) -> str:
    kinds = {
        options.night: [
            (Detector, {}),
            (Detector, {"detect_every": 2}),
            (Tracker, {"online": True}),
            (Tracker, {}),
        ],
        options.video_4k: [
            (Detector, {"stationary": True, "detect_every": None}),
            (Tracker, {"stationary": True, "online": True}),
        ],
    }
    rows = []
    for footage, streams in kinds.items():
        sequence = open_sequence(footage, GSD_4K if footage == options.video_4k else None)
        assert sequence.fps is not None
        images = [*map(sequence.read, sequence.numbers[: int(HELD_BYTES / sequence.read(1).nbytes)])]
        for kind, arguments in streams:
            for name, model in models.items():
                stream = kind.load(model, "cpu", gsd=sequence.gsd, fps=sequence.fps, **arguments)
                said = ", ".join(f"{key}={value}" for key, value in arguments.items())
                row = {"camera": footage.name, "pushed to": f"{kind.__name__}({said})", "ONNX": name}
                rows.append(row | from_camera(stream, images, sequence.fps))
    return format_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video_4k", type=Path, help="a folder as make_4k.py writes it")
    parser.add_argument("night", type=Path, help="the sequence drone/val/night")
    parser.add_argument("--repeats", type=int, default=1, help="of each command, for its median time")
    parser.add_argument("--only", choices=["commands", "push"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        models = {"8 bits": SHIPPED, "exact": without_8_bits(Path(scratch))}
        if options.only != "push":
            print(whole_commands(options, models, Path(scratch, "tracks.csv")), flush=True)
        if options.only != "commands":
            print(pushed_streams(options, models))


if __name__ == "__main__":
    main()
