"""The former name of `trajectories_of`, which benchmarks/tracks.py still calls."""

from wamitrack.counting.trajectories import trajectories_of as journeys_of

__all__ = ["journeys_of"]
