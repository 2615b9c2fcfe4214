"""What the files beside footage say of its scale and rate."""

import json
import re
from pathlib import Path

from wamitrack.errors import InputError

FACTS_FILE = "sequence.json"
# MOTChallenge's, GOT-10k's and VOT's descriptions of a sequence.
_DESCRIPTIONS = ("seqinfo.ini", "meta_info.ini", "sequence")
_RATE = re.compile(r"^(?:frameRate|anno_fps|fps)\s*[=:]\s*(\d+(?:\.\d+)?)", re.IGNORECASE | re.MULTILINE)
# Jilin-1, which filmed all of VISO.
_VISO = {"gsd": 0.92, "fps": 10.0}


def is_viso(folder: Path) -> bool:
    folder = folder.resolve()
    return folder.parent.name.casefold() == "car" and (folder / "gt").is_dir()


def stated_facts(folder: Path) -> dict[str, float]:
    """Return `gsd` and `fps`, as far as a sequence folder or its data set states them."""
    facts = dict(_VISO) if is_viso(folder) else {}
    if folder.resolve().parent.name.casefold() == "uav123_10fps":
        facts["fps"] = 10.0
    for path in (folder / name for name in _DESCRIPTIONS):
        if path.is_file() and (rate := _RATE.search(path.read_text("utf-8", "replace"))):
            facts["fps"] = float(rate[1])
    path = folder / FACTS_FILE
    try:
        return facts | dict(json.loads(path.read_bytes())) if path.is_file() else facts
    except (ValueError, TypeError) as error:
        raise InputError(f'{path}: expected JSON such as {{"gsd": 0.5, "fps": 2}} ({error})') from error
