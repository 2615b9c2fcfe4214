"""Finding the sequence folders of a data folder."""

from pathlib import Path

from wamitrack.errors import InputError
from wamitrack.sequences.frame_files import natural_order
from wamitrack.sequences.opening import holds_footage

SPLITS = ("train", "val", "test", "unlabelled")


def find_splits(root: Path) -> dict[str, list[Path]]:
    """Return each split's sequence folders. A lone sequence, or a folder of them, is all `train`."""
    if not root.is_dir():
        raise InputError(f"{root}: no such data folder")
    named = {entry.name.casefold(): entry for entry in root.iterdir() if entry.is_dir()}
    splits = {split: _sequences_in(named[split]) if split in named else [] for split in SPLITS}
    if not any(splits.values()):
        splits["train"] = _sequences_in(root)
    if not any(splits.values()):
        raise InputError(
            f"{root}: holds no sequence folders (frames/ or a video) under train/, val/ or test/"
        )
    return splits


def find_file(folder: Path, name: str) -> Path | None:
    return next((entry for entry in folder.iterdir() if entry.name.casefold() == name), None)


def _sequences_in(folder: Path) -> list[Path]:
    if any(entry.name.casefold() == "frames" for entry in folder.iterdir()):
        return [folder]
    inside = natural_order(
        entry for entry in folder.iterdir() if not entry.name.startswith(".") and holds_footage(entry)
    )
    return inside or ([folder] if holds_footage(folder) else [])
