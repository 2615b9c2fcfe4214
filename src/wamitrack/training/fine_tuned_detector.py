"""Choosing a fine-tuned pipeline's detector. Its stages depend on one another, so it is judged as a whole."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from wamitrack.arrays import Array
from wamitrack.data.labels import PointTable
from wamitrack.evaluation.gains import F1, Gain, best_threshold, pooled_counts
from wamitrack.model_files.folder import STAGES, ModelFolder
from wamitrack.model_files.outcome import Outcome
from wamitrack.model_files.weights import read_weights
from wamitrack.training.config_names import read_config
from wamitrack.training.export import write_model
from wamitrack.training.held_out import HeldOut, simulated_flights, validation_footage
from wamitrack.training.runs import RunFolder


@dataclass(frozen=True)
class Candidate:
    model: ModelFolder
    threshold: float
    found: list[PointTable]
    """On the held-out footage, down to the lowest threshold."""

    def counts(self, footage: HeldOut) -> Array:
        return pooled_counts(footage.parts, self.found, self.threshold)


@dataclass(frozen=True)
class FineTunedDetector:
    init: str
    run: Path
    """The pipeline's folder, whose stages have finished."""

    def write(self, out: Path) -> Outcome:
        """Write the starting model, with those new parts that make all of it clearly better."""
        config = read_config(RunFolder(self.run / "keypoints").config)
        stated_threshold = config["model"]["init_args"].get("threshold")
        with tempfile.TemporaryDirectory(prefix=".comparing-", dir=self.run) as temporary:
            scratch = Path(temporary)
            start = self._starting_model(scratch / "start")
            threshold = stated_threshold or start.stages["keypoints"]["threshold"]
            models = self._new_models(start, scratch)
            by_stage = Outcome.read(self.run / "keypoints")
            assert by_stage is not None
            footage = validation_footage(config["data"], scratch / "validation") if models else None
            if footage is None:  # nothing is new, or the keypoint stage's own comparison is all there is
                (models[0] if by_stage.adapted else start).copy_to(out, stated_threshold)
                return by_stage
            before = Candidate(start, threshold, footage.detect(start))
            after, gain = _best_of(before, models, footage, tunes_threshold=not stated_threshold)
            also = ""
            if gain.is_clear and not footage.is_simulated:
                other = simulated_flights(scratch / "other")
                elsewhere = Gain.of(_counts_on(other, before), _counts_on(other, after), F1)
                gain = weighed_against(gain, elsewhere)
                also = f"; on {other}, from {elsewhere.before:.3f} to {elsewhere.after:.3f}"
            chosen = after if gain.is_clear else before
            chosen.model.copy_to(out, chosen.threshold)
            return Outcome(gain.is_clear, f"on {footage}, {gain}{also}")

    def _starting_model(self, scratch: Path) -> ModelFolder:
        if ModelFolder.find(self.init, "detector"):
            return ModelFolder.open(self.init, "detector")
        write_model([read_weights(self.init, stage) for stage in STAGES["detector"]], scratch)
        return ModelFolder.open(scratch, "detector")

    def _new_models(self, start: ModelFolder, scratch: Path) -> list[ModelFolder]:
        """Return the new keypoint stage under the starting ROI stage, and then both new stages."""
        is_new = {
            stage: bool((outcome := Outcome.read(self.run / stage)) and outcome.adapted)
            for stage in ("keypoints", "roi")
        }
        roi_threshold = read_weights(self.run / "roi", "roi").settings["threshold"]
        is_new["roi"] |= roi_threshold != start.stages["roi"]["threshold"]
        models = [start]
        for stage in filter(is_new.get, is_new):
            write_model([read_weights(self.run / stage, stage)], scratch / stage)
            trained = ModelFolder.open(scratch / stage, "detector")
            models.append(models[-1].combined(trained, scratch / f"with-{stage}"))
        return models[1:]


def _best_of(
    start: Candidate, models: list[ModelFolder], footage: HeldOut, tunes_threshold: bool
) -> tuple[Candidate, Gain]:
    """Try each change in turn, a new threshold too, and take it if it clearly beats the best so far.

    If none does, the gain is that of the one which came nearest.
    """
    best, tried = start, []
    for model in models:
        candidate = Candidate(model, start.threshold, footage.detect(model))
        tuned = [best_threshold(footage.parts, candidate.found)] if tunes_threshold else []
        for each in (replace(candidate, threshold=value) for value in (start.threshold, *tuned)):
            tried.append(Gain.of(best.counts(footage), each.counts(footage), F1))
            best = each if tried[-1].is_clear else best
    if best is start:
        return start, max(tried, key=lambda gain: gain.after)
    return best, Gain.of(start.counts(footage), best.counts(footage), F1)


def _counts_on(other: HeldOut, candidate: Candidate) -> Array:
    return pooled_counts(other.parts, other.detect(candidate.model), candidate.threshold)


def weighed_against(gain: Gain, elsewhere: Gain) -> Gain:
    """Object to a model that loses more on other footage than it gains on the user's."""
    forgets = elsewhere.before - elsewhere.after > gain.after - gain.before
    return replace(gain, objection="but it loses more than that on other footage") if forgets else gain
