"""A pass over footage whose detections are given, so that the frames only tell the camera's motion."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import Detections
from wamitrack.data.sequences import Sequence
from wamitrack.detection.scan import ScanStep
from wamitrack.detection.schedule import Schedule
from wamitrack.io.journal import State
from wamitrack.preprocessing.shots import Shot, read_shot

T = TypeVar("T")


class TableScan:
    """It steps, stops and goes on as the detector's `Scan` does."""

    def __init__(self, table: PointTable, sequence: Sequence, every: int = 1) -> None:
        """The detections of one frame in `every` are used."""
        self.table = table
        self.sequence = sequence
        self.schedule = Schedule(every, 1)
        self._next = sequence.numbers.start

    def state(self) -> State:
        return {"next": np.array(self._next), "lost": np.array(self.sequence.lost.numbers, int)}

    def restore(self, state: State) -> None:
        self._next = int(state["next"])
        self.sequence.lost.restore(state["lost"].tolist())

    def steps(self, also: Callable[[Shot], T]) -> Iterator[ScanStep[T]]:
        numbers = range(self._next, self.sequence.numbers.stop, self.sequence.numbers.step)
        if not numbers:
            return
        searched = self.schedule.searched(self.sequence, self.sequence.numbers)
        with replace(self.sequence, numbers=numbers).streamed() as rest:
            frames = rest.read_each(lambda number: also(read_shot(rest, number, 1, luma=True)))
            with closing(frames):
                for number, made in frames:
                    self._next = number + numbers.step
                    if made and number in searched:
                        yield ScanStep([Detections.in_table(self.table, number)], made)
                    elif made:
                        yield ScanStep([Detections.skipped(number)], made)
