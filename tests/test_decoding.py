from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from wamitrack.detection.cascade import Cascade, CascadeStage
from wamitrack.detection.peaks import SAME_VEHICLE_PX, find_peaks, non_maximum_suppression
from wamitrack.detection.test_time_augmentation import mean_heatmaps
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.tiles import cover_cells


def spot(x, y, side=64):
    rows, columns = np.indices((side, side))
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 3).astype(np.float32)


@given(st.floats(3, 60), st.floats(3, 60))
def test_a_peak_is_found_to_a_fraction_of_a_pixel(x, y):
    np.testing.assert_allclose(find_peaks(spot(x, y)[None], 0.3).xy, [[x, y]], atol=0.08)


def test_a_flat_top_is_one_peak():
    heatmap = np.zeros((1, 9, 9), np.float32)
    heatmap[0, 3:5, 3:5] = 0.8
    np.testing.assert_allclose(find_peaks(heatmap, 0.3).xy, [[3.5, 3.5]])


@given(st.floats(44, 52), st.floats(44, 52), st.integers(0, 1000))
def test_vehicle_on_a_tile_border_is_found_once(x, y, seed):
    rng = np.random.default_rng(seed)

    def read(builder, corners, size, reduction, passes):
        # Each tile places the vehicle a little differently, as a network would.
        heatmaps = np.stack([spot(*((x, y) - corner + rng.uniform(-0.7, 0.7, 2))) for corner in corners])
        return heatmaps[:, None], np.ones(heatmaps.shape, bool)

    stage, builder = (
        CascadeStage(read, ClipSpec(5, 64), 0.3),
        SimpleNamespace(reference=SimpleNamespace(size=(144, 144))),
    )
    cascade = Cascade(stage, stage, on_gpu=False)
    np.testing.assert_allclose(
        cascade.find(builder, cascade.everywhere(builder), False).xy, [[x, y]], atol=0.8
    )


points = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), unique=True, max_size=40).map(
    lambda rows: np.array(rows, int).reshape(-1, 2)
)


@given(points)
def test_every_lit_cell_lies_in_a_tiles_core(cells):
    corners = cover_cells(cells, 8, 64)
    offsets = (cells[:, None] + 0.5) * 8 - (corners + 32)
    assert (np.abs(offsets) <= 24).all(axis=2).any(axis=1).all()
    assert len(corners) <= min(len(cells), 36)


@given(points)
def test_a_peak_is_kept_unless_a_better_one_is_close(xy):
    xy, score = xy / 2, np.arange(len(xy))
    beaten = (cdist(xy, xy) < SAME_VEHICLE_PX) & (score[:, None] < score)
    assert non_maximum_suppression(xy, score).tolist() == (~beaten.any(axis=1)).tolist()


@pytest.mark.parametrize("frames", [4, 5])
@pytest.mark.parametrize("library", [np, torch])
def test_mirrored_passes_are_turned_back_before_their_mean(frames, library):
    clips, seen = library.asarray(np.random.default_rng(0).random((2, frames, 6, 6))), []

    def reference_frame(given):
        seen.append(np.asarray(given).tobytes())
        return given[:, [frames // 2] * 2]

    heatmaps = mean_heatmaps(reference_frame, clips, 4, library.flip)
    assert len(set(seen)) == 4
    np.testing.assert_allclose(heatmaps[:, 1], clips[:, frames // 2])
