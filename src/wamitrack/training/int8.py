"""A copy of the keypoint network with 8-bit convolutions, which a CPU runs about a third quicker."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from wamitrack.arrays import Array
from wamitrack.model_files.runners import OnnxRunner
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.clips import AlignedFrame, ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.registration import Motion
from wamitrack.preprocessing.tiles import grid_corners
from wamitrack.simulation import Flight, FlightPlan

# Simulated flights: half calibrate the copy, and half check it.
FLIGHTS = 24
# The copy is checked where the heatmap is above this, since only peaks matter.
PEAK = 0.2
# It is kept only if it is there on average within this of the exact heatmap.
LARGEST_ERROR = 0.02


class _CalibrationClips(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: list[Array]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(({"clips": batch} for batch in self._batches), None)


def write_int8(source: Path, spec: ClipSpec, out: Path) -> None:
    """Set its ranges on half of some simulated clips, and check it on the other half."""
    batches = [_simulated_clips(spec, seed) for seed in range(FLIGHTS)]
    logging.disable(logging.WARNING)  # it advises, on the root logger, a step that the exporter has taken
    try:
        # Without `reduce_range`, sums overflow on CPUs that lack VNNI.
        quantization.quantize_static(
            source,
            out,
            _CalibrationClips(batches[::2]),
            op_types_to_quantize=["Conv", "Relu", "Add", "DepthToSpace"],
            nodes_to_exclude=_kept_exact(onnx.load(source).graph),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    finally:
        logging.disable(logging.NOTSET)
    exact, quick = (OnnxRunner(path)(np.concatenate(batches[1::2])) for path in (source, out))
    if not (exact > PEAK).any() or np.abs(quick - exact)[exact > PEAK].mean() > LARGEST_ERROR:
        out.unlink()


def _kept_exact(graph: onnx.GraphProto) -> list[str]:
    """Name the Transformer's sums, and the heatmap's blur, whose small differences place a peak."""
    convolved = {name for node in graph.node if node.op_type in ("Conv", "Relu") for name in node.output}
    return [
        node.name
        for node in graph.node
        if any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
        or (node.op_type == "Add" and convolved.isdisjoint(node.input))
    ]


def _simulated_clips(spec: ClipSpec, seed: int) -> Array:
    side = 3 * spec.size // 2
    flight = Flight(FlightPlan(side, side, spec.length, gsd=0.8, drift_px=1), seed)
    shots = [flight.render(index) for index in range(spec.length)]
    middle = spec.length // 2
    motions = [
        Motion(shot.pose @ np.linalg.inv(shots[middle].pose), shots[middle].gain / shot.gain)
        for shot in shots
    ]
    views = [AlignedFrame(n, Frame(shot.image), (motions[n],)) for n, shot in enumerate(shots)]
    return ClipBuilder(views).cut(grid_corners(side, side, spec.size), spec.size).frames
