"""Which sequences of a data set a model was trained on, as far as their names and layouts tell."""

from wamitrack.data.datasets import Recording
from wamitrack.model_files.folder import SHIPPED, ModelFolder


def _unchanged(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


# By layout, a benchmark's name for a video, and that in the shipped weights and all that descend from them.
# Which videos OTB and VOT share is as in `pretraining/seqList` of MDNet (Nam and Han).
RECORDED_AS = {
    "OTB": _unchanged("Basketball Car4 Couple DragonBaby Human3 Jogging-1")
    | _unchanged("BMX3 Gull1 Gull2 Surfing06")  # DTB70 has this layout too
    | {"Bolt": "vot17_bolt1", "Jogging": "Jogging-1", "Jogging-2": "Jogging-1", "Tiger2": "vot17_tiger"},
    "TLP": _unchanged("Bike CarChase2 Drone1 MotorcycleChase"),
    "UAV123": _unchanged("bike1 building4 building5 car10 person11")
    | _unchanged("wakeboard3 wakeboard4 wakeboard5 wakeboard7 wakeboard10")
    # Its sequences are parts of these videos.
    | {"group1": "group1_1", "group2": "group2_2", "group3": "group3_2", "person12": "person12_1"},
    "UAVDT": {},
    "VOT": {name: f"vot17_{name}" for name in ("ball1", "bolt1", "book", "tiger", "traffic", "zebrafish1")}
    | {"bicycle": "vot13_bicycle", "jump": "vot13_jump", "ball": "vot14_ball", "bag": "vot15_bag"}
    | {"basketball": "Basketball", "bolt": "vot17_bolt1", "jogging": "Jogging-1"},
}
# UAVDT's traffic is often converted, and no other video has such a name.
RECORDED_IN_ANY_LAYOUT = {"M1303": "crossing"}


def trained_on(model: str, recordings: list[Recording]) -> list[Recording]:
    """Return those of the recordings, which are all of one kind, that the model has seen."""
    kind = "tracker" if recordings[0].has_target else "detector"
    names = _training_names(model, kind)
    added = names - _training_names(SHIPPED, kind)

    def is_seen(recording: Recording) -> bool:
        paths = recording.footage.absolute(), recording.footage.resolve()
        public = RECORDED_AS.get(recording.layout or "", {}) | RECORDED_IN_ANY_LAYOUT
        if any(public.get(path.stem) in names for path in paths):
            return True
        if recording.layout in RECORDED_AS:  # where a name means one video, in whichever split
            return any(path.name in added for path in paths)
        # Elsewhere each split may have its own `001`. A model of the user's may have seen their `crossing`.
        return bool(added) and recording.split == "train" and any(path.name in names for path in paths)

    return list(filter(is_seen, recordings))


def _training_names(model: str, kind: str) -> set[str]:
    stages = ModelFolder.open(model, kind).stages
    return {name for stage in stages.values() for name in stage.get("trained_on", [])}
