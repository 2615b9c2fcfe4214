"""A video's frames in display order: the packet that begins each, and the time to the next."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.order_counts import display_places
from wamitrack.data.sequences.video_packets import Packets
from wamitrack.limits import MOST_FRAMES

# A frame's place in decoding order is within so many of its place in display order.
MOST_REORDERED_FRAMES = 16
# An interval that is this many times the usual one has room for a frame.
LEAST_GAP = 1.5
# The header's rate is the exact one, such as 30000/1001, if the time stamps agree with it to this share.
RATE_TOLERANCE = 0.01
# A program stream must state a time this often, in seconds.
LONGEST_UNSTAMPED = 0.7
# In place of a packet, for a frame that the file has lost.
MISSING = -1


@dataclass(frozen=True)
class VideoIndex:
    """A packet's ordinal is its place in decoding order, and a frame's index its place in display order."""

    packets: Packets
    ordinals: Array
    """Of each frame's packet, or `MISSING`."""
    is_ordered: bool
    """False if no stamps put B-frames in order. `ordinals` is then in decoding order between key frames."""
    intervals: Array | None
    """In seconds, between neighbours: the usual one where the clock does not say. None without a rate."""
    fps: float | None

    @staticmethod
    def of(packets: Packets) -> "VideoIndex":
        ordinals = _shown(packets)
        pts, dts = packets.rows["pts"][ordinals], packets.rows["dts"][ordinals]
        is_timed = bool(np.isfinite(pts).all())
        if is_timed:
            # Decoding times only rise, so where they fall the clock has restarted.
            restarts = np.cumsum(np.diff(dts, prepend=math.nan) < 0)
            ordinals = ordinals[np.lexsort((pts, restarts))]
        intervals = np.diff(packets.rows["pts" if is_timed else "dts"][ordinals]) * packets.tick
        is_ordered = not (packets.hides_reordering() if is_timed else packets.reorder_depth)
        fps = _rate(intervals[intervals > 0], packets)
        if not fps:
            return VideoIndex(packets, ordinals, is_ordered, None, fps)
        intervals = _rising(intervals, 1 / fps)
        if packets.container == "mpeg":
            intervals = _program_stream_steps(packets, ordinals, intervals * fps, fps) / fps
        lost, stored = _destroyed(packets, ordinals, intervals * fps), np.sort(ordinals)
        rows = packets.rows[stored]
        if not lost.any() and (places := display_places(rows["order_count"], rows["is_key"])) is not None:
            ordinals, is_ordered = stored[np.argsort(places)], True
            lost = np.diff(np.sort(places)) - 1
            intervals = (lost + 1) / fps
        # Each frame is followed by those that the file has lost, which share its interval.
        tail = min(round(packets.missing_ticks * packets.tick * fps), MOST_FRAMES)
        slots = np.append(lost, tail) + 1
        intervals = np.repeat(np.append(intervals / slots[:-1], 1 / fps), slots)[:-1]
        with_lost = np.full(slots.sum(), MISSING)
        with_lost[np.cumsum(slots) - slots] = ordinals
        return VideoIndex(packets, with_lost, is_ordered, intervals, fps)


def _shown(packets: Packets) -> Array:
    """Return the ordinals of the packets that begin a frame."""
    rows = packets.rows
    is_shown = rows["is_shown"].copy()
    # A captured stream may start between key frames, with frames that nothing can decode.
    first = int(rows["is_key"].argmax()) if packets.is_stream else 0
    is_shown[:first] = False
    if rows["is_key"][first]:  # and so may any video that was cut at an open group of pictures
        key, later = rows[first], rows[first + 1 :]
        is_earlier = (later["pts"] < key["pts"]) & ~(later["dts"] < key["dts"])
        is_shown[first + 1 :] &= ~np.logical_and.accumulate(is_earlier)
    # What is left of a packet whose header was destroyed has no time, and so no place among the rest.
    untimed = np.flatnonzero(np.isnan(rows["pts"][:-1])).tolist()
    if packets.container == "mpegts" and len(untimed) < len(rows) / 2:
        is_shown[[ordinal for ordinal in untimed if packets.destroyed_bytes(ordinal + 1)]] = False
    return np.flatnonzero(is_shown)


