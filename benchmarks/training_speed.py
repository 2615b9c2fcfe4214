"""Each stage's steps a second and its wait for data, with default settings and one loader worker.

It runs on the simulator, and on any data that is given, which is prepared first. On a busy machine, compare
the two CPU times: a stage must wait if its loader takes longer than its step. Linux only.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.profilers import SimpleProfiler

from wamitrack.data.datasets import find_dataset
from wamitrack.datamodules.loading import WORKER_CYCLE_STEPS
from wamitrack.model_files.folder import STAGES, kind_of
from wamitrack.training.job import StageJob
from wamitrack.training.pipeline import PRETRAINING, UPSTREAM
from wamitrack.training.preparing import prepare
from wamitrack.training.runs import RunFolder

# Every simulated flight is new in the worker's first cycle, which a real run goes through once.
WARM_UP_STEPS = WORKER_CYCLE_STEPS + 5
# The ROI stage's steps are short, and it cuts its clips in turns.
TIMED_STEPS = {"roi": 1500}
USUAL_TIMED_STEPS = 40
FETCHING = "[_TrainingEpochLoop].train_dataloader_next"


class Stopwatch(Callback):
    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == WARM_UP_STEPS:
            self.profiler = SimpleProfiler()
            self.usual_profiler, trainer.profiler = trainer.profiler, self.profiler
            self.began = clocks()
        elif trainer.global_step == trainer.max_steps:
            trainer.profiler = self.usual_profiler
            waits = self.profiler.recorded_durations[FETCHING]
            wall, step, loader = (
                (now - then) / len(waits) for now, then in zip(clocks(), self.began, strict=True)
            )
            print(
                f"{self.label:36} {1 / wall:5.1f} steps/s, {sum(waits) / len(waits) / wall:4.0%} waiting;"
                f" CPU ms a batch: loader {1000 * loader:3.0f}, step {1000 * step:3.0f}",
                flush=True,
            )


def clocks() -> tuple[float, float, float]:
    """Return the time, this process's CPU seconds, and its workers'."""
    stats = [Path(f"/proc/{each.pid}/stat").read_text() for each in multiprocessing.active_children()]
    ticks = sum(int(count) for stat in stats for count in stat.rpartition(")")[2].split()[11:13])
    return time.perf_counter(), time.process_time(), ticks / os.sysconf("SC_CLK_TCK")


def time_stage(stage: str, root: Path | None, init: str | None, runs: Path, flags: list[str]) -> None:
    label = f"{stage}{', fine-tuned,' if init else ''} on {root.name if root else 'the simulator'}"
    stopwatch = {"class_path": "__main__.Stopwatch", "init_args": {"label": label}}
    option, upstream = UPSTREAM.get(stage, ("", ""))
    trained = runs / upstream if (runs / upstream).is_dir() else "shipped"
    steps = WARM_UP_STEPS + TIMED_STEPS.get(stage, USUAL_TIMED_STEPS)
    flags = [
        f"--trainer.max_steps={steps}",
        f"--trainer.val_check_interval={steps}",
        f"--trainer.limit_val_batches={1 if init else 0}",  # fine-tuning refuses to run with none
        "--trainer.enable_progress_bar=false",
        f"--trainer.callbacks+={json.dumps(stopwatch)}",
        "--data.num_workers=1",
        *([f"--data.root={root}"] if root else []),
        *([f"--{option}={trained}"] if option and not init else []),
        *flags,
    ]
    StageJob("fit", RunFolder(runs / stage), [stage], init, flags).run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, action="append", default=[], help="data for the detector")
    parser.add_argument("--videos", type=Path, action="append", default=[], help="data for the follower")
    parser.add_argument("--stages", nargs="*", default=[*STAGES["detector"], *STAGES["tracker"]])
    parser.add_argument("--init", help="time fine-tuning from these weights, on the given data alone")
    options, flags = parser.parse_known_args()

    for root in [*([] if options.init else [None]), *options.clips, *options.videos]:
        kinds = list(STAGES) if root is None else ["detector" if root in options.clips else "tracker"]
        if root:
            prepare(find_dataset(root), None, [], None, None, options.init)
        with tempfile.TemporaryDirectory() as runs:
            for stage in options.stages:
                if kind_of(stage) in kinds and not (options.init and stage in PRETRAINING):
                    time_stage(stage, root, options.init, Path(runs), flags)


if __name__ == "__main__":
    main()
