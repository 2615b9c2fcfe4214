"""Footage with its labels, ready for the clip builder: recorded, or simulated on the fly."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.data.sequences import Sequence
from wamitrack.data.vehicles import MOVING_SPEED, PARKED_SPEED, Vehicles, car_length_px
from wamitrack.detection.calibration.calibrator import Calibration
from wamitrack.geometry.pixels import Window, scaling, translation
from wamitrack.preprocessing.clips import ClipBuilder, Footage
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion
from wamitrack.simulation import Flight, FlightPlan, Stills

from .prepared import PreparedFootage

# Frames whose vehicles are remembered.
REMEMBERED_FRAMES = 4096


class Scene(Footage, Protocol):
    name: str
    scale: float
    """Working pixels for each of the frame's own."""
    spacing: int

    def number(self, index: int) -> int: ...
    def vehicles(self, index: int) -> Vehicles: ...
    def fully_labelled(self, index: int) -> Array | bool:
        """Where in a frame the stationary vehicles are all labelled."""

    def ignored(self, index: int) -> Array:
        """Return the regions that are neither trained on nor scored: (n, 2, 2) first and last corners."""


class RecordedScene(PreparedFootage):
    """A sequence on disk, with its labels if it has any."""

    def __init__(
        self,
        sequence: Sequence,
        truth: PointTable | None,
        working_gsd: float | None,
        refine: bool,
        cache: Path | None = None,
        doubtful: PointTable | None = None,
        calibration: Calibration | None = None,
        judge_motion: bool = False,
        detail_gsd: float | None = None,
    ) -> None:
        """`judge_motion` is for labels that hold parked vehicles too, and do not say which they are."""
        calibration = calibration or Calibration.as_stated(sequence.resolution, working_gsd, detail_gsd)
        sequence = replace(sequence, resolution=calibration.resolution)
        super().__init__(sequence, calibration.scale, refine, cache, detail_gsd is not None)
        self.name = sequence.path.resolve().name
        self.spacing = calibration.spacing
        self.truth = truth
        self.doubtful = doubtful
        self.judge_motion = judge_motion
        # WPAFB's truth follows a vehicle through its stops, but has none that stays parked.
        has_parked = truth is not None and truth.lonlat is None and not truth.moving.all()
        self._parked_are_labelled = has_parked or judge_motion
        # Labelling tools have no such flag unless the user adds one, so any of these vehicles may stand.
        self._may_stand = truth is not None and truth.ids is not None and bool(truth.moving.all())

    def number(self, index: int) -> int:
        return self.sequence.numbers[index]

    def vehicles(self, index: int) -> Vehicles:
        return (
            _with_judged_motion(self, index) if self.judge_motion or self._may_stand else self.labels(index)
        )

    def labels(self, index: int) -> Vehicles:
        return _labels(self, index)

    def fully_labelled(self, index: int) -> bool:
        return self._parked_are_labelled

    def ignored(self, index: int) -> Array:
        boxes = np.empty((0, 4)) if self.truth is None else self.truth.ignored.in_frame(self.number(index))
        return np.asarray(boxes.reshape(-1, 2, 2).cumsum(axis=1) * self.scale - 0.5)


@functools.lru_cache(REMEMBERED_FRAMES)
def _labels(scene: RecordedScene, index: int) -> Vehicles:
    parts = []
    length = car_length_px(scene.sequence.resolution.gsd)
    for table, doubtful in ((scene.truth, False), (scene.doubtful, True)):
        if table is not None:
            rows = table.in_frame(scene.number(index))
            vehicles = Vehicles.at(rows.xy, rows.moving, length, rows.ids, doubtful)
            if rows.sizes is not None and rows.oriented is not None:
                vehicles = vehicles.with_sizes(rows.sizes, rows.oriented)
            parts.append(vehicles)
    return Vehicles.join([Vehicles.none(), *parts]).mapped(scaling(scene.scale))


