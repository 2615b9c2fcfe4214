"""A pinhole camera over flat ground: the only homographies that a key frame may have.

A camera is a row of seven numbers. Lengths are in frame widths, or heights if those are longer.
"""

import numpy as np

from wamitrack.arrays import Array

# Where the middle of the frame lies on the plane.
POSITION = slice(0, 2)
# The logarithm of the ground that a frame spans at its middle, across the direction of tilt.
LOG_SCALE = 2
# Radians.
YAW = 3
# The tangent of the angle from straight down, times the direction in the frame in which the ground nears.
TILT = slice(4, 6)
# The logarithm of the focal length. At 0 the lens sees 53 degrees across.
LOG_FOCAL = 6
CAMERA_SIZE = 7


def from_pixels(frame_size: tuple[int, int]) -> Array:
    """Return the homography from a frame's own pixels to frame widths from its middle."""
    (width, height), longest = frame_size, max(frame_size)
    return np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, longest]]) / longest


def homographies(cameras: Array) -> Array:
    """Return each camera's homography from its frame to the plane."""
    tilt = cameras[..., TILT]
    upright = np.zeros((*cameras.shape[:-1], 3, 3))
    secant = np.sqrt(1 + (tilt**2).sum(axis=-1))[..., None, None]
    upright[..., :2, :2] = np.eye(2) + tilt[..., :, None] * tilt[..., None, :] / (1 + secant)
    upright[..., 2, :2] = tilt * np.exp(-cameras[..., LOG_FOCAL, None])
    upright[..., 2, 2] = 1
    return np.asarray(similarities(cameras) @ upright)


def pitched(tangent: float, frame_size: tuple[int, int]) -> Array:
    """Return the homography from pixels to the plane of a level camera that is tilted up from straight down.

    The plane's unit is the width of a pixel at the frame's middle.
    """
    camera, to_widths = np.zeros(CAMERA_SIZE), from_pixels(frame_size)
    camera[TILT] = 0, tangent
    return np.asarray(np.linalg.inv(to_widths) @ homographies(camera) @ to_widths)


def similarities(cameras: Array) -> Array:
    """Return the part of each homography that position, scale and yaw make."""
    turn = np.exp(cameras[..., LOG_SCALE] + 1j * cameras[..., YAW])
    matrices = np.zeros((*cameras.shape[:-1], 3, 3))
    matrices[..., 0, 0] = matrices[..., 1, 1] = turn.real
    matrices[..., 1, 0], matrices[..., 0, 1] = turn.imag, -turn.imag
    matrices[..., :2, 2], matrices[..., 2, 2] = cameras[..., POSITION], 1
    return matrices


def nearest_cameras(to_plane: Array) -> Array:
    """Return the position, scale and yaw that homographies have at the frame's middle, with no tilt."""
    cameras = np.zeros((*to_plane.shape[:-2], CAMERA_SIZE))
    cameras[..., POSITION] = to_plane[..., :2, 2] / to_plane[..., 2:, 2]
    local = jacobians(to_plane)
    cameras[..., LOG_SCALE] = np.log(spans(to_plane)[0])
    cameras[..., YAW] = np.arctan2(local[..., 1, 0] - local[..., 0, 1], local[..., 0, 0] + local[..., 1, 1])
    return cameras


def between(first: Array, second: Array, shares: Array) -> Array:
    """Return homographies to the plane that lie those shares of the way from the first to the second."""
    ends = np.stack([first, second])
    cameras = nearest_cameras(ends)
    tilt_before, tilt_after = np.linalg.inv(similarities(cameras)) @ (ends / ends[..., 2:, 2:])
    cameras[..., YAW] = np.unwrap(cameras[..., YAW], axis=0)
    camera = cameras[0] + shares[:, None] * (cameras[1] - cameras[0])
    return np.asarray(
        similarities(camera) @ (tilt_before + shares[:, None, None] * (tilt_after - tilt_before))
    )


def spans(to_plane: Array) -> tuple[Array, Array]:
    """Return the scale at the frame's middle across the direction of tilt, and along it."""
    lengths = np.linalg.svd(jacobians(to_plane), compute_uv=False)
    return lengths[..., 1], lengths[..., 0]


def jacobians(to_plane: Array) -> Array:
    """Return the (2, 2) linear map that each homography is close to around (0, 0)."""
    unit = to_plane / to_plane[..., 2:, 2:]
    return np.asarray(unit[..., :2, :2] - unit[..., :2, 2:] * unit[..., 2:, :2])
