"""What is kept of a whole flight, which is no pixels: a few numbers for each frame, key frame and link."""

from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.ground.adjustment import SURE_SHIFT, adjust, adjust_locally
from wamitrack.preprocessing.ground.camera import (
    CAMERA_SIZE,
    LOG_FOCAL,
    TILT,
    from_pixels,
    homographies,
    nearest_cameras,
    similarities,
)
from wamitrack.preprocessing.ground.pose_graph import LINK, new_link

# In place of a key frame or a segment, for a frame that could not be registered.
UNPLACED = -1
# Homographies, points and lengths here are in frame widths from the frame's middle, as cameras' are.
FRAME = np.dtype(
    [("number", np.int64), ("key", np.int32), ("to_key", np.float32, (3, 3)), ("noise", np.float32)]
)
KEY = np.dtype(
    [
        ("segment", np.int64),
        ("birth", np.int64),  # its link to the key frame before it; -1 for a segment's first
        ("camera", float, CAMERA_SIZE),
        ("bounds", float, (2, 2)),
        ("points", float, (9, 2)),  # where its inliers lay, when it had the most
        ("support", float),  # the most that it has had
        ("frames", np.int64),  # how many were registered to it
        ("travel", float),  # its segment's, when it was made
    ]
)
# A frame at which the key frame changed, with its homography to the one that it left.
HANDOVER = np.dtype([("row", np.int64), ("key", np.int64), ("to_key", float, (3, 3))])
SEGMENT = np.dtype(
    [
        ("first_key", np.int64),
        ("last_key", np.int64),
        ("number", np.int64),  # that live poses give it
        ("frames", np.int64),
        ("travel", float),  # how far the view has moved over all its links, in frames
        ("adjusted_travel", float),  # when it was last adjusted as a whole
    ]
)
TABLES = {"frames": FRAME, "keys": KEY, "links": LINK, "handovers": HANDOVER, "segments": SEGMENT}

# A segment is adjusted as a whole each time that its travel grows by this factor, so the work stays linear.
ADJUSTMENT_GROWTH = 1.5
# In between, a new key frame is adjusted with those that the last so many links lead back to.
WINDOW_LINKS = 6
# Live poses are first searched for a tilt after this many frames.
FIRST_LOOK_FRAMES = 8
# The frames that move furthest from a key frame, in each of so many directions, join an adjustment.
EXTREME_DIRECTIONS = 8
# They are sought among no more frames than this.
MOST_SEARCHED_FRAMES = 2000


