"""A model folder: safetensors, the ONNX made from them, and a JSON description."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_folder

# In version 2 a keypoint network may give sizes too, and have a second graph that takes detail.
FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"
INT8_SUFFIX = ".int8.onnx"
DETAILED_GRAPH = "keypoints.detail"
SHIPPED = "shipped"
STAGES = {"detector": ("roi", "vqvae", "keypoints"), "tracker": ("cvae", "tracker")}


def kind_of(stage: str) -> str:
    return next(kind for kind, stages in STAGES.items() if stage in stages)


def check_version(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path}: was not written by wamitrack (it has no format version)")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, and this wamitrack reads up to {FORMAT_VERSION};"
            " upgrade wamitrack"
        )


def check_replaceable(folder: Path, kind: str) -> None:
    """Refuse to write a model over anything but an earlier model of the same kind."""
    ours = {
        DESCRIPTION_FILE,
        "encoder.onnx",
        *(DETAILED_GRAPH + suffix for suffix in (".onnx", INT8_SUFFIX)),
        *(stage + suffix for stage in STAGES[kind] for suffix in (".onnx", INT8_SUFFIX, ".safetensors")),
    }
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or names - ours or names == {DESCRIPTION_FILE}:
        raise InputError(f"{folder}: holds something other than a {kind} model, so it is left alone")


def write_description(folder: Path, stages: dict[str, dict[str, Any]]) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "kind": kind_of(next(iter(stages))),
        "trained_on": sorted({name for settings in stages.values() for name in settings["trained_on"]}),
        "stages": stages,
    }
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    stages: dict[str, dict[str, Any]]
    """Each stage's settings: its architecture, its threshold, and what it was trained on."""

    @staticmethod
    def find(source: str | Path, kind: str) -> Path | None:
        """Return the model folder that `shipped`, a pipeline's run or the folder itself stands for."""
        path = Path(__file__).parents[1] / "weights" / kind if source == SHIPPED else Path(source)
        return next(
            (folder for folder in (path, path / "model") if (folder / DESCRIPTION_FILE).is_file()), None
        )

    @staticmethod
    def open(source: str | Path, kind: str) -> "ModelFolder":
        folder = ModelFolder.find(source, kind)
        if folder is None:
            cause = (
                f"holds no finished model; `wamitrack pipeline {kind}` writes one, and so does `wamitrack"
                " export`"
            )
            raise InputError(f"{source}: {cause if Path(source).exists() else 'no such run or model folder'}")
        path = folder / DESCRIPTION_FILE
        try:
            description = json.loads(path.read_bytes())
            check_version(description.get("format_version"), path)
            if description["kind"] != kind:
                raise InputError(f"{folder}: holds a {description['kind']}, but a {kind} is needed")
            return ModelFolder(folder, description["stages"])
        except (ValueError, KeyError, AttributeError) as error:
            raise InputError(f"{path}: is damaged ({error})") from error

    def digest(self) -> str:
        """Tells two models apart, wherever they are kept."""
        files = sorted([self.path / DESCRIPTION_FILE, *self.path.glob("*.safetensors")])
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def copy_to(self, out: Path, threshold: float | None = None) -> None:
        """Copy a detector, perhaps with another least score of a detection."""
        description = json.loads((self.path / DESCRIPTION_FILE).read_bytes())
        keypoints = description["stages"]["keypoints"]
        keypoints["threshold"] = threshold or keypoints["threshold"]
        with atomic_folder(out) as folder:
            for file in (*self.path.glob("*.safetensors"), *self.path.glob("*.onnx")):
                shutil.copyfile(file, folder / file.name)
            (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")

    def combined(self, other: "ModelFolder", out: Path) -> "ModelFolder":
        """Write a detector of these stages, but with those that `other` holds in place of their namesakes."""
        stages = self.stages | other.stages
        with atomic_folder(out) as folder:
            for stage in stages:
                for file in (other if stage in other.stages else self).path.glob(f"{stage}.*"):
                    shutil.copyfile(file, folder / file.name)
            write_description(folder, stages)
        return ModelFolder(out, stages)

    def damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path / DESCRIPTION_FILE}: is damaged or incomplete ({error})")

    def file(self, stage: str, suffix: str) -> Path:
        path = self.path / f"{stage}{suffix}"
        if not path.is_file():
            raise InputError(f"{path}: is missing from the model folder")
        return path
