"""Python runs this as it starts. It hands a training command to `server.py`, and stands in for it.

This process passes signals on to the server's fork, and then ends as the fork did.
"""

import os
import re
import sys

TRAINING_COMMAND = re.compile(
    r"(-P )?(-m |/.*/)wamitrack(\.__main__)? (fit|validate|test|pipeline|sweep|adapt|export) "
    r"|/.*/stock_training\.py "
)


def stand_in(address):
    import json
    import signal
    import socket
    from contextlib import suppress

    request = {
        "words": sys.orig_argv[1:],
        "path": sys.path,
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "group": os.getpgrp(),
    }
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b" "], [0, 1, 2])
    connection.sendall(f"{json.dumps(request)}\n".encode())
    replies = map(int, connection.makefile())
    fork = next(replies)

    def pass_on(number, frame):
        with suppress(ProcessLookupError):
            os.kill(fork, number)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C goes to the whole group, and so to the fork
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, pass_on)
    status = next(replies)
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


# A fork can join a process group only in its own session, and torchrun gives each rank a new one.
session = os.environ.get("WARM_START_SESSION")
if session and int(session) == os.getsid(0) and TRAINING_COMMAND.match(" ".join(sys.orig_argv[1:])):
    stand_in(os.environ["WARM_START_ADDRESS"])
