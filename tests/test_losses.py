import math

import pytest
import torch

from wamitrack.lightning_modules.muon import orthogonalised
from wamitrack.objectives.batches import ClipBatch, Points
from wamitrack.objectives.keypoint_losses import focal_loss, shape_prior
from wamitrack.objectives.matching_losses import box_loss, logistic_loss, presence_loss
from wamitrack.objectives.targets import density_targets, keypoint_targets


def points(*rows):
    """Each row: x, y, length, moving, doubtful."""
    table = torch.tensor(rows, dtype=torch.float32)
    return Points(
        torch.zeros(len(rows), dtype=torch.long), table[:, :2], table[:, 2], table[:, 3] > 0, table[:, 4] > 0
    )


def targets(vehicles, fully_labelled=True):
    everywhere = torch.ones(1, 32, 32, dtype=torch.bool)
    return keypoint_targets(
        ClipBatch(torch.zeros(1, 5, 32, 32), everywhere, everywhere & fully_labelled, vehicles)
    )


def test_focal_loss_is_the_published_formula():
    predicted, wanted = torch.tensor([0.7, 0.4, 0.1]), torch.tensor([1, 0.5, 0])
    expected = -(0.3**2 * math.log(0.7) + 0.5**4 * 0.4**2 * math.log(0.6) + 0.1**2 * math.log(0.9))
    assert focal_loss(predicted.logit(), wanted, torch.ones(3)).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_shape_prior_equals_a_plain_loop(seed):
    predicted = torch.rand(1, 32, 32, generator=torch.Generator().manual_seed(seed))
    vehicles = points((10.3, 12.6, 5, 1, 0), (1, 30, 9, 1, 0), (20, 20, 30, 1, 0), (-3, 5, 9, 1, 0))
    expected = 0.0
    for (cx, cy), length in zip(
        vehicles.xy.round().long().tolist()[:3], vehicles.length_px.tolist(), strict=False
    ):
        for y in range(32):
            for x in range(32):
                steps = (
                    max(abs(x - cx), abs(y - cy)) if math.hypot(x - cx, y - cy) <= min(length / 2, 6) else 0
                )
                for step in range(steps):
                    p, q = (
                        predicted[0, y, x],
                        predicted[
                            0, cy + round((y - cy) * step / steps), cx + round((x - cx) * step / steps)
                        ],
                    )
                    expected += float(abs(p - q)) if p > 0.3 and q > 0.3 else 0
    assert shape_prior(predicted, vehicles, 0.3, 12).item() == pytest.approx(expected, rel=1e-4)


def test_keypoint_targets_peak_at_exactly_one_and_combine_by_maximum():
    heatmaps = targets(points((10.4, 10, 6, 1, 0), (12, 10, 6, 1, 0), (25, 25, 12, 0, 0))).heatmaps[0]
    assert (heatmaps == 1).nonzero().tolist() == [[0, 10, 10], [0, 10, 12], [1, 25, 25]]
    assert heatmaps[0, 10, 11] == pytest.approx(math.exp(-0.18))
    assert heatmaps[1, 25, 27] == pytest.approx(math.exp(-0.5))


def test_roi_targets_add_up():
    density = density_targets(points((9.5, 9.5, 6, 1, 0), (9.5, 9.5, 6, 1, 0)), torch.Size([1, 8, 8]), 4, 1.0)
    assert density[0, 2, 2] == 2


def test_unlabelled_parked_cars_and_doubtful_vehicles_are_not_punished():
    weights = targets(points((8, 8, 6, 0, 0), (24, 8, 6, 1, 1)), fully_labelled=False).weights[0]
    assert weights[:, 24, 24].tolist() == [1, 0]
    assert weights[:, 8, 8].tolist() == [1, 1]
    assert weights[:, 8, 24].tolist() == [0, 0]


@pytest.mark.parametrize("loss", [presence_loss, logistic_loss])
def test_pair_losses_favour_the_right_cell_and_silence_when_absent(loss):
    offsets, silent = torch.tensor([[3.0, -2.0]]), torch.full((1, 17, 17), -9.0)
    right, transposed = silent.clone(), silent.clone()
    right[0, 5:8, 10:13], transposed[0, 10:13, 5:8] = 5, 5
    here, gone = torch.tensor([True]), torch.tensor([False])
    assert loss(right, offsets, here) < loss(transposed, offsets, here)
    assert loss(silent, offsets, gone) < 0.05 < loss(right, offsets, gone)


def test_box_loss_is_zero_when_every_cell_points_at_the_target():
    rows, columns = torch.meshgrid(torch.arange(-8.0, 9), torch.arange(-8.0, 9), indexing="ij")
    boxes = torch.stack([1.5 - columns, -2 - rows, 0.2 + 0 * rows, -0.1 + 0 * rows])[None]
    arguments = torch.tensor([[1.5, -2]]), torch.tensor([[0.2, -0.1]]), torch.tensor([True]), 4
    assert box_loss(boxes, *arguments) == 0
    assert box_loss(boxes + 0.1, *arguments) == pytest.approx(0.25)


def test_muon_treats_a_matrix_the_same_alone_and_in_a_stack():
    generator = torch.Generator().manual_seed(0)
    matrices = [torch.randn(shape, generator=generator) for shape in ((12, 50), (40, 16), (20, 30))]
    for matrix, together in zip(matrices, orthogonalised(matrices), strict=True):
        torch.testing.assert_close(together, orthogonalised([matrix])[0], atol=1e-4, rtol=0)
        assert (torch.linalg.svdvals(together) - 1).abs().max() < 0.35
