"""Loaders that give the same samples on any number of ranks and workers, and after a resume."""

import functools
import gc
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from typing import Any, Protocol

import cv2
import torch
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.trainer.states import TrainerStatus
from torch.utils.data import DataLoader, Dataset

from wamitrack.errors import STOP_SIGNALS, InputError
from wamitrack.model_files.weights import as_plain_data

from .handover import BatchRing, for_the_queue
from .sampling import AlreadyDistributed, EvaluationSampler, Rank, TrainingSampler

# Steps this far apart go to the same worker, for any number of workers that divides it. So what a
# worker has simulated for one step can serve it again.
WORKER_CYCLE_STEPS = 30
# The numbers of workers that divide that cycle.
DEFAULT_WORKERS = (0, 1, 2, 3, 5, 6, 10, 15)
# Optimiser steps in an epoch by default: about a minute on a CPU, and whole cycles of the workers.
EPOCH_STEPS = 8 * WORKER_CYCLE_STEPS
# Batches that the workers make ahead, at least. One that begins a simulated flight takes several steps' time.
BATCHES_AHEAD = 8


class Samples(Protocol):
    """Makes the sample with a given index, and joins samples into a batch."""

    def sample(self, index: int) -> Any: ...
    def collate(self, samples: list[Any]) -> Any: ...


@dataclass(frozen=True)
class SampleDataset(Dataset[Any]):
    """An epoch's worth of samples. In training, the indices past its length are those of later epochs."""

    samples: Samples
    count: int
    sample_spec: Any
    provenance: dict[str, Any]
    """These two are for the module, which may be given the loader without its DataModule."""

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.samples.sample(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self.samples.sample, range(self.count))

    def __getitems__(self, indices: list[int | None]) -> list[Any] | InputError:
        try:
            return [self.samples.sample(index) for index in indices if index is not None]
        except InputError as error:
            # Raised in a worker, it would reach the user wrapped in that worker's traceback.
            return error

    def collate(self, samples: list[Any] | InputError) -> Any:
        """An idle rank's batch is an empty tuple, since Lightning takes None for the loader's end."""
        if isinstance(samples, InputError):
            return samples
        return self.samples.collate(samples) if samples else ()


class LazyLoader(DataLoader[Any]):
    """Starts when the first batch is asked for: Lightning calls `iter` before it restores its counts."""

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        # To pin batches, torch takes them from the queue ahead of time, on a thread.
        for batch in (
            self._through_the_ring() if self.num_workers and not self.pin_memory else super().__iter__()
        ):
            if isinstance(batch, InputError):
                raise batch
            yield batch

    @functools.cached_property
    def _ring(self) -> BatchRing:
        """It is made late, since ranks that were given copies of one loader must not share a ring."""
        assert self.prefetch_factor is not None
        return BatchRing(self.collate_fn, self.num_workers, self.prefetch_factor)

    def _through_the_ring(self) -> Iterator[Any]:
        """Only the workers keep it as their `collate_fn`: other loaders may be built from this one's."""
        collate, self.collate_fn = self.collate_fn, self._ring
        try:
            return map(self._ring.take, super().__iter__())
        finally:
            self.collate_fn = collate


