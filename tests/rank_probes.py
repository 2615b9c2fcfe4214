"""A callback that makes one rank of a real job fail while the others are busy."""

import os
import time
from pathlib import Path

from lightning.pytorch import Callback

from wamitrack import InputError


class Fail(Callback):
    """FAIL=1,input makes rank 1 raise in step 3, as a damaged frame does; `bug` raises anything else."""

    def on_before_backward(self, trainer, pl_module, loss):
        if trainer.global_step < 2:
            return
        rank, kind = os.environ["FAIL"].split(",")
        busy = Path(trainer.default_root_dir, "busy")
        if trainer.global_rank != int(rank):
            busy.touch()
            time.sleep(3600)
        while not busy.exists():
            time.sleep(0.05)
        Path(trainer.default_root_dir, "raised").touch()
        raise InputError("0007.png: is damaged") if kind == "input" else ZeroDivisionError("a bug")
