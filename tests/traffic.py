"""Vehicles on straight roads, and a careless detector of them."""

import numpy as np

from wamitrack import Detections, Tracker
from wamitrack.data.labels import PointTable
from wamitrack.data.results.detections import as_table


def motorway(fps, seconds, seed=0, lanes=4, length=400, gaps=(15, 60), speeds=(20, 30)):
    """Lanes 4 m apart at 1 m a pixel, with cars 15 to 60 m apart at about 25 m/s."""
    rng, rows = np.random.default_rng(seed), []
    for lane in range(lanes):
        speed = rng.uniform(*speeds)
        starts = length - np.cumsum(rng.uniform(*gaps, int(seconds * 3 + length / gaps[0])))
        for frame in range(round(fps * seconds)):
            along = starts + speed * frame / fps
            rows += [
                (frame + 1, 10_000 * lane + n, along[n] if lane % 4 < 2 else length - along[n], 50 + 4 * lane)
                for n in np.flatnonzero((along > 0) & (along < length))
            ]
    rows = np.array(rows)
    return PointTable.of(rows[:, 0], rows[:, 2:], ids=rows[:, 1].astype(int))


def carelessly_detected(truth, seed=0):
    rng = np.random.default_rng(seed)
    seen, false = truth[rng.random(len(truth)) > 0.08], len(truth) // 20
    return PointTable.of(
        np.r_[seen.frame, rng.choice(truth.frame, false)],
        np.r_[seen.xy + rng.normal(0, 0.5, seen.xy.shape), rng.uniform(0, 400, (false, 2))],
    )


def pushed(found, gsd=1, fps=None, **options):
    """Return each frame's tracks."""
    tracker, results = Tracker(gsd, fps, **options), []
    for number in range(1, found.frame[-1] + 1):
        rows = found.in_frame(number)
        results += tracker.push(Detections(number, rows.xy, np.ones(len(rows)), rows.moving))
    return results + tracker.flush()


def tracked(found, **options):
    return as_table(pushed(found, **options))


def one_vehicle(xs, y=20):
    """A detection in each frame whose x is not NaN."""
    frames = np.flatnonzero(~np.isnan(xs))
    return PointTable.of(frames + 1, np.c_[np.array(xs)[frames], np.full(len(frames), y)])


def write_table(path, table):
    columns = {"frame": table.frame, "id": table.ids, "x": table.xy[:, 0], "y": table.xy[:, 1]}
    columns = {name: column for name, column in columns.items() if column is not None}
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.8g", ",", header=",".join(columns), comments=""
    )
    return path
