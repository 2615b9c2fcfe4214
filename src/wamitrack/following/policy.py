"""How a follower uses its network."""

from dataclasses import dataclass


@dataclass
class FollowPolicy:
    """The external memory and the search. The defaults are the shipped ones, but for `crowd_margin`.

    Args:
        doubt: Taken off every logit. Training pairs are harder than consecutive frames, so a raw
            score of a half already means that something is wrong.
        largest_drop: A logit this far under the recent ones scores a half at most: a target that is
            covered changes at once, and one that turns away changes slowly. Null never compares.
        write_rate: w in M <- (1 - w) M + w C. At 0 the memory stays the first embedding.
        write_every: Frames between writes at 30 frames a second, and as long a time in slower footage.
        write_above: The least score at which the memory is written.
        lost_below: The target is lost under this score. At 0 it never is, and nothing more is searched.
        follow_above: A lost target's box still moves to a near match with this score, keeping its size.
        found_above: The score that ends a loss.
        nearness: How strongly places near the expected one are preferred.
        size_rate: The share of a regressed change of size that is taken in a frame of video; more
            is taken in slower frames.
        follow_camera: Also look where the camera's motion would have put the target.
        extra_fields: Search fields added in each frame while the target is missing. At 0, no match
            is looked at twice either.
        crowd_margin: After a long loss, a match must beat the look-alikes around the last sure place by
            these logits, unless it is on the target's path. Null never compares, which suits the `parts`
            head, whose logits vary too much. The shipped follower has 4.
    """

    doubt: float = 1.5
    largest_drop: float | None = 4.0
    write_rate: float = 0.2
    write_every: int = 6
    write_above: float = 0.7
    lost_below: float = 0.5
    follow_above: float = 0.15
    found_above: float = 0.75
    nearness: float = 2.0
    size_rate: float = 0.35
    follow_camera: bool = True
    extra_fields: int = 4
    crowd_margin: float | None = None
