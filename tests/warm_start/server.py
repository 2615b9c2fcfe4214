"""Starts the tests' training commands as forks of one process that has imported their libraries.

Those imports take most of a small job's time, and the tests start about eighty. A fork is a real
process, with the command's arguments, environment, folder, streams and process group, and it imports
wamitrack afresh. `pytest --cold-start` does without this.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

LIBRARIES = (
    "albumentations",
    "av",
    "lightning.pytorch.cli",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "onnxscript.optimizer",
    "optuna",
    "torch.onnx._internal.exporter._compat",
)


@contextmanager
def serving():
    """Run the server, and give this process's children the way to it."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        # In a group of its own, so that Ctrl-C is left to pytest.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], process_group=0
        ) as server:
            listener.close()  # so that commands fail at once if the server has
            os.environ.update(WARM_START_ADDRESS=address, WARM_START_SESSION=str(os.getsid(0)))
            yield
            server.kill()  # a loader's worker that a failed test left behind holds its input open


def next_request(listener):
    """Return a request in each fork. The server itself exits when pytest closes its input."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        import_libraries()  # only now, since many runs of pytest start no such command
        signal.signal(signal.SIGCHLD, reap)
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return fork_for(connection)
    os._exit(0)


def reap(*_):
    """Ignoring SIGCHLD would do as much, but leave the forks' time out of what `time pytest` says."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def import_libraries():
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    gc.disable()
    for name in LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    assert len(os.listdir("/proc/self/task")) == 1, "a library has started a thread, so forks are not safe"


def fork_for(connection):
    """Return the request in a fork, while this process tells the stand-in its pid and then its status."""
    _, streams, *_ = socket.recv_fds(connection, 1, 3)
    with connection.makefile() as lines:
        request = json.loads(lines.readline())
    if (fork := os.fork()) == 0:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        return request

    def follow_the_stand_in():
        with suppress(ConnectionError):
            connection.recv(1)  # returns when it has ended, which is early only if it was killed
        with suppress(ProcessLookupError):
            os.kill(fork, signal.SIGKILL)

    try:
        threading.Thread(target=follow_the_stand_in).start()
        connection.sendall(b"%d\n" % fork)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))
    finally:
        os._exit(0)


def become(words, path, environment, folder, group):
    """Do what `python WORDS` would have done."""
    os.setpgid(0, group)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    redo_what_imports_did()
    sys.path[:] = path
    if "-m" in words[:2]:
        sys.path[:0] = [] if words[0] == "-P" else [folder]
        sys.argv = words[words.index("-m") + 1 :]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        sys.path.insert(0, str(Path(words[0]).parent))
        runpy.run_path(words[0], run_name="__main__")


def redo_what_imports_did():
    """Each process has random numbers of its own, and knows its rank from the start."""
    import numpy as np
    import torch
    from lightning.fabric.utilities.rank_zero import _get_rank, rank_zero_only

    np.random.seed()
    torch.seed()
    rank_zero_only.rank = _get_rank() or 0


if __name__ == "__main__":
    become(**next_request(socket.socket(fileno=int(sys.argv[1]))))
