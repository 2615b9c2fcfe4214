"""The user's first box: mended if it is misdrawn, and the model for how loose every later box is."""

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


def mended(matcher: Matcher, policy: FollowPolicy, image: Array, drawn: Array) -> tuple[Array, Array]:
    """Return the box to start from, and the network's own box of the object in it."""
    own = _own_box(matcher, policy, image, drawn)
    growth = np.log(drawn[2:] / own[2:])
    if WELL_DRAWN[0] <= growth.mean() <= WELL_DRAWN[1]:
        return drawn, own
    better = around(centres(own), own[2:] * np.exp((1 - CORRECTION_GAIN) * growth.mean()))
    return better, _own_box(matcher, policy, image, better)


def margin_between(drawn: Array, own: Array) -> Array:
    """Return a drawn box's offset from the network's own, in sides, and the logarithms of their ratios."""
    margin = np.concatenate([(centres(drawn) - centres(own)) / own[2:], np.log(drawn[2:] / own[2:])])
    return (BELIEVED_SHARE * margin).clip(np.negative(LARGEST_MARGIN), LARGEST_MARGIN)


def with_margin(own: Array, margin: Array) -> Array:
    return around(centres(own) + margin[:2] * own[2:], own[2:] * np.exp(margin[2:]))


def _own_box(matcher: Matcher, policy: FollowPolicy, image: Array, drawn: Array) -> Array:
    box, (first,) = drawn, matcher.embed(image, [drawn])
    for _ in range(LOOKS):
        query = Query(box, matcher.embed(image, [box])[0], first, near=True)
        box = matcher.match(image, [query], policy)[0].box
    return box
