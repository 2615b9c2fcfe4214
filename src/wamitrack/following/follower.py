"""`Follower`: one box in the first frame, and a box in every frame after it."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.resolution import ASSUMED_VIDEO_FPS
from wamitrack.data.results.followed import Followed
from wamitrack.errors import InputError, require_positive
from wamitrack.following.camera import camera_shift, thumbnail
from wamitrack.following.first_box import start_from, with_margin
from wamitrack.following.matching import Matcher
from wamitrack.following.motion import steps_between
from wamitrack.following.policy import FollowPolicy
from wamitrack.following.search import Search
from wamitrack.following.target_state import TargetState
from wamitrack.geometry.boxes import around, centres
from wamitrack.geometry.pixels import are_normalised
from wamitrack.io.journal import State, nested, part_of
from wamitrack.model_files.folder import SHIPPED, ModelFolder
from wamitrack.model_files.runners import choose_device, open_runner
from wamitrack.networks.tracker_architecture import CvaeArchitecture
from wamitrack.preprocessing.crops import as_picture

BoxLike = Iterable[float]


class Follower:
    """Follows one target with `init` and `update`, or several with `init_all` and `update_all`."""

    def __init__(self, matcher: Matcher, policy: FollowPolicy, fps: float | None = None) -> None:
        self.matcher = matcher
        self.policy = policy
        self._steps = steps_between(fps)
        self._write_every = round(policy.write_every * min((fps or ASSUMED_VIDEO_FPS) / ASSUMED_VIDEO_FPS, 1))
        self.targets: list[TargetState] = []
        self._thumbnail = np.empty(0)

    @staticmethod
    def load(
        model: str | Path | None = None, device: str = "cpu", *, fps: float | None = None, **policy: Any
    ) -> "Follower":
        """Load a pipeline's run or a model folder; without one, the shipped weights.

        `fps` is the rate of the frames to come; 0, which OpenCV reports for some cameras, is unknown.
        Other keywords replace parts of the model's `FollowPolicy`.
        """
        if fps:
            fps = require_positive("fps", fps)
        if unknown := policy.keys() - (known := asdict(FollowPolicy())):
            raise InputError(f"{min(unknown)} is not a setting of the policy; they are {', '.join(known)}")
        folder = ModelFolder.open(model or SHIPPED, "tracker")
        device = choose_device(device)
        try:
            settings = folder.stages["tracker"]
            crops = CvaeArchitecture(**settings["encoding"]).crops
            stored = FollowPolicy(**settings["policy"])
            head = settings["architecture"]["head"]
        except (KeyError, TypeError) as error:
            raise folder.damaged(error) from error
        embed, respond = (open_runner(folder, "tracker", device, part) for part in ("encoder", None))
        return Follower(Matcher(embed, respond, crops, head), replace(stored, **policy), fps)

    def init(self, image: Array, box: BoxLike) -> Followed:
        """Start on a grey or BGR image, from the target's left, top, width and height."""
        return self.init_all(image, [box])[0]

    def update(self, image: Array) -> Followed:
        """Return the one target's place in the next frame."""
        if len(self.targets) > 1:
            raise InputError(f"{len(self.targets)} targets are being followed: call update_all")
        return self.update_all(image)[0]

    def init_all(self, image: Array, boxes: Iterable[BoxLike]) -> list[Followed]:
        """Start on several targets, and return their boxes as given."""
        image = as_picture(image)
        checked = [_checked(box, image) for box in boxes]
        if not checked:
            raise InputError("at least one box is needed")
        starts = (start_from(self.matcher, self.policy, image, box) for box in checked)
        self.targets = [TargetState(image, start, self.policy, self._steps) for start in starts]
        self._thumbnail = thumbnail(image)
        return [Followed(tuple(box.tolist()), 1.0, False) for box in checked]

    def update_all(self, image: Array) -> list[Followed]:
        """Return each target's place in the next frame. The targets share each batch."""
        if not self.targets:
            raise InputError("call init with the first frame and a box before update")
        image = as_picture(image)
        frame_size = np.array(image.shape[1::-1])
        before = self._thumbnail
        self._thumbnail = thumbnail(image)

        @functools.cache
        def shift() -> Array | None:
            return camera_shift(before, self._thumbnail, frame_size) if self.policy.follow_camera else None

        searches = [Search(target, frame_size, shift) for target in self.targets]
        self._run(image, searches)
        for search in searches:
            search.suppress_distractor(self.matcher)
            search.target.update(search.best, search.places, search.camera, frame_size)
            search.survey_crowd(self.matcher)
        self._remember(image)
        return self._results()

    def follow(self, images: Iterable[Array], boxes: Iterable[BoxLike]) -> Iterator[list[Followed]]:
        """Yield the targets' places in every image, starting with the given boxes in the first."""
        for index, image in enumerate(images):
            yield self.update_all(image) if index else self.init_all(image, boxes)

    def pass_over(self) -> list[Followed]:
        """Let a frame go by that could not be read. Each target coasts, and is reported as lost in it."""
        for target in self.targets:
            target.box = around(target.motion.predict(centres(target.box), None)[0], target.box[2:])
            target.motion.coast(target.steps)
        return [replace(each, score=0.0, lost=True) for each in self._results()]

    def state(self) -> State:
        """Return what `restore` needs to go on from the last frame, as plain arrays."""
        state = {"targets": np.array(len(self.targets)), "thumbnail": self._thumbnail}
        for index, target in enumerate(self.targets):
            state |= nested(str(index), target.state())
        return state

    def restore(self, state: State) -> None:
        self._thumbnail = state["thumbnail"]
        self.targets = [
            TargetState.from_state(part_of(state, str(index)), self.policy, self._steps)
            for index in range(int(state["targets"]))
        ]

    def _run(self, image: Array, searches: list[Search]) -> None:
        """Take all searches through their rounds, with one batch for each round."""
        for queries_of_each in itertools.zip_longest(*(search.rounds() for search in searches), fillvalue=()):
            asked = [
                (search, query)
                for search, own in zip(searches, queries_of_each, strict=True)
                for query in own
            ]
            matches = self.matcher.match(image, [query for _, query in asked], self.policy)
            for (search, _), match in zip(asked, matches, strict=True):
                search.matches.append(match)

    def _remember(self, image: Array) -> None:
        if writing := [target for target in self.targets if target.wants_memory_update(self._write_every)]:
            embeddings = self.matcher.embed(image, [target.box for target in writing])
            for target, embedding in zip(writing, embeddings, strict=True):
                target.write(embedding, image)

    def _results(self) -> list[Followed]:
        return [
            Followed(tuple(with_margin(each.box, each.margin).tolist()), each.score, each.lost)
            for each in self.targets
        ]


def _checked(given: BoxLike, image: Array) -> Array:
    try:
        box = np.array(list(given), float).reshape(4)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers (left, top, width, height), not {given!r}") from None
    text, (height, width) = ",".join(f"{value:g}" for value in box), image.shape[:2]
    if not np.isfinite(box).all() or (box[2:] <= 0).any():
        raise InputError(f"the box {text} has no area: its width and height must be numbers above 0")
    if are_normalised(box):
        raise InputError(f"the box {text} is all from 0 to 1; it must be in pixels")
    if not ((centres(box) >= 0) & (centres(box) <= (width, height))).all():
        raise InputError(
            f"the box {text} lies outside the {width}x{height} frame (it is LEFT,TOP,WIDTH,HEIGHT)"
        )
    return box
