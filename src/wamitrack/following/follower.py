"""`Follower`: one box in the first frame, and a box in every frame after it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.boxes import centres
from wamitrack.errors import InputError
from wamitrack.following.camera import camera_shift, thumbnail
from wamitrack.following.crops import as_picture
from wamitrack.following.matching import Match, Matcher, Query
from wamitrack.following.policy import FollowPolicy
from wamitrack.following.pursuit import Followed, Pursuit
from wamitrack.models.folder import SHIPPED, ModelFolder
from wamitrack.models.runners import choose_device, open_runner
from wamitrack.networks.tracker_architecture import CvaeArchitecture

# Under this rate frames are far apart: the camera's motion is always measured, and every frame is remembered.
SLOW_FPS = 7.0
# A match this sure, and this many target sizes from where it was expected, needs no second look.
SURE_SCORE, SURE_DISTANCE = 0.9, 0.6

BoxLike = Iterable[float]


class Follower:
    """Follows one target with `init` and `update`, or several with `init_all` and `update_all`."""

    def __init__(self, matcher: Matcher, policy: FollowPolicy, fps: float | None = None) -> None:
        self.matcher, self.policy = matcher, policy
        self.far_apart = fps is not None and fps < SLOW_FPS
        self.pursuits: list[Pursuit] = []
        self._thumbnail = np.empty(0)

    @staticmethod
    def load(
        model: str | Path | None = None, device: str = "cpu", *, fps: float | None = None, **policy: Any
    ) -> "Follower":
        """Load a pipeline's run or a model folder; without one, the shipped weights.

        `fps` is the rate of the frames to come, a hint. Other keywords replace parts of the
        model's `FollowPolicy`.
        """
        folder, device = ModelFolder.open(model or SHIPPED, "tracker"), choose_device(device)
        try:
            settings = folder.stages["tracker"]
            crops, stored = CvaeArchitecture(**settings["encoding"]).crops, FollowPolicy(**settings["policy"])
            regresses = settings["architecture"]["head"] == "parts"
        except (KeyError, TypeError) as error:
            raise folder.damaged(error) from error
        embed, respond = (open_runner(folder, "tracker", device, part) for part in ("encoder", None))
        return Follower(Matcher(embed, respond, crops, regresses), replace(stored, **policy), fps)

    def init(self, image: Array, box: BoxLike) -> Followed:
        """Start on a grey or BGR image, from the target's left, top, width and height."""
        return self.init_all(image, [box])[0]

    def update(self, image: Array) -> Followed:
        if len(self.pursuits) > 1:
            raise InputError(f"{len(self.pursuits)} targets are being followed: call update_all")
        return self.update_all(image)[0]

    def init_all(self, image: Array, boxes: Iterable[BoxLike]) -> list[Followed]:
        image = as_picture(image)
        checked = [_checked(box, image) for box in boxes]
        if not checked:
            raise InputError("at least one box is needed")
        embeddings = self.matcher.embed(image, checked)
        self.pursuits = [
            Pursuit(box, embedding, self.policy) for box, embedding in zip(checked, embeddings, strict=True)
        ]
        self._thumbnail = thumbnail(image)
        return [pursuit.result for pursuit in self.pursuits]

    def update_all(self, image: Array) -> list[Followed]:
        """Return each target's place in the next frame. The targets share each batch."""
        if not self.pursuits:
            raise InputError("call init with the first frame and a box before update")
        image, policy = as_picture(image), self.policy
        frame_size = np.array(image.shape[1::-1])
        before, self._thumbnail = self._thumbnail, thumbnail(image)
        places = {pursuit: [pursuit.expected] for pursuit in self.pursuits}
        matches: dict[Pursuit, list[Match]] = {pursuit: [] for pursuit in self.pursuits}
        self._look(image, [(pursuit, pursuit.query(pursuit.expected)) for pursuit in self.pursuits], matches)
        unsure = [
            pursuit
            for pursuit in self.pursuits
            if self.far_apart or not _is_sure(pursuit, matches[pursuit][0])
        ]
        shift = (
            camera_shift(before, self._thumbnail, frame_size)
            if unsure and policy.follow_camera
            else np.zeros(2)
        )
        queries = []
        for pursuit in unsure:
            if (np.abs(shift - pursuit.velocity) > SURE_DISTANCE * pursuit.box[2:]).any() and shift.any():
                places[pursuit].append(centres(pursuit.box) + shift)
                queries.append((pursuit, pursuit.query(places[pursuit][-1])))
            if pursuit.would_lose(matches[pursuit][0]):
                queries += [(pursuit, query) for query in pursuit.wider(frame_size)]
        self._look(image, queries, matches)
        for pursuit in self.pursuits:
            pursuit.settle(matches[pursuit], places[pursuit], frame_size)
        self._remember(image)
        return [pursuit.result for pursuit in self.pursuits]

    def follow(self, images: Iterable[Array], boxes: Iterable[BoxLike]) -> Iterator[list[Followed]]:
        """Yield the targets' places in every image, starting with the given boxes in the first."""
        for index, image in enumerate(images):
            yield self.update_all(image) if index else self.init_all(image, boxes)

    def _look(
        self, image: Array, queries: list[tuple[Pursuit, Query]], matches: dict[Pursuit, list[Match]]
    ) -> None:
        if queries:
            found = self.matcher.match(image, [query for _, query in queries], self.policy)
            for (pursuit, _), match in zip(queries, found, strict=True):
                matches[pursuit].append(match)

    def _remember(self, image: Array) -> None:
        every = 1 if self.far_apart else self.policy.write_every
        if writing := [pursuit for pursuit in self.pursuits if pursuit.wants_write(every)]:
            embeddings = self.matcher.embed(image, [pursuit.box for pursuit in writing])
            for pursuit, embedding in zip(writing, embeddings, strict=True):
                pursuit.write(embedding)


def _is_sure(pursuit: Pursuit, match: Match) -> bool:
    near = (np.abs(centres(match.box) - pursuit.expected) < SURE_DISTANCE * pursuit.box[2:]).all()
    return match.score > SURE_SCORE and bool(near) and not pursuit.frames_lost


def _checked(given: BoxLike, image: Array) -> Array:
    try:
        box = np.array(list(given), float).reshape(4)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers (left, top, width, height), not {given!r}") from None
    text, (height, width) = ",".join(f"{value:g}" for value in box), image.shape[:2]
    if not np.isfinite(box).all() or (box[2:] <= 0).any():
        raise InputError(f"the box {text} has no area: its width and height must be numbers above 0")
    if not ((centres(box) >= 0) & (centres(box) <= (width, height))).all():
        raise InputError(
            f"the box {text} lies outside the {width}x{height} frame (it is LEFT,TOP,WIDTH,HEIGHT)"
        )
    return box
