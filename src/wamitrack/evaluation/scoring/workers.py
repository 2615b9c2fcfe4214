"""Running scoring jobs on one device or on several."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from wamitrack.evaluation.scoring.jobs import ScoringJob
from wamitrack.evaluation.scoring.target_scores import TargetResult
from wamitrack.evaluation.scoring.traffic_scores import TrafficResult
from wamitrack.io.progress import progress_bar


def run_jobs(jobs: list[ScoringJob], devices: list[str]) -> Iterator[TrafficResult | TargetResult]:
    """Yield the results in order. Each device gets a process, which takes the next job when it is free."""
    with progress_bar("score", "sequence", len(jobs)) as bar:
        if len(devices) == 1 or len(jobs) == 1:
            for job in jobs:
                yield job.run(devices[0], quiet=False)
                bar.update()
            return
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        free = context.SimpleQueue()
        for device in devices:
            free.put(device)
        with ProcessPoolExecutor(len(devices), context, _take_device, (free,)) as pool:
            try:
                for result in pool.map(_run_here, jobs):
                    yield result
                    bar.update()
            except BrokenExecutor as error:
                raise OSError("a scoring process was killed; was it out of memory?") from error
            finally:
                for child in multiprocessing.active_children():
                    child.terminate()


_device: list[str] = []


def _take_device(free: "multiprocessing.SimpleQueue[str]") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    _device.append(free.get())


def _run_here(job: ScoringJob) -> TrafficResult | TargetResult:
    return job.run(_device[0], quiet=True)
