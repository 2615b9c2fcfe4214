"""One pass of the detector over a sequence, which can stop after any frame and go on from there."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from wamitrack.data.results.detections import Detections
from wamitrack.data.sequences import Sequence
from wamitrack.detection.calibration.calibrator import Calibration
from wamitrack.detection.model import DetectorModel
from wamitrack.detection.schedule import Schedule
from wamitrack.detection.stream import EVERY_FRAME, Bookmark, DetectionStream
from wamitrack.errors import InputError
from wamitrack.io.journal import Journal, OnProgress, State, ignore_progress, nested, part_of
from wamitrack.preprocessing.registration import prepare_registration
from wamitrack.preprocessing.shots import Shot, read_shot

T = TypeVar("T")

# Around a range, frames are sought this many times as far as clips reach, since some may be unreadable.
FURTHEST_REACH = 4


@dataclass(frozen=True)
class CalibratedFootage:
    sequence: Sequence
    """All of it, whatever range was asked for."""
    calibration: Calibration
    read_early: list[Shot]
    """Frames that calibration has read already."""


@dataclass(frozen=True)
class ScanStep(Generic[T]):
    """What reading one more frame gave."""

    finished: list[Detections]
    """Of earlier frames, whose clips are now whole."""
    also: T | None = None
    """What the caller made of the frame, if it is one of the sequence's own."""


