"""Registering two frames: coarsely on thumbnails, then finely on patches of the full frames."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import scaling, transform, translation
from wamitrack.preprocessing.frames import DETAIL_SCALE, Frame
from wamitrack.preprocessing.registration.flow import fit_homography, lucas_kanade
from wamitrack.preprocessing.registration.motion import Motion
from wamitrack.preprocessing.registration.patches import local_correction, track_patches

# The side of a square with as many pixels as the coarse search works on, which bounds its time.
THUMBNAIL_PX = 512
# A thumbnail over this size is first tried at half of it. Most pairs need no more, and take half the time.
HALVED_THUMBNAIL_PX = 400
# Unless that leaves a side shorter than this.
SHORTEST_HALVED_SIDE_PX = 64
# Enough to fix a homography to a tenth of a pixel, when half are lost.
MOST_CORNERS = 300
# Detail correlates at over 0.5 between registered frames, and under 0.1 between unrelated ones.
LEAST_CORRELATION = 0.25
# Over a smaller share of the frame, a correlation may be chance.
LEAST_OVERLAP = 0.1
# A guess this good is not worth trying to beat with descriptors.
GOOD_CORRELATION = 0.6
# Patches follow a few pixels at most, so each pass is at most this much finer than the last.
REFINEMENT_STEP = 8
# Ground does not double or halve in area between frames.
LARGEST_AREA_CHANGE = 2.0
# Brightness is not matched on places that misfit by more than this many times the median.
MOST_MISFIT = 8
# A frame with a shorter side than this has few corners but its vehicles', so its detail is registered.
SMALL_FRAME_PX = THUMBNAIL_PX // 2


class _Attempt(NamedTuple):
    homography: Array | None
    correlation: float


def register(source: Frame, target: Frame, refine: bool = True) -> Motion | None:
    """Return the motion from `source` to `target`, or None if they do not show the same ground.

    Without `refine` it is the published method: FAST corners, descriptors and RANSAC.
    """
    if _goes_by_detail(source) and target.detail is not None:
        motion = register(source.detail_frame, target.detail_frame, refine)
        return motion and Motion(_enlarged(motion.homography, DETAIL_SCALE), motion.gain, motion.offset)
    best, reduction = _on_thumbnails(source, target, refine)
    if best is None:
        return None
    gain, offset = _match_brightness(source, target, best, reduction)
    homography, correction = _enlarged(best, reduction), None
    while refine and reduction > 1:
        reduction = max(reduction // REFINEMENT_STEP, 1)
        guessed = _enlarged(homography, 1 / reduction)
        tracks = track_patches(source.reduced(reduction), target.reduced(reduction), guessed)
        fitted = fit_homography(tracks.start[tracks.found], tracks.end[tracks.found])
        if fitted is not None:
            homography = _enlarged(fitted, reduction)
            correction = local_correction(tracks, fitted) if reduction == 1 else None
    return Motion(homography, gain, offset, correction)


def prepare_registration(frame: Frame) -> None:
    """Make a frame's thumbnail ahead of its turn, as on the thread that reads it."""
    frame = frame.detail_frame if _goes_by_detail(frame) else frame
    frame.derived(_detail, _first_reduction(frame, frame))


def _goes_by_detail(frame: Frame) -> bool:
    return frame.detail is not None and min(frame.size) < SMALL_FRAME_PX


def _on_thumbnails(source: Frame, target: Frame, refine: bool) -> tuple[Array | None, int]:
    """Return the best homography between two thumbnails, if any is good enough, and their reduction."""

    def attempt(guess: Callable[[Array, Array], Array | None], reduction: int) -> _Attempt:
        a, b = (frame.derived(_detail, reduction) for frame in (source, target))
        homography = guess(a, b)
        if refine and homography is not None:
            homography = _track_corners(a, b, homography)
        return _Attempt(homography, 0 if homography is None else _correlation(a, b, homography))

    quick, usual = _first_reduction(source, target), _thumbnail_reduction(source, target)
    if refine and quick > usual:
        found = attempt(_shift, quick)
        if found.correlation > GOOD_CORRELATION:
            return found.homography, quick
    best = _Attempt(None, LEAST_CORRELATION)
    for guess in (_shift, _match_descriptors) if refine else (_match_descriptors,):
        best = max(best, attempt(guess, usual), key=lambda each: each.correlation)
        if best.correlation > GOOD_CORRELATION:
            break
    return best.homography, usual


def _first_reduction(source: Frame, target: Frame) -> int:
    reduction = _thumbnail_reduction(source, target)
    is_large = source.pixels.size > (HALVED_THUMBNAIL_PX * reduction) ** 2
    has_room = min(*source.size, *target.size) >= 2 * reduction * SHORTEST_HALVED_SIDE_PX
    return 2 * reduction if is_large and has_room else reduction


