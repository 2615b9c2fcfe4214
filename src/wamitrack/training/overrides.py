"""`--config '{"model.lr": 0.001}'`: single values as JSON, which is how a sweep passes them."""

import argparse
import json
import re
from typing import Any

from wamitrack.errors import InputError

# The whole config is logged to W&B under this key. A requeued trial is given it back, among the
# swept values, and it says nothing that the trial's command does not.
LOGGED_CONFIG_KEY = "wamitrack"
NESTED_NULL = re.compile(r"--model\.(?:init_args\.)?(?!init_args)(?P<group>\w+)\.(?P<key>\w+)=null")


def split_overrides(configs: list[str]) -> tuple[list[str], list[str]]:
    """Return the configs that are names or files, and the JSON ones as flags."""
    names, flags = [], []
    for config in configs:
        if not config.lstrip().startswith("{"):
            names.append(config)
            continue
        try:
            values = json.loads(config)
        except ValueError as error:
            raise InputError(f"--config {config[:60]}: not valid JSON ({error})") from error
        flags += as_flags(
            {
                key: value
                for key, value in values.items()
                if key.split(".")[0] not in (LOGGED_CONFIG_KEY, "_wandb")
            }
        )
    return names, flags


def take_flag(flags: list[str], name: str) -> tuple[list[str], list[str]]:
    """Return the values that one option is given, and the other flags."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(name, action="append", default=[], dest="values")
    try:
        taken, others = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error
    return taken.values, others


def with_nested_nulls(flags: list[str]) -> list[str]:
    """jsonargparse reads `--model.architecture.window null` as the text None, but takes it as JSON."""
    mended: list[str] = []
    for flag in flags:
        is_value = flag == "null" and bool(mended)
        nested = NESTED_NULL.fullmatch(f"{mended[-1]}=null" if is_value else flag)
        if nested is None:
            mended.append(flag)
            continue
        if is_value:
            mended.pop()
        mended.append(f"--model.{nested['group']}={json.dumps({nested['key']: None})}")
    return mended


def as_flags(values: dict[str, Any], prefix: str = "--") -> list[str]:
    flags = []
    for key, value in values.items():
        if isinstance(value, dict):
            flags += as_flags(value, f"{prefix}{key}.")
        else:
            flags.append(f"{prefix}{key}={value if isinstance(value, str) else json.dumps(value)}")
    return flags
