"""Single vehicles of footage with many, as targets for the tracker."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.labels.points import PointTable
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.store import FrameStore
from wamitrack.data.sequences.targets import Target
from wamitrack.data.vehicles import car_length_px
from wamitrack.geometry.boxes import around, present
from wamitrack.geometry.pixels import Window
from wamitrack.simulation import Flight, FlightPlan, Stills

from .scene_frames import SceneFrames, by_scene

# Frames: a first view, a recent one and a search field.
SHORTEST_TRACK = 3
# Small and short, since its frames are held in memory; and fine enough for cars of 13 px.
SIMULATED_PLAN = FlightPlan(width=192, height=192, frames=16, gsd=0.35, fps=6, drift_px=8)


def vehicle_targets(sequence: Sequence, truth: PointTable) -> list[Target]:
    """Return a target for each id that has boxes, or ever moves. A point gets a square of a car's length."""
    side = car_length_px(sequence.resolution.gsd)
    if truth.ids is None:
        return []
    order = np.argsort(truth.ids, kind="stable")
    targets = []
    for rows in np.split(order, np.flatnonzero(np.diff(truth.ids[order])) + 1):
        track = truth[rows]
        is_boxed = present(track.boxes).any()
        if len(rows) >= SHORTEST_TRACK and (is_boxed or track.moving.any()):
            first, last = track.frame[[0, -1]]
            boxes = np.full((last - first + 1, 4), np.nan)
            squares = around(track.xy + 0.5, np.full_like(track.xy, side))
            boxes[track.frame - first] = track.boxes if is_boxed else squares
            targets.append(Target(sequence.between(first, last), boxes))
    return targets


def recorded_targets(frames: SceneFrames) -> list[Target]:
    """Return those of each scene, between the first and the last of its frames that are given."""
    targets = []
    for scene, indices in by_scene(frames).items():
        assert scene.truth is not None
        inside = (scene.truth.frame >= scene.number(indices[0])) & (
            scene.truth.frame <= scene.number(indices[-1])
        )
        targets += vehicle_targets(scene.sequence, scene.truth[inside])
    return targets


def simulated_targets(seed: list[int], flights: int, stills: Stills | None) -> list[Target]:
    targets = []
    for number in range(flights):
        film = _FlightFrames(Flight(SIMULATED_PLAN, [*seed, number], stills))
        seen = [shot.vehicles[~shot.vehicles.doubtful] for shot in film.shots]
        frames = np.repeat(np.arange(1, len(seen) + 1), [len(vehicles) for vehicles in seen])
        xy, moving, ids = (
            np.concatenate([getattr(vehicles, name) for vehicles in seen]) for name in ("xy", "moving", "ids")
        )
        sequence = Sequence.of(film, "simulated flight", SIMULATED_PLAN.gsd)
        targets += vehicle_targets(sequence, PointTable(frames, xy, moving, ids))
    return targets


class _FlightFrames(FrameStore):
    """A flight's frames, held in memory."""

    def __init__(self, flight: Flight) -> None:
        super().__init__([], flight.plan.fps)
        self.shots = [flight.render(index) for index in range(flight.plan.frames)]

    def __len__(self) -> int:
        return len(self.shots)

    def read(self, index: int, window: Window | None) -> Array:
        return window.cut(self.shots[index].image) if window else self.shots[index].image
