"""Importing the training libraries, which takes seconds and so waits until a command needs them."""

import functools
import gc
import importlib


@functools.cache
def import_lightning() -> None:
    """Keep the garbage collector off what they define, as it loads and from then on.

    None of it is garbage, and walking through it costs seconds at the start and again at the exit.
    """
    gc.disable()
    try:
        for name in ("wamitrack.datamodules", "wamitrack.lightning_modules", "lightning.pytorch.cli"):
            importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
