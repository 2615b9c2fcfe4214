"""Adjusting key frames' cameras to their links, and deciding whether those prove a tilt."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.ground.camera import CAMERA_SIZE, LOG_FOCAL, LOG_SCALE, POSITION, TILT, YAW
from wamitrack.preprocessing.ground.pose_graph import PoseGraph, Solution

# Standard deviations of the priors on each camera. They are wide, and decide only what the footage does not.
TILT_SIGMA = 10.0
LOG_FOCAL_SIGMA = 0.5
# How far a local adjustment may take its oldest camera's tilt and focal length from what was known.
KNOWN_SIGMA = 0.02
# In effect, none at all.
FIXED_SIGMA = 1e-7
# A view that shifts by this many frames always shows its tilt.
SURE_SHIFT = 2.0
# Otherwise a tilt must lower the cost, a chi-squared, by this much: five standard deviations.
LEAST_EVIDENCE = 25.0
# And to no more than this share.
LARGEST_COST_LEFT = 0.5
# A view that never moves by this share of the frame is only shaking.
LARGEST_SHAKE = 0.1
# Parallax and a rolling shutter mimic a tilt then. A true one explains all but this share of the misfit,
# where parallax left 7% or more.
LARGEST_MISFIT_LEFT = 0.01
# And its tangent varies by less than this.
LARGEST_SHAKE_OF_TILT = 0.005
# A gimbal pitches from straight down towards the horizon, and never backwards by more than this tangent.
LARGEST_BACKWARD_TILT = 0.15
# It keeps the horizon level, to within this tangent.
LARGEST_ROLL = 0.25


def adjust(cameras: Array, links: Array, level: int) -> Array:
    """Return the cameras that best explain the links. The first keeps its position, scale and yaw.

    Unless the links prove a tilt, camera number `level` is taken to look straight down; or, if another
    would then look backwards, that one is.
    """
    if not len(links):
        return cameras
    untilted, sigmas = cameras.copy(), _prior_sigmas(len(cameras))
    untilted[:, TILT] = untilted[:, LOG_FOCAL] = 0
    start, links = PoseGraph(links, untilted, sigmas).roughly(cameras)
    free = PoseGraph(links, untilted, sigmas)
    tilted = free.minimise(start)
    shift = np.hypot(*np.ptp(tilted.cameras[:, POSITION], axis=0)) / np.exp(
        tilted.cameras[:, LOG_SCALE].max()
    )
    if shift > SURE_SHIFT:
        return tilted.cameras
    # One homography has two readings, and an early choice between them may have been wrong.
    tilted = min(tilted, free.minimise(untilted), key=lambda solution: solution.cost)
    flat = _looking_down(level, links, untilted)
    steepest = int(flat.cameras[:, TILT][:, 1].argmin())
    if flat.cameras[steepest, TILT][1] < -LARGEST_BACKWARD_TILT:
        flat = _looking_down(steepest, links, untilted)
    return tilted.cameras if _proves_tilt(tilted, flat, level) else flat.cameras


def adjust_locally(cameras: Array, links: Array) -> Array:
    """As `adjust`, for a part of a flight whose first camera is already known."""
    sigmas = _prior_sigmas(len(cameras))
    sigmas[0, TILT] = sigmas[0, LOG_FOCAL] = KNOWN_SIGMA
    return PoseGraph(links, cameras, sigmas).minimise(cameras).cameras


def _looking_down(camera: int, links: Array, untilted: Array) -> Solution:
    sigmas = _prior_sigmas(len(untilted))
    sigmas[camera, TILT] = FIXED_SIGMA
    return PoseGraph(links, untilted, sigmas).minimise(untilted)


def _proves_tilt(tilted: Solution, flat: Solution, level: int) -> bool:
    tilts = tilted.cameras[:, TILT]
    fits_better = flat.misfit - tilted.misfit > LEAST_EVIDENCE
    if _reach(flat.cameras, level) < LARGEST_SHAKE:
        is_steady = np.ptp(tilts, axis=0).max() < LARGEST_SHAKE_OF_TILT
        return bool(fits_better and is_steady and tilted.misfit < LARGEST_MISFIT_LEFT * flat.misfit)
    # A camera that only turns fits any tilt. But if it turns as a gimbal pans, its axis is the vertical.
    pans = abs(tilts[level, 0]) < LARGEST_ROLL * tilts[level, 1]
    return bool(
        (fits_better or pans) and tilted.cost < min(flat.cost - LEAST_EVIDENCE, LARGEST_COST_LEFT * flat.cost)
    )


def _prior_sigmas(count: int) -> Array:
    sigmas = np.full((count, CAMERA_SIZE), np.inf)
    sigmas[:, TILT], sigmas[:, LOG_FOCAL] = TILT_SIGMA, LOG_FOCAL_SIGMA
    sigmas[0, POSITION] = sigmas[0, LOG_SCALE] = sigmas[0, YAW] = FIXED_SIGMA
    return sigmas


def _reach(cameras: Array, start: int) -> float:
    """Return about how far, in frames, any part of the view gets from one camera's."""
    moved = cameras - cameras[start]
    shift = np.hypot(*moved[:, POSITION].T) / np.exp(cameras[start, LOG_SCALE])
    return float((shift + np.abs(np.expm1(moved[:, LOG_SCALE] + 1j * moved[:, YAW])) / 2).max())
