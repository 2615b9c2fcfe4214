"""Writing files and folders so that they appear under their final name only when whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wamitrack.errors import InputError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write; it replaces `path` if the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a file name is needed")
    with _scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill; it replaces `path` if the block ends without an error."""
    with _scratch_beside(path) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft
        if path.exists():
            path.rename(scratch / "old")
        draft.rename(path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
