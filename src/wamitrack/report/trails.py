"""Where each vehicle has just been, in the pixels of the frame that shows it now."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.ground import Ground
from wamitrack.data.results.tracks import Tracks

# A trail reaches this far back, or `TRAIL_POINTS` frames in slow footage.
TRAIL_SECONDS = 1.2
TRAIL_POINTS = 4
# In fast footage it has a point about this often, which is enough to show a bend.
POINT_SECONDS = 0.1


def with_trails(results: Iterable[Tracks], ground: Ground) -> Iterator[tuple[Tracks, Array]]:
    """Yield each frame's tracks with their (n, points, 2) trails: the latest point first, or NaN."""
    fps = ground.resolution.selected_fps
    step = max(round(POINT_SECONDS * fps), 1)
    history = deque[tuple[Array, Array]](maxlen=max(round(TRAIL_SECONDS * fps), TRAIL_POINTS))
    for tracks in results:
        pose, earlier = ground.pose(tracks.frame), list(history)[step - 1 :: step]
        on_plane = np.full((len(tracks), len(earlier), 3), np.nan)
        for age, (ids, places) in enumerate(earlier if pose.registered else ()):
            _, now, then = np.intersect1d(tracks.ids, ids, assume_unique=True, return_indices=True)
            on_plane[now, age] = places[then]
        seen = on_plane @ np.linalg.inv(pose.to_plane).T
        yield tracks, seen[..., :2] / np.where(seen[..., 2:] > 0, seen[..., 2:], np.nan)
        places = np.c_[tracks.xy, np.ones(len(tracks))] @ pose.to_plane.T
        history.appendleft((tracks.ids, places if pose.registered else places * np.nan))