class SeededDataModule(LightningDataModule):
    """Loaders of global batches, whose samples depend only on the seed and their index in the run."""

    def __init__(
        self, batch_size: int, samples_per_epoch: int | None, num_workers: int | None, seed: int | None
    ) -> None:
        super().__init__()
        require_counts(batch_size=batch_size, samples_per_epoch=samples_per_epoch)
        self.save_hyperparameters()
        self.save_hyperparameters(as_plain_data(self.hparams))
        # Samples are small, and OpenCV's threads do not survive the fork into a worker.
        cv2.setNumThreads(0)
        self.batch_size = int(batch_size)
        self.samples_per_epoch = samples_per_epoch
        self.num_workers = num_workers
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        # In prediction, a rank may have nothing to do.
        self.allow_zero_length_dataloader_with_multiple_devices = True

    @property
    def sample_spec(self) -> Any:
        """What to make."""
        return None

    @property
    def frame_preparation(self) -> dict[str, Any]:
        """What is done to frames here, and so must be done wherever the trained model runs."""
        return {}

    def provenance(self) -> dict[str, Any]:
        """Return what a model trained on this data must know of it."""
        return self.frame_preparation

    def training_loader(self, samples: Samples) -> DataLoader[Any]:
        trainer, rank = self._running_trainer, self._rank
        if self.batch_size % rank.world_size:
            raise InputError(
                f"data.batch_size ({self.batch_size}) is global, and must divide among"
                f" {rank.world_size} ranks"
            )
        batches_per_step = trainer.accumulate_grad_batches if trainer else 1
        steps = EPOCH_STEPS
        if self.samples_per_epoch:
            steps = math.ceil(self.samples_per_epoch / (self.batch_size * batches_per_step))
        sampler = TrainingSampler(self.batch_size, steps * batches_per_step, rank, trainer)
        dataset = SampleDataset(
            samples, sampler.batches * self.batch_size, self.sample_spec, self.provenance()
        )
        return self._loader(dataset, sampler, sampler.share)

    def evaluation_loader(
        self, samples: Samples, count: int, batch_size: int, workers: int | None = None
    ) -> DataLoader[Any]:
        predicting = self.trainer is not None and self.trainer.predicting
        sampler = EvaluationSampler(count, batch_size, self._rank, idle_turns=not predicting)
        dataset = SampleDataset(samples, count, self.sample_spec, self.frame_preparation)
        return self._loader(dataset, sampler, batch_size, workers)

    @property
    def _running_trainer(self) -> Trainer | None:
        """A Trainer stays attached when it has finished, and then has no say in a new loader."""
        is_running = self.trainer is not None and self.trainer.state.status == TrainerStatus.RUNNING
        return self.trainer if is_running else None

    @property
    def _rank(self) -> Rank:
        trainer = self._running_trainer
        return Rank(trainer.global_rank, trainer.world_size) if trainer else Rank()

    def _loader(
        self,
        dataset: SampleDataset,
        sampler: TrainingSampler | EvaluationSampler,
        batch_size: int,
        workers: int | None = None,
    ) -> DataLoader[Any]:
        trainer, rank = self._running_trainer, self._rank
        workers = self.num_workers if workers is None else workers
        workers = _spare_cores(trainer.num_devices if trainer else 1) if workers is None else max(workers, 0)
        return LazyLoader(
            dataset,
            batch_size=batch_size,
            sampler=AlreadyDistributed(sampler, rank) if rank.world_size > 1 else sampler,
            collate_fn=dataset.collate,
            num_workers=workers,
            persistent_workers=workers > 0,
            prefetch_factor=max(BATCHES_AHEAD // workers, 2) if workers else None,
            worker_init_fn=functools.partial(_start_worker, ignore_signals=trainer is not None),
            pin_memory=trainer is not None and trainer.strategy.root_device.type == "cuda",
        )


def require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"data.{name} must be 1 or more, not {count}")


def _spare_cores(ranks_here: int) -> int:
    # srun may already have bound each rank to cores of its own.
    share = cv2.getNumberOfCPUs() // ranks_here
    cores = int(os.environ.get("SLURM_CPUS_PER_TASK", share)) if SLURMEnvironment.detect() else share
    return max(count for count in DEFAULT_WORKERS if count < max(cores, 1))


def _start_worker(_: int, ignore_signals: bool) -> None:
    cv2.setNumThreads(0)
    ForkingPickler.register(torch.Tensor, for_the_queue)
    # The rank's garbage may hold decoders, whose threads a forked worker would wait on for ever.
    gc.freeze()
    threading.Thread(target=_end_with_the_rank, daemon=True).start()
    # Ctrl-C and SLURM signal every process, and the rank needs its workers until it has saved. A Trainer
    # then shuts them down; without one, Python ends them by a signal as it exits.
    if ignore_signals:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)


def _end_with_the_rank() -> None:
    """A worker whose rank was killed would wait for ever to write its last batches to the full pipe."""
    if rank := multiprocessing.parent_process():
        rank.join()
        os._exit(1)
