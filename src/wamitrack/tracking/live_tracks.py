"""What association remembers of each track that may yet get a detection."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.oriented_boxes import unknown_sizes
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.kalman import KalmanStates, lengths
from wamitrack.tracking.measurements import NO_TRACKLET, Measurements

# A course is the direction of about this many metres of travel.
COURSE_METRES = 6.0
# A heading is that of the course and of this much of the way ahead, in seconds, so it does not lag in a turn.
HEADING_SECONDS = 1.0
# The weight of the newest box in a track's running size.
SIZE_RATE = 0.2
# The standard deviation of the logarithm of a box's length, about its track's.
LENGTH_SIGMA = 0.2
# The most that a length which disagrees takes from a link's log odds: a box may hold only a part.
MAX_LENGTH_PENALTY = 6.0


@dataclass
class LiveTracks(ColumnTable):
    states: KalmanStates
    ids: Array
    tracklet: Array
    """That of the last detection."""
    parked: Array
    """The running share of its detections that were stationary."""
    seen_at: Array
    """The time of the last detection."""
    held_at: Array
    """The last time that it was detected, or seen by its appearance to be waiting still."""
    detected: Array
    """Where it was last detected, which the filter may have overshot."""
    seen_position: Array
    seen_speed: Array
    course: Array
    """(n, 2): the last few metres of its travel."""
    box: Array
    """(n, 3): its apparent size, with the running means of the sides and the last angle; or NaN."""
    clipped: Array
    """Whether its last box reached the edge of the view."""
    leaving: Array
    """Whether it was last seen driving out of the view."""

    @staticmethod
    def of(states: KalmanStates, parked: Array, first_id: int) -> "LiveTracks":
        """Return tracks that are about to get their first detections."""
        count = len(states)
        return LiveTracks(
            states,
            ids=first_id + np.arange(count),
            tracklet=np.full(count, NO_TRACKLET),
            parked=parked.astype(float),
            seen_at=np.full(count, -np.inf),
            held_at=np.full(count, -np.inf),
            detected=states.position.copy(),
            seen_position=states.position - states.velocity,
            seen_speed=np.zeros(count),
            course=np.zeros((count, 2)),
            box=unknown_sizes(count),
            clipped=np.zeros(count, bool),
            leaving=np.zeros(count, bool),
        )

    def direction(self, rows: Array) -> Array:
        """Return unit vectors along the courses; shorter ones for vehicles that have hardly moved."""
        course = self.course.take(rows, 0)
        return np.asarray(course / np.maximum(lengths(course), COURSE_METRES / 3)[:, None])

    def headings(self, ids: Array, velocity: Array) -> Array:
        """Return the way that these tracks point, given their velocities ahead; NaN if they hardly move."""
        way = self.course[self.ids.searchsorted(ids)] + HEADING_SECONDS * velocity
        return np.where(lengths(way)[:, None] > COURSE_METRES / 2, way, np.nan)

    def extend_course(self, rows: Array, position: Array) -> None:
        moved = position - self.seen_position.take(rows, 0)
        fading = np.exp(lengths(moved) / -COURSE_METRES)
        self.course[rows] = self.course.take(rows, 0) * fading[:, None] + moved

    def update_boxes(self, rows: Array, found: Measurements) -> None:
        old, new = self.box[rows], found.box
        # A box that is coming into view has no past to keep.
        kept = (1 - SIZE_RATE) * ~self.clipped[rows, None] * np.array([1, 1, 0])
        self.box[rows] = np.where(np.isnan(new), old, new + kept * np.nan_to_num(old - new))
        self.clipped[rows] = found.clipped

    def length_penalty(self, rows: Array, found: Measurements) -> Array:
        """Return what each detection's length takes from the log odds that it is that row's vehicle."""
        misfit = np.log(found.box[:, 0] / self.box[rows, 0]) / LENGTH_SIGMA
        comparable = ~(np.isnan(misfit) | found.clipped | self.clipped[rows])
        return np.where(comparable, np.minimum(misfit**2 / 2, MAX_LENGTH_PENALTY), 0)
