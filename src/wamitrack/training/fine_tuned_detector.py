"""Choosing a fine-tuned pipeline's detector. Its stages depend on one another, so it is judged as a whole."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, Gain, best_threshold, pooled_counts
from wamitrack.model_files.folder import STAGES, ModelFolder
from wamitrack.model_files.outcome import Outcome
from wamitrack.model_files.weights import StageWeights, read_weights
from wamitrack.training.config_names import read_config
from wamitrack.training.export import write_model
from wamitrack.training.held_out import HeldOut, simulated_flights, validation_footage
from wamitrack.training.kept_detail import has_stale_branch, with_starting_detail
from wamitrack.training.runs import RunFolder

# The first candidate lies this share of the way from the starting weights to the trained ones. Such a mean
# (WiSE-FT) has most of the gain on the labelled footage, and does better on other flights than either end.
TRAINED_SHARE = 0.7
# A model is surer of the flights that it was trained on than of any other. So a threshold that is chosen on
# them is lowered, for as long as that adds no more than this share to their 1 - F1.
HELD_BACK_SLACK = 0.05


@dataclass(frozen=True)
class Candidate:
    model: ModelFolder
    threshold: float
    found: list[PointTable]
    counts: Array
    """The clusters of the held-out footage."""

    @staticmethod
    def on(footage: HeldOut, model: ModelFolder, threshold: float | None) -> "Candidate":
        """Run a model. Without a threshold, it gets its best."""
        found = footage.detect(model, threshold)
        threshold = threshold or best_threshold(footage.parts, found)
        return Candidate(model, threshold, found, pooled_counts(footage.parts, found, threshold))

    def for_other_flights(self, footage: HeldOut) -> "Candidate":
        threshold = best_threshold(footage.parts, self.found, HELD_BACK_SLACK)
        return replace(self, threshold=threshold, counts=pooled_counts(footage.parts, self.found, threshold))


def write_fine_tuned_detector(init: str, run: Path, out: Path) -> Outcome:
    """Write the starting model, with those of a finished pipeline's changes that make it clearly better."""
    config = read_config(RunFolder(run / "keypoints").config)
    stated_threshold = config["model"]["init_args"].get("threshold")
    by_stage = Outcome.read(run / "keypoints")
    assert by_stage is not None
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        start = _starting_model(init, scratch / "start")
        changes = _changes(start, run)
        footage = validation_footage(config["data"], scratch / "validation") if changes else None
        if footage is None:  # nothing is new, or the keypoint stage's own comparison is all that there is
            kept = (
                _with(start, read_weights(run / "keypoints", "keypoints"), scratch)
                if by_stage.adapted
                else start
            )
            kept.copy_to(out, stated_threshold)
            return by_stage
        before = Candidate.on(footage, start, stated_threshold or start.stages["keypoints"]["threshold"])
        after = _best_of(before, changes, footage, stated_threshold, scratch)
        if footage.is_held_back and not stated_threshold:
            after = after.for_other_flights(footage)
        gain, also = Gain.of(before.counts, after.counts, F1), ""
        if gain.is_clear and not footage.is_simulated:
            other = simulated_flights(scratch / "other")
            was, now = (Candidate.on(other, each.model, each.threshold).counts for each in (before, after))
            elsewhere = Gain.of(was, now, F1)
            gain = weighed_against(gain, elsewhere)
            also = f"; on {other}, from {elsewhere.before:.3f} to {elsewhere.after:.3f}"
        chosen = after if gain.is_clear else before
        model = chosen.model
        started, tuned = (read_weights(each.path, "keypoints") for each in (start, model))
        if gain.is_clear and has_stale_branch(started, tuned, config["data"]["init_args"]):
            model = _with(model, with_starting_detail(started, tuned, chosen.threshold), scratch / "final")
        model.copy_to(out, chosen.threshold)
        return Outcome(gain.is_clear, f"on {footage}, {gain}{also}")


def weighed_against(gain: Gain, elsewhere: Gain) -> Gain:
    """Object to a model that loses more on other footage than it gains on the user's."""
    forgets = elsewhere.before - elsewhere.after > gain.after - gain.before
    return replace(gain, objection="but it loses more than that on other footage") if forgets else gain


def interpolated(start: StageWeights, trained: StageWeights, share: float) -> StageWeights:
    """Return the weights that lie a share of the way from one set to the other.

    A part that training added, such as a size head, has only its trained weights.
    """
    first = trained.network().state_dict()
    first |= {
        name: tensor
        for name, tensor in start.network().state_dict().items()
        if name in first and tensor.shape == first[name].shape
    }
    tensors = {
        name: torch.lerp(first[name], tensor, share) if tensor.is_floating_point() else tensor
        for name, tensor in trained.network().state_dict().items()
    }
    return replace(trained, tensors=tensors)


def _starting_model(init: str, scratch: Path) -> ModelFolder:
    if ModelFolder.find(init, "detector"):
        return ModelFolder.open(init, "detector")
    write_model([read_weights(init, stage) for stage in STAGES["detector"]], scratch)
    return ModelFolder.open(scratch, "detector")


def _changes(start: ModelFolder, run: Path) -> list[StageWeights]:
    """Return the stages that might take the place of the starting model's, the most cautious first."""
    keypoints, roi = (read_weights(run / stage, stage) for stage in ("keypoints", "roi"))
    changes = []
    if _has_gained(run / "keypoints"):
        changes += [interpolated(read_weights(start.path, "keypoints"), keypoints, TRAINED_SHARE), keypoints]
    if _has_gained(run / "roi") or roi.settings["threshold"] != start.stages["roi"]["threshold"]:
        changes.append(roi)
    return changes


def _has_gained(stage_run: Path) -> bool:
    outcome = Outcome.read(stage_run)
    return outcome is not None and outcome.adapted


def _best_of(
    start: Candidate, changes: list[StageWeights], footage: HeldOut, threshold: float | None, scratch: Path
) -> Candidate:
    """Make the changes in turn, and keep those that clearly beat the best so far. Else return the last.

    Until one is kept they pile up: new keypoint weights may show their worth only under a new ROI stage.
    After that, any gain will do for an ROI stage. It has most of its worth on flights with fainter vehicles.
    """
    best, last = None, start
    for number, change in enumerate(changes):
        last = Candidate.on(footage, _with((best or last).model, change, scratch / str(number)), threshold)
        gain = Gain.of((best or start).counts, last.counts, F1)
        if gain.is_clear or (best and change.stage == "roi" and gain.after > gain.before):
            best = last
    return best or last


def _with(model: ModelFolder, stage: StageWeights, scratch: Path) -> ModelFolder:
    write_model([stage], scratch / "stage")
    return model.combined(ModelFolder.open(scratch / "stage", "detector"), scratch / "model")
