"""Importing a network of the user's own, and nothing that only a stranger's weights name."""

import os
import pkgutil
import sys
from typing import Any

from torch import nn

from wamitrack.errors import InputError

# In the environment, so that it reaches every command, a pipeline's stages and each rank alike.
TRUST_VARIABLE = "WAMITRACK_TRUST"


def trust(import_path: str) -> None:
    """Let this process and its children import a class that the user has named."""
    os.environ[TRUST_VARIABLE] = ",".join(sorted({import_path, *_trusted()}))


def build_plugin(import_path: str, arguments: dict[str, Any]) -> nn.Module:
    if import_path not in _trusted():
        raise InputError(
            f"these weights need the encoder {import_path!r}, and importing it would run its code."
            f"\nIf you trust it, name it in the environment variable {TRUST_VARIABLE}."
        )
    before = sys.path
    sys.path = [*before, os.getcwd()]  # last, so that it hides no installed package
    try:
        kind = pkgutil.resolve_name(import_path)
    except Exception as error:  # the user's code may raise anything
        raise plugin_error(import_path, "cannot be imported from here or from PYTHONPATH", error) from error
    finally:
        sys.path = before
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"encoder {import_path}: is not a subclass of torch.nn.Module")
    try:
        return kind(**arguments)
    except Exception as error:
        raise plugin_error(import_path, f"cannot be built from {arguments}", error) from error


def plugin_error(import_path: str, what: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"encoder {import_path}: {what} ({type(error).__name__}: {cause})")


def _trusted() -> list[str]:
    return os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()
