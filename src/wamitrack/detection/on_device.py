"""Cutting clips and reading them where the network is: each frame goes to the GPU once."""

import threading
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, max_pool2d

from wamitrack.arrays import Array
from wamitrack.detection.decoding import TileMaps
from wamitrack.detection.test_time_augmentation import Augmentation
from wamitrack.model_files.runners import outputs_of
from wamitrack.preprocessing.clips import ClipBuilder
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.warping import NO_DATA_PX


class DeviceFrames:
    """Frames' pixels on a device, each kept for as long as its frame is."""

    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self._lock = threading.Lock()
        self._copier = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        self._held: WeakKeyDictionary[Frame, dict[int, tuple[Tensor, Tensor | None]]] = WeakKeyDictionary()

    def of(self, frame: Frame, reduction: int) -> tuple[Tensor, Tensor | None]:
        """Return (1, 1, height, width) pixels, and where they have no data, if anywhere.

        The thread that reads ahead asks first, so the copy overlaps the last frame's work.
        """
        if held := self._held.get(frame, {}).get(reduction):
            return held
        reduced = np.ascontiguousarray(frame.reduced(reduction))
        with self._lock, torch.cuda.stream(self._copier):
            levels = self._held.setdefault(frame, {})
            if reduction not in levels:
                pixels = torch.from_numpy(reduced).to(self.device).float()[None, None]
                held = pixels, _no_data(pixels) if frame.zero_is_no_data else None
                if self._copier:
                    self._copier.synchronize()
                levels[reduction] = held
            return levels[reduction]

    def cut(self, builder: ClipBuilder, corners: Array, size: int, reduction: int) -> tuple[Tensor, Tensor]:
        """Return the frames and the mask that `builder.cut` would."""
        along = torch.linspace(0, 1, size, device=self.device)
        across, down = along[:, None], along[:, None, None]
        frames, valid = [], []
        for slot, view in enumerate(builder.views):
            pixels, no_data = self.of(view.frame, reduction)
            # From -1 to 1, between the frame's outer edges.
            quads = (builder.outlines(slot, corners, size, reduction) + 0.5) * 2 / pixels.shape[:1:-1] - 1
            # Not a matrix product, which TF32 would round to whole pixels.
            a, b, c, d = torch.from_numpy(quads).to(along)[:, :, None, None].unbind(1)
            grid = a.lerp(b, across).lerp(d.lerp(c, across), down).reshape(1, -1, size, 2)
            kernel = "nearest" if not view.path else "bicubic" if reduction == 1 else "bilinear"
            gain, offset = builder.levels(slot)
            frames.append(
                grid_sample(pixels, grid, kernel, "border", False).view(-1, size, size) * gain + offset
            )
            inside = (grid.abs() <= 1).all(dim=-1)
            if no_data is not None:
                inside &= grid_sample(no_data, grid, "nearest", "border", False)[0] == 0
            valid.append(inside.view(-1, size, size))
        seen = torch.stack(valid, dim=1) & valid[builder.middle][:, None]
        stand_in = frames[builder.middle]
        for slot in builder.stand_ins:
            stand_in = torch.where(seen[:, slot], frames[slot], stand_in)
        return torch.where(seen, torch.stack(frames, dim=1), stand_in[:, None]), seen


def _no_data(pixels: Tensor) -> Tensor | None:
    if pixels.all():
        return None
    blocks = 1 - max_pool2d((pixels != 0).float(), NO_DATA_PX, 1, NO_DATA_PX // 2)
    return max_pool2d(blocks, 2 * NO_DATA_PX - 1, 1, NO_DATA_PX - 1) if blocks.any() else None


class DeviceTileReader:
    """Reads tiles with torch: in half precision, on CUDA."""

    def __init__(self, network: nn.Module, frames: DeviceFrames, takes_detail: bool = False) -> None:
        self.network = network.to(frames.device).eval()
        self.frames = frames
        self.takes_detail = takes_detail

    def prepare(self, frame: Frame, reduction: int) -> None:
        self.frames.of(frame, reduction)

    def __call__(
        self, builder: ClipBuilder, corners: Array, size: int, reduction: int, augmentation: Augmentation
    ) -> TileMaps:
        kind = self.frames.device.type
        with torch.inference_mode():
            clips, valid = self.frames.cut(builder, corners, size, reduction)
            inputs = [clips]
            if self.takes_detail and builder.reference.detail is not None:
                # Detail is only sliced, and each pixel is wanted about once, so the host cuts it.
                inputs.append(torch.from_numpy(builder.cut_detail(corners, size)).to(clips.device))
            with torch.autocast(kind, torch.float16, enabled=kind == "cuda"):
                outputs = augmentation.outputs(partial(outputs_of, self.network), inputs, torch.flip)
            maps = (each.float().cpu().numpy() for each in outputs)
            return TileMaps(valid[:, builder.middle].cpu().numpy(), *maps)
