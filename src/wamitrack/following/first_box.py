"""The user's first box: mended if it is misdrawn, and the model for how loose every later box is."""

from dataclasses import dataclass

import numpy as np

from wamitrack.arrays import Array
from wamitrack.following.matching import Matcher, Query
from wamitrack.following.policy import FollowPolicy
from wamitrack.geometry.boxes import around, centres

# The network leaves a poor box only part of the way in one look.
LOOKS = 2
# Drawn sides lie within these mean logarithms over the network's own, unless the box is misdrawn.
WELL_DRAWN = (-0.11, 0.18)
# The network still leans towards a misdrawn box, so its correction of the size is taken this many times.
CORRECTION_GAIN = 1.5
# Its box in one frame is uncertain too, so only this share of a margin is believed.
BELIEVED_SHARE = 0.7
# And no more than this: of the centre, in sides, and of the sides' logarithms.
LARGEST_MARGIN = (0.06, 0.06, 0.15, 0.15)


@dataclass(frozen=True)
class Start:
    """What following starts from."""

    box: Array
    """The network's own box of the object."""
    margin: Array
    """The drawn box's offset from that, in sides, and the logarithms of the ratios of their sides."""
    first: Array
    """The drawn box's embedding."""
    memory: Array
    """The own box's embedding."""


def start_from(matcher: Matcher, policy: FollowPolicy, image: Array, drawn: Array) -> Start:
    """Find the object in a drawn box. If that is misdrawn, look again from a better one."""
    start = _look(matcher, policy, image, drawn)
    growth = np.log(drawn[2:] / start.box[2:]).mean()
    if WELL_DRAWN[0] <= growth <= WELL_DRAWN[1]:
        return start
    better = around(centres(start.box), start.box[2:] * np.exp((1 - CORRECTION_GAIN) * growth))
    return _look(matcher, policy, image, better)


def with_margin(own: Array, margin: Array) -> Array:
    return around(centres(own) + margin[:2] * own[2:], own[2:] * np.exp(margin[2:]))


def _look(matcher: Matcher, policy: FollowPolicy, image: Array, drawn: Array) -> Start:
    own = drawn
    first = memory = matcher.embed(image, [drawn])[0]
    for _ in range(LOOKS):
        own = matcher.match(image, [Query(own, memory, first, near=True)], policy)[0].box
        memory = matcher.embed(image, [own])[0]
    return Start(own, _margin_between(drawn, own), first, memory)


def _margin_between(drawn: Array, own: Array) -> Array:
    margin = np.concatenate([(centres(drawn) - centres(own)) / own[2:], np.log(drawn[2:] / own[2:])])
    return (BELIEVED_SHARE * margin).clip(np.negative(LARGEST_MARGIN), LARGEST_MARGIN)
