"""What a survey found, and what it was of."""

from dataclasses import dataclass
from pathlib import Path

from wamitrack.counting.intervals import Intervals
from wamitrack.counting.site import Site
from wamitrack.counting.tables import Table


@dataclass(frozen=True)
class Results:
    tables: dict[str, Table]
    """Those of `counts`, `turns`, `origins`, `crossings`, `zones` and `queues` that the site has."""
    notes: list[str]
    """What a reader should know before trusting them."""
    tracks: Path
    site: Site
    intervals: Intervals
    classes: list[str]
    gsd: float | None
