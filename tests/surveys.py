"""Tracks as `track` writes them, with their ground file and footage, from a camera whose motion is known."""

import functools

import cv2
import numpy as np

from footage import texture, write_frames
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import write_ground
from wamitrack.geometry.pixels import transform, translation

SIZE = (240, 180)
GSD = 0.5
FPS = 2
# Units of the plane a second, which is 36 km/h.
SPEED = 20
HEADER = "frame,id,x,y,score,time,ground_x,ground_y,speed_kmh,heading,filled,moving,segment"


def view(x=0.0, y=0.0, tilt=0.0, zoom=1.0, yaw=0.0):
    """Return the homography from the plane to a frame whose middle shows x, y."""
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), yaw, zoom), [0, 0, 1]])
    lean = np.array(
        [[1, 0, 0], [0, np.cos(np.radians(tilt)), 0], [0, -np.sin(np.radians(tilt)) / SIZE[0], 1]]
    )
    return translation(SIZE[0] / 2, SIZE[1] / 2) @ lean @ turn @ translation(-x, -y)


def hovering(count):
    return [view(4 * np.sin(n), 3 * np.cos(0.7 * n), yaw=np.sin(0.4 * n)) for n in range(count)]


def cars_on_roads(seconds, to_frame):
    """Return the ids and the places of the cars in view. They are 90 apart, on roads that are 50 apart."""
    middle = transform(np.linalg.inv(to_frame), np.array([SIZE]) / 2)[0]
    road, car = (side.ravel() for side in np.mgrid[-4:5, -4:5])
    road = road + round(middle[1] / 50)
    along = road * 37 + np.where(road % 2, -1, 1) * SPEED * seconds
    car = car + np.rint((middle[0] - along) / 90).astype(int)
    places = np.column_stack([along + 90 * car, 50.0 * road + 10])
    shown = in_front(to_frame, places)
    seen = ((shown >= 0) & (shown < SIZE)).all(axis=1)
    return ((road + 500) * 1000 + car + 500)[seen], places[seen]


def in_front(homography, xy):
    return np.where(
        (xy @ homography[2, :2] + homography[2, 2] > 0)[:, None], transform(homography, xy), np.nan
    )


def write_survey(path, views, segments=None, cars=cars_on_roads, seconds=None):
    """Write the tracks and their ground file. Every row says 36 km/h."""
    frames = np.arange(len(views)) + 1
    segments = np.array(segments or [1] * len(views))
    seconds = (frames - 1) / FPS if seconds is None else seconds
    firsts = np.array([views[list(segments).index(segment)] for segment in np.unique(segments)])
    lines = [HEADER]
    for frame, segment, time, to_frame in zip(frames, segments, seconds, views, strict=True):
        ids, places = cars(time, to_frame)
        rows = zip(ids, transform(to_frame, places), in_front(firsts[segment - 1], places), strict=True)
        lines += [
            f"{frame},{vehicle + 10**6 * segment},{x:.2f},{y:.2f},1,{time:.3f},{u:.2f},{v:.2f}"
            f",36,90,0,1,{segment}"
            for vehicle, (x, y), (u, v) in rows
        ]
    path.write_text("\n".join(lines).replace("nan", "") + "\n")
    every, resolution = np.ones(len(views), bool), Resolution.of(GSD, FPS)
    write_ground(path, Ground(resolution, SIZE, frames, segments, np.linalg.inv(views), every, every, firsts))
    return path


def film(folder, views, segments=None):
    """Write the frames, of other ground in each segment."""
    grounds = {segment: texture(400, 400, segment) for segment in set(segments or [1])}
    images = [
        cv2.warpPerspective(
            grounds[segment], each @ translation(-200, -200), SIZE, borderMode=cv2.BORDER_WRAP
        )
        for each, segment in zip(views, segments or [1] * len(views), strict=True)
    ]
    return write_frames(folder, images)


def edit_rows(path, change):
    """Rewrite a tracks file with `change` of each row, a dict. Where that is None, the row is dropped."""
    header, *lines = path.read_text().splitlines()
    rows = (change(dict(zip(header.split(","), line.split(","), strict=True))) for line in lines)
    rows = [row for row in rows if row]
    path.write_text("".join(",".join(map(str, cells)) + "\n" for cells in [rows[0], *map(dict.values, rows)]))
    return path


def line_at(to_frame, *ends):
    """Return --line's numbers, in a frame's pixels, for two places on the plane."""
    return ",".join(f"{value:.4f}" for value in transform(to_frame, np.array(ends, float)).ravel())


@functools.cache
def climb():
    """Cars at 36 km/h, at 0.2 m a pixel for 14 frames, and from frame 20 at 0.8 m."""
    ground, images = texture(1000, 800), []
    for index in range(32):
        scene = ground.copy()
        for y, way in ((330, 1), (450, -1)):
            scene[y - 20 : y + 30] = 100
            for x in range(way * 25 * index % 200, 1000, 200):
                scene[y : y + 10, x : x + 22] = 240
        zoom = 4 ** -np.clip((index - 13) / 6, 0, 1)
        to_frame = np.array([[zoom, 0, 120 - 500 * zoom], [0, zoom, 96 - 400 * zoom]])
        images.append(cv2.warpAffine(cv2.GaussianBlur(scene, (0, 0), 0.5 / zoom), to_frame, (240, 192)))
    return images
