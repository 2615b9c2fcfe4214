"""Running a `wamitrack` command as a child process."""

import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from wamitrack.errors import STOP_SIGNALS, Stopped

# How soon a signal is passed on, and how often `stop_when` is asked.
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class ChildExit:
    status: int
    was_stopped: bool
    """Whether `stop_when` ended it."""


def run_child(
    arguments: list[str],
    environment: dict[str, str] | None = None,
    stop_when: Callable[[], bool] = lambda: False,
) -> ChildExit:
    """Wait for the child. A signal is passed on to it, and raises `Stopped` here once it has ended."""
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number)) for number in STOP_SIGNALS
    }
    # -P keeps the working directory off the child's path, as it is off a console script's.
    child = subprocess.Popen([sys.executable, "-P", "-m", "wamitrack", *arguments], env=environment)
    passed_on, was_stopped = 0, False
    try:
        while child.poll() is None:
            if passed_on < len(received):
                _pass_on(received[passed_on], child)
                passed_on += 1
            elif not was_stopped and not received and stop_when():
                child.terminate()
                was_stopped = True
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
    finally:
        child.terminate()
        child.wait()
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        # A launcher answers the first rank's exit with SIGTERM, which must not replace this one's status.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise Stopped(received[0], "the same command resumes")
    return ChildExit(shell_status(child.returncode), was_stopped and child.returncode != 0)


def shell_status(returncode: int) -> int:
    """A process that a signal killed has a negative code; a shell gives it 128 plus the signal."""
    return returncode if returncode >= 0 else 128 - returncode


def _pass_on(number: int, child: "subprocess.Popen[bytes]") -> None:
    # Windows cannot send SIGINT to a process, and its console has already given Ctrl-C to the child.
    if not (sys.platform == "win32" and number == signal.SIGINT):
        child.send_signal(number)
