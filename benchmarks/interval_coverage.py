"""How often `score`'s 95% interval of one sequence holds the true recall, when misses go together."""

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.bootstrap import block_of
from wamitrack.evaluation.metrics.intervals import add_up, estimate

FRAMES = 240
VEHICLES = 30
RECALL = 0.85
TRIALS = 400
# How many frames, and how many vehicles, are found or missed together.
SPELLS = {
    "each label by itself": (1, 1),
    "a vehicle for 40 frames": (40, 1),
    "a vehicle throughout": (FRAMES, 1),
    "every vehicle for 10 frames": (10, VEHICLES),
}


def covers(found: Array) -> bool:
    frame, vehicle = (each.ravel() for each in np.indices(found.shape))
    block = block_of(frame, FRAMES)
    sums = {
        "hits": add_up(block, vehicle, found.ravel()),
        "labels": add_up(block, vehicle, np.ones(found.size)),
    }
    interval = estimate([sums], lambda sums: {"recall": sums["hits"] / sums["labels"]})["recall"]
    return bool(interval.low <= RECALL <= interval.high)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name, (frames, vehicles) in SPELLS.items():
        draws = rng.random((TRIALS, FRAMES // frames, VEHICLES // vehicles)) < RECALL
        print(
            f"{name}: {np.mean([covers(np.kron(draw, np.ones((frames, vehicles)))) for draw in draws]):.0%}"
        )
