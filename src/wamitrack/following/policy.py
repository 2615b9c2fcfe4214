"""How a follower uses its network."""

from dataclasses import dataclass


@dataclass
class FollowPolicy:
    """The external memory and the search. The defaults are the shipped ones.

    Args:
        write_rate: w in M <- (1 - w) M + w C. At 0 the memory stays the first embedding.
        write_every: Frames between writes, when frames come fast; each write costs a crop's embedding.
        write_above: The least score at which the memory is written.
        lost_below: The target is lost under this score. At 0 it never is, and nothing more is searched.
        found_above: The score that ends a loss.
        nearness: How strongly places near the expected one are preferred.
        size_rate: The share of a regressed change of size that is taken at once.
        follow_camera: Also look where the camera's motion would have put the target.
        extra_fields: Search fields added in each frame while the target is lost.
    """

    write_rate: float = 0.3
    write_every: int = 3
    write_above: float = 0.9
    lost_below: float = 0.5
    found_above: float = 0.8
    nearness: float = 2.0
    size_rate: float = 0.5
    follow_camera: bool = True
    extra_fields: int = 4
