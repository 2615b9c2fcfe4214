"""Writing a flight, the town or a chase as a sequence folder."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.data.sequences.sequence import BOXES_FILE, TRUTH_FILE
from wamitrack.data.vehicles import Vehicles
from wamitrack.geometry.pixels import transform
from wamitrack.io.video_writer import video_writer
from wamitrack.simulation.chase import FPS, Chase
from wamitrack.simulation.flight import Flight
from wamitrack.simulation.storage import VIDEO_FILE, frame_writer, to_map
from wamitrack.simulation.town import TownFlight
from wamitrack.simulation.town.survey import control_points, site

SITE_FILE = "site.json"
CONTROL_POINTS_FILE = "control-points.csv"
TRUTH_COLUMNS = "frame,id,x,y,moving,length,width,angle"


def write_flight(
    flight: Flight, folder: Path, on_frame: Callable[[], object] = lambda: None, format: str = "png"
) -> None:
    """Write the frames, `truth.csv` and the scale and rate into a folder."""
    plan = flight.plan
    _start_folder(folder, plan.gsd, plan.fps)
    with (folder / TRUTH_FILE).open("w", newline="") as truth, frame_writer(folder, format, plan.fps) as add:
        truth.write(f"{TRUTH_COLUMNS}\n")
        for index in range(plan.frames):
            frame = flight.render(index)
            add(frame.image, to_map(frame.pose, flight.world.px_per_metre))
            truth.writelines(f"{row}\n" for row in _truth_rows(index + 1, frame.vehicles))
            on_frame()


def write_town(
    town: TownFlight, folder: Path, on_frame: Callable[[], object] = lambda: None, format: str = "mp4"
) -> None:
    """Write what a flight has, a site file and control points. The truth can be counted as tracks are."""
    plan = town.plan
    _start_folder(folder, plan.gsd, plan.fps)
    (folder / SITE_FILE).write_text(json.dumps(site(town)) + "\n")
    (folder / CONTROL_POINTS_FILE).write_text(control_points(town))
    with (folder / TRUTH_FILE).open("w", newline="") as truth, frame_writer(folder, format, plan.fps) as add:
        truth.write(f"{TRUTH_COLUMNS},ground_x,ground_y,class\n")
        for index in range(plan.frames):
            frame = town.render(index)
            add(frame.image, to_map(frame.pose, town.px_per_metre))
            ground = transform(town.pose(0) @ np.linalg.inv(frame.pose), frame.vehicles.xy)
            rows = zip(_truth_rows(index + 1, frame.vehicles), ground, frame.classes, strict=True)
            truth.writelines(f"{row},{x:.2f},{y:.2f},{label}\n" for row, (x, y), label in rows)
            on_frame()


def write_chase(chase: Chase, folder: Path, on_frame: Callable[[], object] = lambda: None) -> None:
    """Write a video and `groundtruth.txt` into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / BOXES_FILE, chase.boxes(), "%.2f", ",")
    with video_writer(folder / VIDEO_FILE, FPS) as add:
        for index in range(len(chase)):
            add(chase.read(index))
            on_frame()


def _start_folder(folder: Path, gsd: float, fps: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FACTS_FILE).write_text(json.dumps({"gsd": gsd, "fps": fps}) + "\n")


def _truth_rows(number: int, vehicles: Vehicles) -> list[str]:
    rows = zip(vehicles.ids, vehicles.xy, vehicles.moving, vehicles.sizes, strict=True)
    return [
        f"{number},{id_},{x:.2f},{y:.2f},{int(moving)},{length:.2f},{width:.2f},{angle:.1f}"
        for id_, (x, y), moving, (length, width, angle) in rows
    ]
