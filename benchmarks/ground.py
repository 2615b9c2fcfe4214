"""How well the ground holds: speeds, drift, jumps, memory and map errors of `track`, each beside its floor.

Unless a line says otherwise, flights are tracked from true positions, so only the ground can be at fault.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np
import rasterio.warp

from wamitrack import open_sequence
from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.ground_file import read_ground
from wamitrack.geometry.pixels import grid_points, transform
from wamitrack.preprocessing.ground import Stabiliser, ground_scale
from wamitrack.preprocessing.shots import read_shot

CARS_KMH = 36
SPEED_FLOORS = {"straight": 3, "takeoff": 5, "tilted": 10}
DRIFT_FLOORS_PX = {"hover": 1, "orbit": 2, "tilted_orbit": 2, "return_trip": 2}
SIZE = (320, 240)
MAP_FLOOR_METRES = 1
# A row that is further than this from every car in its frame is a false alarm, and has no true place.
MATCH_PX = 5
# The flights' ground is laid on this map, which is true to scale there.
MAP = "+proj=tmerc +lon_0=8.4 +lat_0=49 +datum=WGS84"
CONTROL_PIXELS = np.array([[40, 30], [240, 25], [440, 35], [35, 240], [250, 235], [445, 245]], float)
# The camera over the junction begins to turn after this frame.
LAST_STILL_FRAME = 100
# A child's peak memory starts from its parent's, so the command is given a small parent.
MEASURE_MEMORY = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

# The camera of each frame, at 2 a second, for the flights that the tool does not have. A unit is 0.5 m.
PATHS: dict[str, list[dict[str, float]]] = {
    "orbit": [
        {"x": 400 * np.sin(a), "y": 400 * np.cos(a), "yaw": np.degrees(a)}
        for a in np.linspace(0, 14 * np.pi, 1500)
    ],
    "tilted_orbit": [{"yaw": 1.2 * n, "tilt": 45} for n in range(1500)],
    "return_trip": [
        {
            "x": 20 * min(n, 310 - n, 150),
            "y": 30 * np.sin(n * np.pi / 31),
            "yaw": np.clip(18 * (n - 150), 0, 180),
        }
        for n in range(311)
    ],
    "tilt_changes": [{"y": -15 * n, "tilt": np.clip(n - 60, 0, 40)} for n in range(200)],
    "slow_climb": [{"y": 20 * n, "zoom": 1 / (1 + 0.001 * max(n - 100, 0))} for n in range(300)],
}
# Cameras that stay still for 30 s, over roads that run across the view or towards them.
STILL_VIEWS: dict[str, dict[str, float]] = {
    "still_down": {"yaw": 60},
    "still_across": {"tilt": 40},
    "still_aslant": {"tilt": 30, "yaw": 40},
    "still_towards": {"tilt": 55, "yaw": 85},
}
STILL_SIZE = (640, 360)


class Flights:
    """Makes each flight once, and tracks it."""

    def __init__(self, tool: ModuleType, folder: Path, seed: int) -> None:
        self.tool, self.folder, self.seed = tool, folder, seed

    def made(self, name: str) -> Path:
        flight = self.folder / f"{name}-{self.seed}"
        if not (flight / "video.mp4").exists():
            flight.mkdir(parents=True, exist_ok=True)
            if name in PATHS:
                self.tool.plain(flight, self.seed, 2, PATHS[name], SIZE)
            elif name in STILL_VIEWS:
                self.tool.plain(flight, self.seed, 2, [STILL_VIEWS[name]] * 60, STILL_SIZE)
            else:
                self.tool.CASES[name](flight, self.seed)
        return flight

    def track(self, name: str, *options: str, detect: bool = False) -> tuple[Array, int]:
        """Return the rows, and the command's peak memory."""
        out = self.folder / "tracks.csv"
        memory = self.run(name, "--gsd", "0.5", "--out", out, *options, detect=detect)
        return np.genfromtxt(out, delimiter=",", names=True), memory

    def run(self, name: str, *options: str | Path, detect: bool = False) -> int:
        flight = self.made(name)
        arguments = [
            flight / "video.mp4",
            *([] if detect else ["--detections", flight / "truth.csv"]),
            *options,
        ]
        command = [sys.executable, "-m", "wamitrack", "track", *map(str, arguments)]
        run = subprocess.run([sys.executable, "-c", MEASURE_MEMORY, *command], capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(run.stderr)
        return int(run.stdout.split()[-1])

    def drift(self, name: str, rows: Array) -> float:
        """Return the worst frame's mean error in the last tenth, on ground that the first frame shows."""
        ground = read_ground(self.folder / "tracks.csv", rows["frame"], np.c_[rows["x"], rows["y"]])
        assert ground is not None and ground.frame_size is not None
        size, poses = ground.frame_size, PATHS.get(name) or list(map(self.tool.shaking, range(3000)))
        views, points, errors = [self.tool.camera(size, **pose) for pose in poses], _spread(size), []
        for frame in ground.frames[-len(poses) // 10 :]:
            truth = transform(views[0] @ np.linalg.inv(views[frame - 1]), points)
            if (shown := ((truth > 0) & (truth < size)).all(axis=1)).any():
                errors.append(
                    np.hypot(*(transform(ground.pose(frame).to_ground, points) - truth)[shown].T).mean()
                )
        return max(errors)


def _spread(size: tuple[int, int]) -> Array:
    return grid_points(*(np.linspace(0.1, 0.9, 9) * side for side in size))


def flown(flights: Flights, wanted: Callable[[str], bool]) -> None:
    for name in filter(wanted, dict.fromkeys([*SPEED_FLOORS, *DRIFT_FLOORS_PX, *PATHS])):
        rows, memory = flights.track(name)
        speed = np.nanmedian(rows["speed_kmh"][rows["frame"] > 0.9 * rows["frame"].max()])
        line = f"{name:13} last tenth {speed:.2f} km/h, {100 * abs(speed / CARS_KMH - 1):.2f}% off"
        if name in SPEED_FLOORS:
            line += f" (floor {SPEED_FLOORS[name]}%)"
        if name in DRIFT_FLOORS_PX:
            line += f"; drift {flights.drift(name, rows):.2f} px (floor {DRIFT_FLOORS_PX[name]})"
        if name in ("straight", "hover"):
            _, less = flights.track(name, "--frames", f"1:{int(rows['frame'].max()) // 10}")
            line += f"; memory {100 * (memory / less - 1):+.1f}% at ten times the length (floor 10%)"
        print(line, flush=True)


def held_still(flights: Flights, wanted: Callable[[str], bool]) -> None:
    """Only the traffic shows these tilts, so the detector runs."""
    for name in filter(wanted, STILL_VIEWS):
        rows, _ = flights.track(name, detect=True)
        third = (3 * rows["y"] / STILL_SIZE[1]).astype(int)
        speeds = (f"{np.nanmedian(rows['speed_kmh'][third == each]):.1f}" for each in range(3))
        print(
            f"{name:13} by the detector, from far to near: {', '.join(speeds)} km/h of {CARS_KMH}", flush=True
        )


def mapped(flights: Flights) -> None:
    """Track `tilted` with six control points and no scale, and compare its GeoJSON with the truth."""
    rng, first = np.random.default_rng(flights.seed), np.ones(6, int)
    clicked = rng.uniform(-0.5, 0.5, (6, 2))
    truth = np.genfromtxt(flights.made("tilted") / "truth.csv", delimiter=",", names=True)
    for label, frames, errors_px, last, detect in (
        ("exact points in frame 1", first, 0, 101, False),
        ("points to the nearest pixel", first, clicked, 101, False),
        ("the same, and the detector", first, clicked, 101, True),
        ("the same, spread over the flight", np.array([1, 80, 160, 240, 320, 400]), clicked, 400, False),
    ):
        views = [flights.tool.camera((480, 270), y=-6.0 * (frame - 1), tilt=35) for frame in frames]
        pixels = zip(views, CONTROL_PIXELS + errors_px, strict=True)
        east, south = np.vstack([transform(np.linalg.inv(view), xy[None]) for view, xy in pixels]).T / 2
        lonlat = np.transpose(rasterio.warp.transform(MAP, "EPSG:4326", east, -south))
        points, out = flights.folder / "points.csv", flights.folder / "tracks.geojson"
        header = "frame,x,y,longitude,latitude"
        np.savetxt(points, np.c_[frames, CONTROL_PIXELS, lonlat], "%.7f", ",", header=header, comments="")
        flights.run("tilted", "--control-points", points, f"--frames=1:{last}", "--out", out, detect=detect)
        features = json.loads(out.read_text())["features"]
        lonlat = np.array([feature["geometry"]["coordinates"] for feature in features])
        places = np.transpose(rasterio.warp.transform("EPSG:4326", MAP, *lonlat.T)) * (1, -1)
        errors = []
        for feature, place in zip(features, places, strict=True):
            row = feature["properties"]
            cars = truth[truth["frame"] == row["frame"]]
            apart_px = np.hypot(cars["x"] - row["x"], cars["y"] - row["y"])
            if apart_px.min() < MATCH_PX:
                car = cars[apart_px.argmin()]
                errors.append(np.hypot(car["east"] - place[0], car["south"] - place[1]))
        speed = np.median([feature["properties"]["speed_kmh"] for feature in features])
        print(
            f"map: {label:32} frames 1 to {last}: median {np.median(errors):.2f} m,"
            f" 99% within {np.percentile(errors, 99):.2f} m, worst {max(errors):.2f} m"
            f" (floor {MAP_FLOOR_METRES}); {speed:.2f} km/h;"
            f" {len(places) - len(errors)} of {len(places)} rows are of no car",
            flush=True,
        )


def stabilised(footage: Path) -> tuple[Ground, float]:
    """Return the ground, and the CPU seconds that it took, without reading."""
    sequence = open_sequence(footage)
    scale = ground_scale(sequence.resolution, sequence.size(sequence.numbers[0]))
    shots = [read_shot(sequence, number, scale) for number in sequence.numbers]
    stabiliser, began = Stabiliser(sequence.resolution), time.process_time()
    for shot in shots:
        stabiliser.register(shot)
    return stabiliser.finish(), time.process_time() - began


def filmed(data: Path, wanted: Callable[[str], bool]) -> None:
    for name in filter(wanted, ("junction", "night")):
        ground, seconds = stabilised(data / "drone" / "val" / name)
        line = f"{name:13} {1000 * seconds / len(ground.frames):.1f} ms of CPU a frame"
        if name == "junction":
            assert ground.frame_size is not None
            places = [transform(pose.to_ground, _spread(ground.frame_size)) for pose in ground]
            steps = np.linalg.norm(np.diff(places[:LAST_STILL_FRAME], axis=0), axis=-1)
            line += f"; while the camera is still, no place moves over {steps.max():.2f} px in a frame"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with tools/make_flight.py and data/")
    parser.add_argument("--flights", type=Path, help="a folder to keep the flights in, between runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()

    cv2.setNumThreads(1)
    spec = importlib.util.spec_from_file_location("make_flight", options.shared / "tools" / "make_flight.py")
    assert spec and spec.loader
    spec.loader.exec_module(tool := importlib.util.module_from_spec(spec))

    def wanted(name: str) -> bool:
        return not options.only or name in options.only

    with tempfile.TemporaryDirectory() as scratch:
        flights = Flights(tool, options.flights or Path(scratch), options.seed)
        flown(flights, wanted)
        held_still(flights, wanted)
        if wanted("map"):
            mapped(flights)
    filmed(options.shared / "data", wanted)


if __name__ == "__main__":
    main()
