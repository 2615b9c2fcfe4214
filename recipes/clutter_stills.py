"""Make labelled stills with no vehicles out of everyday photographs: `clutter_stills.py ANNOTATIONS OUT`.

Aerial stills are few, and most show cars. These show a detector what else a small bright box may be.
"""

import json
import shutil
import sys
from pathlib import Path

# A photograph with one of these may hold a vehicle, labelled or not.
TRAFFIC = {"car", "bus", "truck", "train", "traffic light", "parking meter", "stop sign", "motorcycle"}
# With this many, about a sixth of the stills that training draws are of this set.
PHOTOGRAPHS = 700
# Metres per pixel. At this, a photograph about fills a clip.
GSD = 0.18


def main(annotations: Path, out: Path) -> None:
    coco = json.loads(annotations.read_bytes())
    traffic = {category["id"] for category in coco["categories"] if category["name"] in TRAFFIC}
    unfit = {box["image_id"] for box in coco["annotations"] if box["category_id"] in traffic}
    names = [image["file_name"] for image in coco["images"] if image["id"] not in unfit][:PHOTOGRAPHS]
    out.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(annotations.with_name(name), out / name)
    rows = "".join(f"{name},{GSD},,,,,,\n" for name in names)
    (out / "labels.csv").write_text("image,gsd,cx,cy,width,height,angle,class\n" + rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
