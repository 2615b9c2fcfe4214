"""MkDocs hooks: the pages at the repository's root, and the references of commands and configs."""

import contextlib
import io
import os
from pathlib import Path
from unittest.mock import patch

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from wamitrack.cli import COMMANDS, main
from wamitrack.training.config_names import CONFIGS

ROOT = Path(__file__).parents[1]
ROOT_FILES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE")
# What fits a code block of the theme.
HELP_COLUMNS = "80"


def on_files(files: Files, config: MkDocsConfig) -> None:
    """In the site, the root's files lie beside the pages of docs/."""
    for name in ROOT_FILES:
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: object) -> str:
    for name in ROOT_FILES:
        markdown = markdown.replace(f"../{name}", name)
    for marker, write in {"<!-- commands -->": commands, "<!-- configs -->": configs}.items():
        if marker in markdown:
            markdown = markdown.replace(marker, write())
    return markdown


def commands() -> str:
    return "\n".join(f"## {name}\n\n```text\n{help_of(name)}```\n" for name in COMMANDS)


def help_of(command: str) -> str:
    with (
        patch.dict(os.environ, COLUMNS=HELP_COLUMNS),
        contextlib.redirect_stdout(io.StringIO()) as text,
        contextlib.suppress(SystemExit),
    ):
        main([command, "--help"])
    return text.getvalue()


def configs() -> str:
    sections = []
    for folder in sorted({path.parent for path in CONFIGS.rglob("*.yaml")}):
        sections.append(f"## {folder.relative_to(CONFIGS).as_posix()}\n")
        for path in sorted(folder.glob("*.yaml")):
            sections.append(f'```yaml title="{path.name}"\n{path.read_text("utf-8")}```\n')
    return "\n".join(sections)
