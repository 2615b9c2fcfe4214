"""The parts of their figures that the modules share."""

import functools
from collections.abc import Callable

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.figures import ColourScale, Example, Panel
from wamitrack.geometry.pixels import Window
from wamitrack.networks.architecture import LATENT_STRIDE
from wamitrack.objectives.batches import ClipBatch, Points

# Characters of a scene's name that fit beside a panel.
CAPTION_WIDTH = 22
# An image is shown from this percentile of its values to the same from the top.
DARKEST_PERCENTILE = 0.2
# Queries that a figure has room for. The default network has as many.
SHOWN_QUERIES = 8
SCORES = ColourScale("score", 1.0, "viridis")
ATTENTION = ColourScale("attention, as a multiple of even attention")


def caption(scene: str, detail: str) -> str:
    name = scene if len(scene) <= CAPTION_WIDTH else f"…{scene[1 - CAPTION_WIDTH :]}"
    return f"{name}\n{detail}"


def reference_image(batch: ClipBatch, clip: int) -> int:
    """Return the place of a clip's reference frame among the frames that the batch labels."""
    answered = len(batch.valid) // len(batch.frames)
    return clip * answered + answered // 2


def reference_points(batch: ClipBatch, clip: int) -> Points:
    return batch.points.where(batch.points.image == reference_image(batch, clip))


def moving_labels(batch: ClipBatch, clip: int, doubtful: bool = False) -> Array:
    """Return the sure moving vehicles of a clip's reference frame, or the doubtful ones."""
    points = reference_points(batch, clip)
    xy = points.xy[points.doubtful if doubtful else points.surely_moving].cpu().numpy()
    return np.asarray(xy[Window(0, 0, *batch.valid.shape[1:]).contains(xy)])


def clip_examples(batch: ClipBatch, draw: Callable[[ClipBatch, int], list[Panel]]) -> list[Example]:
    examples = []
    for clip in range(len(batch.frames)):
        origin = batch.origins[clip] if batch.origins else None
        examples.append(
            Example(
                scene=origin.sequence if origin else "",
                caption=caption(origin.sequence, f"frame {origin.frame}") if origin else "",
                draw=functools.partial(draw, batch, clip),
                place=(origin.left, origin.top) if origin else (),
                vehicles=len(moving_labels(batch, clip)),
                coverage=float(batch.valid[reference_image(batch, clip)].float().mean()),
            )
        )
    return examples


def grey_range(image: Array) -> tuple[float, float]:
    low, high = np.percentile(image, [DARKEST_PERCENTILE, 100 - DARKEST_PERCENTILE])
    return float(low), float(high)


def frame_panel(batch: ClipBatch, clip: int, predicted: Array | None = None) -> Panel:
    frame = batch.frames[clip, batch.frames.shape[1] // 2].float().cpu().numpy()
    sure = moving_labels(batch, clip)
    doubtful = moving_labels(batch, clip, doubtful=True)
    return Panel("frame", frame, None, grey_range(frame), truth=sure, doubtful=doubtful, predicted=predicted)


def keypoint_panels(
    batch: ClipBatch, clip: int, heatmap: Array, attention: Array, found: Array
) -> list[Panel]:
    """Show each query's attention; or with several latent frames, each frame's queries together."""
    attention = attention * attention[0, 0].size
    if len(attention) > 1:
        maps = {f"frame {frame + 1}": queries.mean(axis=0) for frame, queries in enumerate(attention)}
    else:
        maps = {f"query {query + 1}": each for query, each in enumerate(attention[0, :SHOWN_QUERIES])}
    return [
        frame_panel(batch, clip, found),
        Panel("heatmap", heatmap, SCORES),
        *(
            Panel(title, each, ATTENTION, cell_px=LATENT_STRIDE, predicted=found)
            for title, each in maps.items()
        ),
    ]


def reconstruction_panels(title: str, given: Array, rebuilt: Array) -> list[Panel]:
    """Return an image and its reconstruction in one grey scale, and the error between them."""
    error, shared = np.abs(rebuilt - given), grey_range(given)
    return [
        Panel(title, given, grey_range=shared),
        Panel("reconstruction", rebuilt, grey_range=shared),
        Panel("error", error.mean(axis=2) if error.ndim == 3 else error, ColourScale("absolute error")),
    ]
