"""Ending all of a job's ranks together, whichever one fails and whatever the others are doing.

A rank that waits in a collective, or is busy, never learns by itself that another has raised. So each
has a thread that watches the process group's key-value store, where the first rank to stop says why.
"""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import torch.distributed as dist
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.distributed import PrefixStore, Store  # type: ignore[attr-defined]

from wamitrack.errors import STOP_SIGNALS, InputError, Stopped
from wamitrack.training.children import shell_status

# Often enough to seem at once, and seldom enough for one store to serve hundreds of ranks.
POLL_SECONDS = 0.2
# How long a rank gets to leave the Trainer by itself, which lets its callbacks and loggers close.
UNWIND_SECONDS = 3.0
# A failed job holds its GPUs no longer than this, even if its last report cannot be sent.
FAILURE_SECONDS = 20.0

# The store's keys: why the job ends, how many ranks are ready to exit, and whether they may.
ENDING_KEY = "ending"
READY_KEY = "ready"
DISMISSED_KEY = "dismissed"


@dataclass(frozen=True)
class Ending:
    """Why a job ends before it is done."""

    message: str
    status: int
    stop_signal: int | None = None
    """The signal that asked for it; None for a failure."""

    @staticmethod
    def of(error: BaseException, rank: int) -> "Ending":
        if isinstance(error, Stopped):
            return Ending(str(error), error.exit_status, error.exit_status - 128)
        if isinstance(error, KeyboardInterrupt):
            return Ending("interrupted", 128 + signal.SIGINT, signal.SIGINT)
        if isinstance(error, InputError):
            return Ending(f"rank {rank}: {error}", 2)
        first_line = str(error).partition("\n")[0]
        return Ending(f"rank {rank}: {type(error).__name__}: {first_line}", 1)


Report = Callable[[Ending], None]


@contextmanager
def ending_together(trainer: Trainer, report: Report = lambda ending: None) -> Iterator[None]:
    """If any rank raises in here, rank 0 calls `report`, and every rank exits with the same status."""
    if trainer.world_size == 1:
        try:
            yield
        except BaseException as error:
            with _deaf_to_repeated_signals():
                report(Ending.of(error, 0))
            raise
        return
    watch = RankWatch(trainer, report)
    try:
        watch.start()
        yield
        watch.finish()
    except BaseException as error:
        with _deaf_to_repeated_signals():
            watch.announce(error)
            watch.end()


