"""Kalman filters of constant velocity, a row for each vehicle."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import near_pairs
from wamitrack.tracking.columns import ColumnTable
from wamitrack.tracking.config import TrackerConfig

# The velocity of a vehicle that was seen once, as a standard deviation on each axis, in m/s.
INITIAL_SPEED_SIGMA = 16.0
# A detection further than this many standard deviations from a prediction is not considered.
GATE_SIGMAS = 5.5
# A position's variance, in square metres, that any detection overrules.
UNINFORMED_VARIANCE = 1e6


@dataclass
class KalmanStates(ColumnTable):
    """Both axes share one covariance, so a prediction is one product of matrices. Properties are views."""

    matrix: Array

    @staticmethod
    def at(position: Array, noise: Array, speed_sigma: float = INITIAL_SPEED_SIGMA) -> "KalmanStates":
        """Return the states of vehicles that were each seen once."""
        states = KalmanStates(np.zeros((len(position), 8)))
        states.position[:] = position
        states.position_variance[:] = states.noise[:] = noise
        states.velocity_variance[:] = speed_sigma**2
        return states

    @staticmethod
    def empty() -> "KalmanStates":
        return KalmanStates.at(np.empty((0, 2)), np.empty(0))

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, rows: Array, axis: int = 0) -> "KalmanStates":
        return KalmanStates(self.matrix.take(rows, axis))

    @property
    def position(self) -> Array:
        return self.matrix[:, 0:2]

    @property
    def velocity(self) -> Array:
        return self.matrix[:, 2:4]

    @property
    def position_variance(self) -> Array:
        return self.matrix[:, 4]

    @property
    def covariance(self) -> Array:
        """Between position and velocity."""
        return self.matrix[:, 5]

    @property
    def velocity_variance(self) -> Array:
        return self.matrix[:, 6]

    @property
    def noise(self) -> Array:
        """The measurement noise of the last detection, which the next is expected to have too."""
        return self.matrix[:, 7]

    @property
    def speed(self) -> Array:
        return lengths(self.velocity)

    def update(self, position: Array, noise: Array) -> None:
        """Take in a detection for each row."""
        # Whole columns at a time, which on a few dozen rows is twice as quick as broadcasting.
        x, y, vx, vy, position_variance, covariance, velocity_variance, last_noise = self.matrix.T
        innovation_x, innovation_y = position[:, 0] - x, position[:, 1] - y
        innovation_variance = position_variance + noise
        position_gain = position_variance / innovation_variance
        velocity_gain = covariance / innovation_variance
        x += position_gain * innovation_x
        y += position_gain * innovation_y
        vx += velocity_gain * innovation_x
        vy += velocity_gain * innovation_y
        velocity_variance -= velocity_gain * covariance
        covariance[:] = velocity_gain * noise
        position_variance[:] = position_gain * noise
        last_noise[:] = noise

    def reverse_time(self) -> None:
        self.velocity[:] *= -1
        self.covariance[:] *= -1

    def difference(self, other: "KalmanStates") -> tuple[Array, Array]:
        """Compare two independent estimates of each row, in position and velocity.

        Return the squared Mahalanobis distances, and the square roots of their covariances' determinants.
        """
        x, y, vx, vy = (other.matrix - self.matrix).T[:4]
        position_variance, covariance, velocity_variance = (other.matrix + self.matrix).T[4:7]
        weighted = velocity_variance * (x * x + y * y) + position_variance * (vx * vx + vy * vy)
        weighted -= 2 * covariance * (x * vx + y * vy)
        sqrt_determinant = position_variance * velocity_variance - covariance * covariance
        return weighted / sqrt_determinant, sqrt_determinant


@dataclass(frozen=True)
class GatedPairs:
    """The states (rows) and the detections (columns) that are near enough to be one vehicle."""

    rows: Array
    columns: Array
    squared_mahalanobis: Array
    log_odds: Array
    """That the detection is that vehicle's, against its being clutter."""


@dataclass(frozen=True)
class KalmanFilter:
    config: TrackerConfig

    def predict(self, states: KalmanStates, seconds: float) -> None:
        transition, added = _motion_model(round(seconds, 6), self.config.process_noise)
        states.matrix = states.matrix @ transition
        states.matrix += added

    def gate(self, states: KalmanStates, position: Array, furthest: float | Array = math.inf) -> GatedPairs:
        variance = states.position_variance + states.noise
        reach = np.minimum(GATE_SIGMAS * np.sqrt(variance), furthest)
        rows, columns, distances = near_pairs(states.position, position, reach)
        variance = variance[rows]
        squared_mahalanobis = distances**2 / variance
        prior = math.log(self.config.detection_probability / self.config.clutter_density)
        log_odds = self.log_density(squared_mahalanobis, variance, dimensions=2) + prior
        return GatedPairs(rows, columns, squared_mahalanobis, log_odds)

    def log_density(self, squared_mahalanobis: Array, sqrt_determinant: Array, dimensions: int) -> Array:
        """Of Student's t. `sqrt_determinant` is the square root of the covariance's determinant."""
        freedom = self.config.degrees_of_freedom
        peak = -dimensions / 2 * math.log(math.tau) - np.log(sqrt_determinant)
        return np.asarray(peak - (freedom + dimensions) / 2 * np.log1p(squared_mahalanobis / freedom))


def lengths(vectors: Array) -> Array:
    """Of (n, 2) vectors; several times quicker than `np.linalg.norm`."""
    return np.asarray(np.hypot(vectors[:, 0], vectors[:, 1]))


def dots(a: Array, b: Array) -> Array:
    """The dot products of (n, 2) vectors, row by row."""
    return np.asarray(a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1])


@functools.lru_cache(16)
def _motion_model(t: float, process_noise: float) -> tuple[Array, Array]:
    """Return the matrix that takes a row of `KalmanStates` on by `t` seconds, and the uncertainty added."""
    transition = np.eye(8)
    transition[2:4, 0:2] = t * np.eye(2)
    transition[4:7, 4:7] = np.array([[1, 0, 0], [2 * t, 1, 0], [t * t, t, 1]])
    return transition, process_noise * np.array([0, 0, 0, 0, t**3 / 3, t**2 / 2, t, 0])
