"""Key frames: registering to one, and keeping a bounded number of them."""

from collections.abc import Callable

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.preprocessing.ground.alignment import PatchAlignment, Patches
from wamitrack.preprocessing.ground.overlap import overlap
from wamitrack.preprocessing.ground.pyramid import Pyramid
from wamitrack.preprocessing.registration import register

# The pictures of key frames take no more than this, unless there are only FEWEST_KEPT of them.
MOST_KEPT_BYTES = 6 * 2**20
FEWEST_KEPT = 8
# Thinning compares every pair, so even small pictures are limited in number.
MOST_KEPT = 128
# Places that are built alike may match in a quarter of the frame.
LEAST_SURE_AGREEMENT = 0.3


class KeyFrame:
    """A picture that frames are registered to."""

    def __init__(self, picture: Pyramid) -> None:
        self.picture = picture
        self._patches: dict[int, Patches] = {}

    def align(self, frame: Pyramid, guess: Array, enough: float) -> PatchAlignment | None:
        """Refine a guess. Coarse levels are used only if the finest alone has too little support."""
        fine = self._at(0).align(frame, guess)
        if fine and fine.support >= enough:
            return fine
        for level in range(self.picture.depth - 1, 0, -1):
            if coarse := self._at(level).align(frame, guess):
                guess = coarse.to_key
        return best_of(fine, self._at(0).align(frame, guess))

    def search(self, frame: Pyramid, guess: Array, enough: float) -> PatchAlignment | None:
        """As `align`, for a guess that may be off by a good part of the frame."""
        near = self.align(frame, guess, enough)
        if near and near.support >= enough:
            return near
        key = self.picture
        to_key_pixels = np.linalg.inv(key.to_own) @ guess @ frame.to_own
        warped = cv2.warpPerspective(frame.pixels, to_key_pixels, key.pixels.shape[::-1])
        rest = motion_between(Pyramid(warped, key.to_own), key)
        return near if rest is None else best_of(near, self.align(frame, rest @ guess, enough))

    def is_surely_in(self, frame: Pyramid, found: PatchAlignment, usual_support: float) -> bool:
        """Whether enough of the whole frame agrees for this to be the same place, and no likeness of it."""
        shared = overlap(found.to_key, frame.bounds, self.picture.bounds)
        return bool(found.support * shared >= LEAST_SURE_AGREEMENT * usual_support)

    def _at(self, level: int) -> Patches:
        if level not in self._patches:
            self._patches[level] = Patches(self.picture, level)
        return self._patches[level]


class KeyFrameStore:
    """The pictures of key frames by index. Once it is full it is thinned, so it still spans the flight."""

    def __init__(self) -> None:
        self.pictures: dict[int, tuple[Array, Array]] = {}
        """Each one's pixels, and their homography to the frame's own."""

    def __getitem__(self, index: int) -> KeyFrame:
        return KeyFrame(Pyramid(*self.pictures[index]))

    def add(self, index: int, picture: Pyramid, distances: Callable[[Array], Array]) -> None:
        """Keep a new picture. `distances` gives how unlike each pair of some key frames' views are."""
        while len(self.pictures) >= FEWEST_KEPT and (
            len(self.pictures) >= MOST_KEPT or self._bytes() + picture.pixels.nbytes > MOST_KEPT_BYTES
        ):
            kept = np.array(list(self.pictures))
            # Of the closest pair, the older has gathered less error. The very first always stays.
            to_older = np.where(np.tri(len(kept), k=-1, dtype=bool), distances(kept), np.inf).min(axis=1)
            del self.pictures[int(kept[1 + to_older[1:].argmin()])]
        self.pictures[index] = picture.pixels, picture.to_own

    def _bytes(self) -> int:
        return sum(pixels.nbytes for pixels, _ in self.pictures.values())


def best_of(*alignments: PatchAlignment | None) -> PatchAlignment | None:
    return max(filter(None, alignments), key=lambda each: each.support, default=None)


def motion_between(source: Pyramid, target: Pyramid) -> Array | None:
    """Return the homography between two frames' own pixels, with no guess to start from."""
    motion = register(source.frame, target.frame)
    return None if motion is None else target.to_own @ motion.homography @ np.linalg.inv(source.to_own)
