"""Footage with random access, by frame and by window."""

from wamitrack.data.sequences.opening import open_frames
from wamitrack.data.sequences.selection import Selection
from wamitrack.data.sequences.sequence import Sequence

__all__ = ["Selection", "Sequence", "open_frames"]
