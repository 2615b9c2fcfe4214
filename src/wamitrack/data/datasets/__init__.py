"""Finding the sequences and labels of a data folder, in our layout or in a public set's.

Frames lie in a sequence's folder, or in its `frames`, `img`, `img1`, `images` or `color`. Where a folder
holds several videos, each one's labels are a file named like it. Labelled sequences under no split's folder
are `train`.

Many vehicles:

- MOTChallenge and UAVDT count frames and pixels from 1. Rows flagged 0 are left out. In CVAT's MOT export,
  pixels count from 0.
- UAVDT is at 30 fps. `NAME_gt_whole.txt` has the columns frame, id, left, top, width, height, out of view,
  occlusion and class (1 car, 2 truck, 3 bus). `NAME_gt.txt` has no classes, and `NAME_gt_ignore.txt` has the
  ignored regions. Without `M_attr/`, the published test sequences are known by name.
- VisDrone counts pixels from 0, and `test-dev` is `test`. Cars, vans, trucks and buses are the vehicles.
  Tricycles, motorbikes and "others" are ignored regions.
- VISO is at 0.92 m and 10 fps, and only `car` is read.
- In VisDrone and UAVDT, training takes a vehicle as parked under 1 m/s and as moving over 2 m/s, and leaves
  the rest out of the loss.

One target, where pixels count from 1:

- OTB has `groundtruth_rect.txt`. Its partly labelled sequences are cut to their ranges.
- UAV123 has `anno/SUBSET/`, with each part's frames in `configSeqs.m`. UAVDT has `anno/NAME_gt.txt`.
- LaSOT and GOT-10k have `groundtruth.txt`, beside their files of absent frames.

One target, where they count from 0:

- VisDrone-SOT has `annotations/NAME.txt`, and TLP a `groundtruth_rect.txt` of six columns.
- VOT has `groundtruth.txt`, whose polygons and masks are taken as the upright boxes around them.

YOLO, COCO and CVAT label frames and stills alike. They are taken as stills if most neighbouring pictures
differ in size or in the pattern of their names, or share no ground. Track ids or a `sequence.json` always
make a sequence.
"""

from wamitrack.data.datasets.finding import DataSet, find_dataset
from wamitrack.data.datasets.recording import Recording

__all__ = ["DataSet", "Recording", "find_dataset"]
