"""What stands in for the look-ahead online: where each detection has come from."""

import numpy as np

from wamitrack.tracking.initiation import HISTORY_FRAMES, MIN_HITS, TrackInitiator
from wamitrack.tracking.kalman import KalmanFilter, KalmanStates
from wamitrack.tracking.lookahead import LookAhead
from wamitrack.tracking.measurements import NO_TRACKLET, MeasuredFrame
from wamitrack.tracking.stationary import StationaryFinder
from wamitrack.tracking.tracklets import STATIONARY_SPEED_SIGMA, STEPS_AHEAD, LookAheadFrame, TrackletBuilder

# With only earlier frames to compare, a place is stationary if it recurs this often. Tracklets are confirmed
# in their third frame, and by then a row of parked cars must be known for what it is.
PAST_RECURRENCES = 2


class HastyInitiator(TrackInitiator):
    """A vehicle has no id until its tracklet is confirmed, so that waits for no more hits than it must."""

    sure_hits = MIN_HITS


class PastRecurrences(StationaryFinder):
    def mark(self, frame: MeasuredFrame) -> None:
        """Mark the measurements whose places recur in the frames before."""
        self.add(frame)
        frame.measurements.stationary |= self._frames[-1].counts >= PAST_RECURRENCES


class ForwardTracklets(TrackletBuilder):
    def __init__(self, kalman: KalmanFilter) -> None:
        super().__init__(kalman)
        self._initiator = HastyInitiator(kalman)

    def follow(self, frame: MeasuredFrame) -> LookAheadFrame:
        """Give each detection its tracklet's state. One that is in a tracklet is taken to go on."""
        self._link(frame)
        if len(self._frames) == HISTORY_FRAMES:
            self._frames.popleft()
        found, tracklets = frame.measurements, self._tracklets
        states = KalmanStates.at(found.position, found.noise)
        rows = np.isin(found.tracklet, tracklets.ids).nonzero()[0]
        states[rows] = tracklets.states.take(tracklets.ids.searchsorted(found.tracklet[rows]))
        rows = found.stationary.nonzero()[0]
        states[rows] = KalmanStates.at(found.position[rows], found.noise[rows], STATIONARY_SPEED_SIGMA)
        return LookAheadFrame(frame.seconds, found, states, STEPS_AHEAD * (found.tracklet != NO_TRACKLET))


class LookBack(LookAhead):
    """Every frame is a key frame, and is released as it comes."""

    def __init__(self, kalman: KalmanFilter, frame_seconds: float) -> None:
        super().__init__(kalman, frame_seconds)
        self._recurrences = PastRecurrences(frame_seconds)
        self._tracklets = ForwardTracklets(kalman)
        self.lag = 0

    def add(self, frame: MeasuredFrame) -> list[LookAheadFrame]:
        self._recurrences.mark(frame)
        return [self._tracklets.follow(frame)]
