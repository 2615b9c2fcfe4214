"""How the ground moves from one frame to the next."""

from wamitrack.preprocessing.registration.estimate import prepare_registration, register
from wamitrack.preprocessing.registration.motion import LocalCorrection, Motion

__all__ = ["LocalCorrection", "Motion", "prepare_registration", "register"]