@functools.lru_cache(REMEMBERED_FRAMES)
def _with_judged_motion(scene: RecordedScene, index: int) -> Vehicles:
    """Tell parked from moving by where the same ids are in the registered frames on either side."""
    vehicles, resolution = scene.labels(index), scene.sequence.resolution
    speeds = np.full(len(vehicles), np.nan)
    builder = ClipBuilder.around(scene, index, 3, scene.spacing)
    for view in builder.views if builder else []:
        if not view.path:
            continue
        others = scene.labels(view.index)
        ids, here, there = np.intersect1d(vehicles.ids, others.ids, return_indices=True)
        here, there = here[ids >= 0], there[ids >= 0]
        step_px = np.linalg.norm(view.to_reference(others.xy[there]) - vehicles.xy[here], axis=1)
        seconds = abs(view.index - index) / resolution.selected_fps
        speeds[here] = np.fmin(speeds[here], step_px / scene.scale * resolution.gsd / seconds)
    parked, moving = speeds < PARKED_SPEED, speeds > MOVING_SPEED
    unsure = ~(parked | moving) & scene.judge_motion  # elsewhere, a label is of a moving vehicle by default
    return replace(vehicles, moving=vehicles.moving & ~parked, doubtful=vehicles.doubtful | unsure)


class SimulatedScene:
    """A very short, very small flight, with the faults that registration would leave in it."""

    scale = 1.0
    spacing = 1

    def __init__(
        self,
        side_px: int,
        length: int,
        seed: list[int],
        stills: Stills | None,
        deserted_share: float,
        detailed: bool = False,
    ) -> None:
        self.name = f"simulated {'-'.join(map(str, seed))}"
        rng = np.random.default_rng([*seed, 1])
        flight = Flight(
            replace(_sample_plan(rng, side_px, length, detailed), traffic=rng.random() >= deserted_share),
            seed,
            stills,
        )
        shots = [flight.render(index, detailed) for index in range(length)]
        # Some views sweep across the ground, so that neighbours cover only part of a clip.
        sweep = rng.uniform(-0.5, 0.5, 2) * side_px / (length - 1) * (rng.random() < 0.12 and not detailed)
        starts = np.outer(np.arange(length), sweep)
        starts = (starts - starts.min(axis=0)).astype(int)
        black_border = rng.random() < 0.3
        self._frames = []
        self._vehicles = []
        self._labelled = []
        poses = []
        for shot, (left, top) in zip(shots, starts, strict=True):
            seen = Window(left, top, side_px - left, side_px - top)
            kept = Window(0, 0, side_px, side_px) if black_border else seen
            image = np.zeros_like(shot.image)
            seen.cut(image)[:] = seen.cut(shot.image)
            vehicles = shot.vehicles[seen.contains(shot.vehicles.xy)]
            self._frames.append(Frame(kept.cut(image)))
            self._frames[-1].detail = shot.detail
            self._vehicles.append(replace(vehicles, xy=vehicles.xy - (kept.left, kept.top)))
            self._labelled.append(kept.cut(shot.fully_labelled))
            poses.append(translation(-kept.left, -kept.top) @ shot.pose)
        jitter_px, gain_error = np.exp(rng.uniform(np.log((0.02, 0.005)), np.log((0.45, 0.06))))
        # A homography that locks onto the roofs makes the road slide instead.
        slide = rng.normal(0, 0.7, 2) * (rng.random() < 0.15)
        self._motions: list[Motion | None] = [
            Motion(
                translation(*slide + rng.normal(0, jitter_px, 2)) @ poses[n + 1] @ np.linalg.inv(poses[n]),
                gain=shots[n].gain / shots[n + 1].gain * float(np.exp(rng.normal(0, gain_error))),
            )
            for n in range(length - 1)
        ]
        if length > 3 and rng.random() < 0.1:  # a cut, which leaves two short runs
            self._motions[rng.integers(1, length - 2)] = None

    def __len__(self) -> int:
        return len(self._frames)

    def number(self, index: int) -> int:
        return index + 1

    def frame(self, index: int) -> Frame:
        return self._frames[index]

    def original(self, index: int) -> int:
        return index

    def motion(self, earlier: int, later: int) -> Motion | None:
        return self._motions[earlier]

    def vehicles(self, index: int) -> Vehicles:
        return self._vehicles[index]

    def fully_labelled(self, index: int) -> Array:
        return self._labelled[index]

    def ignored(self, index: int) -> Array:
        return np.empty((0, 2, 2))


def _sample_plan(rng: np.random.Generator, side_px: int, length: int, detailed: bool) -> FlightPlan:
    """Mostly the scales and rates that footage is brought to; sometimes those of a poor hint."""
    gsd = rng.uniform(0.68, 1.1) if rng.random() < 0.5 else rng.uniform(0.48, 1.35)
    if detailed:
        gsd = rng.uniform(0.35, 0.95)
    fps = np.exp(rng.uniform(0, 1.1) if rng.random() < 0.92 else rng.uniform(1.1, 2.7))
    return FlightPlan(
        side_px, side_px, length, float(gsd), float(fps), drift_px=1, hardship=rng.uniform(0.3, 1)
    )
