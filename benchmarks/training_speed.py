"""Samples a second from one loader worker; and each stage's steps a second, with its wait for data."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from wamitrack.datamodules import RtDataModule, WamiDataModule
from wamitrack.datamodules.footage import FootageDataModule
from wamitrack.lightning_modules import KeypointTransformer, RoiRegressor, SiameseCvaeTracker
from wamitrack.training.job import StageJob
from wamitrack.training.runs import RunFolder

# Long enough to fill the caches, which a real run does once: each simulated flight is made afresh
# the first time round, and each frame is decoded and registered.
WARM_UP_STEPS = 40
# Two cycles of the loader workers.
TIMED_STEPS = 60


class Stopwatch(Callback):
    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == WARM_UP_STEPS:
            self.began, self.waited = time.perf_counter(), 0.0
        elif trainer.global_step > WARM_UP_STEPS:
            self.waited += time.perf_counter() - self.last_end

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        self.last_end = time.perf_counter()
        if trainer.global_step == trainer.max_steps:
            seconds = self.last_end - self.began
            print(
                f"{module.stage:10} {TIMED_STEPS / seconds:5.1f} steps/s, {self.waited / seconds:.0%}"
                " waiting for data"
            )


def samples_a_second(module: LightningModule, data: FootageDataModule) -> float:
    data.sample_spec = module.sample_spec
    batches = iter(data.train_dataloader())
    for _ in range(WARM_UP_STEPS):
        next(batches)
    began = time.perf_counter()
    return sum(len(next(batches)[0]) for _ in range(TIMED_STEPS)) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", action="append", default=[], help="a labelled sequence or data folder")
    parser.add_argument("--videos", help="a data folder of one-target videos")
    parser.add_argument("--stills", help="a folder of ground for the simulator")
    parser.add_argument("--stages", nargs="*", default=["roi", "vqvae", "keypoints", "cvae", "tracker"])
    options, flags = parser.parse_known_args()

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    keypoints, tracker = KeypointTransformer("shipped"), SiameseCvaeTracker(cvae="shipped")
    one: dict[str, Any] = {"num_workers": 0, "stills": [options.stills] if options.stills else None}
    sources: dict[str, tuple[LightningModule, FootageDataModule]] = {
        "simulated clips": (keypoints, WamiDataModule(**one)),
        "simulated clips, a new flight for each": (keypoints, WamiDataModule(flight_reuse=1, **one)),
        "simulated pairs": (tracker, RtDataModule(**one)),
    }
    for root in options.clips:
        sources[f"clips from {Path(root).name}"] = keypoints, WamiDataModule(root=root, **one)
        sources[f"ROI clips from {Path(root).name}"] = RoiRegressor(), WamiDataModule(root=root, **one)
    if options.videos:
        sources["pairs from video"] = tracker, RtDataModule(root=options.videos, **one)
    for name, (module, data) in sources.items():
        print(f"{name:40} {samples_a_second(module, data):5.0f} a second")

    torch.set_num_threads(threads)
    for stage in options.stages:
        with tempfile.TemporaryDirectory() as run:
            length = f"--trainer.max_steps={WARM_UP_STEPS + TIMED_STEPS}", "--trainer.limit_val_batches=0"
            quiet = (
                "--trainer.enable_progress_bar=false",
                f"--trainer.callbacks+={json.dumps({'class_path': '__main__.Stopwatch'})}",
            )
            StageJob(
                "fit", RunFolder(Path(run)), [stage, "warm-start"], "shipped", [*length, *quiet, *flags]
            ).run()


if __name__ == "__main__":
    main()
