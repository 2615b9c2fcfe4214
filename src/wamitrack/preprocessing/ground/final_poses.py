"""Every frame's final pose, knowing the whole flight."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.preprocessing.ground.camera import between, homographies, spans
from wamitrack.preprocessing.ground.flight_log import UNPLACED, FlightLog

# What shows for no longer than this, before the same view comes back, is a glitch and no segment.
LONGEST_GLITCH_SECONDS = 1.0
# Two key frames never agree exactly on the frame that they share. The gap is closed over at most this time.
BLENDING_SECONDS = 10.0
# Heights that differ by less than this share are the same height.
SAME_HEIGHT = 0.04
# Hours of video are worked through in parts, so that no second copy of all poses is made.
FRAMES_AT_ONCE = 4096


def final_ground(log: FlightLog, resolution: Resolution) -> Ground:
    numbers = log.frames["number"].astype(np.int64)
    scenes = _scenes(log, resolution)
    registered = scenes != UNPLACED
    cameras = log.keys["camera"].copy()
    for scene in np.unique(scenes[registered]):
        cameras[log.keys["segment"] == scene] = log.adjusted(scene)
    to_plane = _on_plane(log, cameras, resolution)
    if registered.any():
        _bridge(to_plane, scenes, numbers)
    segments = np.ones(len(numbers), np.int64)
    at_reference_height = np.zeros(len(numbers), bool)
    plane_to_ground = []
    for segment, scene in enumerate(np.unique(scenes[registered]), start=1):
        rows = np.flatnonzero(scenes == scene)
        placed = rows[registered[rows]]
        held, unit = _reference(*np.hstack([spans(to_plane[part]) for part in _parts(placed)]))
        segments[rows], at_reference_height[placed] = segment, held
        for part in _parts(rows):
            to_plane[part] = log.to_pixels @ np.diag([1, 1, unit]) @ to_plane[part] @ log.from_pixels
        plane_to_ground.append(np.linalg.inv(to_plane[placed[0]]))
    return Ground(
        resolution,
        log.frame_size,
        numbers,
        segments,
        to_plane,
        registered,
        at_reference_height,
        np.array(plane_to_ground or [np.eye(3)]),
    )


def _scenes(log: FlightLog, resolution: Resolution) -> Array:
    """Return each frame's segment in the log, or UNPLACED if it has none that is worth the name."""
    scenes = np.append(log.keys["segment"], UNPLACED)[log.frames["key"]]
    placed = np.flatnonzero(scenes != UNPLACED)
    runs = np.split(placed, np.flatnonzero(np.diff(scenes[placed])) + 1)
    sizes = np.bincount(scenes[placed])
    for index, run in enumerate(runs if len(runs) > 1 else []):
        is_between = 0 < index < len(runs) - 1 and scenes[runs[index - 1][0]] == scenes[runs[index + 1][0]]
        is_brief = len(run) <= LONGEST_GLITCH_SECONDS * resolution.selected_fps
        if sizes[scenes[run[0]]] == 1 or (is_between and is_brief and sizes[scenes[run[0]]] == len(run)):
            scenes[run] = UNPLACED
    return scenes


def _on_plane(log: FlightLog, cameras: Array, resolution: Resolution) -> Array:
    """Return each frame's homography to its plane, with no jump where the key frame changes."""
    keys, to_key = log.frames["key"], log.frames["to_key"]
    key_to_plane = np.concatenate([homographies(cameras), np.eye(3)[None]])
    to_plane = np.empty((len(keys), 3, 3))
    for part in _parts(np.arange(len(keys))):
        to_plane[part] = key_to_plane[keys[part]] @ to_key[part]
    longest, begun = round(BLENDING_SECONDS * resolution.selected_fps), 0
    for row, key, to_old_key in log.handovers[:].tolist():
        left, taken = key_to_plane[[key, keys[row]]]
        gap = np.linalg.inv(left) @ taken @ to_key[row] @ np.linalg.inv(to_old_key)
        rows = np.arange(max(begun, row - longest), row)
        rows = rows[keys[rows] == key]
        shares = np.linspace(0, 1, len(rows), endpoint=False)[:, None, None]
        to_plane[rows] = left @ (np.eye(3) + shares * (gap / gap[2, 2] - np.eye(3))) @ to_key[rows]
        begun = row
    return to_plane


def _bridge(to_plane: Array, scenes: Array, numbers: Array) -> None:
    """Give unplaced frames the segment before them, and poses on the way between their placed neighbours."""
    placed = np.flatnonzero(scenes != UNPLACED)
    for lost in _parts(np.flatnonzero(scenes == UNPLACED)):
        following = np.searchsorted(placed, lost)
        before, after = placed[np.clip([following - 1, following], 0, len(placed) - 1)]
        after = np.where(scenes[after] == scenes[before], after, before)
        shares = np.clip(
            (numbers[lost] - numbers[before]) / np.maximum(numbers[after] - numbers[before], 1), 0, 1
        )
        to_plane[lost], scenes[lost] = between(to_plane[before], to_plane[after], shares), scenes[before]


def _parts(rows: Array) -> list[Array]:
    return np.array_split(rows, len(rows) // FRAMES_AT_ONCE + 1)


def _reference(across: Array, along: Array) -> tuple[Array, float]:
    """Return which frames are at the height held longest, and the scale at their middle, given `spans`."""
    held = _near_mode(np.log(across**2 / along))
    # At one height, the middle of the frame lies further off the more the camera tilts.
    held[held] = _near_mode(np.log(across[held]))
    return held, float(np.median(across[held]))


def _near_mode(logarithms: Array) -> Array:
    ranked = np.sort(logarithms)
    lowest = (np.searchsorted(ranked, ranked + SAME_HEIGHT) - np.arange(len(ranked))).argmax()
    usual = np.median(ranked[lowest:][ranked[lowest:] < ranked[lowest] + SAME_HEIGHT])
    return np.asarray(np.abs(logarithms - usual) <= SAME_HEIGHT / 2)
