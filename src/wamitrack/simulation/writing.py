"""Writing a flight or a chase as a sequence folder."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.data.sequences.sequence import BOXES_FILE, TRUTH_FILE
from wamitrack.io.video_writer import video_writer
from wamitrack.simulation.chase import FPS, Chase
from wamitrack.simulation.flight import Flight
from wamitrack.simulation.storage import frame_writer


def write_flight(
    flight: Flight, folder: Path, on_frame: Callable[[], object] = lambda: None, format: str = "png"
) -> None:
    """Write the frames, `truth.csv` and the scale and rate into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FACTS_FILE).write_text(json.dumps({"gsd": flight.plan.gsd, "fps": flight.plan.fps}) + "\n")
    with (folder / TRUTH_FILE).open("w", newline="") as truth, frame_writer(flight, folder, format) as add:
        truth.write("frame,id,x,y,moving,length,width,angle\n")
        for number in range(1, flight.plan.frames + 1):
            frame = flight.render(number - 1)
            add(frame.image)
            vehicles = frame.vehicles
            rows = zip(vehicles.ids, vehicles.xy, vehicles.moving, vehicles.sizes, strict=True)
            truth.writelines(
                f"{number},{id_},{x:.2f},{y:.2f},{int(moving)},{length:.2f},{width:.2f},{angle:.1f}\n"
                for id_, (x, y), moving, (length, width, angle) in rows
            )
            on_frame()


def write_chase(chase: Chase, folder: Path, on_frame: Callable[[], object] = lambda: None) -> None:
    """Write a video and `groundtruth.txt` into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / BOXES_FILE, chase.boxes(), "%.2f", ",")
    with video_writer(folder / "video.mp4", FPS) as add:
        for index in range(len(chase)):
            add(chase.read(index))
            on_frame()
