"""Writing an excerpt's model labels, so that training can read them."""

from pathlib import Path

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences.sequence import DOUBTFUL_FILE, TRUTH_FILE
from wamitrack.detection.model import DetectorModel
from wamitrack.training.adaptation.confirming import ModelLabels, apart_from, joined, parked_candidates
from wamitrack.training.adaptation.registered import RegisteredExcerpt


def write_labels(
    model: DetectorModel, excerpt: RegisteredExcerpt, labels: ModelLabels, folder: Path, last_frame: int
) -> int:
    """Return how many confirmed points there are up to `last_frame`. Later frames are not trained on."""
    confirmed = labels.confirmed[labels.confirmed.frame <= last_frame]
    if len(confirmed):
        resolution = excerpt.sequence.resolution
        parked = apart_from(parked_candidates(model, excerpt), confirmed)
        _write(confirmed, folder / TRUTH_FILE, resolution)
        _write(joined(labels.doubtful, labels.unrefuted, parked), folder / DOUBTFUL_FILE, resolution)
    return len(confirmed)


def _write(table: PointTable, path: Path, resolution: Resolution) -> None:
    columns = {"x": 2, "y": 2} | ({} if table.ids is None else {"id": 0})
    frames = {number: table.in_frame(number) for number in np.unique(table.frame).tolist()}
    rows = (Rows(n, [*each.xy.T, *([] if each.ids is None else [each.ids])]) for n, each in frames.items())
    write_results(rows, columns, path, resolution)
