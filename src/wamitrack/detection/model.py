"""A loaded detector: its networks and thresholds, with no state of any stream."""

from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from wamitrack.detection.cascade import Cascade, CascadeStage
from wamitrack.detection.tile_readers import HostTileReader, TileReader
from wamitrack.model_files.folder import DETAILED_GRAPH, SHIPPED, ModelFolder
from wamitrack.model_files.runners import choose_device, open_onnx
from wamitrack.networks.architecture import RoiArchitecture, TransformerArchitecture, VqVaeArchitecture
from wamitrack.preprocessing.frames import working_scale


@dataclass(frozen=True)
class DetectorModel:
    cascade: Cascade
    working_gsd: float | None
    """The metres per pixel that finer footage is shrunk to. None if the model takes footage as it is."""
    refine_registration: bool
    passes: int | None = None
    """Of test-time augmentation, where the model is meant for a fixed number."""
    detail_gsd: float | None = None
    """The metres per pixel that fine footage's detail is read at. None if the model reads no detail."""
    is_shipped: bool = False

    @staticmethod
    def load(model: str | Path | None = None, device: str = "auto") -> "DetectorModel":
        """Load a pipeline's run or a model folder; without one, the shipped weights."""
        folder = ModelFolder.open(model or SHIPPED, "detector")
        device = choose_device(device)
        try:
            roi, keypoints = folder.stages["roi"], folder.stages["keypoints"]
            architecture = TransformerArchitecture(**keypoints["architecture"])
            detail_gsd = keypoints.get("detail_gsd") if architecture.detail else None
            read_roi, read_keypoints = _open_readers(folder, device, bool(detail_gsd))
            roi_clips = RoiArchitecture(**roi["architecture"]).clips
            keypoint_clips = VqVaeArchitecture(**keypoints["encoding"]).clips
            cascade = Cascade(
                CascadeStage(read_roi, roi_clips, roi["threshold"]),
                CascadeStage(read_keypoints, keypoint_clips, keypoints["threshold"]),
                on_gpu=device != "cpu",
                knows_sizes=architecture.sizes and keypoints.get("knows_sizes", True),
            )
            # The paper reads each tile once, unmirrored.
            passes = 1 if architecture.is_published else None
            return DetectorModel(
                cascade,
                keypoints["working_gsd"],
                keypoints["refine_registration"],
                passes,
                detail_gsd,
                folder.path == ModelFolder.find(SHIPPED, "detector"),
            )
        except (KeyError, TypeError) as error:
            raise folder.damaged(error) from error

    @property
    def threshold(self) -> float:
        """The least score of a detection."""
        return self.cascade.keypoints.threshold

    @property
    def clip_length(self) -> int:
        """The most frames that either network reads at once."""
        return max(self.cascade.roi.clips.length, self.cascade.keypoints.clips.length)

    @property
    def reads_detail(self) -> bool:
        return self.detail_gsd is not None

    def scale_for(self, gsd: float | None) -> float:
        """Return what footage of so many metres per pixel is shrunk by."""
        return working_scale(gsd, self.working_gsd, self.detail_gsd)

    def with_thresholds(self, keypoints: float | None = None, roi: float | None = None) -> "DetectorModel":
        cascade = replace(
            self.cascade,
            roi=replace(self.cascade.roi, threshold=roi or self.cascade.roi.threshold),
            keypoints=replace(self.cascade.keypoints, threshold=keypoints or self.threshold),
        )
        return replace(self, cascade=cascade)


def _open_readers(folder: ModelFolder, device: str, takes_detail: bool) -> tuple[TileReader, TileReader]:
    if device == "cpu":
        detailed = cache(partial(open_onnx, folder, DETAILED_GRAPH)) if takes_detail else None
        return HostTileReader(open_onnx(folder, "roi")), HostTileReader(
            open_onnx(folder, "keypoints"), detailed
        )
    from wamitrack.detection.on_device import DeviceFrames, DeviceTileReader  # torch takes seconds to import
    from wamitrack.model_files.weights import read_weights

    frames = DeviceFrames(device)
    roi, keypoints = (read_weights(folder.path, stage).network() for stage in ("roi", "keypoints"))
    return DeviceTileReader(roi, frames), DeviceTileReader(keypoints, frames, takes_detail)
