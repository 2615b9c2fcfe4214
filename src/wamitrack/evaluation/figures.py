"""What a module offers to have drawn of its validation samples, and which of them are shown."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from wamitrack.arrays import Array

# More vehicles than this make a tile no more telling.
ENOUGH_VEHICLES = 6
# A tile with less than this share of the frame's own pixels is shown only for want of others.
LEAST_COVERAGE = 0.9


@dataclass(frozen=True)
class ColourScale:
    """The maps of a figure that name one scale share its colours and its colour bar."""

    label: str
    top: float | None = None
    """By default, near the highest value that any of them shows."""
    colours: str = "magma"


@dataclass(frozen=True)
class Panel:
    """One picture of a figure: a grey or RGB image, or with `scale` a map of values."""

    title: str
    image: Array
    scale: ColourScale | None = None
    grey_range: tuple[float, float] | None = None
    """The values of black and white; by default, the image's own."""
    cell_px: float = 1.0
    """The size of a value of `image`, in the pixels that the points are given in."""
    truth: Array | None = None
    doubtful: Array | None = None
    """Vehicles that are neither right nor wrong to find."""
    predicted: Array | None = None


@dataclass(frozen=True)
class Example:
    """A validation sample that might become a row of a figure. Only those chosen are run and drawn."""

    scene: str
    caption: str
    draw: Callable[[], list[Panel]]
    place: tuple[float, ...] = ()
    """Where in the scene it is. Two frames of one place look alike."""
    vehicles: int = 0
    coverage: float = 1.0
    """The share of it that is not padding."""


def choose_examples(examples: list[Example], count: int) -> list[Example]:
    """Prefer tiles that are whole and have vehicles; of those, new places in the scenes least shown."""
    chosen: list[Example] = []
    left = list(examples)
    scenes: Counter[str] = Counter()
    places: Counter[tuple[str, tuple[float, ...]]] = Counter()

    def merit(example: Example) -> tuple[float, ...]:
        return (
            example.vehicles > 0,
            -places[example.scene, example.place],
            example.coverage >= LEAST_COVERAGE,
            -scenes[example.scene],
            min(example.vehicles, ENOUGH_VEHICLES),
            example.coverage,
        )

    while left and len(chosen) < count:
        best = left.pop(max(range(len(left)), key=lambda index: merit(left[index])))
        chosen.append(best)
        scenes[best.scene] += 1
        places[best.scene, best.place] += 1
    return chosen
