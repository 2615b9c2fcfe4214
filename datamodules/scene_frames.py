"""Lists of recorded frames: those to train on, and those to hold back."""

from wamitrack.errors import InputError

from .scenes import RecordedScene

# Without a val split, this share at the end of each training sequence stands in for one.
HELD_BACK_SHARE = 0.2

SceneFrames = list[tuple[RecordedScene, int]]


def by_scene(frames: SceneFrames) -> dict[RecordedScene, list[int]]:
    indices: dict[RecordedScene, list[int]] = {}
    for scene, index in frames:
        indices.setdefault(scene, []).append(index)
    return indices


def hold_back(frames: SceneFrames, root: object) -> tuple[SceneFrames, SceneFrames]:
    """Split each sequence's frames into those to train on, and its last few."""
    kept: SceneFrames = []
    held: SceneFrames = []
    for scene, indices in by_scene(frames).items():
        count = int(len(indices) * (1 - HELD_BACK_SHARE))
        kept += [(scene, index) for index in indices[:count]]
        held += [(scene, index) for index in indices[count:]]
    if frames and not kept:
        raise InputError(f"{root}: with no val/ split, a sequence needs two labelled frames or more")
    return kept, held