class RankWatch(Callback):
    """One rank's watch over the others."""

    def __init__(self, trainer: Trainer, report: Report) -> None:
        self.trainer = trainer
        self.report = report
        self.rank = trainer.global_rank
        self.ending: Ending | None = None
        self.children: list[subprocess.Popen[bytes]] = []
        cluster = trainer.strategy.cluster_environment  # type: ignore[attr-defined]
        self._has_outside_launcher = cluster.creates_processes_externally
        self._is_finished = threading.Event()
        self._is_ending = threading.Lock()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        self._watchers_store: Store | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Callback, ()  # `ddp_spawn` pickles the Trainer, and ends its own processes

    def start(self) -> None:
        self.trainer.callbacks.insert(0, self)  # type: ignore[attr-defined]
        if self._has_outside_launcher:
            # If a rank dies before they have met, only the launcher can tell the others. It does so by
            # SIGTERM, and no Python handler runs in a rank that is waiting for the rest to join.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self._thread.start()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        signal.signal(signal.SIGTERM, self._on_sigterm)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.announce(exception)  # now, since Lightning's teardown may wait for another rank

    def announce(self, error: BaseException) -> None:
        """Tell the other ranks, unless the error only follows from what has befallen one of them."""
        self.ending = self.ending or self._news()
        if self.ending is None:
            if not isinstance(error, InputError | OSError | Stopped | KeyboardInterrupt):
                traceback.print_exception(error)
            self.ending = self._publish(Ending.of(error, self.rank))

    def finish(self) -> None:
        """Rank 0 may host the store, so it stays until the others no longer need it."""
        if self.rank == 0:
            self._wait_for(self._others_are_ready)
        self._is_finished.set()
        self._thread.join()
        if self.rank != 0 and (store := self._store()):
            store.add(READY_KEY, 1)

    def end(self, after_open_line: bool = False) -> NoReturn:
        """Exit at once, since closing a process group or a loader may wait for what will never come."""
        self._is_ending.acquire()  # if the other thread has it, that one exits
        assert self.ending is not None
        try:
            if self.ending.stop_signal is None:
                threading.Timer(FAILURE_SECONDS, self._exit).start()
            if self.trainer.local_rank == 0 or self._store() is None:
                line_break = "\n" if after_open_line else ""  # a busy rank's progress bar is not closed
                sys.stderr.write(f"{line_break}wamitrack: {self.ending.message}\n")
            if self._has_outside_launcher and self._store() is None and self.ending.stop_signal is None:
                self.trainer.strategy.setup_environment()  # the others are waiting for this rank to join
                self._publish(self.ending)
            if self.rank == 0:
                self.report(self.ending)
            if store := self._store():
                self._leave_in_order(store)
        finally:
            self._exit()

    def _leave_in_order(self, store: Store) -> None:
        """A launcher kills the rest when one rank exits, so none does before rank 0 has reported."""
        if self.rank == 0:
            self._wait_for(self._others_are_ready, 2 * UNWIND_SECONDS)
            store.set(DISMISSED_KEY, "")
            time.sleep(3 * POLL_SECONDS)  # for them to read it
        else:
            store.add(READY_KEY, 1)
            self._wait_for(lambda: store.check([DISMISSED_KEY]))

    def _exit(self) -> NoReturn:
        try:
            self._adopt_children()
            for rank in self.children:
                rank.kill()
            for loader_worker in multiprocessing.active_children():
                loader_worker.kill()
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(self.ending.status if self.ending else 1)

    def _watch(self) -> None:
        while self.ending is None:
            if self._is_finished.wait(POLL_SECONDS):
                return
            self._adopt_children()
            if news := self._news():
                self.ending = self.ending or news
        time.sleep(UNWIND_SECONDS)
        self.end(after_open_line=self.rank == 0)

    def _adopt_children(self) -> None:
        """Take over the ranks that Lightning has started here.

        Its own watch over them answers any exit status but 0 by killing this rank, report or no report.
        """
        started = getattr(self.trainer.strategy.launcher, "procs", [])
        while started and isinstance(started[0], subprocess.Popen):
            self.children.append(started.pop(0))

    def _news(self) -> Ending | None:
        """Return why the job ends, if another rank has said so or has died."""
        try:
            if (store := self._store()) and store.check([ENDING_KEY]):
                return Ending(**json.loads(store.get(ENDING_KEY)))
        except dist.DistError:
            return Ending("rank 0 has gone", 1)
        for number, child in enumerate(self.children, self.rank + 1):
            if status := shell_status(child.poll() or 0):
                return self._publish(Ending(f"rank {number} ended with status {status}", status))
        return None

    def _publish(self, ending: Ending) -> Ending:
        """Return the ending that was published first."""
        with suppress(dist.DistError):
            if store := self._store():
                return Ending(**json.loads(store.compare_set(ENDING_KEY, "", json.dumps(asdict(ending)))))
        return ending

    def _store(self) -> Store | None:
        """Return the store, or None until the ranks have met."""
        if not dist.is_initialized():
            return None
        store: Any = dist.group.WORLD.get_group_store()  # type: ignore[union-attr]
        if threading.current_thread() is self._thread:
            # A connection of its own, since the main thread may be blocked on the group's.
            store = self._watchers_store = self._watchers_store or store.clone()
        # When torchrun restarts the ranks, they may be given the store of their last attempt.
        return PrefixStore(f"wamitrack/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)

    def _others_are_ready(self) -> bool:
        store = self._store()
        return store is None or store.add(READY_KEY, 0) >= self.trainer.world_size - 1

    @staticmethod
    def _wait_for(condition: Callable[[], bool], seconds: float = float("inf")) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


@contextmanager
def _deaf_to_repeated_signals() -> Iterator[None]:
    """A signal often comes twice, from the terminal or scheduler and from a parent. A later Ctrl-C counts."""
    since = time.monotonic()

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT and time.monotonic() - since > UNWIND_SECONDS:
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, handle) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