def _thumbnail_reduction(source: Frame, target: Frame) -> int:
    """Return a power of two that leaves about THUMBNAIL_PX squared, and no side under 8 px."""
    wanted = math.sqrt(max(source.pixels.size, target.pixels.size)) / THUMBNAIL_PX
    allowed = min(*source.size, *target.size) // 8
    return int(2 ** max(min(math.ceil(math.log2(wanted) - 0.25), int(math.log2(allowed))), 0))


def _enlarged(homography: Array, factor: float) -> Array:
    return np.asarray(scaling(factor) @ homography @ scaling(1 / factor))


def _detail(image: Array) -> Array:
    """Return fine detail at even contrast as uint8, so that light and shade weigh the same."""
    detail = cv2.GaussianBlur(image, (3, 3), 0.7) - cv2.blur(image, (15, 15))
    strength = cv2.blur(np.abs(detail), (25, 25)) + np.float32(0.01)
    return cv2.add(detail / strength * 40, np.array(128.0), dtype=cv2.CV_8U)


def _shift(a: Array, b: Array) -> Array:
    height, width = (min(sides) for sides in zip(a.shape, b.shape, strict=True))
    shift, _ = cv2.phaseCorrelate(*(image[:height, :width] - np.float32(128) for image in (a, b)))
    return translation(*shift)


def _match_descriptors(a: Array, b: Array) -> Array | None:
    orb = cv2.ORB.create(1500, nlevels=3, edgeThreshold=15, patchSize=15 if min(a.shape) < 128 else 31)
    (corners_a, codes_a), (corners_b, codes_b) = (orb.detectAndCompute(image, None) for image in (a, b))
    if codes_a is None or codes_b is None:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(codes_a, codes_b)
    start = np.array([corners_a[match.queryIdx].pt for match in matches])
    end = np.array([corners_b[match.trainIdx].pt for match in matches])
    return fit_homography(start, end, tolerance_px=2)


def _track_corners(a: Array, b: Array, guess: Array) -> Array | None:
    apart = max(math.sqrt(a.size / MOST_CORNERS) * 0.6, 3)
    corners = cv2.goodFeaturesToTrack(a, MOST_CORNERS, 0.02, apart)
    if corners is None:
        return None
    start = corners.reshape(-1, 2)
    end, found = lucas_kanade(a, _seen_from(b, guess, a.shape, 128), start, levels=2)
    return fit_homography(start[found], transform(guess, end[found]))


def _seen_from(image: Array, homography: Array, shape: tuple[int, ...], outside: float) -> Array:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, shape[::-1], flags=flags, borderValue=outside)


def _correlation(a: Array, b: Array, homography: Array) -> float:
    """Return how alike two detail images are where they overlap; 0 if the motion is implausible."""
    area_change = np.linalg.det(homography[:2, :2] / homography[2, 2])
    overlap = _seen_from(np.full_like(b, 255), homography, a.shape, 0) == 255
    if not 1 / LARGEST_AREA_CHANGE < area_change < LARGEST_AREA_CHANGE or overlap.mean() < LEAST_OVERLAP:
        return 0.0
    x, y = (image - np.float32(128) for image in (a, _seen_from(b, homography, a.shape, 128)))
    xy, xx, yy = (cv2.mean(one * other, overlap.view(np.uint8))[0] for one, other in ((x, y), (x, x), (y, y)))
    return xy / math.sqrt(xx * yy + 1e-9)


def _match_brightness(before: Frame, after: Frame, homography: Array, reduction: int) -> tuple[float, float]:
    """Fit gain and offset to local means where the detail agrees, and so not under a cloud."""
    source, target = before.reduced(reduction), after.reduced(reduction)
    detail_a, detail_b = (frame.derived(_detail, reduction) for frame in (before, after))

    def local_mean(image: Array) -> Array:
        return cv2.blur(image.astype(np.float32), (9, 9))[4::8, 4::8].ravel()

    x = detail_a - np.float32(128)
    y = _seen_from(detail_b, homography, source.shape, 128) - np.float32(128)
    agree = local_mean(x * y) > 0.35 * local_mean(x * x + y * y)
    agree &= local_mean(_seen_from(np.ones_like(detail_b), homography, source.shape, 0)) > 0.999
    a = local_mean(source)[agree]
    b = local_mean(_seen_from(target, homography, source.shape, 0))[agree]
    if len(a) < 4 or not a.std() or not b.std():
        return 1.0, 0.0
    # The rim of a cloud may still agree, and is far off the line that the rest lie on.
    misfit = np.abs(a - np.median(a) - a.std() / b.std() * (b - np.median(b)))
    fits = misfit <= MOST_MISFIT * np.median(misfit)
    gain = float(a[fits].std() / b[fits].std()) if a[fits].std() and b[fits].std() else 1.0
    return gain, float(np.median(a - gain * b))
