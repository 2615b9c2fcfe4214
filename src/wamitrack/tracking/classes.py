"""Cars and heavy vehicles, told apart by their length; and one size and class for the whole of a track."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.results.tracks import Tracks
from wamitrack.data.vehicles import CAR_LENGTH_METRES

CAR, HEAVY = "car", "heavy"
# A heavy vehicle is over this many times as long as the usual car, or 5.3 m. The detector measures a light
# lorry of 6 m about a tenth short, and a van then stays under this.
HEAVY_RATIO = 1.18
# A scale is often an estimate, so the usual car is the median of the vehicles within these ratios of it.
CAR_RATIOS = (0.6, 1.8)
# It is sought from the stated scale, in this many rounds.
ROUNDS = 2
# The stated scale counts for this many cars, so that a few lorries alone are not taken for the usual car.
STATED_CARS = 4
# No road vehicle is wider.
WIDEST_METRES = 2.6
# It takes this many vehicles' widths to overrule the stated scale.
FEWEST_WIDTHS = 3
# It takes this many short cars to tell how lengths scatter.
FEWEST_SCATTERED = 5
# A stream's usual car is the median of this many of its latest vehicles.
REMEMBERED = 1000


def usual_car(lengths: Array, widths: Array, gsd: float) -> float:
    """Return the usual car's length among these vehicles, in the pixels of their sizes."""
    widths = widths[~np.isnan(widths)]
    # Long vehicles may be a fleet of lorries, but wide ones show that the scale is too coarse.
    too_coarse = max(np.median(widths) * gsd / WIDEST_METRES, 1) if len(widths) >= FEWEST_WIDTHS else 1
    usual = expected = CAR_LENGTH_METRES / gsd * too_coarse
    for _ in range(ROUNDS):
        usual = np.median(np.append(_near(lengths, usual), [expected] * STATED_CARS))
    return float(usual)


def by_length(lengths: Array, car: float, others: Array | None = None) -> Array:
    """Class vehicles by the usual `car`, which was found among `others`, or else among these."""
    cars = _near(lengths if others is None else others, car)
    # Where lengths scatter, a heavy vehicle must stand two standard deviations out. Only the shorter
    # cars show how far that is, since lorries are among the longer ones.
    deviations = np.log(cars[cars <= car] / car)
    scatter = np.exp(2 * np.sqrt(np.mean(deviations**2))) if len(deviations) >= FEWEST_SCATTERED else 1
    return np.where(np.isnan(lengths), "", np.where(lengths > max(HEAVY_RATIO, scatter) * car, HEAVY, CAR))


def _near(lengths: Array, car: float) -> Array:
    """Return those that may be of cars."""
    return np.asarray(lengths[(lengths > CAR_RATIOS[0] * car) & (lengths < CAR_RATIOS[1] * car)])


class StreamClasses:
    """Classes for tracks that have none, from the vehicles that a stream has shown so far."""

    def __init__(self) -> None:
        self._sizes = dict[int, list[float]]()
        self._has_names = False

    def classified(self, tracks: Tracks, gsd: float | None) -> Tracks:
        self._has_names |= bool((tracks.classes != "").any())
        if self._has_names or gsd is None or np.isnan(tracks.length).all():
            return tracks
        self._sizes.update(zip(tracks.ids.tolist(), np.c_[tracks.length, tracks.width].tolist(), strict=True))
        for oldest in list(itertools.islice(self._sizes, max(len(self._sizes) - REMEMBERED, 0))):
            del self._sizes[oldest]
        lengths, widths = np.array(list(self._sizes.values())).T
        return replace(tracks, classes=by_length(tracks.length, usual_car(lengths, widths, gsd), lengths))


class FinalBodies:
    """The size and the class that each vehicle of a whole recording ends with."""

    def __init__(self, results: Iterable[Tracks], gsd: float | None) -> None:
        last = dict[int, tuple[float, float, str]]()
        for tracks in results:
            bodies = zip(tracks.length.tolist(), tracks.width.tolist(), tracks.classes.tolist(), strict=True)
            last.update(zip(tracks.ids.tolist(), bodies, strict=True))
        self.ids = np.array(sorted(last), int)
        rows = [last[vehicle] for vehicle in self.ids.tolist()]
        self.length, self.width = np.reshape([row[:2] for row in rows], (-1, 2)).T
        self.classes = np.array([row[2] for row in rows], str)
        if gsd and (self.classes == "").all():
            self.classes = by_length(self.length, usual_car(self.length, self.width, gsd))

    def given_to(self, tracks: Tracks) -> Tracks:
        rows = self.ids.searchsorted(tracks.ids)
        return replace(tracks, length=self.length[rows], width=self.width[rows], classes=self.classes[rows])
