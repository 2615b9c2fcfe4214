"""Where a target is expected next, from its own motion and the camera's."""

import numpy as np

from wamitrack.arrays import Array

# Frames at this rate or faster are one step apart, and slower ones several. Constants "a step" thus
# mean a tenth of a second in slow footage, where a frame may bring a new pose, size and place.
STEP_FPS = 10.0
# From this many steps (under 7 frames a second) the camera's motion is worth measuring in every frame.
FAR_STEPS = STEP_FPS / 7
# The share of a new measurement in a running velocity or error.
UPDATE_RATE = 0.5
# The share of its velocity that an unseen target keeps in each step.
VELOCITY_DECAY = 0.95
# A longer move, in units of a target's reach, is a jump of the camera or of the box, and no velocity.
LONGEST_MOVE = 2.0


def steps_between(fps: float | None) -> float:
    return max(STEP_FPS / fps, 1.0) if fps else 1.0


class MotionModel:
    """Two guesses: the target keeps its velocity in the image, or it keeps its velocity over the ground.

    The first suits a camera that chases the target, and the second one that wanders or jumps.
    """

    def __init__(self) -> None:
        self.velocities = np.zeros((2, 2))
        """Pixels a frame, in the image and over the ground."""
        self.errors = np.zeros(2)
        """How far each guess has lately been out, in pixels."""

    def predict(self, centre: Array, camera: Array | None) -> list[Array]:
        """Return one place, or with the camera's shift two: the one that has done better first."""
        if camera is None:
            return [centre + self.velocities[0]]
        in_image = centre + self.velocities[0]
        over_ground = centre + camera + self.velocities[1]
        return [over_ground, in_image] if self.errors[1] < self.errors[0] else [in_image, over_ground]

    def update(self, moved: Array, camera: Array | None, reach: Array) -> None:
        moves = np.array([moved] if camera is None else [moved, moved - camera])
        velocities = self.velocities[: len(moves)]
        longest = LONGEST_MOVE * reach
        if camera is not None:
            self.errors += UPDATE_RATE * (np.linalg.norm(moves - velocities, axis=1) - self.errors)
        velocities += UPDATE_RATE * (moves.clip(-longest, longest) - velocities)

    def coast(self, steps: float) -> None:
        self.velocities *= VELOCITY_DECAY**steps
