"""The exceptions that end a command with a message in place of a traceback."""

import math
import signal
from numbers import Real

# Ctrl-C, a scheduler's kill, and SLURM's warning of one. Windows has no SIGUSR1.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class InputError(Exception):
    """A mistake that the user can mend. The message names the file or option, and the cause."""


class UnreadableFrameError(InputError):
    """One frame is damaged or missing. It keeps its number, and the frames around it may be whole."""


class ControlPointError(InputError):
    """Control points cannot be right. What was detected and registered does not depend on them."""


class Stopped(Exception):  # noqa: N818
    """A signal ended the job before it was done."""

    def __init__(self, number: int, outcome: str) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}: {outcome}")
        self.exit_status = 128 + number


def require_positive(name: str, value: object) -> float:
    """Return any kind of finite number above 0, NumPy's included, as a float."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def require_whole(name: str, value: object) -> int:
    """Return any kind of whole number above 0 as an int."""
    if not (number := require_positive(name, value)).is_integer():
        raise InputError(f"{name} must be a whole number, not {value}")
    return int(number)
