"""A loaded detector: its networks and thresholds, with no state of any stream."""

from dataclasses import dataclass, replace
from pathlib import Path

from wamitrack.detection.cascade import Cascade, CascadeStage, HostTileReader, TileReader
from wamitrack.model_files.folder import SHIPPED, ModelFolder
from wamitrack.model_files.runners import choose_device, open_runner
from wamitrack.networks.architecture import RoiArchitecture, TransformerArchitecture, VqVaeArchitecture


@dataclass(frozen=True)
class DetectorModel:
    cascade: Cascade
    working_gsd: float | None
    """The metres per pixel that finer footage is shrunk to. None if the model takes footage as it is."""
    refine_registration: bool
    passes: int | None = None
    """Of test-time augmentation, where the model is meant for a fixed number."""

    @staticmethod
    def load(model: str | Path | None = None, device: str = "auto") -> "DetectorModel":
        """Load a pipeline's run or a model folder; without one, the shipped weights."""
        folder = ModelFolder.open(model or SHIPPED, "detector")
        device = choose_device(device)
        try:
            roi, keypoints = folder.stages["roi"], folder.stages["keypoints"]
            read_roi, read_keypoints = _open_readers(folder, device)
            roi_clips = RoiArchitecture(**roi["architecture"]).clips
            keypoint_clips = VqVaeArchitecture(**keypoints["encoding"]).clips
            cascade = Cascade(
                CascadeStage(read_roi, roi_clips, roi["threshold"]),
                CascadeStage(read_keypoints, keypoint_clips, keypoints["threshold"]),
                on_gpu=device != "cpu",
            )
            # The paper reads each tile once, unmirrored.
            passes = 1 if TransformerArchitecture(**keypoints["architecture"]).is_published else None
            return DetectorModel(cascade, keypoints["working_gsd"], keypoints["refine_registration"], passes)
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

    def with_thresholds(self, keypoints: float | None = None, roi: float | None = None) -> "DetectorModel":
        cascade = replace(
            self.cascade,
            roi=replace(self.cascade.roi, threshold=roi or self.cascade.roi.threshold),
            keypoints=replace(self.cascade.keypoints, threshold=keypoints or self.threshold),
        )
        return replace(self, cascade=cascade)


def _open_readers(folder: ModelFolder, device: str) -> list[TileReader]:
    stages = ("roi", "keypoints")
    if device == "cpu":
        return [HostTileReader(open_runner(folder, stage, device)) for stage in stages]
    from wamitrack.detection.on_device import DeviceFrames, DeviceTileReader  # torch takes seconds to import
    from wamitrack.model_files.weights import read_weights

    frames = DeviceFrames(device)
    return [DeviceTileReader(read_weights(folder.path, stage).network(), frames) for stage in stages]
