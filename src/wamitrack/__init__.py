"""Finds and follows tiny vehicles in aerial and satellite video."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wamitrack.detection.detector import Detector
    from wamitrack.detection.results import Detections
    from wamitrack.errors import InputError
    from wamitrack.following.follower import Follower
    from wamitrack.following.results import Followed
    from wamitrack.sequences import open_sequence
    from wamitrack.tracking.results import Tracks
    from wamitrack.tracking.tracker import Tracker

__all__ = [
    "Detections",
    "Detector",
    "Followed",
    "Follower",
    "InputError",
    "Tracker",
    "Tracks",
    "open_sequence",
]

_HOMES = {
    "Detections": "detection.results",
    "Detector": "detection.detector",
    "Followed": "following.results",
    "Follower": "following.follower",
    "InputError": "errors",
    "Tracker": "tracking.tracker",
    "Tracks": "tracking.results",
    "open_sequence": "sequences",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `wamitrack --help` does not wait for OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'wamitrack' has no attribute {name!r}")
    return getattr(importlib.import_module(f"wamitrack.{_HOMES[name]}"), name)
