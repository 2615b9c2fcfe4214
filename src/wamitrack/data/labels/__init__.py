"""Label and result files, in the formats that people have them in."""

from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.reading import holds_one_target, read_points
from wamitrack.data.labels.target_boxes import read_boxes

__all__ = ["PointTable", "holds_one_target", "read_boxes", "read_points"]
