"""Finds and follows tiny vehicles in aerial and satellite video."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wamitrack.counting.survey import Survey, count_traffic
    from wamitrack.data.results.detections import Detections
    from wamitrack.data.results.followed import Followed
    from wamitrack.data.results.tracks import Tracks
    from wamitrack.detection.detector import Detector
    from wamitrack.errors import InputError, UnreadableFrameError
    from wamitrack.following.follower import Follower
    from wamitrack.preprocessing.opening import open_sequence
    from wamitrack.tracking.config import TrackerConfig
    from wamitrack.tracking.tracker import Tracker

# ONNX Runtime would otherwise report its use to Microsoft. It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Detections",
    "Detector",
    "Followed",
    "Follower",
    "InputError",
    "Survey",
    "Tracker",
    "TrackerConfig",
    "Tracks",
    "UnreadableFrameError",
    "count_traffic",
    "open_sequence",
]

_HOMES = {
    "Detections": "data.results.detections",
    "Detector": "detection.detector",
    "Followed": "data.results.followed",
    "Follower": "following.follower",
    "InputError": "errors",
    "Survey": "counting.survey",
    "Tracker": "tracking.tracker",
    "TrackerConfig": "tracking.config",
    "Tracks": "data.results.tracks",
    "UnreadableFrameError": "errors",
    "count_traffic": "counting.survey",
    "open_sequence": "preprocessing.opening",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `wamitrack --help` does not wait for OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module 'wamitrack' has no attribute {name!r}")
    return getattr(importlib.import_module(f"wamitrack.{_HOMES[name]}"), name)
