"""Labelled stills, by what they may be used for."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

from wamitrack.data.datasets import DataSet
from wamitrack.data.datasets.stills import LabelledStill, find_labelled_stills
from wamitrack.errors import InputError

# Where no stills are under val/, this share stands in for them.
HELD_BACK_SHARE = 0.1


@dataclass(frozen=True)
class StillSplits:
    train: list[LabelledStill]
    val: list[LabelledStill]
    test: list[LabelledStill]

    @staticmethod
    def find(dataset: DataSet | None, folders: list[str], gsd: float | None) -> "StillSplits":
        """Beside a data set, `gsd` is that of its footage, and says nothing of the other folders."""
        their_gsd = None if dataset else gsd
        stills = dataset.labelled_stills(gsd) if dataset and dataset.stills else []
        stills += [still for folder in folders for still in find_labelled_stills(Path(folder), their_gsd)]
        splits = ("train", "val", "test")
        return StillSplits(*([each for each in stills if (each.split or "train") == name] for name in splits))

    def __bool__(self) -> bool:
        return bool(self.train or self.val or self.test)

    def holding_back(self) -> "StillSplits":
        """Return these with some to validate on: each set's last by name, since neighbours are alike."""
        if self.val or not self.train:
            return self
        sets: dict[str, list[LabelledStill]] = {}
        for still in self.train:
            sets.setdefault(still.source, []).append(still)
        kept, held = [], []
        for stills in sets.values():
            count = max(len(stills) - math.ceil(HELD_BACK_SHARE * len(stills)), 1)
            kept += stills[:count]
            held += stills[count:]
        if not held:
            raise InputError(f"{self.train[0].path}: with no val/ split, two labelled pictures are needed")
        return replace(self, train=kept, val=held)

    @property
    def digest(self) -> str:
        """Of the labels that training sees. It stays the same when they are moved."""
        digest = hashlib.sha256()
        for still in self.train + self.val:
            digest.update(f"{still.gsd:.4g}".encode())
            for column in (still.xy, still.sizes, still.ignored):
                digest.update(column.round(2).tobytes())
        return digest.hexdigest()
