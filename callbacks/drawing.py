"""Laying rows of panels out as one figure, with its names, its key and its colour bars."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.evaluation.figures import ColourScale, Panel
from wamitrack.io.atomic import atomic_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Lengths are in inches. Six panels and their margins fill a page's width.
PANEL = 1.1
GAP = 0.05
# Room for the rows' captions.
LEFT_MARGIN = 0.4
# Room for the figure's title and the columns'.
TOP_MARGIN = 0.5
# Room for the colour bars and the key.
BOTTOM_MARGIN = 0.55
# Room for the histogram of code use.
HISTOGRAM_HEIGHT = 1.5
FONT_POINTS = 7
# Enough for print, and over three dots to a pixel of a 64 px tile.
DOTS_PER_INCH = 200
# A scale with no fixed top ends at this percentile of its maps, so that one pixel does not darken them all.
TOP_PERCENTILE = 99.8
# Each of a panel's sets of points, by its name in the key. They differ in shape too, for print in grey.
MARKS: dict[str, dict[str, Any]] = {
    "truth": {"marker": "o", "markersize": 7, "color": "#00e5ff", "markerfacecolor": "none"},
    "doubtful": {"marker": "s", "markersize": 5, "color": "#ffb300", "markerfacecolor": "none"},
    "predicted": {"marker": "+", "markersize": 4.5, "color": "#39ff14"},
}
MARK_LINES: dict[str, Any] = {"linestyle": "none", "markeredgewidth": 0.6}


def draw_figure(
    title: str, captions: list[str], rows: list[list[Panel]], code_counts: Array | None = None
) -> "Figure":
    """`code_counts`, as (groups, codes), adds a histogram underneath."""
    from matplotlib.figure import Figure  # it takes half a second to import

    step = PANEL + GAP
    bottom = BOTTOM_MARGIN + (0 if code_counts is None else HISTOGRAM_HEIGHT)
    width = LEFT_MARGIN + step * len(rows[0])
    height = bottom + step * len(rows) + TOP_MARGIN
    figure = Figure((width, height))
    figure.text(LEFT_MARGIN / width, 1 - 0.2 / height, title, size=FONT_POINTS + 1, weight="bold")
    tops = _scale_tops(rows)
    for row, (caption, panels) in enumerate(zip(captions, rows, strict=True)):
        for column, panel in enumerate(panels):
            corner = LEFT_MARGIN + column * step, bottom + (len(rows) - 1 - row) * step
            axes = _add_axes(figure, *corner, PANEL, PANEL)
            _draw_panel(axes, panel, tops)
            if row == 0:
                axes.set_title(panel.title, size=FONT_POINTS, pad=3)
            if column == 0:
                axes.set_ylabel(caption, size=FONT_POINTS - 1, labelpad=2, parse_math=False)
    _draw_colour_bars(figure, rows[0], tops, bottom)
    _draw_key(figure, rows, bottom)
    if code_counts is not None:
        axes = _add_axes(figure, LEFT_MARGIN + 0.2, 0.4, width - LEFT_MARGIN - 0.3, HISTOGRAM_HEIGHT - 0.6)
        _draw_code_use(axes, code_counts)
    return figure


def save_figure(figure: "Figure", path: Path) -> None:
    from matplotlib import rc_context

    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with rc_context({"pdf.fonttype": 42}), atomic_file(path) as draft:
        figure.savefig(draft, dpi=DOTS_PER_INCH, format=path.suffix[1:])


def _add_axes(figure: "Figure", left: float, bottom: float, width: float, height: float) -> "Axes":
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _scale_tops(rows: list[list[Panel]]) -> dict[ColourScale, float]:
    values: dict[ColourScale, list[Array]] = {}
    for panel in (panel for row in rows for panel in row):
        if panel.scale:
            values.setdefault(panel.scale, []).append(np.nan_to_num(panel.image).ravel())
    return {
        scale: scale.top or float(np.percentile(np.concatenate(maps), TOP_PERCENTILE)) or 1.0
        for scale, maps in values.items()
    }


def _draw_panel(axes: "Axes", panel: Panel, tops: dict[ColourScale, float]) -> None:
    from matplotlib.patheffects import withStroke

    outline = withStroke(linewidth=1.1, foreground="black")  # so that a mark shows on a bright peak too
    height, width = np.multiply(panel.image.shape[:2], panel.cell_px)
    extent = -0.5, width - 0.5, height - 0.5, -0.5
    low, high = (0, tops[panel.scale]) if panel.scale else panel.grey_range or (None, None)
    colours = panel.scale.colours if panel.scale else "gray"
    axes.imshow(panel.image, cmap=colours, vmin=low, vmax=high, extent=extent, interpolation="none")
    for name, mark in MARKS.items():
        if (points := getattr(panel, name)) is not None:
            axes.plot(*points.T, **mark, **MARK_LINES, path_effects=[outline])
    axes.axis(extent)
    axes.set(xticks=[], yticks=[], frame_on=False)


def _draw_colour_bars(figure: "Figure", row: list[Panel], tops: dict[ColourScale, float], top: float) -> None:
    """Put each scale's bar under the first run of columns that use it."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    scales = [panel.scale for panel in row]
    for scale, highest in tops.items():
        first = last = scales.index(scale)
        while scales[last + 1 : last + 2] == [scale]:
            last += 1
        left = LEFT_MARGIN + first * (PANEL + GAP)
        width = (last - first) * (PANEL + GAP) + PANEL
        axes = _add_axes(figure, left + 0.08, top - 0.14, width - 0.16, 0.07)
        colours = ScalarMappable(Normalize(0, highest), scale.colours)
        bar = figure.colorbar(
            colours, axes, orientation="horizontal", extend="neither" if scale.top else "max"
        )
        bar.set_label(scale.label, size=FONT_POINTS - 1, labelpad=1)
        axes.tick_params(labelsize=FONT_POINTS - 1, length=2, pad=1)


def _draw_key(figure: "Figure", rows: list[list[Panel]], top: float) -> None:
    from matplotlib.lines import Line2D

    shown = {name for row in rows for panel in row for name in MARKS if np.size(getattr(panel, name)) > 1}
    handles = [
        Line2D([], [], label=name, **mark, **MARK_LINES) for name, mark in MARKS.items() if name in shown
    ]
    if handles:
        across, up = figure.get_size_inches()
        figure.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=((LEFT_MARGIN + PANEL / 2) / across, (top - 0.01) / up),
            fontsize=FONT_POINTS - 1,
            facecolor="0.15",
            labelcolor="white",
            framealpha=1,
        )


def _draw_code_use(axes: "Axes", counts: Array) -> None:
    shares = -np.sort(-100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    for group, share in enumerate(shares, 1):
        axes.stairs(share, np.arange(len(share) + 1) + 0.5, label=f"group {group}", fill=len(shares) == 1)
    axes.axhline(100 / counts.shape[1], color="0.4", linestyle=":", linewidth=0.8, label="even use")
    used = f"{np.count_nonzero(counts)} of {counts.size} codes occur"
    axes.set_title(f"Code use over all samples: {used}", size=FONT_POINTS, pad=3)
    axes.set_xlabel("code, most used first", size=FONT_POINTS - 1, labelpad=1)
    axes.set_ylabel("% of latents", size=FONT_POINTS - 1, labelpad=1)
    axes.tick_params(labelsize=FONT_POINTS - 1, length=2, pad=1)
    axes.margins(x=0)
    axes.legend(fontsize=FONT_POINTS - 1, frameon=False, ncols=5)
