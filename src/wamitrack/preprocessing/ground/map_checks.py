"""Refusing control points that cannot be right, in words that say what to mend."""

import contextlib

import numpy as np
from scipy.spatial.distance import pdist

from wamitrack.arrays import Array
from wamitrack.data.control_points import FEWEST_POINTS, ControlPoints
from wamitrack.data.sequences import Sequence
from wamitrack.data.sequences.georeference import local_metres, to_azimuthal
from wamitrack.errors import ControlPointError, UnreadableFrameError
from wamitrack.geometry.pixels import Window, transform
from wamitrack.preprocessing.ground.camera import from_pixels, jacobians
from wamitrack.preprocessing.ground.map_fit import (
    NOISE_METRES,
    NOISE_PX,
    Correspondences,
    MapFit,
    Model,
    simplest_fit,
    suspects,
    translations,
)

# Points lie in a line if they spread across it by under this share of their spread along it,
LINE_SHARE = 0.02
# where that is held between these multiples of a point's noise: a flight along a road is long and narrow.
LINE_NOISES = (2, 12)
# More points than this are not named as the ones that may be at fault.
MOST_NAMED = 3


def check_before_reading(points: ControlPoints, sequence: Sequence) -> float | None:
    """Refuse what shows without registration, which is all that is wrong within one frame.

    Return the rough metres per pixel of the frame with the most points, if it has two.
    """
    _require_inside(points, sequence)
    require_spread(points)
    scales = []
    for frame in np.unique(points.frames).tolist():
        own = points[points.frames == frame]
        metres = on_map(own)[0]
        if len(own) >= FEWEST_POINTS and not _line_up(metres, NOISE_METRES):
            size = None
            with contextlib.suppress(UnreadableFrameError):
                size = sequence.size(frame) if len(own) == len(points) == FEWEST_POINTS else None
            fit = agreed_fit(own, np.tile(np.eye(3), (len(own), 1, 1)), size)
            scales.append((len(own), across_scale(fit.to_map, own.xy.mean(axis=0))))
        elif (apart := (pdist(own.xy) > 0) & (pdist(metres) > 0)).any():
            scales.append((len(own), float(np.median(pdist(metres)[apart] / pdist(own.xy)[apart]))))
    return max(scales)[1] if scales else None


def on_map(points: ControlPoints) -> tuple[Array, Array]:
    """Return their metres east and south of the most central of them, and its longitude and latitude."""
    distances = [np.hypot(*local_metres(points.lonlat, place).T).sum() for place in points.lonlat]
    origin = points.lonlat[np.argmin(distances)]
    return to_azimuthal(points.lonlat, origin) * (1, -1), origin


def across_scale(to_map: Array, xy: Array) -> float:
    """Return the metres in a pixel, in the direction in which nothing is foreshortened."""
    return float(np.linalg.svd(jacobians(to_map @ translations(xy[None])[0]), compute_uv=False)[1])


def require_spread(points: ControlPoints) -> None:
    if fault := _line_up(on_map(points)[0], NOISE_METRES):
        raise ControlPointError(
            f"{points.path}: {fault} on the map; give four or more that surround the traffic, with six or"
            " more decimals of a degree"
        )


def agreed_fit(
    points: ControlPoints, to_plane: Array, frame_size: tuple[int, int] | None, has_travelled: bool = False
) -> MapFit:
    """Return the fit of points on one plane, given the homography of each one's frame, or refuse them.

    A camera that `has_travelled` has shown its tilt, so the points are not free to give it another.
    """
    require_spread(points)
    plane = np.array([transform(pose, xy[None])[0] for pose, xy in zip(to_plane, points.xy, strict=True)])
    if fault := _line_up(plane, NOISE_PX * across_scale(to_plane[0], points.xy[0])):
        raise ControlPointError(
            f"{points.path}: {fault} in the footage, though not on the map; check x and y"
        )
    pairs = Correspondences.of(on_map(points)[0], points.xy, to_plane)
    fit = simplest_fit(pairs, Model.AFFINE if has_travelled else Model.PROJECTIVE)
    if has_travelled and not fit.agrees:
        # Another tilt and one wrong point each take two more parameters, so their misfits compare.
        tilted, others = MapFit(pairs, Model.PROJECTIVE), suspects(fit).values()
        if tilted.redundancy and tilted.agrees and all(tilted.misfit < other.misfit for other in others):
            fit = tilted
    if not fit.agrees:
        raise _disagreement(points, fit)
    if fit.is_mirrored:
        raise ControlPointError(
            f"{points.path}: the points are a mirror image of their places. Longitude and latitude may be"
            " swapped, a minus sign for west or south missing, or y counted from the bottom of the frame"
        )
    if frame_size and not fit.redundancy:
        to_view = from_pixels(frame_size) @ np.linalg.inv(to_plane[0])
        if not fit.fits_a_camera(to_view):
            raise _disagreement(points, fit)
    return fit


def _disagreement(points: ControlPoints, failed: MapFit) -> ControlPointError:
    found = suspects(failed)
    if len(found) == 1:
        [(row, others)] = found.items()
        cause = (
            f"{points.name(row)} lies {others.residuals(failed.points)[row]:,.1f} m from where the other"
            f" {len(points) - 1} put it; correct it"
        )
    elif 0 < len(found) <= MOST_NAMED:
        cause = f"the fault is in {' or '.join(map(points.name, found))}; check those"
    elif len(points) <= FEWEST_POINTS + 1:
        cause = f"{len(points)} are too few to tell which is wrong; check them all"
    else:
        worst = failed.studentised.argmax()
        cause = (
            f"{points.name(int(worst))} fits worst, but is not alone. Several may be wrong, the ground not"
            " flat, or the lens distorted; check them all"
        )
    more = ", or add more points" if len(points) <= FEWEST_POINTS + 1 else ""
    return ControlPointError(f"{points.path}: the points disagree: {cause}{more}")


def _require_inside(points: ControlPoints, sequence: Sequence) -> None:
    numbers = sequence.all_numbers
    for row, frame in enumerate(points.frames.tolist()):
        if frame not in numbers:
            raise ControlPointError(
                f"{points.path}: {points.name(row)} is not in the footage, whose frames are {numbers[0]}"
                f" to {numbers[-1]}"
            )
        with contextlib.suppress(UnreadableFrameError):
            width, height = sequence.size(frame)
            # An image editor counts to the far edge of the last pixel.
            if not Window(-1, -1, width + 2, height + 2).contains(points.xy[[row]]).all():
                raise ControlPointError(
                    f"{points.path}: {points.name(row)} is outside its frame of {width}x{height} px"
                )


def _line_up(places: Array, noise: float) -> str | None:
    """Say so unless four of the places have no three in a line, as a homography needs."""
    places = np.unique(places, axis=0)
    if len(places) < FEWEST_POINTS:
        return f"the points are at only {len(places)} different place{'s' * (len(places) > 1)}"
    if _is_narrow(places, noise):
        return "the points are in a line"
    if any(_is_narrow(np.delete(places, row, axis=0), noise) for row in range(len(places))):
        return "all the points but one are in a line"
    return None


def _is_narrow(places: Array, noise: float) -> bool:
    along, across = np.linalg.svd(places - places.mean(axis=0), compute_uv=False) / np.sqrt(len(places))
    return bool(across < np.clip(LINE_SHARE * along, *np.multiply(LINE_NOISES, noise)))
