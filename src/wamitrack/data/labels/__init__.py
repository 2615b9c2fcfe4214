"""Label and result files, in the formats that people have them in.

A vehicle is at its box's centre, and is moving unless the labels say otherwise. CVAT's `rotation`, and the
smallest rectangle around a polygon, give oriented boxes. A mask gives an upright one.

- CVAT counts frames from 0. Its `outside` shapes are left out, and an attribute `moving` or `parked` is
  read.
- COCO's images are matched by name, and only those listed count as labelled. `track_id`, `moving` and an
  attribute `parked` are read, and a crowd is an ignored region.
- YOLO's rows may be oriented boxes or polygons, and may end in a score or a track id.
- DOTA has `labelTxt/` beside `images/`, and a `difficult` vehicle is an ignored region.
- A class with a name such as `ignore` or `DontCare` is an ignored region. A label or a result is in such a
  region if its centre is.
- A table's centres may have `length,width,angle` beside them. A position that may have a thousands mark,
  such as `1.152` among whole numbers, is refused.

A file with rows of frames that the footage lacks is refused, since it is then of other footage or counts
its frames otherwise. If the footage is a part of what the file covers, give that part's `--frames`.
"""

from wamitrack.data.labels.ignored import IgnoredRegions
from wamitrack.data.labels.points import PointTable
from wamitrack.data.labels.reading import holds_one_target, read_points, read_truth
from wamitrack.data.labels.target_boxes import read_boxes

__all__ = ["IgnoredRegions", "PointTable", "holds_one_target", "read_boxes", "read_points", "read_truth"]
