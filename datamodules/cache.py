"""Where prepared footage is kept between runs: never in a data folder."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from wamitrack.data.sequences import Sequence

# Raised whenever what is cached would come out differently.
CACHE_VERSION = 1


def default_cache() -> Path:
    return Path(os.environ.get("WAMITRACK_CACHE") or platformdirs.user_cache_dir("wamitrack"))


def cache_folder(cache: Path | None, kind: str, sequence: Sequence, *settings: object) -> Path:
    """Return a folder whose name changes if the footage's files or the settings do."""
    return file_cache_folder(cache, kind, sequence.store.files, sequence.numbers, settings)


def file_cache_folder(cache: Path | None, kind: str, files: Iterable[Path], *settings: object) -> Path:
    stamps = [(str(file.resolve()), (facts := file.stat()).st_size, facts.st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((CACHE_VERSION, stamps, *settings)).encode()).hexdigest()
    return (cache or default_cache()) / kind / key[:24]
