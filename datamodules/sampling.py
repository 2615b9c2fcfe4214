"""Which samples each rank takes. The batches are the same on any number of ranks, and after a resume."""

from collections.abc import Iterator
from dataclasses import dataclass

from lightning.pytorch import Trainer
from torch.utils.data import DistributedSampler, Sampler


@dataclass(frozen=True)
class Rank:
    index: int = 0
    world_size: int = 1


class TrainingSampler(Sampler[int]):
    """One rank's share of each global batch. An epoch goes on from where the last one stopped."""

    def __init__(self, batch_size: int, batches: int, rank: Rank, trainer: Trainer | None = None) -> None:
        self.batch_size = batch_size
        self.batches = batches
        self.rank = rank
        self.trainer = trainer
        self.share = batch_size // rank.world_size
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.batches * self.share

    def __iter__(self) -> Iterator[int]:
        for batch in self._batches_to_come():
            start = batch * self.batch_size + self.rank.index * self.share
            yield from range(start, start + self.share)

    def _batches_to_come(self) -> range:
        """Return their numbers in the whole run. A checkpoint holds the Trainer's counts already."""
        if self.trainer is None:
            return range(self.epoch * self.batches, (self.epoch + 1) * self.batches)
        loop = self.trainer.fit_loop
        first, count = loop.total_batch_idx + 1, self.batches
        if loop.restarting:
            count = int(min(count, self.trainer.num_training_batches)) - (loop.batch_idx + 1)
        return range(first, first + count)


class EvaluationSampler(Sampler[int | None]):
    """Deals whole batches to the ranks in turn, and no sample twice. None stands for an idle turn."""

    def __init__(self, count: int, batch_size: int, rank: Rank, idle_turns: bool = True) -> None:
        self.indices: list[int | None] = []
        for turn in range(0, count, rank.world_size * batch_size):
            start = turn + rank.index * batch_size
            if start < count:
                self.indices += range(start, min(start + batch_size, count))
            elif idle_turns:
                self.indices.append(None)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int | None]:
        return iter(self.indices)


class AlreadyDistributed(DistributedSampler[int | None]):
    """Lightning splits any other kind of sampler among the ranks, and pads the shares."""

    def __init__(self, sampler: TrainingSampler | EvaluationSampler, rank: Rank) -> None:
        super().__init__(sampler, rank.world_size, rank.index, shuffle=False)  # type: ignore[arg-type]
        self.sampler = sampler

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[int | None]:
        return iter(self.sampler)
