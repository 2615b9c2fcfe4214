"""What the files beside footage say of its scale and rate."""

import functools
import json
import logging
import re
from pathlib import Path

from wamitrack.errors import InputError, require_positive

log = logging.getLogger(__name__)

FACTS_FILE = "sequence.json"
KEYS = ("gsd", "fps")
_ANY_CASE = "".join(f"[{letter}{letter.upper()}]" for letter in FACTS_FILE)
# MOTChallenge's, GOT-10k's and VOT's descriptions of a sequence.
_DESCRIPTIONS = ("seqinfo.ini", "meta_info.ini", "sequence")
_RATE = re.compile(r"^(?:frameRate|anno_fps|fps)\s*[=:]\s*(\d+(?:\.\d+)?)", re.IGNORECASE | re.MULTILINE)
# Jilin-1, which filmed all of VISO.
_VISO = {"gsd": 0.92, "fps": 10.0}
# UAV123's slower subset and UAVDT, whose folders of frames state no rate.
_RATES_BY_PARENT = {"uav123_10fps": 10.0, "uav-benchmark-m": 30.0, "uav-benchmark-s": 30.0}


def is_viso(folder: Path) -> bool:
    folder = folder.resolve()
    return folder.parent.name.casefold() == "car" and (folder / "gt").is_dir()


def stated_facts(folder: Path) -> dict[str, float]:
    """Return `gsd` and `fps`, as far as a sequence folder or its data set states them."""
    facts = dict(_VISO) if is_viso(folder) else {}
    if (parent := folder.resolve().parent.name.casefold()) in _RATES_BY_PARENT:
        facts["fps"] = _RATES_BY_PARENT[parent]
    for path in (folder / name for name in _DESCRIPTIONS):
        if path.is_file() and (rate := _RATE.search(path.read_text("utf-8", "replace"))):
            facts["fps"] = float(rate[1])
    for path in sorted(folder.glob(_ANY_CASE)):
        facts |= _read_facts(path)
    return facts


def _read_facts(path: Path) -> dict[str, float]:
    """Keys are read in any letter case. One that is not known is named, since it may be misspelt."""
    expected = 'expected JSON such as {"gsd": 0.5, "fps": 2}'
    try:
        # A tuple of pairs for each object, so that a key given twice shows.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {expected} ({error})") from error
    if not isinstance(pairs, tuple):
        raise InputError(f"{path}: {expected}")
    facts: dict[str, float] = {}
    for written, value in pairs:
        key = written.strip().casefold()
        if key not in KEYS:
            _name_unknown_key(path, written)
        elif value is not None:
            number = require_positive(f"{path}: {written}", value)
            if facts.setdefault(key, number) != number:
                raise InputError(f"{path}: gives {key} twice, as {facts[key]:g} and {number:g}")
    return facts


@functools.cache  # once, though a command may open its footage many times
def _name_unknown_key(path: Path, key: str) -> None:
    log.warning("%s: the key %r is not known, and is ignored; the keys are %s", path, key, " and ".join(KEYS))
