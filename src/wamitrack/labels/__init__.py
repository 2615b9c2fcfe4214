"""Label and result files, in the formats that people have them in."""

from wamitrack.labels.points import PointTable
from wamitrack.labels.reading import holds_one_target, read_points
from wamitrack.labels.target_boxes import read_boxes

__all__ = ["PointTable", "holds_one_target", "read_boxes", "read_points"]
