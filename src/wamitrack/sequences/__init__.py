"""Footage with random access, by frame and by window."""

from wamitrack.sequences.opening import open_sequence
from wamitrack.sequences.selection import Selection
from wamitrack.sequences.sequence import Sequence

__all__ = ["Selection", "Sequence", "open_sequence"]
