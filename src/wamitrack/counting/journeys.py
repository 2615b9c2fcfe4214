"""The former way to `Trajectories`, which benchmarks/tracks.py still calls."""

from wamitrack.counting.trajectories import Trajectories
from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution


def journeys_of(table: PointTable, gsd: float, fps: float) -> Trajectories:
    return Trajectories.of(table, Resolution.of(gsd, fps))
