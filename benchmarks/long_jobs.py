"""`detect`, `track` and `follow`, stopped at 80% and run again; and their memory at ten times the length.

It needs Linux, whose /proc tells how much processor time a running command has had.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

STOP_SHARE = 0.8
# Of the whole job's time.
MOST_SHARE_TO_FINISH = 0.4
# At ten times the length.
MOST_MEMORY_GROWTH = 0.1
POLL_SECONDS = 0.01
WAMITRACK = [sys.executable, "-m", "wamitrack"]
WIDTH = 320
HEIGHT = 240
FPS = 2
# How far the camera flies in a frame.
STEP_PX = 6
CAR_SPACING_PX = 130


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    is_done: bool


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def run(words: list[str], clock: str, stop: tuple[signal.Signals, float] | None = None) -> Run:
    """Run a command to its end, or send it a signal after so many seconds."""
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as said:
        pid = subprocess.Popen([*WAMITRACK, *words], stdout=said, stderr=said).pid
        if stop:
            while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if (processor_seconds(pid) if clock == "cpu" else time.perf_counter() - began) >= stop[1]:
                    os.kill(pid, stop[0])
                    break
                time.sleep(POLL_SECONDS)
        _, status, usage = os.wait4(pid, 0)
        if status and not stop:
            said.seek(0)
            sys.exit(f"failed: {' '.join(words)}\n{said.read()}")
    seconds = usage.ru_utime + usage.ru_stime if clock == "cpu" else time.perf_counter() - began
    return Run(seconds, usage.ru_maxrss / 1024, not status)


def film(path: Path, frames: int) -> None:
    """Fly along three roads, over ever new ground. The cars of the first keep pace with the camera."""
    import cv2
    import numpy as np

    from wamitrack.io.video_writer import video_writer

    rng, length = np.random.default_rng(0), WIDTH + STEP_PX * frames
    layers = (cv2.resize(rng.random((HEIGHT // n, length // n)), (length, HEIGHT)) for n in (2, 6, 18))
    ground = (50 + 40 * sum(layers)).astype(np.uint8)
    with video_writer(path, FPS) as add_frame:
        for index in range(frames):
            image = ground[:, STEP_PX * index :][:, :WIDTH].copy()
            for y, step in ((60, 0), (120, -14), (180, 5)):
                image[y - 4 : y + 7] = 100
                for x in range((100 + step * index) % CAR_SPACING_PX, WIDTH, CAR_SPACING_PX):
                    image[y : y + 3, x : x + 6] = 230
            add_frame(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))


def footage(command: str, frames: int, scratch: Path) -> list[str]:
    """Return the command's words for a video of so many frames."""
    path = scratch / f"{frames}.mp4"
    if not path.exists():
        # A command's peak memory counts that of the process that started it, so this one stays small.
        with ProcessPoolExecutor(1) as filmer:
            filmer.submit(film, path, frames).result()
    return [command, str(path), "--box=96,56,14,11" if command == "follow" else "--gsd=0.8"]


def contents(folder: Path) -> dict[str, bytes | None]:
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def measure(command: str, frames: int, scratch: Path, options: argparse.Namespace) -> None:
    def job(length: int, name: str) -> list[str]:
        folder = scratch / command / name
        video = [f"--video={folder / 'out.mp4'}"] if options.video else []
        return [*footage(command, length, scratch), f"--out={folder / 'out.csv'}", *video]

    short = run(job(frames // 10, "short"), options.clock)
    shares: dict[signal.Signals, list[float]] = {signal.SIGTERM: [], signal.SIGKILL: []}
    wholes, same = [], True
    for _ in range(options.repeats):
        wholes.append(whole := run(job(frames, "whole"), options.clock))
        for number, each in shares.items():
            words, folder = job(frames, number.name), scratch / command / number.name
            while (attempt := run(words, options.clock, (number, STOP_SHARE * whole.seconds))).is_done:
                whole = attempt  # the machine has become quicker
                shutil.rmtree(folder)
            each.append(run(words, options.clock).seconds / whole.seconds)
            same &= contents(folder) == contents(scratch / command / "whole")
            shutil.rmtree(folder)
    peak_mb = max(whole.peak_mb for whole in wholes)
    growth = peak_mb / short.peak_mb - 1
    print(
        f"{command:7}{short.peak_mb:.0f} MB for {frames // 10} frames, and {peak_mb:.0f} MB for"
        f" {frames}: {growth:+.1%}{'' if growth <= MOST_MEMORY_GROWTH else ', over the limit'}\n"
        f"{'':7}unbroken: {', '.join(f'{whole.seconds:.1f}' for whole in wholes)} s;"
        f" stopped runs give {'the same' if same else 'OTHER'} bytes"
    )
    for number, each in shares.items():
        share = statistics.median(each)
        print(
            f"{'':7}{number.name} at {STOP_SHARE:.0%}: {', '.join(f'{one:.0%}' for one in each)} to finish;"
            f" median {share:.0%}{'' if share <= MOST_SHARE_TO_FINISH else ', over the limit'}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = ["detect", "track", "follow"]
    parser.add_argument("--only", nargs="+", choices=commands, default=commands)
    parser.add_argument("--frames", type=int, default=960, help="of the long video; `follow` gets five times")
    parser.add_argument("--repeats", type=int, default=3, help="since a machine's speed drifts between runs")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu, on a busy machine")
    parser.add_argument("--video", action="store_true", help="also write the footage with the results drawn")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        for command in options.only:
            measure(command, options.frames * (5 if command == "follow" else 1), Path(scratch), options)


if __name__ == "__main__":
    main()
