"""Compare our HOTA, IDF1 and MOTA with TrackEval's, on a file of tracks.

pip install --no-deps trackeval    # its own requirements would bring a second OpenCV
python benchmarks/trackeval_peer.py tracks.csv truth.csv RADIUS
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from trackeval.metrics import CLEAR, HOTA, Identity

from wamitrack.data.labels import PointTable, read_points, read_truth
from wamitrack.evaluation.metrics.hota import score_hota
from wamitrack.evaluation.metrics.tracks import score_tracks
from wamitrack.io.text_tables import format_table


def by_trackeval(found: PointTable, truth: PointTable, radius: float) -> dict[str, float]:
    """Its threshold of 0.5 is the radius when similarity falls to 0 at twice that."""
    frames = np.union1d(found.frame, truth.frame)
    similarity = [
        (1 - cdist(truth.in_frame(n).xy, found.in_frame(n).xy) / (2 * radius)).clip(0) for n in frames
    ]
    data = {"num_timesteps": len(frames), "similarity_scores": similarity}
    for side, table in (("gt", truth), ("tracker", found)):
        distinct, ids = np.unique(table.ids, return_inverse=True)
        data[f"{side}_ids"] = [ids[table.rows_in(n)] for n in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), len(table)
    hota, clear, identity = (
        each({"PRINT_CONFIG": False}).eval_sequence(data) for each in (HOTA, CLEAR, Identity)
    )
    parts = {name.lower(): float(hota[name].mean()) for name in ("HOTA", "DetA", "AssA")}
    return parts | {"idf1": identity["IDF1"], "mota": clear["MOTA"], "switches": int(clear["IDSW"])}


def main(found_path: str, truth_path: str, radius: str) -> None:
    truth = read_truth(Path(truth_path))
    tables = read_points(Path(found_path)).outside(truth.ignored), truth, float(radius)
    ours = {"by": "wamitrack"} | score_hota(*tables) | score_tracks(*tables).metrics()
    print(format_table([ours, {"by": "TrackEval"} | by_trackeval(*tables)], decimals=6))


if __name__ == "__main__":
    main(*sys.argv[1:])
