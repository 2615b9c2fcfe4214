import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from footage import rows_of
from processes import WARM_START, run

ROOT = Path(__file__).parents[1]
FOLDERS = {"src/wamitrack": "wamitrack"} | {
    name: f"wamitrack/{name}" for name in ("callbacks", "configs", "datamodules", "lightning_modules")
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    return next((source / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A folder that, first on the path, stands in for the checkout."""
    site = tmp_path_factory.mktemp("site")
    zipfile.ZipFile(wheel).extractall(site)
    code = (
        "from importlib.util import find_spec\n"
        "print(find_spec('wamitrack.callbacks').origin, find_spec('wamitrack.cli').origin)"
    )
    assert run([sys.executable, "-c", code], site, PYTHONPATH=site).count(str(site)) == 2
    return site


def test_the_wheel_holds_every_file_in_one_package_and_stays_small(wheel):
    expected = {
        f"{inside}/{path.relative_to(ROOT / name).as_posix()}"
        for name, inside in FOLDERS.items()
        for path in (ROOT / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected
    assert sum(path.stat().st_size for path in (ROOT / "src/wamitrack/weights").glob("*/*")) < 20e6


def test_an_installed_pipeline_trains_a_model_that_runs(installed, flight, tmp_path):
    def wamitrack(*words):
        path = f"{installed}{os.pathsep}{WARM_START}"
        return run([sys.executable, "-m", "wamitrack", *words], tmp_path, PYTHONPATH=path)

    said = wamitrack("pipeline", "tracker", "--config=smoke", "--config=wandb", "--run=run")
    follow = "follow", flight, "--box=100,100,12,12"
    wamitrack(*follow, "--out=trained.csv", "--model=run")
    wamitrack(*follow, "--out=shipped.csv")
    assert rows_of(tmp_path / "shipped.csv") not in ([], rows_of(tmp_path / "trained.csv"))
    model = tmp_path / "run/model"
    assert json.loads((model / "model.json").read_text())["trained_on"] == ["simulator"]
    assert {path.suffix for path in model.iterdir()} == {".json", ".onnx", ".safetensors"}
    assert not any(str(installed).encode() in path.read_bytes() for path in model.iterdir())
    groups = [yaml.safe_load(path.read_text())["group"] for path in tmp_path.glob("run/*/wandb.yaml")]
    assert groups == ["run", "run"]
    assert "wandb artifact put --type model" in said


def test_the_import_check_catches_each_wrong_direction(tmp_path):
    for name in FOLDERS:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "weights"))
    faults = [
        ("src/wamitrack/io/atomic.py", "import lightning", "wamitrack.io.atomic -> lightning"),
        ("src/wamitrack/data/vehicles.py", "import wamitrack.preprocessing", "-> wamitrack.preprocessing"),
        ("src/wamitrack/training/job.py", "def lazy():\n    import wamitrack.cli", "job -> wamitrack.cli"),
        ("src/wamitrack/geometry/pixels.py", "import wamitrack.geometry.boxes", ""),
        (
            "src/wamitrack/geometry/boxes.py",
            "from . import pixels",
            "cycles are allowed in wamitrack.geometry",
        ),
        ("callbacks/checkpoints.py", "from .. import datamodules", "checkpoints -> wamitrack.datamodules"),
        ("callbacks/progress.py", "from callbacks import checkpoints", "progress -> callbacks"),
    ]
    for path, line, _ in faults:
        with (tmp_path / path).open("a") as file:
            print(line, file=file)
    result = subprocess.run(
        [sys.executable, ROOT / ".ci/lint_imports.py", tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert [named for _, _, named in faults if named not in " ".join(result.stdout.split())] == []
