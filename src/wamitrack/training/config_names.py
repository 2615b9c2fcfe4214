"""From `--config` names to files, and from files to one list of callbacks."""

from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from wamitrack.errors import InputError
from wamitrack.model_files.folder import STAGES

CONFIGS = Path(str(resources.files("wamitrack.configs")))
PRESETS = CONFIGS / "presets"
# What `--init` layers over a stage's defaults, which are for training from scratch.
FINE_TUNING_PRESET = PRESETS / "finetune"
# The preset that leaves it out, so that `--init` brings only weights.
WARM_START = "warm-start"
STAGE_NAMES = [stage for stages in STAGES.values() for stage in stages]


def stage_of(names: Iterable[str]) -> str | None:
    """Return the stage that the configs name: by its name, or by a file's `stage` key."""
    found = {
        name if name in STAGE_NAMES else read_config(Path(name)).get("stage")
        for name in names
        if name in STAGE_NAMES or Path(name).is_file()
    }
    stages = sorted(str(stage) for stage in found if stage)
    if len(stages) > 1:
        raise InputError(f"one stage is trained at a time, but the configs name {' and '.join(stages)}")
    if stages and stages[0] not in STAGE_NAMES:
        raise InputError(f"{stages[0]}: not a stage; they are {', '.join(STAGE_NAMES)}")
    return stages[0] if stages else None


def stage_paths(stage: str) -> list[Path]:
    return [CONFIGS / "stages/all.yaml", CONFIGS / f"stages/{stage}.yaml"]


def layer_paths(stage: str, names: Iterable[str]) -> list[Path]:
    return [path for name in names if name not in STAGE_NAMES for path in _expand(name, stage)]


def preset_paths(preset: Path, stage: str) -> list[Path]:
    return [file for file in (preset / "all.yaml", preset / f"{stage}.yaml") if file.is_file()]


def _expand(name: str, stage: str) -> list[Path]:
    packaged = {
        entry.stem: entry
        for group in ("presets", "hardware", "logging")
        for entry in (CONFIGS / group).iterdir()
    }
    path = packaged.get(name, Path(name))
    if path.is_file():
        return [path]
    if any(preset_paths(path, each) for each in STAGE_NAMES):
        return preset_paths(path, stage)
    raise InputError(
        f"--config {name}: no such file, and not one of {', '.join([*STAGE_NAMES, *sorted(packaged)])}"
    )


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: a config must map keys to values, such as `trainer: {{max_steps: 100}}`")
    return config


def layered_callbacks(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """Join the files' callbacks. One that is named again keeps its place and takes the new arguments."""
    arguments: dict[str, dict[str, Any]] = {}
    for path in paths:
        trainer = read_config(path).get("trainer") or {}
        for key in ("callbacks", "callbacks+"):
            listed = trainer.get(key) or []
            for callback in listed if isinstance(listed, list) else [listed]:
                callback = {"class_path": callback} if isinstance(callback, str) else callback
                if not isinstance(callback, dict) or "class_path" not in callback:
                    raise InputError(f"{path}: each of trainer.callbacks needs a class_path")
                arguments.setdefault(callback["class_path"], {}).update(callback.get("init_args") or {})
    return [{"class_path": name, "init_args": values} for name, values in arguments.items()]
