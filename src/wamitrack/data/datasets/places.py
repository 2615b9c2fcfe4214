"""A place in a data folder that may hold a sequence, and the listings that tell what it is."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Listings:
    """Each folder is listed once, and names are looked up in any letter case."""

    _entries: dict[Path, dict[str, Path]] = field(default_factory=dict)

    def entries(self, folder: Path) -> dict[str, Path]:
        if folder not in self._entries:
            names = sorted(os.listdir(folder)) if folder.is_dir() and os.access(folder, os.R_OK) else []
            self._entries[folder] = {
                name.casefold(): folder / name for name in names if not name.startswith((".", "__MACOSX"))
            }
        return self._entries[folder]

    def find(self, folder: Path, *names: str) -> Path | None:
        for name in names:
            if (entry := self.entries(folder).get(name.casefold())) is None:
                return None
            folder = entry
        return folder

    def forget(self, folder: Path) -> None:
        """Let go of a list of frames: a data set has millions."""
        self._entries.pop(folder, None)


@dataclass(frozen=True)
class Place:
    footage: Path
    """A sequence folder, a folder of frames, or one of several videos in a folder. Absolute."""
    listings: Listings
    is_wpafb: bool = False
    """It holds some of WPAFB's frames, which make one flight wherever they were unpacked."""

    @property
    def is_file(self) -> bool:
        return self.footage.is_file()

    @property
    def name(self) -> str:
        return self.footage.stem if self.is_file else self.footage.name

    def at(self, footage: Path) -> "Place":
        return Place(footage, self.listings)

    def find(self, *names: str) -> Path | None:
        return self.listings.find(self.footage, *names)

    def toolkit_folders(self, name_part: str) -> list[Path]:
        """Return the two folders above, and the toolkits in them, where a data set may keep its labels."""
        above = self.footage.parents[:2]
        entries = (entry for folder in above for entry in self.listings.entries(folder).items())
        return [*above, *(path for name, path in entries if name_part in name)]

    def beside_or_above(self, suffix: str) -> list[Path]:
        """As `with_suffix`; or else, for frames under `images/`, the files beside that folder."""
        above = (folder.parent for folder in self.footage.parents[:2] if folder.name.casefold() == "images")
        places = [self, *([] if self.is_file else map(self.at, above))]
        return next((paths for place in places if (paths := place.with_suffix(suffix))), [])

    def with_suffix(self, suffix: str) -> list[Path]:
        """Return the files inside a folder, or the one named like a video."""
        if self.is_file:
            beside = self.listings.find(self.footage.parent, self.name + suffix)
            return [beside] if beside else []
        return [path for name, path in self.listings.entries(self.footage).items() if name.endswith(suffix)]
