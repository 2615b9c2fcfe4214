"""Callbacks that tests put into real training processes."""

import json
import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import Callback


class Interrupt(Callback):
    """INTERRUPT=SIGTERM,5,1 signals rank 1 during step 5, or 0 for start-up. `group` is every process."""

    def setup(self, trainer, pl_module, stage):
        self.signal_at(0, trainer)

    def on_before_backward(self, trainer, pl_module, loss):
        self.signal_at(trainer.global_step + 1, trainer)

    def signal_at(self, now, trainer):
        name, step, rank = os.environ.get("INTERRUPT", ",-1,").split(",")
        if now == int(step):
            if rank == "group":
                os.killpg(0, getattr(signal, name))
            elif int(rank) == trainer.global_rank:
                os.kill(os.getpid(), getattr(signal, name))


class Record(Callback):
    """Each rank notes its settings, and after each step its samples and its codebook."""

    def on_train_start(self, trainer, pl_module):
        self.steps = []

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        codebook = getattr(pl_module.network, "codebook", None)
        codes = codebook.codes.detach().numpy().tobytes().hex() if codebook else None
        self.steps.append({"samples": batch[0].flatten(1).double().sum(dim=1).tolist(), "codes": codes})
        notes = {"lr": pl_module.lr, "augment": trainer.datamodule.augment, "steps": self.steps}
        Path(trainer.default_root_dir, f"rank{trainer.global_rank}.json").write_text(json.dumps(notes))


class FixedNorms(Callback):
    """Takes batch statistics out of training, since CPU ranks cannot share them."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        for layer in pl_module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.eval()
