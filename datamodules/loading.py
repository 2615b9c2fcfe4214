"""Loaders that give the same samples on any number of ranks and workers, and after a resume."""

import gc
import itertools
import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset

from wamitrack.errors import STOP_SIGNALS, InputError

# Steps this far apart go to the same worker, for any number of workers that divides it. So what a
# worker has simulated for one step can serve it again.
WORKER_CYCLE_STEPS = 30
DEFAULT_WORKERS = (0, 1, 2, 3, 5, 6, 10, 15)


class Samples(Protocol):
    """Makes the sample with a given index, and joins samples into a batch."""

    def sample(self, index: int) -> Any: ...
    def collate(self, samples: list[Any]) -> Any: ...


@dataclass(frozen=True)
class StepShares:
    """One rank's share of each step's global batch, from `first_step` on and without end."""

    batch_size: int
    first_step: int
    rank: int
    ranks: int

    def __iter__(self) -> Iterator[range]:
        share = self.batch_size // self.ranks
        for start in itertools.count(self.first_step * self.batch_size + self.rank * share, self.batch_size):
            yield range(start, start + share)


def evaluation_shares(count: int, batch_size: int, rank: int, ranks: int) -> list[range]:
    """Deal whole batches to the ranks in turn. A rank that runs out idles on an empty one."""
    starts = range(rank * batch_size, rank * batch_size + count, ranks * batch_size)
    return [range(start, min(start + batch_size, count)) for start in starts]


class _Batches(Dataset[Any]):
    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __getitem__(self, indices: range) -> Any:
        try:
            return (
                self.samples.collate([self.samples.sample(index) for index in indices])
                if indices
                else _Idle()
            )
        except InputError as error:
            # Raised in a worker, it would reach the user wrapped in that worker's traceback.
            return error


class _Idle:
    """Stands for an empty batch, since Lightning takes None for the loader's end."""


class StepDataModule(LightningDataModule):
    """Loaders of global batches, counted in steps."""

    def __init__(self, batch_size: int, num_workers: int | None, seed: int | None) -> None:
        super().__init__()
        if batch_size < 1:
            raise InputError(f"data.batch_size must be 1 or more, not {batch_size}")
        # Samples are small, and OpenCV's threads do not survive the fork into a worker.
        cv2.setNumThreads(0)
        self.batch_size, self.num_workers = batch_size, num_workers
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed

    @property
    def attached(self) -> Trainer:
        assert self.trainer is not None, "the DataModule asks its Trainer's module what samples to make"
        return self.trainer

    @property
    def sample_spec(self) -> Any:
        return self.attached.lightning_module.sample_spec

    def training_loader(self, samples: Samples) -> DataLoader[Any]:
        trainer = self.attached
        if self.batch_size % trainer.world_size:
            raise InputError(
                f"data.batch_size ({self.batch_size}) is global, and must divide among"
                f" {trainer.world_size} ranks"
            )
        first_step = trainer.global_step * trainer.accumulate_grad_batches
        return self._loader(
            samples, StepShares(self.batch_size, first_step, trainer.global_rank, trainer.world_size)
        )

    def evaluation_loader(
        self, samples: Samples, count: int, batch_size: int, workers: int | None = None
    ) -> DataLoader[Any]:
        trainer = self.attached
        return self._loader(
            samples, evaluation_shares(count, batch_size, trainer.global_rank, trainer.world_size), workers
        )

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if isinstance(batch, InputError):
            raise batch
        return None if isinstance(batch, _Idle) else batch

    def _loader(self, samples: Samples, shares: Any, workers: int | None = None) -> DataLoader[Any]:
        workers = self.num_workers if workers is None else workers
        if workers is None:
            # srun may already have bound each rank to cores of its own.
            share = cv2.getNumberOfCPUs() // self.attached.num_devices
            cores = int(os.environ.get("SLURM_CPUS_PER_TASK", share)) if SLURMEnvironment.detect() else share
            workers = max(count for count in DEFAULT_WORKERS if count < max(cores, 1))
        workers = max(workers, 0)
        return DataLoader(
            _Batches(samples),
            sampler=shares,
            batch_size=None,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
            pin_memory=self.attached.strategy.root_device.type == "cuda",
        )


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    # The rank's garbage may hold decoders, whose threads a forked worker would wait on for ever.
    gc.freeze()
    # Ctrl-C and SLURM signal every process, and the rank needs its workers until it has saved.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
