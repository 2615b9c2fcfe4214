"""What the size loss and the soft heatmaps teach."""

import numpy as np
import pytest
import torch

from wamitrack.detection.peaks import Peaks, find_peaks, sizes_at
from wamitrack.geometry import oriented_boxes
from wamitrack.objectives.batches import ClipBatch, Points
from wamitrack.objectives.keypoint_losses import quality_focal_loss
from wamitrack.objectives.size_losses import size_loss
from wamitrack.objectives.targets import keypoint_targets

XY = np.array([[30.3, 25.6]])


def labelled(sizes, oriented=True):
    sizes = torch.tensor(sizes, dtype=torch.float32)
    yes = torch.tensor([True])
    return Points(torch.tensor([0]), torch.tensor(XY).float(), sizes[:, 0], yes, ~yes, sizes, yes & oriented)


def maps_of(length, width, angle):
    doubled = np.radians(2 * angle)
    values = torch.tensor([np.log(length), np.log(width), np.cos(doubled), np.sin(doubled)])
    return values.float()[None, :, None, None].expand(1, 4, 32, 32)


@pytest.mark.parametrize("angle", [0, 20, 75, 130, 179])
def test_size_that_costs_nothing_decodes_to_its_label(angle):
    maps, sizes = maps_of(12, 3, angle), np.array([[12, 3, angle]])
    assert size_loss(maps, labelled(sizes))[0] < 1e-4
    assert size_loss(maps_of(12, 3, angle + 30), labelled(sizes))[0] > 0.3
    assert np.allclose(sizes_at(maps.numpy(), Peaks(np.array([0]), XY, np.ones(1))), sizes, atol=1e-3)


@pytest.mark.parametrize("angle", [35, 45, 140])
def test_upright_box_accepts_the_slanted_vehicle_in_it_and_no_smaller_one(angle):
    extent = oriented_boxes.upright_extent(np.array([[12, 3, angle]]))
    label = labelled(oriented_boxes.from_upright(*extent.T), oriented=False)
    assert size_loss(maps_of(12, 3, angle), label)[0] < 1e-4
    assert size_loss(maps_of(8, 2, angle), label)[0] > 0.5


def test_point_label_teaches_no_size():
    assert size_loss(maps_of(12, 3, 0), labelled(oriented_boxes.unknown_sizes(1))) == (0, 0)


def test_soft_target_lies_along_its_vehicle_and_peaks_at_its_centre():
    everywhere = torch.ones(1, 64, 64, dtype=torch.bool)
    batch = ClipBatch(torch.zeros(1, 5, 64, 64), everywhere, everywhere, labelled(np.array([[20, 4, 45.0]])))
    targets, weights = keypoint_targets(batch, soft=True)
    assert targets[0, 0, 23, 33] > 0.5 > 0.05 > targets[0, 0, 29, 33]
    assert np.allclose(find_peaks(targets[:, 0].numpy(), 0.5).xy, XY, atol=0.5)
    losses = [quality_focal_loss((targets * share).logit(1e-6), targets, weights) for share in (1, 0.7)]
    assert losses[0] < 1e-4 < losses[1]
