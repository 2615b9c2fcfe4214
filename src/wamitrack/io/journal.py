"""A long job's progress on disk, so that the same job can go on after it is stopped or killed."""

import contextlib
import io
import json
import logging
import os
import struct
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import ControlPointError, InputError
from wamitrack.io.atomic import atomic_file, named_if_full, remove_drafts

log = logging.getLogger(__name__)

# Raise it when a change makes earlier progress unfit to go on from.
PROGRESS_VERSION = 4
# The most work that a kill costs, unless saving is slow.
SAVE_EVERY_SECONDS = 0.2
# Saving takes at most this share of a job's time.
SAVING_SHARE = 0.02
JOB_FILE = "job.json"
LOCK_FILE = "lock"
# A stretch of the results' video, by its first frame.
VIDEO_PIECE = "video-from-{}.mp4"
# Before each record: how many values its head has, its table's rows and columns, and its texts' bytes.
_SIZES = struct.Struct("<4q")

State: TypeAlias = dict[str, Array]
"""What a step needs in order to go on, as plain arrays. Nothing is pickled."""

OnProgress = Callable[[int], object]
"""It is told the number of the frame that a pass has reached."""


def ignore_progress(number: int) -> None:
    """The default `OnProgress`."""


@dataclass(frozen=True)
class Record:
    """One frame's results as numbers: a few that describe the frame, and a row for each vehicle."""

    head: list[float]
    table: Array
    texts: list[str] = field(default_factory=list)
    """A word for each row, such as its class; or none."""


