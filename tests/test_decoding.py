import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wamitrack.detection.peaks import find_peaks
from wamitrack.detection.tiles import TileGrid

GRID = TileGrid(144, 144, 64)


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


@given(st.floats(44, 52), st.floats(44, 52), st.integers(0, 1000), st.sets(st.sampled_from([2, 5, 6, 7, 8])))
def test_vehicle_on_a_tile_border_is_found_once(x, y, seed, others):
    # Each tile places the vehicle a little differently, as a network would.
    tiles = np.array(sorted({0, 1, 3, 4} | others))
    slips = np.random.default_rng(seed).uniform(-0.7, 0.7, (len(tiles), 2))
    heatmaps = np.stack(
        [spot(*((x, y) - corner + slip)) for corner, slip in zip(GRID.corners(tiles), slips, strict=True)]
    )
    peaks = find_peaks(GRID.stitch(tiles, heatmaps), 0.3, rim=1)
    np.testing.assert_allclose(peaks.xy + GRID.core_corners(tiles)[peaks.image], [[x, y]], atol=0.8)


def test_the_ends_of_rows_are_not_neighbours():
    heatmaps = np.stack([np.zeros((64, 64)), np.ones((64, 64))])
    assert GRID.stitch(np.array([2, 3]), heatmaps)[0].max() == 0
