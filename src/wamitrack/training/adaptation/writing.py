"""Writing an excerpt's model labels, so that training can read them."""

from pathlib import Path

import numpy as np

from wamitrack.data.labels import PointTable
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.shaped import SIZE_COLUMNS
from wamitrack.data.results.writers import Rows, write_results
from wamitrack.data.sequences.sequence import DOUBTFUL_FILE, TRUTH_FILE


def write_labels(confirmed: PointTable, doubtful: PointTable, folder: Path, resolution: Resolution) -> None:
    """Without a confirmed vehicle, the excerpt is left unlabelled."""
    if len(confirmed):
        _write(confirmed, folder / TRUTH_FILE, resolution)
        _write(doubtful, folder / DOUBTFUL_FILE, resolution)


def _write(table: PointTable, path: Path, resolution: Resolution) -> None:
    columns = {"x": 2, "y": 2, "moving": 0, **SIZE_COLUMNS}
    values = np.column_stack([table.xy, table.moving, table.sizes_or_nan])
    if table.ids is not None:
        columns, values = {"id": 0} | columns, np.column_stack([table.ids, values])
    rows = (Rows(n, list(values[table.rows_in(n)].T)) for n in np.unique(table.frame).tolist())
    write_results(rows, columns, path, resolution)
