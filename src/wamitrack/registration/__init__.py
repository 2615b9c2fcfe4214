"""How the ground moves from one frame to the next."""

from wamitrack.registration.estimate import register
from wamitrack.registration.motion import LocalCorrection, Motion

__all__ = ["LocalCorrection", "Motion", "register"]
