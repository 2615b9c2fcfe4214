"""Which split a folder's name stands for."""

import re
from collections.abc import Iterable

_SPLIT_NAMES = {
    "train": re.compile(r"train(ing)?"),
    "val": re.compile(r"val(id|idation)?"),
    "test": re.compile(r"test(ing|-dev|-challenge)?"),
    "unlabelled": re.compile(r"unlabell?ed"),
}
_SPLIT_SUFFIX = re.compile(r"[ _-]?(20\d\d|data(set)?|set|split|images|videos|seq(uence)?s)$")


def split_of(names: Iterable[str]) -> str | None:
    """Return the split of the first name that has one."""
    for name in names:
        for split, pattern in _SPLIT_NAMES.items():
            if pattern.fullmatch(_SPLIT_SUFFIX.sub("", name.casefold())):
                return split
    return None
