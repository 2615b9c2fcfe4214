"""The exceptions that end a command with a message in place of a traceback."""

import signal

# Ctrl-C, a scheduler's kill, and SLURM's warning of one. Windows has no SIGUSR1.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class InputError(Exception):
    """A mistake that the user can mend. The message names the file or option, and the cause."""


class Stopped(Exception):  # noqa: N818
    """A signal ended the job before it was done."""

    def __init__(self, number: int, outcome: str) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}: {outcome}")
        self.exit_status = 128 + number
