"""Footage with results drawn on it, as a video file."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from wamitrack.arrays import Array
from wamitrack.data.results.detections import FrameResults
from wamitrack.data.results.followed import Followed, FollowedFrame
from wamitrack.data.results.ground import FramePose, Ground
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.sequences import Sequence
from wamitrack.io.journal import JobFolder
from wamitrack.preprocessing.crops import as_bgr, as_picture
from wamitrack.report.filming import film
from wamitrack.report.trails import with_trails
from wamitrack.report.vehicle_overlay import HELD, Scene, VehicleOverlay

# Okabe-Ito vermilion, in BGR: a target that is lost.
LOST = (0, 94, 213)


def draw_followed(image: Array, targets: list[Followed]) -> Array:
    """Return a BGR copy of a frame with each target's box, number and state."""
    picture = as_bgr(as_picture(image).copy())
    weight = max(round(max(picture.shape) / 700), 1)
    for number, target in enumerate(targets, 1):
        left, top, width, height = target.rect
        colour = LOST if target.lost else HELD
        cv2.rectangle(picture, (left - 1, top - 1), (left + width, top + height), colour, weight)
        label = f"{number} lost" if target.lost else str(number)
        cv2.putText(
            picture,
            label,
            (left, max(top - 3 * weight - 1, 12)),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.3 + 0.15 * weight,
            colour,
            weight,
        )
    return picture


def film_vehicles(results: Iterable[FrameResults], sequence: Sequence, path: Path, folder: JobFolder) -> None:
    """Write the footage with each detection's outline."""
    scenes = (Scene(found, FramePose(found.frame)) for found in results)
    film(scenes, sequence, lambda: VehicleOverlay(sequence.resolution).draw, path, folder)


def film_tracks(
    results: Iterable[Tracks], ground: Ground, sequence: Sequence, path: Path, folder: JobFolder
) -> None:
    """Write the footage with each vehicle's outline, id, speed and trail."""
    scenes = (
        Scene(tracks, ground.pose(tracks.frame), trails) for tracks, trails in with_trails(results, ground)
    )
    film(scenes, sequence, lambda: VehicleOverlay(ground.resolution).draw, path, folder)


def film_followed(
    results: Iterable[FollowedFrame], sequence: Sequence, path: Path, folder: JobFolder
) -> None:
    """Write the footage with a box on each target."""

    def draw(image: Array, origin: tuple[int, int], followed: FollowedFrame) -> Array:
        return draw_followed(image, [target.moved(-origin[0], -origin[1]) for target in followed.targets])

    film(results, sequence, lambda: draw, path, folder)
