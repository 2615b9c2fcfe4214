import itertools
import time

import pytest
import torch
from torch.utils.data import DataLoader

from wamitrack.datamodules import WamiDataModule, handover
from wamitrack.datamodules.loading import BATCHES_AHEAD, SeededDataModule
from wamitrack.lightning_modules import RoiRegressor


class Numbered:
    """Batches that are filled with their number."""

    def __init__(self, length=1000):
        self.length = length

    def sample(self, index):
        return torch.full((self.length,), index)

    def collate(self, samples):
        return torch.cat(samples)


def loader_of(samples, count, workers):
    return SeededDataModule(1, None, workers, 0).evaluation_loader(samples, count, 1)


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_that_run_ahead_overwrite_no_batch(workers, monkeypatch):
    take = handover.BatchRing.take
    monkeypatch.setattr(handover.BatchRing, "take", lambda ring, sent: time.sleep(0.005) or take(ring, sent))
    count = 3 * BATCHES_AHEAD
    loader = loader_of(Numbered(), count, workers)
    list(itertools.islice(loader, 3))  # an epoch that is cut short leaves batches behind
    assert [batch.unique().tolist() for batch in list(loader)] == [[n] for n in range(count)]
    del loader  # left to the garbage collector, torch waits five seconds for each worker


def test_a_batch_too_large_for_the_ring_arrives_whole():
    samples = Numbered(handover.SLOT_BYTES // 8)
    assert torch.equal(
        torch.cat(list(loader_of(samples, 2, 1))), samples.collate([*map(samples.sample, (0, 1))])
    )


def test_a_batch_of_clips_goes_by_the_ring_and_is_the_same_as_without_workers(monkeypatch):
    sent, take = [], handover.BatchRing.take
    monkeypatch.setattr(handover.BatchRing, "take", lambda ring, each: sent.append(each) or take(ring, each))
    batches = []
    for workers in (0, 1):
        data = WamiDataModule(num_workers=workers, batch_size=2, samples_per_epoch=2)
        data.sample_spec = RoiRegressor().sample_spec
        batches += data.train_dataloader()
    assert [type(each) for each in sent] == [handover.Receipt]
    torch.testing.assert_close(*batches, rtol=0, atol=0, equal_nan=True)


def test_a_loader_can_be_built_from_the_parts_of_one_that_has_run():
    loader = loader_of(Numbered(1), 2, 1)
    assert list(loader) == list(DataLoader(loader.dataset, collate_fn=loader.collate_fn)) == [0, 1]
