"""Run import-linter on the package as it is installed, with the four root folders inside it."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def lint(root: Path) -> int:
    folders = tomllib.loads(PYPROJECT.read_text())["tool"]["setuptools"]["package-dir"]
    with tempfile.TemporaryDirectory() as site:
        for package, folder in folders.items():
            ignored = shutil.ignore_patterns("weights", "__pycache__")
            shutil.copytree(root / folder, Path(site, *package.split(".")), ignore=ignored)
        command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", f"--config={PYPROJECT}"]
        return subprocess.run(command, cwd=site, env=os.environ | {"PYTHONPATH": site}).returncode


if __name__ == "__main__":
    sys.exit(lint(Path(sys.argv[1]) if sys.argv[1:] else PYPROJECT.parent))
