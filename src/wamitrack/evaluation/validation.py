"""What a validation step saw, for the metrics that score it."""

from dataclasses import dataclass

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.boxes import BoxCurves


@dataclass(frozen=True)
class ClipDetections:
    """What was found in one clip, beside its labels."""

    found: Array
    scores: Array
    wanted: Array
    neutral: Array
    """Vehicles that are neither right nor wrong to find."""


@dataclass(frozen=True)
class RegionCounts:
    vehicles: int
    vehicles_kept: int
    cells: int
    cells_kept: int


@dataclass(frozen=True)
class ValidationOutput:
    """One batch's results. A stage fills in the parts that it has."""

    loss_sum: float
    loss_count: float
    findings: list[ClipDetections] | None = None
    regions: RegionCounts | None = None
    code_counts: Array | None = None
    boxes: BoxCurves | None = None
