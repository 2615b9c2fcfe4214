"""Running commands as real processes."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

# With this on its PYTHONPATH, a training command starts with its libraries imported.
WARM_START = Path(__file__).with_name("warm_start")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(words, folder, **environment):
    """Start a command in a process group of its own, with its output in `folder`."""
    with (folder / "output.txt").open("a") as output:
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        return subprocess.Popen(
            list(map(str, words)),
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )


def finish(process, folder, status=0):
    """Wait for a command, check its status (None: any failure), and that it left no process behind."""
    try:
        actual = process.wait(timeout=900)
        output = (folder / "output.txt").read_text()
        assert actual != 0 if status is None else actual == status, output
        deadline = time.monotonic() + 30
        while _is_alive(process.pid):
            assert time.monotonic() < deadline, "a process was left behind"
            time.sleep(0.2)
        return output
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def run(words, folder, status=0, **environment):
    return finish(start(words, folder, **environment), folder, status)


def _is_alive(group):
    listing = subprocess.run(
        ["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True
    ).stdout
    return any(
        int(pgid) == group and not state.startswith("Z")
        for pgid, state in map(str.split, listing.splitlines())
    )
