"""Writing files and folders so that they appear under their final name only when whole."""

import errno
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wamitrack.errors import InputError

DRAFT_PREFIX = ".partial-"
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it replaces `path` if the block ends without an error."""
    _refuse_folder(path)
    with _scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, keep_existing: bool = False) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` if the block ends without an error.

    With `keep_existing`, processes may race to write the same content, and the first one wins.
    """
    if path.is_dir() and not any(path.iterdir()):
        # It may be the working directory or a mount point, which cannot be replaced.
        with _scratch_beside(path / "new") as scratch:
            yield scratch
            for entry in list(scratch.iterdir()):
                entry.rename(path / entry.name)
        return
    with _scratch_beside(path) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft
        if path.exists() and not keep_existing:
            path.rename(scratch / "old")
        try:
            draft.rename(path)
        except OSError:
            if not (keep_existing and path.is_dir()):
                raise


def check_writable(path: Path) -> None:
    """Fail now, and not when the work is done."""
    _refuse_folder(path)
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{path}: cannot be written, since {existing} is not a folder that takes new files")


@contextmanager
def named_if_full(path: Path) -> Iterator[None]:
    """A full disk names no file, or a draft that the user has never heard of. Name `path` instead."""
    try:
        yield
    except OSError as error:
        if error.errno in _OUT_OF_ROOM and DRAFT_PREFIX in str(error.filename or DRAFT_PREFIX):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


def _refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a file name is needed")


def remove_drafts(folder: Path, of: Path | None = None) -> None:
    """Remove what killed processes left half written in a folder: of one file, or of any."""
    for draft in folder.glob(f"{_draft_prefix(of) if of else DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def _draft_prefix(path: Path) -> str:
    """A checksum stands for the name, which may already be as long as a name can be."""
    return f"{DRAFT_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=_draft_prefix(path), dir=path.parent))
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    try:
        with named_if_full(path):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
