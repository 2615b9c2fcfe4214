"""The file beside a tracks file that holds its `Ground`: NumPy arrays in a zip archive, and no pickle."""

import json
import logging
import zipfile
from array import array
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.ground import Ground
from wamitrack.errors import InputError
from wamitrack.io.atomic import atomic_file
from wamitrack.limits import MOST_FRAMES

log = logging.getLogger(__name__)

# Format 1 has no `origins`, and does not say `stationary`.
FORMAT_VERSION = 2
# A frame takes 130 bytes unpacked, and a segment 88.
LARGEST_UNPACKED_BYTES = 256 * MOST_FRAMES
# A row's two positions agree within this many pixels, even if they were rounded to whole ones.
SAME_PLACE_PX = 1.5
# Speeds agree within this share, beyond their rounding.
SAME_SPEED_SHARE = 0.01
# A user may have corrected some rows, so only this share of them must agree.
LEAST_AGREEING_SHARE = 0.8
# No more rows than this are compared.
MOST_COMPARED_ROWS = 20_000

_ARRAYS = ("frames", "segments", "to_plane", "registered", "at_reference_height", "plane_to_ground")


class Fingerprint:
    """The fastest row of each frame. Poses alone cannot tell two runs that differ only in scale or rate."""

    def __init__(self) -> None:
        self._values = array("d")

    def add(self, frame: int, xy: Array, speed: Array) -> None:
        """Take one frame's rows, as they are written."""
        if np.isfinite(speed).any():
            fastest = np.nanargmax(speed)
            self._values.extend([frame, *xy[fastest], speed[fastest]])

    @property
    def rows(self) -> Array:
        """(n, 4): frame, x, y and speed."""
        return np.array(self._values).reshape(-1, 4).round(2)


def ground_path(tracks: Path) -> Path:
    return tracks.with_name(f"{tracks.name}.ground.npz")


def write_ground(tracks: Path, ground: Ground, fingerprint: Fingerprint | None = None) -> None:
    """Write the ground beside the file `tracks`. The same ground gives the same bytes."""
    header = {
        "format_version": FORMAT_VERSION,
        "resolution": asdict(ground.resolution),
        "frame_size": ground.frame_size and [int(side) for side in ground.frame_size],
        "stationary": ground.stationary,
    }
    arrays = {name: getattr(ground, name) for name in _ARRAYS}
    arrays |= {"header": np.array(json.dumps(header)), "fingerprint": (fingerprint or Fingerprint()).rows}
    arrays["seconds"] = np.empty(0) if ground.seconds is None else np.asarray(ground.seconds, float)
    arrays["origins"] = np.empty(0) if ground.origins is None else ground.origins
    with atomic_file(ground_path(tracks)) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, values in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")  # which has a fixed date
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                np.save(member, values, allow_pickle=False)


def read_ground(
    tracks: Path, frames: Array, xy: Array, ground_xy: Array | None = None, speed: Array | None = None
) -> Ground | None:
    """Return the ground beside the file `tracks`, given the columns that the file has now.

    It is None if there is none; or, with a warning, if it was made with other tracks. Rows may have been
    dropped, sorted, rounded or given other ids.
    """
    path = ground_path(tracks)
    if not path.exists():
        return None
    ground, fingerprint = _load(path)
    if (
        (ground.is_still or _most((frames >= ground.frames[0]) & (frames <= ground.frames[-1])))
        and (ground_xy is None or _places_agree(ground, frames, xy, ground_xy))
        and (speed is None or _speeds_agree(fingerprint, frames, xy, speed))
    ):
        return ground
    log.warning("%s: was made with other tracks than those in %s, and is not used", path, tracks.name)
    return None


def _most(agree: Array) -> bool:
    return bool(agree.sum() >= LEAST_AGREEING_SHARE * len(agree))


def _places_agree(ground: Ground, frames: Array, xy: Array, ground_xy: Array) -> bool:
    rows = np.flatnonzero(np.isfinite(ground_xy).all(axis=1))
    rows = rows[:: len(rows) // MOST_COMPARED_ROWS + 1]
    expected = ground.on_ground(frames[rows], xy[rows])
    # Rounding in the frame grows on the ground by as much as a pixel does.
    pixel = np.linalg.norm(ground.on_ground(frames[rows], xy[rows] + np.sqrt(0.5)) - expected, axis=1)
    return _most(np.linalg.norm(expected - ground_xy[rows], axis=1) < SAME_PLACE_PX * np.maximum(pixel, 1))


def _speeds_agree(fingerprint: Array, frames: Array, xy: Array, speed: Array) -> bool:
    if not len(fingerprint):
        return True
    kept = fingerprint[np.minimum(np.searchsorted(fingerprint[:, 0], frames), len(fingerprint) - 1)]
    same = (kept[:, 0] == frames) & (np.abs(kept[:, 1:3] - xy) < SAME_PLACE_PX).all(axis=1)
    same &= np.isfinite(speed)
    written, now = kept[same, 3], speed[same]
    decimals = next((places for places in (0, 1) if (now == now.round(places)).all()), 2)
    return _most(np.abs(now - written) <= SAME_SPEED_SHARE * written + 0.6 * 10.0**-decimals)


def _load(path: Path) -> tuple[Ground, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED_BYTES:
                raise ValueError(f"it holds over {MOST_FRAMES:,} frames")
            header = json.loads(str(_member(archive, "header")))
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format {header['format_version']}, from a newer wamitrack; upgrade,"
                    " or delete it to go on without it"
                )
            arrays = {name: _member(archive, name) for name in _ARRAYS}
            fingerprint = _member(archive, "fingerprint").reshape(-1, 4)
            seconds = _member(archive, "seconds")
            origins = _member(archive, "origins") if header["format_version"] > 1 else np.empty(0)
        said, size = header["resolution"], header["frame_size"]
        resolution = Resolution.from_json(said)
        ground = Ground(
            resolution,
            size and (size[0], size[1]),
            **arrays,
            seconds=seconds.reshape(arrays["frames"].shape) if seconds.size else None,
            origins=origins.reshape(len(arrays["plane_to_ground"]), 2) if origins.size else None,
            stationary=header.get("stationary"),
        )
        _require_whole(ground)
    except InputError:
        raise
    except Exception as error:  # a damaged byte may name any decompressor, and each has its own error
        raise _damaged(path, error) from error
    return ground, fingerprint


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: is damaged ({error}); run track again, or delete it to go on without it")


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _require_whole(ground: Ground) -> None:
    count = len(ground.frames)
    columns = (ground.frames, ground.segments, ground.registered, ground.at_reference_height)
    if not (
        [(column.shape, column.dtype.kind) for column in columns] == [((count,), kind) for kind in "iibb"]
        and ground.to_plane.shape == (count, 3, 3)
        and ground.plane_to_ground.shape[1:] == (3, 3)
        and np.isfinite(ground.to_plane).all()
        and np.isfinite(ground.plane_to_ground).all()
        and (np.diff(ground.frames) > 0).all()
        and ((ground.segments >= 1) & (ground.segments <= ground.segment_count)).all()
        and min(ground.resolution.gsd, ground.resolution.fps) > 0
    ):
        raise ValueError("its arrays do not fit each other")
