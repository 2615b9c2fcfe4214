"""A copy of the keypoint network with 8-bit convolutions, which a CPU runs about a third quicker."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from wamitrack.arrays import Array
from wamitrack.geometry.pixels import scaling
from wamitrack.model_files.runners import OnnxRunner
from wamitrack.networks.architecture import SIZE_STRIDE, ClipSpec
from wamitrack.preprocessing.clips import AlignedFrame, ClipBuilder
from wamitrack.preprocessing.frames import DETAIL_SCALE, Frame
from wamitrack.preprocessing.registration import Motion
from wamitrack.preprocessing.tiles import grid_corners
from wamitrack.simulation import Flight, FlightPlan

# Simulated flights: half calibrate the copy, and half check it.
FLIGHTS = 24
# The copy is checked where the heatmap is above this, since only peaks matter.
PEAK = 0.2
# It is kept only if it is there on average within this of the exact heatmap. Codes that fall the other way
# at a near tie cause about 0.02, which costs under 0.005 of F1.
LARGEST_ERROR = 0.035
# And its lengths and widths within this share of the exact ones.
LARGEST_SIZE_ERROR = 0.04
# Metres per pixel of the flights: for clips alone, and for clips with detail.
CLIP_GSD = 0.8
DETAIL_GSD = 0.3


class _CalibrationClips(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: list[dict[str, Array]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def write_int8(spec: ClipSpec, source: Path, out: Path) -> None:
    """Set its ranges on half of some simulated clips, and check it on the other half."""
    batches = [_simulated_inputs(spec, seed) for seed in range(FLIGHTS)]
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
    inputs = [np.concatenate([batch[name] for batch in batches[1::2]]) for name in batches[0]]
    if not _agrees(*(OnnxRunner(path).outputs(*inputs) for path in (source, out))):
        out.unlink()


def _agrees(exact: list[Array], quick: list[Array]) -> bool:
    at_peaks = exact[0] > PEAK
    if not at_peaks.any() or np.abs(quick[0] - exact[0])[at_peaks].mean() > LARGEST_ERROR:
        return False
    if len(exact) == 1:
        return True
    image, _, row, column = np.nonzero(at_peaks)
    errors = np.abs(quick[1] - exact[1])[image, :2, row // SIZE_STRIDE, column // SIZE_STRIDE]
    return bool(errors.mean() <= LARGEST_SIZE_ERROR)


def _kept_exact(graph: onnx.GraphProto) -> list[str]:
    """Name the Transformer's sums, and the convolutions with too few channels to gain from 8 bits.

    Those are the detail branch's first, and the heatmap's blur, whose small differences place a peak.
    """
    shallow = {weights.name for weights in graph.initializer if weights.dims[1:2] in ([1], [2])}
    convolved = {name for node in graph.node if node.op_type in ("Conv", "Relu") for name in node.output}
    return [
        node.name
        for node in graph.node
        if (node.op_type == "Conv" and node.input[1] in shallow)
        or (node.op_type == "Add" and convolved.isdisjoint(node.input))
    ]


def _simulated_inputs(spec: ClipSpec, seed: int) -> dict[str, Array]:
    side, scale = 3 * spec.size // 2, DETAIL_SCALE if spec.detail else 1
    gsd = DETAIL_GSD if spec.detail else CLIP_GSD
    filmed = round(side / scale)
    flight = Flight(FlightPlan(filmed, filmed, spec.length, gsd=gsd, drift_px=1), seed)
    shots = [flight.render(index) for index in range(spec.length)]
    poses, middle = [scaling(scale) @ shot.pose for shot in shots], spec.length // 2
    motions = [
        Motion(pose @ np.linalg.inv(poses[middle]), shots[middle].gain / shot.gain)
        for pose, shot in zip(poses, shots, strict=True)
    ]
    frames = (Frame(shot.image, scale, spec.detail) for shot in shots)
    builder = ClipBuilder([AlignedFrame(n, frame, (motions[n],)) for n, frame in enumerate(frames)])
    corners = grid_corners(side, side, spec.size)
    inputs = {"clips": builder.cut(corners, spec.size).frames}
    return inputs | {"detail": builder.cut_detail(corners, spec.size)} if spec.detail else inputs
