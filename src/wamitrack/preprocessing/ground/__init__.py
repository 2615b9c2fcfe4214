"""Each frame's place on the ground, from the footage alone."""

from wamitrack.preprocessing.ground.pyramid import ground_scale
from wamitrack.preprocessing.ground.stabiliser import Stabiliser

__all__ = ["Stabiliser", "ground_scale"]
