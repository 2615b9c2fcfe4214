"""Vehicles' labels in a video: each touches its own vehicle, and covers no other label."""

from dataclasses import dataclass

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import Window

FONT = cv2.FONT_HERSHEY_SIMPLEX
# Labels are widened only until they cover this share of the picture.
MOST_COVERED_SHARE = 0.12
# Between a label and the middle of its outline's line.
GAP_PX = 2

Side = tuple[int, int]
# The sides and then the corners of an outline, in the order in which they are tried.
SIDES: tuple[Side, ...] = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))

Anchors = dict[Side, list[float]]
"""The x and y at which a label touches an outline, on each side."""


@dataclass(frozen=True)
class _Label:
    text: str
    side: Side
    plate: Window


class Captions:
    """A label stays on the side that it had in the frame before, for as long as that is free."""

    def __init__(self) -> None:
        self._sides: dict[int, Side] = {}

    def draw(
        self,
        picture: Array,
        height: int,
        outlines: list[Array],
        ids: list[int],
        details: list[str],
        colours: list[tuple[int, int, int]],
    ) -> None:
        """Every id is placed before any is widened by its detail. One that has no room is left out.

        `height` is that of a digit.
        """
        layout = _Layout(picture, height, outlines)
        labels, all_anchors = [], list(map(_anchors, outlines))
        for anchors, number in zip(all_anchors, ids, strict=True):
            sides = [self._sides.get(number, SIDES[0]), *SIDES]
            label = layout.place(f"#{number}", anchors, sides)
            labels.append(label or layout.place(f"#{number}", anchors, sides, over_vehicles=True))
        self._sides = {}
        for label, anchors, number, detail, colour in zip(
            labels, all_anchors, ids, details, colours, strict=True
        ):
            if label:
                widened = layout.widen(label, f"{label.text} | {detail}", anchors) if detail else label
                layout.paint(widened, colour)
                self._sides[number] = widened.side


def _anchors(outline: Array) -> Anchors:
    """Return an outline's furthest points; of an edge that faces a side squarely, the middle."""
    reach = np.array(SIDES) @ outline.T
    furthest = reach > reach.max(axis=1, keepdims=True) - 1
    return dict(zip(SIDES, (furthest @ outline / furthest.sum(axis=1, keepdims=True)).tolist(), strict=True))


class _Layout:
    """What is taken of one picture."""

    def __init__(self, picture: Array, height: int, outlines: list[Array]) -> None:
        self._picture = picture
        self._height = height
        self._room = MOST_COVERED_SHARE * picture.shape[0] * picture.shape[1]
        self._weight, self._margin = max(self._height // 12, 1), self._height // 4
        self._scale = self._height / cv2.getTextSize("0", FONT, 1, self._weight)[0][1]
        self._vehicles, self._labels = np.zeros((2, *picture.shape[:2]), np.uint8)
        for outline in outlines:
            cv2.fillConvexPoly(self._vehicles, np.rint(outline).astype(np.int32), 1)

    def place(
        self, text: str, anchors: Anchors, sides: list[Side], over_vehicles: bool = False
    ) -> _Label | None:
        """Take the first of the sides on which the text fits."""
        rows, columns = self._labels.shape
        width = cv2.getTextSize(text, FONT, self._scale, self._weight)[0][0] + 2 * self._margin
        height = self._height + 2 * self._margin
        for across, down in dict.fromkeys(sides) if width <= columns and height <= rows else ():
            x, y = anchors[across, down]
            left = min(max(round(x + across * GAP_PX + (across - 1) * width / 2), 0), columns - width)
            top = min(max(round(y + down * GAP_PX + (down - 1) * height / 2), 0), rows - height)
            plate = np.s_[top : top + height, left : left + width]
            if not self._labels[plate].any() and (over_vehicles or not self._vehicles[plate].any()):
                self._labels[plate] = 1
                self._room -= width * height
                return _Label(text, (across, down), Window(left, top, width, height))
        return None

    def widen(self, label: _Label, text: str, anchors: Anchors) -> _Label:
        """Return a label with a longer text, if there is room for one."""
        if self._room <= 0:
            return label
        label.plate.cut(self._labels)[:] = 0
        if wider := self.place(text, anchors, [label.side, *SIDES]):
            self._room += label.plate.width * label.plate.height
            return wider
        label.plate.cut(self._labels)[:] = 1
        return label

    def paint(self, label: _Label, colour: tuple[int, int, int]) -> None:
        label.plate.cut(self._picture)[:] = colour
        baseline = label.plate.left + self._margin, label.plate.top + self._margin + self._height - 1
        cv2.putText(
            self._picture, label.text, baseline, FONT, self._scale, (0, 0, 0), self._weight, cv2.LINE_AA
        )
