"""Small modules and DataModules; and, as a script, all of them under a stock Trainer on two ranks."""

import json
import sys
from pathlib import Path

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from wamitrack.datamodules import RtDataModule, WamiDataModule
from wamitrack.lightning_modules import KeypointTransformer, RoiRegressor, SiameseCvaeTracker, VqVae
from wamitrack.networks.architecture import RoiArchitecture

QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}
CROPS = {"width": 0.25, "embedding": 8, "template": 49, "search": 81}


def module_for(stage):
    return {
        "roi": lambda: RoiRegressor(RoiArchitecture(width=8, tile=32)),
        "vqvae": lambda: VqVae({"widths": (8, 8), "latent": 8, "codes": 8, "groups": 2, "tile": 32}),
        "keypoints": lambda: KeypointTransformer("shipped", {"width": 8, "head_widths": (8, 8)}),
        "cvae": lambda: SiameseCvaeTracker("cvae", encoding=CROPS),
        "tracker": lambda: SiameseCvaeTracker(from_scratch=True, encoding=CROPS, architecture={"width": 8}),
    }[stage]()


def data_for(stage, root=None, **options):
    options = {
        "batch_size": 2,
        "samples_per_epoch": 4,
        "val_samples": 3,
        "num_workers": 0,
        "seed": 0,
    } | options
    if stage not in ("cvae", "tracker"):
        return WamiDataModule(root=root, **options)
    return RtDataModule(root=root if root and any(root.rglob("groundtruth.txt")) else None, **options)


class Samples(Callback):
    def on_train_start(self, trainer, pl_module):
        self.sums = []

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.sums += [float(each.double().sum()) for each in batch[0]]


if __name__ == "__main__":
    root, out = map(Path, sys.argv[1:])
    for stage in ("roi", "vqvae", "keypoints", "cvae", "tracker"):
        module, data = module_for(stage), data_for(stage, root)
        best, samples = ModelCheckpoint(out / stage, monitor="val/loss"), Samples()
        trainer = Trainer(**QUIET, max_epochs=2, devices=2, callbacks=[best, samples])
        trainer.fit(module, datamodule=data)
        module = type(module).load_from_checkpoint(best.best_model_path)
        notes = {
            "best": best.best_model_path,
            "samples": samples.sums,
            "figures": trainer.validate(module, datamodule=data, verbose=False)[0],
            "predicted": len(trainer.predict(module, datamodule=data) or []),
        }
        (out / f"{stage}-{trainer.global_rank}.json").write_text(json.dumps(notes))
