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
def whole_folder(path: Path, keep_existing: bool = False) -> Iterator[Path]:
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