class GrowingTable:
    """Rows of one structured type, which are only ever added to."""

    def __init__(self, records: Array) -> None:
        self._records = records.copy()
        self._count = len(records)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._records[: self._count][index]

    def append(self, **fields: Any) -> int:
        """Return the new record's index. Fields that are not given are 0."""
        if self._count == len(self._records):
            self._records = np.concatenate(
                [self._records, np.zeros(self._count // 4 + 16, self._records.dtype)]
            )
        for name, value in fields.items():
            self._records[name][self._count] = value
        self._count += 1
        return self._count - 1


class FlightLog:
    def __init__(self, frame_size: tuple[int, int]) -> None:
        self.frame_size = frame_size
        self.from_pixels = from_pixels(frame_size)
        self.to_pixels = np.linalg.inv(self.from_pixels)
        self.frames, self.keys, self.links, self.handovers, self.segments = (
            GrowingTable(np.empty(0, kind)) for kind in TABLES.values()
        )

    def to_plane(self, keys: int | Array) -> Array:
        return homographies(self.keys["camera"][keys])

    def segment_of(self, key: int) -> Any:
        return self.segments[self.keys[key]["segment"]]

    def add_link(self, new: Array) -> None:
        """Only the first link of a pair is kept, so that going round and round adds nothing."""
        if not np.isin(self.links["keys"], new["keys"]).all(axis=1).any():
            self.links.append(**{name: new[name] for name in LINK.names or ()})
            start, end = new["points"]
            self.segment_of(new["keys"][0])["travel"] += np.linalg.norm(end - start, axis=1).mean()

    def guess_camera(self, parent: int, to_parent: Array) -> Array:
        """Return a camera for a frame, with the tilt and the lens of the key frame that it lies on."""
        camera = nearest_cameras(self.to_plane(parent) @ to_parent)
        for part in (TILT, LOG_FOCAL):
            camera[part] = self.keys[parent]["camera"][part]
        return camera

    def settle(self, key: int, parent: int) -> None:
        """Give the newest key frame its camera, once its links are in."""
        segment, cameras = self.segment_of(key), self.keys["camera"]
        if segment["travel"] > ADJUSTMENT_GROWTH * segment["adjusted_travel"]:
            self._readjust(self.keys[key]["segment"])
            return
        # Links that close loops are left for the whole adjustment: here they would bend a few cameras only.
        chain = [self.keys[key]["birth"]]
        while (
            len(chain) < WINDOW_LINKS and (birth := self.keys[self.links[chain[-1]]["keys"][0]]["birth"]) >= 0
        ):
            chain.append(birth)
        links = self.links[chain]
        keys = np.unique(links["keys"])
        links["keys"] = np.searchsorted(keys, links["keys"])
        found = dict(zip(keys.tolist(), adjust_locally(cameras[keys], links), strict=True))
        # Older cameras stay as they are, so the new one is placed from its parent's.
        shift = similarities(cameras[parent]) @ np.linalg.inv(similarities(found[parent]))
        cameras[key] = nearest_cameras(shift @ similarities(found[key]))
        for part in (TILT, LOG_FOCAL):
            cameras[key, part] = found[key][part]

    def look_for_tilt(self, key: int) -> bool:
        """Adjust a key frame's segment if it has hardly travelled, each time that its frames have doubled."""
        segment = self.segment_of(key)
        frames = int(segment["frames"])
        is_due = frames >= FIRST_LOOK_FRAMES and frames.bit_count() == 1 and segment["travel"] < SURE_SHIFT
        if is_due:
            self._readjust(self.keys[key]["segment"])
        return bool(is_due)

    def _readjust(self, segment: int) -> None:
        self.segments[segment]["adjusted_travel"] = self.segments[segment]["travel"]
        self.keys["camera"][self.keys["segment"] == segment] = self.adjusted(segment)

    def adjusted(self, segment: int) -> Array:
        """Return the best cameras for a segment's key frames."""
        keys = np.flatnonzero(self.keys["segment"] == segment)
        links = self.links[self.keys["segment"][self.links["keys"][:, 0]] == segment]
        links["keys"] = np.searchsorted(keys, links["keys"])
        longest = int(self.keys["frames"][keys].argmax())
        cameras = list(self.keys["camera"][keys])
        # A camera may move enough to show its tilt, and too little to need another key frame.
        for place in sorted({longest, len(keys) - 1}):
            key = keys[place]
            for frame in self._extremes(key):
                from_key = np.linalg.inv(frame["to_key"].astype(float))
                links = np.append(
                    links, new_link(place, len(cameras), self.keys[key]["points"], from_key, frame["noise"])
                )
                cameras.append(self.guess_camera(key, frame["to_key"]))
        return adjust(np.array(cameras), links, longest)[: len(keys)]

    def _extremes(self, key: int) -> Array:
        """Return the records of the frames that moved furthest from a key frame, in several directions."""
        rows = np.flatnonzero((self.frames["key"] == key) & (self.frames["noise"] > 0))
        rows = rows[:: len(rows) // MOST_SEARCHED_FRAMES + 1]
        if not len(rows):
            return np.empty(0, FRAME)
        corner = np.append(self.keys[key]["points"][0], 1)  # it moves when the view turns or zooms, too
        places = self.frames["to_key"][rows] @ corner
        angles = np.linspace(0, 2 * np.pi, EXTREME_DIRECTIONS, endpoint=False)
        along = places[:, :2] / places[:, 2:] @ (np.cos(angles), np.sin(angles))
        return np.asarray(self.frames[rows[np.unique(along.argmax(axis=0))]])
