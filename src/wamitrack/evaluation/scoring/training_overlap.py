"""Which sequences of a data set a model was trained on, as far as their names tell."""

from wamitrack.data.datasets import Recording
from wamitrack.model_files.folder import ModelFolder

# In these layouts a name means one video. In others, each split may have its own `001`.
BENCHMARK_LAYOUTS = ("OTB", "TLP", "UAV123", "UAVDT", "VOT")
# A benchmark's name for a video, where the shipped weights, and so all that descend from them, have another.
RECORDED_AS = {
    # UAVDT
    "M1303": "crossing",
    # OTB
    "Bolt": "vot17_bolt1",
    "Jogging": "Jogging-1",
    "Jogging-2": "Jogging-1",
    "Tiger2": "vot17_tiger",
    # UAV123, whose sequences are parts of these videos
    "group1": "group1_1",
    "group2": "group2_2",
    "group3": "group3_2",
    "person12": "person12_1",
    # VOT
    "bag": "vot15_bag",
    "ball": "vot14_ball",
    "ball1": "vot17_ball1",
    "basketball": "Basketball",
    "bicycle": "vot13_bicycle",
    "bolt": "vot17_bolt1",
    "bolt1": "vot17_bolt1",
    "book": "vot17_book",
    "jogging": "Jogging-1",
    "jump": "vot13_jump",
    "tiger": "vot17_tiger",
    "traffic": "vot17_traffic",
    "zebrafish1": "vot17_zebrafish1",
}


def trained_on(model: str, recordings: list[Recording]) -> list[Recording]:
    """Return those of the recordings, which are all of one kind, that the model has seen."""
    folder = ModelFolder.open(model, "tracker" if recordings[0].has_target else "detector")
    names = {name for stage in folder.stages.values() for name in stage.get("trained_on", [])}
    return [recording for recording in recordings if names & _recorded_names(recording)]


def _recorded_names(recording: Recording) -> set[str]:
    """Return what a model would call this video, had it been trained on it."""
    paths = recording.footage.absolute(), recording.footage.resolve()
    names = {RECORDED_AS[path.stem] for path in paths if path.stem in RECORDED_AS}
    if recording.split == "train" or recording.layout in BENCHMARK_LAYOUTS:
        names |= {path.name for path in paths}
    return names