def _rate(intervals: Array, packets: Packets) -> float | None:
    """Return the rate of the median interval, which no gap or jump of the clock can sway."""
    if not len(intervals):
        return next(iter(packets.header_rates), None)
    median = np.quantile(intervals, 0.5, method="lower")
    # Stamps are rounded to a tick: in milliseconds, 30 frames a second are 33, 33 and 34 apart.
    is_usual = np.abs(intervals - median) < min(max(1.5 * packets.tick, 0.1 * median), 0.4 * median)
    rate = float(f"{1 / intervals[is_usual].mean():.9g}")
    nearest = min(packets.header_rates, key=lambda stated: abs(stated - rate), default=rate)
    return nearest if math.isclose(nearest, rate, rel_tol=RATE_TOLERANCE) else rate


def _rising(intervals: Array, usual: float) -> Array:
    """Put the usual interval where the clock goes back, stands still or is not stated."""
    rising = np.where(intervals > 0, intervals, usual)
    # After a stamp that is repeated, the next one makes up for it.
    rising[1:][(intervals[:-1] == 0) & (intervals[1:] > LEAST_GAP * usual)] -= usual
    return rising


def _program_stream_steps(packets: Packets, ordinals: Array, steps: Array, fps: float) -> Array:
    """Return MPEG-PS's intervals, as `steps` of the usual one, with each gap at the damage that made it.

    After a loss, the stamps that FFmpeg guesses fall behind until the file states one again. Where frames
    share a pack they also stray both ways, as far as frames are reordered, and then only damage shows a gap.
    """
    rows = packets.rows[ordinals]
    may_stray = (rows["position"] < 0).any()
    steps = np.where(may_stray & (steps < MOST_REORDERED_FRAMES), 1, steps)
    stamped = np.flatnonzero((rows["position"] >= 0) & np.isfinite(rows["dts"]))
    # Less than a frame is a repeated field, and no gap.
    extra = np.floor(np.diff(rows["dts"][stamped]) * packets.tick * fps + 0.25) - np.diff(stamped)
    is_after_damage = functools.cache(lambda index: packets.destroyed_bytes(int(ordinals[index])))
    for late, count in zip(stamped[1:][extra > 0].tolist(), extra[extra > 0], strict=True):
        before = range(late, max(late - math.ceil(LONGEST_UNSTAMPED * fps) - 1, 0), -1)
        if gap := next(filter(is_after_damage, before), None):
            steps[late - 1] = 1
            steps[gap - 1] += count
    return steps


def _destroyed(packets: Packets, ordinals: Array, steps: Array) -> Array:
    """Return how many frames were lost in each interval, given as `steps` of the usual one.

    A gap in time is of lost frames if the file is damaged there. Otherwise the camera never wrote them.
    """
    counts, last = np.zeros(len(steps), int), len(packets.rows) - 1
    gaps = np.flatnonzero(steps > LEAST_GAP)
    if not len(gaps):
        return counts
    room: dict[int, int] = {}
    smallest = packets.rows["size"].min()
    is_cut_short = packets.is_cut_short
    for gap in gaps:
        ordinal = int(ordinals[gap + 1])
        near = range(max(ordinal - MOST_REORDERED_FRAMES, 1), min(ordinal + MOST_REORDERED_FRAMES, last) + 1)
        room.update((other, packets.destroyed_bytes(other)) for other in near if other not in room)
        most = math.ceil(sum(room[other] for other in near) / smallest)
        if is_cut_short and last in near:  # B-frames are stored after the frame that they precede
            most += MOST_REORDERED_FRAMES
        wanted = round(steps[gap]) - 1
        counts[gap] = wanted if wanted <= min(most, MOST_FRAMES) else 0
    return counts
