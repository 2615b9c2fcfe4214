"""Small files in the real formats, written from each format's own description."""

import json

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from footage import read_frames, write_frames
from wamitrack.data.labels import read_points

# 0.8 m pixels in UTM zone 16N, near Dayton.
PLACE = {"crs": "EPSG:32616", "transform": from_origin(748_000, 4_408_000, 0.8, 0.8)}


def write_raster(path, image, driver="GTiff", **options):
    """`image` is grey, or has its bands last and in the file's own order."""
    bands = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.open(path, "w", driver, **shape, **options) as file:
        file.write(bands)
    return path


def write_text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


# Rows are (frame, id, left, top, width, height), with frames from 1 and the corner pixel at 0,0,1,1.
def write_mot(folder, rows, size, separator=","):
    lines = (separator.join(map(str, (f, i, x + 1, y + 1, w, h, 1, -1, -1, -1))) for f, i, x, y, w, h in rows)
    return write_text(folder / "gt/gt.txt", lines)


def write_cvat(folder, rows, size):
    lines = ['<?xml version="1.0" encoding="utf-8"?>', "<annotations><version>1.1</version>"]
    for vehicle in sorted({row[1] for row in rows}):
        lines.append(f'<track id="{vehicle}" label="car">')
        lines += [
            f'<box frame="{f - 1}" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}" outside="0"/>'
            for f, i, x, y, w, h in rows
            if i == vehicle
        ]
        lines.append('<box frame="0" xtl="0" ytl="0" xbr="1" ybr="1" outside="1"/></track>')
    return write_text(folder / "annotations.xml", [*lines, "</annotations>"])


def write_coco(folder, rows, size, frames=8):
    images = [{"id": 100 - n, "file_name": f"{n:04d}.png"} for n in range(frames, 0, -1)]
    annotations = [
        {"id": n, "image_id": 100 - f, "category_id": 3, "track_id": i, "bbox": box}
        for n, (f, i, *box) in enumerate(rows)
    ]
    annotations.append({"id": -1, "image_id": 99, "category_id": 1, "bbox": [1, 1, 2, 2]})
    categories = [{"id": 1, "name": "Person"}, {"id": 3, "name": "car"}]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return write_text(folder / "annotations/instances_default.json", [json.dumps(content)])


def write_yolo(folder, rows, size, frames=8):
    width, height = size
    for number in range(1, frames + 1):
        write_text(
            folder / f"labels/{number:04d}.txt",
            (
                f"0 {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height} {i}"
                for f, i, x, y, w, h in rows
                if f == number
            ),
        )
    return folder / "labels"


TRAFFIC_FORMATS = {
    "MOT": ("img1", write_mot),
    "CVAT": ("images", write_cvat),
    "COCO": ("images", write_coco),
    "YOLO": ("images", write_yolo),
}


def moving_rows(flight):
    truth = read_points(flight / "truth.csv")
    truth = truth[truth.moving]
    return [
        (int(f), int(i), x - 2.5, y - 2.5, 6, 6)
        for f, i, (x, y) in zip(truth.frame, truth.ids, truth.xy.tolist(), strict=True)
    ]


def convert(flight, folder, layout, rows=None):
    """Write a simulated flight again, in another layout."""
    frames, (inner, write) = read_frames(flight), TRAFFIC_FORMATS[layout]
    write_frames(folder / inner, frames)
    return write(folder, moving_rows(flight) if rows is None else rows, frames[0].shape[1::-1])


def write_wpafb(root, images, labels, first_number):
    """Lay frames out as WPAFB 2009's download does, each cut to another size. Return how far each was cut.

    `labels` gives each frame's ids, pixel positions, and ground positions in metres.
    """
    rng, lines, cuts = np.random.default_rng(0), {"TRAIN": [], "SELF-TEST": []}, {}
    for number, image, (ids, xy, metres) in zip(range(first_number, 2000), images, labels, strict=False):
        split = "TRAIN" if number < 612 else "SELF-TEST"
        left, top, right, bottom = rng.integers(0, 24, 4) * (number != 612)
        cuts[number], image = (left, top), image[top : len(image) - bottom, left : image.shape[1] - right]
        name = f"200910212032{number % 60:02d}-01{number:06d}-VIS.ntf"
        folder = root / f"WPAFB-21Oct2009-{split}_NITF_001/WPAFB-21Oct2009/Data/{split}/NITF"
        write_raster(folder / f"{name}.r1", image, "NITF")
        write_raster(folder / f"{name}.r2", cv2.pyrDown(image), "NITF")
        lines[split] += [
            f"{i},{39.78 - south / 111_195:.9f},{-84.1 + east / 85_454:.9f},{x - left:.1f},{y - top:.1f},"
            f"{number * 0.8:.1f},{number},R"
            for i, (x, y), (east, south) in zip(ids, xy, metres, strict=True)
            if 0 <= x - left < image.shape[1] and 0 <= y - top < len(image)
        ]
    for split, span in (("TRAIN", "0100-0611"), ("SELF-TEST", "0612-1124")):
        header = "id,LATITUDE,LONGITUDE,X,Y,TIME,FRAME_NUMBER,TYPE"
        write_text(
            root / f"TrackTruth/{split}/20091021_truth_rset1_frames{span}.csv", [header, *lines[split]]
        )
        write_text(root / f"TrackTruth/{split}/20091021_truth_rset2_frames{span}.csv", [header])
    return cuts
