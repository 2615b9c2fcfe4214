"""Fail if an import goes against the direction cli -> training -> root folders -> library."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT_FOLDERS = ("callbacks", "configs", "datamodules", "lightning_modules")
LIBRARY, ROOT_FOLDER, TRAINING, CLI = range(4)
LAYERS = dict.fromkeys(ROOT_FOLDERS, ROOT_FOLDER) | {"training": TRAINING, "cli": CLI, "__main__": CLI}
TRAINING_ONLY = ("lightning", "pytorch_lightning", "torchmetrics", "albumentations", "wandb")


def imported_names(path: Path, package: list[str]) -> Iterator[tuple[int, list[str], bool]]:
    """Yield each import's line, its absolute dotted name, and whether it was written as relative."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.split("."), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ((node.lineno, [*base, alias.name], bool(node.level)) for alias in node.names)


def violations(root: Path) -> Iterator[str]:
    for home, folder in [(root / "src/wamitrack",) * 2, *((root, root / name) for name in ROOT_FOLDERS)]:
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(home).with_suffix("").parts
            layer = LAYERS.get(parts[0], LIBRARY)
            for line, name, relative in imported_names(path, ["wamitrack", *parts[:-1]]):
                part = name[1] if name[0] == "wamitrack" and len(name) > 1 else ""
                theirs, own = LAYERS.get(part, LIBRARY), relative and part == parts[0]
                if (
                    theirs > layer
                    or (theirs == layer == ROOT_FOLDER and not own)
                    or name[0] in ROOT_FOLDERS
                    or (layer == LIBRARY and name[0] in TRAINING_ONLY)
                ):
                    yield f"{path.relative_to(root)}:{line}: must not import {'.'.join(name)}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])) or 0)
