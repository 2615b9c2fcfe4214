"""A picture of one frame's results."""

from pathlib import Path

from matplotlib.figure import Figure

from wamitrack.arrays import Array
from wamitrack.evaluation.metrics.detections import Verdicts
from wamitrack.io.atomic import atomic_file

# At 110 dots an inch, it fills a laptop's window.
WIDTH_INCHES = 10


def draw_verdicts(image: Array, verdicts: Verdicts, title: str, path: Path) -> None:
    """Mark hits, false alarms and misses, each with its own shape and an Okabe-Ito colour."""
    figure = Figure(
        (WIDTH_INCHES, WIDTH_INCHES * image.shape[0] / image.shape[1] + 0.5), layout="constrained"
    )
    axes = figure.subplots()
    axes.imshow(image, cmap="gray", interpolation="lanczos")
    for name, xy, marker, colour in (
        ("found", verdicts.hits, "o", "#56B4E9"),
        ("false alarm", verdicts.false_alarms, "s", "#D55E00"),
        ("missed", verdicts.misses, "D", "#F0E442"),
    ):
        axes.scatter(
            xy[:, 0],
            xy[:, 1],
            s=110,
            marker=marker,
            facecolors="none",
            edgecolors=colour,
            label=f"{name} ({len(xy)})",
        )
    axes.set_title(title, loc="left", fontsize=11)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=3, frameon=False)
    axes.set_axis_off()
    with atomic_file(path) as draft:
        figure.savefig(draft, dpi=110)
