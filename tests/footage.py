"""Small footage and runs for the tests."""

import csv
import shutil
import tempfile

import av
import cv2
import numpy as np
import torch

from wamitrack import Detector, open_sequence
from wamitrack.model_files.folder import INT8_SUFFIX, ModelFolder
from wamitrack.simulation.chase import Chase
from wamitrack.simulation.ground import coloured_ground

STAGES = ["roi", "vqvae", "keypoints", "cvae", "tracker"]
# Well over the shipped threshold.
CLEAR_SCORE = 0.35


def texture(width, height, seed=0):
    ground = coloured_ground(np.random.default_rng(seed), max(width, 64), max(height, 64))
    return cv2.cvtColor(ground[:height, :width], cv2.COLOR_BGR2GRAY)


def write_frames(folder, images, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for n, image in enumerate(images):
        cv2.imwrite(str(folder / (names[n] if names else f"{n + 1:04d}.png")), image)
    return folder


def read_frames(sequence_folder):
    return [
        cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted((sequence_folder / "frames").iterdir())
    ]


def write_video(path, images, fps=10, codec="libx264", container_options=None, **options):
    with av.open(str(path), "w", options=container_options or {}) as container:
        stream = container.add_stream(codec, fps, options=options)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else "gray"))
            )
        container.mux(stream.encode())
    return path


def write_chase(folder, seed, frames):
    chase = Chase(seed, frames)
    folder.mkdir(parents=True)
    write_video(folder / "video.mp4", [chase.read(n) for n in range(frames)], 15, crf="14", preset="veryfast")
    np.savetxt(folder / "groundtruth.txt", chase.boxes(), "%.2f", ",")
    return folder


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def checkpoint(run, name="latest"):
    return torch.load(run / f"checkpoints/{name}.ckpt", weights_only=True)


def assert_same_run(run, reference):
    for name in ("latest", "best"):
        ours, theirs = checkpoint(run, name), checkpoint(reference, name)
        assert ours["global_step"] == theirs["global_step"]
        assert ours["wamitrack"] == theirs["wamitrack"]
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
    assert rows_of(run / "metrics.csv") == rows_of(reference / "metrics.csv")


def agreement(flight, device):
    """The share of clear detections, on a device or by the exact ONNX, that the other finds too.

    Any rounding takes faint ones across the threshold, and how many there are depends on the footage.
    """
    with tempfile.TemporaryDirectory() as exact:
        shipped, quick = (
            ModelFolder.open("shipped", "detector").path,
            shutil.ignore_patterns(f"*{INT8_SUFFIX}"),
        )
        shutil.copytree(shipped, exact, ignore=quick, dirs_exist_ok=True)
        ours, theirs = (
            list(Detector.load(exact, name).detect(open_sequence(flight))) for name in (device, "cpu")
        )
    shared = [
        (np.linalg.norm(other.xy - xy, axis=1) <= 1).any()
        for one, other in zip(ours + theirs, theirs + ours, strict=True)
        for xy in one.xy[one.score >= CLEAR_SCORE]
    ]
    assert len(shared) > 100
    return np.mean(shared)
