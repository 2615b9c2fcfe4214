"""The many-vehicle tracker's tuning."""

from dataclasses import dataclass, fields

import numpy as np

from wamitrack.arrays import Array
from wamitrack.errors import InputError, require_positive

# A value of 0 turns these off.
MAY_BE_ZERO = (
    "occlusion_seconds",
    "longest_wait_seconds",
    "smoothing_seconds",
    "min_mean_score",
    "min_standing_score",
)


@dataclass(frozen=True)
class TrackerConfig:
    """How vehicles move and are detected, in metres and seconds. The defaults serve any scale and rate.

    Args:
        measurement_noise_metres: The part of a detection's error that comes from the vehicle's size,
            as a standard deviation on each axis.
        measurement_noise_px: The part that comes from the pixel grid. The two add as variances.
        process_noise: How fast a velocity's variance grows, in m²/s³: braking and turning in town.
        degrees_of_freedom: Of the Student's t that errors follow, since sudden turns are commoner
            than a Gaussian allows.
        detection_probability: The share of frames in which a vehicle in view is detected. Under 1.
        clutter_density: Detections that belong to no tracklet yet, a frame and square metre of road.
        birth_density: Vehicles that come into view, a frame and square metre of road.
        false_alarm_density: Detections that lead nowhere, a frame and square metre of road.
        max_speed: The fastest vehicle that is looked for, in m/s.
        confirmation_seconds: A track is reported once it has this many seconds of detections, and at
            least three, in under twice as many frames. So one that is mostly guessed never is.
        min_travel_metres: It must also get this far from where it began. Parallax and glints make
            detections that last, but go nowhere.
        min_mean_score: Its detections must also average this score. With our own detector, 0 leaves
            that to the detector's threshold.
        coast_seconds: A vehicle that is missed for this long, or for three frames, keeps its id
            wherever its motion allows.
        occlusion_seconds: One that is hidden for this long keeps it if place, time and speed agree.
        occlusion_metres: One that is hidden for further than this keeps it only if no other vehicle
            near it goes the same way.
        stopping_speed: One that vanishes under this speed, in m/s, may have stopped, since a detector
            of motion cannot see it then.
        longest_wait_seconds: How long it is waited for. The default is longer than any red light.
        max_creep_metres: How far from where it vanished it may be seen again.
        smoothing_seconds: A position is fitted to the detections of this long each way.
        velocity_seconds: A velocity is measured over this long each way, or to the neighbouring frames.
        min_standing_score: As `min_mean_score`, for a track that has not travelled. Setting either one
            replaces both of the values that come with our own detector.
    """

    measurement_noise_metres: float = 0.45
    measurement_noise_px: float = 0.6
    process_noise: float = 2.5
    degrees_of_freedom: float = 20.0
    detection_probability: float = 0.9
    clutter_density: float = 3e-4
    birth_density: float = 2e-6
    false_alarm_density: float = 5e-5
    max_speed: float = 50.0
    confirmation_seconds: float = 0.4
    min_travel_metres: float = 3.0
    min_mean_score: float = 0.0
    coast_seconds: float = 0.8
    occlusion_seconds: float = 3.0
    occlusion_metres: float = 45.0
    stopping_speed: float = 7.0
    longest_wait_seconds: float = 150.0
    max_creep_metres: float = 12.0
    smoothing_seconds: float = 0.4
    velocity_seconds: float = 0.6
    min_standing_score: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            is_off = field.name in MAY_BE_ZERO and value == 0
            object.__setattr__(self, field.name, 0.0 if is_off else require_positive(field.name, value))
        if self.detection_probability >= 1:
            raise InputError(f"detection_probability must be under 1, not {self.detection_probability:g}")

    def scores_enough(self, mean_score: Array, travelled: Array) -> Array:
        """Return whether each track's detections score well enough for it to be reported."""
        least = np.maximum(self.min_mean_score, self.min_standing_score * ~travelled)
        return np.asarray((mean_score >= least) | (least == 0))
