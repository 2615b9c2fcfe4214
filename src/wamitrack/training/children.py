"""Running a `wamitrack` command as a child process."""

import signal
import subprocess
import sys

from wamitrack.errors import STOP_SIGNALS


def run_child(arguments: list[str]) -> None:
    """Pass signals on to the child; if it fails or was signalled, exit as it did."""
    # -P keeps the working directory off the child's path, as it is off a console script's.
    with subprocess.Popen([sys.executable, "-P", "-m", "wamitrack", *arguments]) as child:
        received: list[int] = []

        def pass_on(number: int, frame: object) -> None:
            received.append(number)
            child.send_signal(number)

        previous = {number: signal.signal(number, pass_on) for number in STOP_SIGNALS}
        try:
            status = child.wait()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
    if status or received:
        sys.exit(status if status > 0 else 128 + (-status or received[0]))
