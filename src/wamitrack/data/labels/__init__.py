"""Label and result files, in the formats that people have them in."""

from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.reading import holds_one_target, read_points, read_truth
from wamitrack.data.labels.target_boxes import read_boxes

__all__ = ["IgnoredRegions", "PointTable", "holds_one_target", "read_boxes", "read_points", "read_truth"]