class Scan:
    def __init__(
        self,
        model: DetectorModel,
        footage: CalibratedFootage,
        sequence: Sequence,
        stationary: bool,
        schedule: Schedule,
        searched: set[int] | None = None,
    ) -> None:
        """`searched` are the frames of a larger scan, if this is a part of one."""
        self.model = model
        self.calibration = footage.calibration
        self.sequence = sequence
        self.stationary = stationary
        self.schedule = schedule
        self._reach = (model.clip_length - 1) * schedule.spacing
        furthest = FURTHEST_REACH * self._reach * schedule.every
        self._around = sequence.widened(furthest, furthest).numbers
        self._searched = (
            searched.intersection(self._around) if searched else schedule.searched(sequence, self._around)
        )
        self._read_early = {shot.number: shot for shot in footage.read_early if shot.number in self._searched}
        footage.read_early.clear()  # a frame may be large, and is let go once it is used
        self._bookmark: Bookmark | None = None

    @property
    def steady_until(self) -> int:
        """The first frame at which the camera was seen at another height; beyond them all, if none was."""
        return self._bookmark.steady_until if self._bookmark else EVERY_FRAME.stop

    def state(self) -> State:
        """Return what `restore` needs to go on after the last step."""
        fields = asdict(self._bookmark) if self._bookmark else {}
        bookmark = {name: np.array(value) for name, value in fields.items()}
        return nested("bookmark", bookmark) | {"lost": np.array(self.sequence.lost.numbers, int)}

    def restore(self, state: State) -> None:
        fields = {name: value.item() for name, value in part_of(state, "bookmark").items()}
        self._bookmark = Bookmark(**fields) if fields else None
        self.sequence.lost.restore(state["lost"].tolist())
        self._read_early.clear()
        for number in self.sequence.lost.numbers:
            self._pass_turn(number)

    def part(self, first: int, last: int, scale: float) -> "Scan":
        """Return a new scan of some of the frames, which shrinks them by another `scale`."""
        footage = CalibratedFootage(self.sequence, replace(self.calibration, scale=scale), [])
        numbers = range(first, last + 1, self.sequence.numbers.step)
        sequence = replace(self.sequence, numbers=numbers)
        return Scan(self.model, footage, sequence, self.stationary, self.schedule, self._searched)

    def __iter__(self) -> Iterator[Detections]:
        return (found for finished in self._batches() for found in finished)

    def record(self, journal: Journal, on_progress: OnProgress = ignore_progress) -> None:
        """Fill a journal with `Detections` records, from where it stands."""
        if journal.state:
            self.restore(journal.state)
        for finished in () if journal.is_complete else self._batches():
            for found in finished:
                journal.append(found.to_record())
                on_progress(found.frame)
            journal.save_if_due(self.state)
        journal.complete(self.state)

    def _batches(self) -> Iterator[list[Detections]]:
        """Yield what each frame that is read finishes."""
        steps: Iterator[ScanStep[None]] = self.steps()
        return (step.finished for step in steps)

    def steps(self, also: Callable[[Shot], T] | None = None) -> Iterator[ScanStep[T]]:
        """`also` is given each frame at full size, on the thread that reads it, for a caller's own use."""
        numbers, bookmark, threads = self.sequence.numbers, self._bookmark, self.model.cascade.threads
        with (
            self.sequence.streamed() as streamed,
            closing(self._shots(streamed, bookmark.first_read if bookmark else None, also)) as shots,
            ThreadPoolExecutor(threads) as pool,
        ):
            stream = DetectionStream(
                self.model, self.schedule.spacing, self.stationary, numbers, pool, 2 * threads, bookmark
            )
            for number, shot, other in shots:
                finished = stream.add(shot) if shot else stream.skip(number)
                self._bookmark = stream.bookmark
                yield ScanStep(finished, other)
                if stream.is_done:
                    return
            finished = stream.flush()
        self._bookmark = stream.bookmark
        yield ScanStep(finished)

    def _shots(
        self, sequence: Sequence, first: int | None, also: Callable[[Shot], T] | None
    ) -> Generator[tuple[int, Shot | None, T | None]]:
        """Yield the frames before the sequence's own, then its own, then those after it.

        One of its own that is skipped has no shot.
        """
        numbers, around = sequence.numbers, replace(sequence, numbers=self._around)
        lead_in = self._lead_in(around, first)
        while lead_in:
            yield lead_in[0].number, lead_in.pop(0), None

        def read(source: Sequence, number: int) -> tuple[Shot | None, T | None]:
            is_searched = number in self._searched
            if also is None:
                return self._read(source, number) if is_searched else None, None
            self._read_early.pop(number, None)
            whole = read_shot(source, number, 1, luma=not is_searched)
            shot = self._prepared(whole) if is_searched else None
            with self.sequence.blamed(number):
                return shot, also(whole)

        own = range(max(first or numbers.start, numbers.start), numbers.stop, numbers.step)
        if own:
            rest = replace(sequence, numbers=own)
            with closing(rest.read_each(partial(read, rest), self.model.cascade.readers)) as frames:
                for number, shots in frames:
                    if shots and not shots[0] and number in self._searched:  # its turn came once it was read
                        with self.sequence.streamed() as again:
                            shots = again.attempt(partial(read, again), number)
                    if shots:
                        yield number, *shots
                    else:
                        self._pass_turn(number)
        for number in self._around[self._around.index(numbers[-1]) + 1 :]:
            if number in self._searched and (shot := self._read_outside(around, number)):
                yield number, shot, None

    def _pass_turn(self, lost: int) -> None:
        """Have the next frame stand in for a lost one, if that was to be searched."""
        if lost in self._searched:
            self._searched.add(lost + self._around.step)

    def _lead_in(self, around: Sequence, first: int | None) -> list[Shot]:
        """Return the readable frames before the sequence's own: as far as clips reach, or from `first`."""
        before = sorted(number for number in self._searched if number < self.sequence.numbers[0])
        shots: list[Shot] = []
        read = partial(self._read_outside, around)
        if first is not None:
            return [shot for number in before if number >= first and (shot := read(number))]
        while before and (missing := self._reach - len(shots)):
            shots = [*filter(None, map(read, before[-missing:])), *shots]
            before = before[:-missing]
        return shots

    def _read_outside(self, around: Sequence, number: int) -> Shot | None:
        """A frame that was not asked for may be unfit in any way: that may be why the range was given."""
        with suppress(InputError):
            return self._read(around, number)
        return None

    def _read(self, sequence: Sequence, number: int) -> Shot:
        early = self._read_early.pop(number, None)
        return self._prepared(early or read_shot(sequence, number, 1))

    def _prepared(self, shot: Shot) -> Shot:
        with self.sequence.blamed(shot.number):
            shot = shot.shrunk_to(self.calibration.scale, self.model.reads_detail)
        self.model.cascade.prepare(shot.frame)
        prepare_registration(shot.frame)
        return shot
