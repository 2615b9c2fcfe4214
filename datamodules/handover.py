"""How a batch gets from a loader's worker to its rank, without the rank waiting for the worker to run.

A queue's pipe holds 64 kB, so a batch takes many turns of both processes. And to take a tensor that torch has
shared, the rank opens a socket and waits until the worker answers. Both are slow while the cores are busy.
"""

import io
import multiprocessing
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_tensor

# Holds a batch of any stage's default size. A larger one takes a CPU so long that the queue is quick enough.
SLOT_BYTES = 3 * 2**20
# A tensor up to this size goes through the queue's pipe sooner than torch can share it.
MOST_PIPED_BYTES = 2**20


@dataclass(frozen=True)
class Receipt:
    """Where in the ring a pickled batch lies."""

    place: slice


class BatchRing:
    """A workers' `collate_fn` that leaves each batch in shared memory, in the next of the worker's slots."""

    def __init__(self, collate: Callable[[Any], Any], workers: int, prefetch_factor: int) -> None:
        self._collate = collate
        # The loader asks a worker for one more batch just before it gives out that worker's oldest.
        self._slots = prefetch_factor + 1
        self._memory = multiprocessing.RawArray("B", workers * self._slots * SLOT_BYTES)
        self._slot = 0

    def __call__(self, samples: Any) -> Any:
        batch, worker = self._collate(samples), torch.utils.data.get_worker_info()
        assert worker is not None
        pickler = pickle.Pickler(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {torch.Tensor: _by_value}
        pickler.dump(batch)
        if pickled.tell() > SLOT_BYTES:
            return batch
        self._slot = (self._slot + 1) % self._slots
        start = (worker.id * self._slots + self._slot) * SLOT_BYTES
        place = slice(start, start + pickled.tell())
        memoryview(self._memory).cast("B")[place] = pickled.getbuffer()
        return Receipt(place)

    def take(self, sent: Any) -> Any:
        """Return a copy of the batch, in the rank."""
        return pickle.loads(memoryview(self._memory)[sent.place]) if isinstance(sent, Receipt) else sent


def for_the_queue(tensor: torch.Tensor) -> Any:
    """Reduce a tensor of a batch that is in no ring."""
    return reduce_tensor(tensor) if tensor.nbytes > MOST_PIPED_BYTES else _by_value(tensor)


def _by_value(tensor: torch.Tensor) -> Any:
    return torch.from_numpy, (tensor.numpy(),)