class JobFolder:
    """It is made at the first save, so a short job writes nothing. Use it as a context manager.

    `job` says what the results depend on, as JSON values. Progress of any other job is set aside.
    """

    def __init__(self, path: Path, job: Mapping[str, object]) -> None:
        self.path = path
        self.job = json.loads(json.dumps({"version": PROGRESS_VERSION, **job}, default=str))
        self._lock: Any = None

    def __enter__(self) -> "JobFolder":
        if (self.path / JOB_FILE).is_file():
            self._acquire()
            if changed := self._changes():
                log.warning("%s: is of a job with other %s, so this one starts afresh", self.path, changed)
                self._start_afresh()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not self.is_made:
            return
        # Progress on refused input is unfit to go on from: its frames may only have been out of reach.
        is_refused = isinstance(error, InputError) and not isinstance(error.__cause__, OSError)
        is_over = error is None or (is_refused and not isinstance(error, ControlPointError))
        if is_over:
            self._clear()
        self._lock.release()
        if is_over:
            with contextlib.suppress(OSError):  # the user may have put something there
                (self.path / LOCK_FILE).unlink(missing_ok=True)
                self.path.rmdir()

    @property
    def is_made(self) -> bool:
        return self._lock is not None

    def make(self) -> None:
        if not self.is_made:
            self._acquire()
            self._start_afresh()

    def keep_only(self, *journals: str) -> None:
        """Delete the other journals, and the pieces of video."""
        for pattern in ("*.state", "*.records", VIDEO_PIECE.format("*")):
            for path in self.path.glob(pattern):
                if path.stem not in journals:
                    path.unlink()

    def _acquire(self) -> None:
        from filelock import FileLock, Timeout  # slow, and a short job needs none

        lock = FileLock(self.path / LOCK_FILE, blocking=False, thread_local=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise InputError(f"{self.path}: another job is writing the same output") from error
        self._lock = lock

    def _changes(self) -> str:
        try:
            earlier = dict(json.loads((self.path / JOB_FILE).read_bytes()))
        except (ValueError, TypeError):
            earlier = {}
        return ", ".join(name for name in self.job | earlier if self.job.get(name) != earlier.get(name))

    def _start_afresh(self) -> None:
        self._clear()
        with atomic_file(self.path / JOB_FILE) as draft:
            draft.write_text(json.dumps(self.job, indent=2))

    def _clear(self) -> None:
        self.keep_only()
        (self.path / JOB_FILE).unlink(missing_ok=True)
        remove_drafts(self.path)


class Journal:
    """The records of one step of a job, in order, and the state that goes with the last saved one."""

    def __init__(self, folder: JobFolder, name: str) -> None:
        self.folder = folder
        self.name = name
        self._records_path = folder.path / f"{name}.records"
        self._state_path = folder.path / f"{name}.state"
        self._unsaved: list[bytes] = []
        self._saved_bytes = 0
        self._due = time.monotonic() + SAVE_EVERY_SECONDS
        self.count = 0
        """How many records it holds."""
        self.state: State = {}
        """What an earlier run saved; empty if there was none."""
        self.is_complete = False
        if folder.is_made and self._state_path.is_file():
            self._load()

    def append(self, record: Record) -> None:
        table = np.asarray(record.table, "<f8")
        head = np.array(record.head, "<f8")
        texts = json.dumps(record.texts if any(record.texts) else []).encode()
        sizes = _SIZES.pack(len(head), *table.shape, len(texts))
        self._unsaved.append(sizes + head.tobytes() + table.tobytes() + texts)
        self.count += 1

    def save_if_due(self, state: Callable[[], State]) -> None:
        """Call it whenever the records so far and `state` belong together."""
        if time.monotonic() >= self._due:
            self.folder.make()
            began = time.monotonic()
            self._save(state())
            self._due = began + max(SAVE_EVERY_SECONDS, (time.monotonic() - began) / SAVING_SHARE)

    def complete(self, state: Callable[[], State] = dict) -> None:
        self.is_complete = True
        if self.folder.is_made:
            self._save(state())

    def __iter__(self) -> Iterator[Record]:
        if self._saved_bytes:
            with self._records_path.open("rb") as file:
                while file.tell() < self._saved_bytes:
                    yield _read_record(file)
        yield from (_read_record(io.BytesIO(record)) for record in self._unsaved)

    def _save(self, state: State) -> None:
        """The records go first, so a state never speaks of records that are not on the disk."""
        with named_if_full(self._records_path), self._records_path.open("ab") as file:
            file.truncate(self._saved_bytes)
            file.writelines(self._unsaved)
            file.flush()
            os.fsync(file.fileno())
        self._saved_bytes += sum(map(len, self._unsaved))
        self._unsaved = []
        extent = np.array([self._saved_bytes, self.count, self.is_complete])
        with atomic_file(self._state_path) as draft, draft.open("wb") as file:
            arrays: dict[str, Any] = {"journal": extent, **state}
            np.savez(file, **arrays)

    def _load(self) -> None:
        try:
            with self._state_path.open("rb") as file:
                state = dict(np.load(file, allow_pickle=False))
            saved_bytes, count, is_complete = state.pop("journal").tolist()
            is_whole = self._records_path.stat().st_size >= saved_bytes
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            is_whole = False
        if not is_whole:
            log.warning("%s: is damaged, so that part of the job starts afresh", self._state_path)
            return
        self.state = state
        self._saved_bytes = saved_bytes
        self.count = count
        self.is_complete = bool(is_complete)


Watch: TypeAlias = Callable[[str, range, Journal], contextlib.AbstractContextManager[OnProgress]]
"""It is given a pass's name, frames and journal, and yields what to tell of its progress."""


def nested(name: str, state: State) -> State:
    """Return a part's state under its name, to be joined with others."""
    return {f"{name}.{key}": value for key, value in state.items()}


def part_of(state: State, name: str) -> State:
    """Undo `nested`."""
    return {key.removeprefix(f"{name}."): value for key, value in state.items() if key.startswith(f"{name}.")}


def _read_record(file: BinaryIO) -> Record:
    in_head, rows, columns, text_bytes = _SIZES.unpack(file.read(_SIZES.size))
    values = np.frombuffer(file.read(8 * (in_head + rows * columns)), "<f8")
    table = values[in_head:].reshape(rows, columns).copy()
    return Record(values[:in_head].tolist(), table, json.loads(file.read(text_bytes)))
