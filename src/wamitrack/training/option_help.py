"""`--model.help`, `--data.help` and `--trainer.help`: each option with its value and its meaning."""

import dataclasses
import inspect
import json
import pkgutil
import shutil
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import docstring_parser

INDENT = " " * 4
TRAINER = "lightning.pytorch.Trainer"


@dataclasses.dataclass(frozen=True)
class Option:
    name: str
    value: Any
    meaning: str


def section_help(config: dict[str, Any], section: str) -> str:
    """Describe one section of a whole config."""
    values = config[section]
    class_path = values.get("class_path", TRAINER)
    lines = [f"{section}: {class_path}"]
    width = shutil.get_terminal_size().columns
    for option in options(pkgutil.resolve_name(class_path), values.get("init_args", values), f"{section}."):
        value = option.value if isinstance(option.value, str) else json.dumps(option.value)
        lines.append(f"--{option.name} {value}")
        lines += textwrap.wrap(option.meaning, width, initial_indent=INDENT, subsequent_indent=INDENT)
    return "\n".join(lines)


def options(kind: type, values: dict[str, Any], prefix: str) -> Iterator[Option]:
    """Yield a class's arguments, those of its bases, and the fields of any that is a dataclass."""
    meanings: dict[str, str | None] = {}
    hints: dict[str, Any] = {}
    base: Any
    for base in reversed(kind.__mro__[:-1]):
        text = base.__doc__ if dataclasses.is_dataclass(base) else base.__init__.__doc__
        meanings |= {each.arg_name: each.description for each in docstring_parser.parse(text or "").params}
        hints |= inspect.get_annotations(base.__init__)
    for name, value in values.items():
        hint = hints.get(name)
        # Lightning's docstrings end with its own default, which a stage's config may have replaced.
        meaning = " ".join((meanings.get(name) or "").partition("Default:")[0].split())
        if get_origin(hint) is Literal:
            meaning += f" One of {', '.join(map(str, get_args(hint)))}."
        group = next(filter(dataclasses.is_dataclass, (hint, *get_args(hint))), None)
        if isinstance(group, type) and value:
            yield from options(group, value, f"{prefix}{name}.")
        else:
            yield Option(prefix + name, value, meaning)
