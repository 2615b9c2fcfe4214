"""Kalman filters of constant velocity, a row for each vehicle.

Both axes share one covariance, so a state is seven numbers and a whole frame's are one matrix.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.assignment import near_pairs

PLACE, VELOCITY = slice(0, 2), slice(2, 4)
PLACE_VARIANCE, COVARIANCE, VELOCITY_VARIANCE = 4, 5, 6
STATE_COLUMNS = 7

# How fast a velocity wanders, in m^2/s^3: braking and turning in town.
PROCESS_NOISE = 2.5
# Of a vehicle seen once, in m/s on each axis; and the fastest that is looked for, 180 km/h.
UNKNOWN_SPEED, FASTEST = 16.0, 50.0
# Sudden turns are commoner than a Gaussian allows, so errors follow Student's t with these degrees.
DEGREES_OF_FREEDOM = 20.0
GATE_SIGMAS = 5.5
# New vehicles and false alarms on each square metre of road, in a frame.
CLUTTER_DENSITY = 3e-4
DETECTION_PROBABILITY = 0.9
LOG_MISSED = math.log(1 - DETECTION_PROBABILITY)


@dataclass(frozen=True)
class Candidates:
    """Pairs of a state and a detection."""

    rows: Array
    columns: Array
    squared_sigmas: Array
    log_odds: Array
    """That the detection is that vehicle, against its being a newcomer."""


@dataclass(frozen=True)
class KalmanFilter:
    noise: float
    """The variance of a detection's place on each axis, in square metres."""

    def start(self, places: Array, columns: int = STATE_COLUMNS) -> Array:
        states = np.zeros((len(places), columns))
        states[:, PLACE], states[:, PLACE_VARIANCE] = places, self.noise
        states[:, VELOCITY_VARIANCE] = UNKNOWN_SPEED**2
        return states

    def unknown(self, places: Array) -> Array:
        """Return states that the first detection will overrule, wherever near these places it is."""
        states = self.start(places)
        states[:, PLACE_VARIANCE] = 1e6
        return states

    def predict(self, states: Array, seconds: float) -> None:
        step, added = _motion_model(round(seconds, 6))
        states[:, :STATE_COLUMNS] = states[:, :STATE_COLUMNS] @ step + added

    def candidates(self, states: Array, places: Array, furthest: float | Array = math.inf) -> Candidates:
        variance = states[:, PLACE_VARIANCE] + self.noise
        reach = np.minimum(GATE_SIGMAS * np.sqrt(variance), furthest)
        rows, columns, distances = near_pairs(states[:, PLACE], places, reach)
        squared_sigmas = distances**2 / variance[rows]
        density = log_density(squared_sigmas, variance[rows], 2)
        return Candidates(
            rows, columns, squared_sigmas, density + math.log(DETECTION_PROBABILITY / CLUTTER_DENSITY)
        )

    def update(self, states: Array, places: Array) -> None:
        weights = states[:, PLACE_VARIANCE : COVARIANCE + 1] / (states[:, PLACE_VARIANCE, None] + self.noise)
        errors = places - states[:, PLACE]
        states[:, :4] += (weights[:, :, None] * errors[:, None]).reshape(-1, 4)
        states[:, VELOCITY_VARIANCE] -= weights[:, 1] * states[:, COVARIANCE]
        states[:, PLACE_VARIANCE : COVARIANCE + 1] *= 1 - weights[:, :1]


@functools.lru_cache(16)
def _motion_model(t: float) -> tuple[Array, Array]:
    """Return the matrix that takes a row of state on by so many seconds, and the uncertainty that adds."""
    step = np.eye(STATE_COLUMNS)
    step[2, 0] = step[3, 1] = step[VELOCITY_VARIANCE, COVARIANCE] = t
    step[COVARIANCE, PLACE_VARIANCE], step[VELOCITY_VARIANCE, PLACE_VARIANCE] = 2 * t, t * t
    return step, PROCESS_NOISE * np.array([0, 0, 0, 0, t**3 / 3, t**2 / 2, t])


def log_density(squared_sigmas: Array, spread: Array, dimensions: int) -> Array:
    """`spread` is the square root of the covariance's determinant."""
    peak = -np.log(spread) - dimensions / 2 * math.log(math.tau)
    return np.asarray(
        peak - (DEGREES_OF_FREEDOM + dimensions) / 2 * np.log1p(squared_sigmas / DEGREES_OF_FREEDOM)
    )
