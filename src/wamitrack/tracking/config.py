"""The many-vehicle tracker's tuning."""

from dataclasses import dataclass, fields

from wamitrack.errors import require_positive


@dataclass(frozen=True)
class TrackerConfig:
    """How vehicles move and are detected, in metres and seconds. The defaults serve any scale and rate.

    Args:
        measurement_noise_metres: The standard deviation of a detection's position on each axis that
            comes from the vehicle's size.
        measurement_noise_px: That which comes from the pixel grid. The two add as variances.
    """

    measurement_noise_metres: float = 0.45
    measurement_noise_px: float = 0.6

    def __post_init__(self) -> None:
        for field in fields(self):
            require_positive(field.name, getattr(self, field.name))
