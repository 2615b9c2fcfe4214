"""Choosing what to score in a data set."""

import logging

from wamitrack.data.datasets import DataSet, Recording
from wamitrack.data.datasets.drones import LAYOUTS_WITH_PARKED
from wamitrack.data.datasets.still_places import SEQUENCE_HINT
from wamitrack.data.datasets.wpafb import LAYOUT
from wamitrack.data.sequences.areas import AREAS
from wamitrack.data.sequences.wpafb import TEST_FRAMES, USUAL_LEVEL, WpafbFrames
from wamitrack.errors import InputError
from wamitrack.evaluation.scoring.jobs import ScoringJob, ScoringOptions
from wamitrack.evaluation.scoring.training_overlap import trained_on
from wamitrack.preprocessing.areas import within_area

log = logging.getLogger(__name__)

# Sequences that a message names. That is all of those in any one benchmark that the shipped weights saw.
MOST_NAMED = 25


def choose_recordings(dataset: DataSet, split: str | None) -> list[Recording]:
    """Take the first of `test`, `val` and `train` that has labels to score against."""
    for name in [split] if split else ["test", "val", "train"]:
        # GOT-10k's test split gives the first box alone.
        chosen = [each for each in dataset.split(name) if each.labels and each.frames != "1:1"]
        if len({each.has_target for each in chosen}) > 1:
            raise InputError(
                f"{dataset.root}: mixes one-target sequences with traffic; score each kind's folder"
            )
        if chosen:
            if not split and name != "test":
                log.warning(
                    "no test split has labels, so these are %s",
                    "the val sequences" if name == "val" else "all sequences",
                )
            if chosen[0].layout in LAYOUTS_WITH_PARKED:
                log.warning(
                    "%s labels parked vehicles too, so all are scored, as with --all", chosen[0].layout
                )
            return chosen
    if dataset.stills and not dataset.recordings:
        raise InputError(f"{dataset.root}: holds labelled stills, which serve for training; {SEQUENCE_HINT}")
    raise InputError(f"{dataset.root}: has no labelled sequences{f' in {split}' if split else ''} to score")


def plan_jobs(recordings: list[Recording], options: ScoringOptions, area: str | None) -> list[ScoringJob]:
    if area and recordings[0].has_target:
        raise InputError("--area applies to sequences of many vehicles, and these have one target each")
    if not options.published:
        return [ScoringJob(recording, options, area) for recording in recordings]
    recording = recordings[0]
    sequence = recording.open()
    store = sequence.store
    if not isinstance(store, WpafbFrames) or recording.layout != LAYOUT:
        raise InputError(
            f"{recording.footage}: --protocol wpafb needs WPAFB 2009's frames and its truth file"
        )
    if len(recordings) > 1:
        raise InputError(f"{recording.footage}: frames are missing after {recording.name}; download them all")
    if store.level != USUAL_LEVEL:
        raise InputError(
            f"{recording.footage}: has level r{store.level}, and --protocol wpafb is of r{USUAL_LEVEL}"
        )
    if (scored := len(options.frames.among(sequence.numbers))) < TEST_FRAMES:
        log.warning("%d frames are scored, and the published figures are of all %d", scored, TEST_FRAMES)
    jobs = []
    for name in [area] if area else AREAS:
        try:
            jobs.append(ScoringJob(recording, options, str(within_area(recording.open(), name).area)))
        except InputError as error:
            if area:
                raise
            log.warning("%s, so it is left out", error)
    return jobs or [ScoringJob(recording, options)]


def held_out(recordings: list[Recording], models: list[str]) -> list[Recording]:
    """Leave out what any of the models was trained on, so that all are scored on the same."""
    seen = {each for model in models for each in trained_on(model, recordings)}
    if len(seen) == len(recordings):
        raise InputError("--held-out leaves nothing to score, since all these sequences were trained on")
    if seen:
        log.warning("left out, as trained on: %s", _listed([each for each in recordings if each in seen]))
    return [each for each in recordings if each not in seen]


def warn_if_trained_on(recordings: list[Recording], model: str) -> list[Recording]:
    """Return those that the model was trained on."""
    if seen := trained_on(model, recordings):
        log.warning(
            "the model `%s` was trained on sequences named like %d of these, whose scores flatter it;"
            " --held-out leaves them out: %s",
            model,
            len(seen),
            _listed(seen),
        )
    return seen


def _listed(recordings: list[Recording]) -> str:
    names = [each.name for each in recordings]
    return ", ".join(names[:MOST_NAMED] + ["..."] * (len(names) > MOST_NAMED))
