"""Where, and how fast, a vehicle that stopped unseen is next detected."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.tracking.kalman import KalmanFilter, KalmanStates, dots, lengths
from wamitrack.tracking.live_tracks import LiveTracks

# The log odds that a slow vehicle which vanished has stopped.
WAITING_LOG_ODDS = -1.5
# A vehicle that waited is next seen this many metres further along its course: a queue creeps on unseen.
CREEP_METRES = 3.0
# The standard deviation of that, in metres.
CREEP_SIGMA = 3.5
# It is this many times wider beyond the usual creep, and as many times narrower short of it.
CREEP_SKEW = 1.5
# The standard deviation across its course, in metres.
SIDEWAYS_SIGMA = 2.2
# The standard deviation of its course itself, in radians.
COURSE_SIGMA = 0.2
# Its speed along its course when it is next seen, in m/s.
PULLING_AWAY_SPEED = 3.0
# The standard deviation of that velocity on each axis, in m/s.
PULLING_AWAY_SIGMA = 2.5
# One that comes back faster than this, in m/s, is another: it enters the view where the first left it.
TURNED_SPEED = 1.5


def log_density_of_waiting(
    kalman: KalmanFilter, tracks: LiveTracks, rows: Array, future: KalmanStates
) -> Array:
    direction = tracks.direction(rows)
    moved = future.position - tracks.seen_position.take(rows, 0)
    along = dots(moved, direction)
    across = lengths(moved - along[:, None] * direction)
    along_sigma = np.where(along > CREEP_METRES, CREEP_SIGMA * CREEP_SKEW, CREEP_SIGMA / CREEP_SKEW)
    across_sigma = np.hypot(SIDEWAYS_SIGMA, COURSE_SIGMA * along)
    velocity_variance = PULLING_AWAY_SIGMA**2 + future.velocity_variance
    squared_mahalanobis = ((along - CREEP_METRES) / along_sigma) ** 2 + (across / across_sigma) ** 2
    squared_mahalanobis += lengths(future.velocity - PULLING_AWAY_SPEED * direction) ** 2 / velocity_variance
    sqrt_determinant = CREEP_SIGMA * across_sigma * velocity_variance
    density = kalman.log_density(squared_mahalanobis, sqrt_determinant, dimensions=4) + WAITING_LOG_ODDS
    turned = dots(future.velocity, direction) < -TURNED_SPEED
    return np.where(turned, -np.inf, density)
