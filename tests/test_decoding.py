from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from wamitrack.detection.cascade import Cascade, CascadeStage
from wamitrack.detection.decoding import TileMaps
from wamitrack.detection.peaks import SAME_VEHICLE_PX, find_peaks, non_maximum_suppression
from wamitrack.detection.test_time_augmentation import MIRRORS, Augmentation
from wamitrack.geometry.oriented_boxes import contains
from wamitrack.networks.architecture import ClipSpec
from wamitrack.preprocessing.frames import Frame
from wamitrack.preprocessing.tiles import cover_cells, cover_with_quarters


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


def found_by(read, stationary=False, detail=None, threshold=0.3, size=(154, 154), **model):
    stage = CascadeStage(read, ClipSpec(5, 64), threshold)
    cascade = Cascade(stage, stage, on_gpu=False, **model)
    builder = SimpleNamespace(reference=SimpleNamespace(size=size, detail=detail))
    return cascade.find(builder, cascade.everywhere(builder), stationary)


def size_maps(length, width, angle, side=32):
    values = np.log(length), np.log(width), np.cos(np.radians(2 * angle)), np.sin(np.radians(2 * angle))
    return np.broadcast_to(np.reshape(values, (4, 1, 1)), (4, side, side))


@given(st.floats(49, 57), st.floats(49, 57), st.integers(0, 1000), st.booleans())
def test_vehicle_on_a_tile_border_is_found_once(x, y, seed, sized):
    rng = np.random.default_rng(seed)

    def read(builder, corners, size, reduction, augmentation):
        # Each tile places the vehicle a little differently, as a network would.
        heatmaps = np.stack([spot(*((x, y) - corner + rng.uniform(-0.7, 0.7, 2))) for corner in corners])
        sizes = np.stack([size_maps(4.5, 1.8, 0)] * len(corners)) if sized else None
        return TileMaps(np.ones(heatmaps.shape, bool), heatmaps[:, None], sizes)

    np.testing.assert_allclose(found_by(read, knows_sizes=sized).xy, [[x, y]], atol=0.8)


@given(st.floats(30, 66), st.floats(14, 22))
def test_a_bus_across_two_tiles_is_one_detection_from_the_tile_that_sees_more_of_it(x, length):
    def read(builder, corners, size, reduction, augmentation):
        heatmaps, sizes = [], []
        for left, top in corners:
            # A tile takes the part that it sees for the whole, and is surer of a short vehicle.
            ends = np.clip(x - left + np.array([-length, length]) / 2, -0.5, 63.5)
            seen = max(np.ptp(ends), 1)
            heatmaps.append(spot(ends.mean(), 20 - top) * (seen > 6) * (0.9 - 0.1 * seen / length))
            sizes.append(size_maps(seen, 0.9, 90))
        return TileMaps(np.ones((len(corners), 64, 64), bool), np.stack(heatmaps)[:, None], np.stack(sizes))

    found = found_by(read, knows_sizes=True)
    np.testing.assert_allclose(found.xy, [[x, 20]], atol=1.6)
    np.testing.assert_allclose(found.sizes[:, ::2], [[length, 90]], atol=3.1)


@pytest.mark.parametrize(("detail", "moves"), [(np.empty((288, 288)), [1, 0, 1, 0]), (None, [1, 1, 1, 0])])
def test_the_moving_vehicles_are_the_same_whether_or_not_standing_ones_are_sought(detail, moves):
    scores = {20: (0.9, 0.1), 30: (0.4, 0.8), 70: (0.5, 0.45), 80: (0.0, 0.6), 120: (0.2, 0.2)}

    def read(builder, corners, size, reduction, augmentation):
        heatmaps = [
            sum(np.multiply.outer(pair, spot(x - left, 20 - top)) for x, pair in scores.items())
            for left, top in corners
        ]
        sizes = np.stack([size_maps(6, 3, 0)] * len(corners))
        return TileMaps(np.ones((len(corners), 64, 64), bool), np.stack(heatmaps), sizes)

    every, moving = found_by(read, stationary=True, detail=detail), found_by(read, detail=detail)
    assert (every.xy[:, 0].round().tolist(), every.moving.tolist()) == ([20, 30, 70, 80], moves)
    np.testing.assert_allclose(moving.xy, every.xy[every.moving], atol=0.01)
    assert np.isnan(every.sizes).all()  # this network was never taught any


def scene_reader(places, reads):
    """It notes the size of each clip that it reads, once for each pass."""

    def read(builder, corners, size, reduction, augmentation):
        reads.extend([size] * len(corners) * len(augmentation.mirrors))
        heatmaps = np.stack([sum(spot(*(xy - corner), size) for xy in places) for corner in corners])
        return TileMaps(np.ones(heatmaps.shape, bool), heatmaps[:, None])

    return read


@given(st.integers(16, 200), st.integers(16, 200))
def test_the_fewest_tiles_answer_for_a_frame_to_its_corners(width, height):
    corners, reads = [(0, 0), (width - 1, height - 1)], []
    found = found_by(scene_reader(corners, reads), size=(width, height))
    np.testing.assert_allclose(found.xy, corners, atol=0.01)
    assert len(reads) == np.ceil((np.array([width, height]) - 10) / 48).prod()


@pytest.mark.parametrize(
    ("side", "passes", "sizes"),
    [(400, None, [64] * 15), (600, None, [64] * 10), (800, None, [64] + [32] * 4), (800, 1, [64] * 5)],
)
def test_a_small_frame_is_read_again_and_a_large_ones_lone_vehicles_share_a_tile(side, passes, sizes):
    queue, lone = [(100, 100), (124, 124), (148, 148)], [(4, 4), (300, 20), (12, 300), (396, 396)]

    def read_roi(builder, corners, size, reduction, augmentation):
        cells = (np.array(queue + lone) // 2 - corners[:, None]) // 4
        lit = (cells[:, :, None, None] == np.indices((size // 4,) * 2).T).all(axis=-1).any(axis=1)
        return TileMaps(lit, lit.astype(np.float32))

    reads, frame = [], Frame(np.zeros((side, side), np.uint8))
    roi = CascadeStage(read_roi, ClipSpec(5, 40, 2), 0.4)
    cascade = Cascade(
        roi, CascadeStage(scene_reader(queue + lone, reads), ClipSpec(5, 64), 0.3), on_gpu=False
    )
    builder = SimpleNamespace(reference=frame)
    found = cascade.search(builder, builder, False, passes)
    assert (sorted(map(tuple, found.xy.round())), reads) == (sorted(queue + lone), sizes)


@pytest.mark.parametrize(("enough", "blocks"), [(5, 16), (20, 32), (100, 81), (np.inf, 81)])
def test_a_large_frame_is_searched_only_until_there_are_enough_tiles(enough, blocks):
    def read_roi(builder, corners, size, reduction, augmentation):
        return TileMaps(None, np.stack([spot(30, 30, size // 4)] * len(corners)))

    stage = CascadeStage(read_roi, ClipSpec(5, 64, 2), 0.4)
    builder = SimpleNamespace(reference=SimpleNamespace(size=(4608, 4608)))
    assert len(Cascade(stage, stage, on_gpu=False).regions(builder, enough)) == blocks


@given(st.integers(0, 1000), st.floats(0.1, 0.7))
def test_a_threshold_only_leaves_rows_out(seed, threshold):
    def read(builder, corners, size, reduction, augmentation):
        # Each tile is differently sure of the vehicles, which lie near the borders between tiles.
        heatmaps = np.zeros((len(corners), 1, size, size))
        for heatmap, corner in zip(heatmaps[:, 0], corners, strict=True):
            rng = np.random.default_rng([seed, *corner + size])
            for xy in ((49, 20), (57, 70), (97, 104), (20, 50), (130, 105)):
                heatmap += rng.uniform(0.1, 0.6) * spot(*(xy - corner), size)
        return TileMaps(heatmaps[:, 0] >= 0, heatmaps, np.stack([size_maps(5, 2, 0)] * len(corners)))

    keen, found = (found_by(read, threshold=each, knows_sizes=True) for each in (0.05, threshold))
    np.testing.assert_array_equal(found.xy, keen.xy[keen.score > threshold])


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
def test_quarter_tiles_hold_the_same_cells_in_no_more_pixels(cells):
    corners, quarters = cover_with_quarters(cells, 8, 64)
    held = [
        (np.abs((cells[:, None] + 0.5) * 8 - (each + size / 2)) <= size / 2 - 8).all(axis=2).any(axis=1)
        for each, size in ((corners, 64), (quarters, 32))
    ]
    assert np.logical_or(*held).all()
    assert len(corners) + len(quarters) / 4 <= len(cover_cells(cells, 8, 64))


@given(points)
def test_a_peak_is_kept_unless_a_better_one_is_close(xy):
    xy, score = xy / 2, np.arange(len(xy))
    beaten = (cdist(xy, xy) < SAME_VEHICLE_PX) & (score[:, None] < score)
    assert non_maximum_suppression(xy, score).tolist() == (~beaten.any(axis=1)).tolist()


@given(points, st.integers(0, 1000))
def test_a_peak_is_kept_unless_it_shares_a_box_with_a_better_one(xy, seed):
    sizes = np.random.default_rng(seed).uniform((4, 1, 0), (25, 4, 180), (len(xy), 3))
    holds = np.array(
        [contains(np.tile(size, (len(xy), 1)), xy - at) for at, size in zip(xy, sizes, strict=True)]
    )
    same = holds.reshape(len(xy), len(xy)).astype(bool) | (cdist(xy, xy) < SAME_VEHICLE_PX)
    score = np.arange(len(xy))
    beaten = (same | same.T) & (score[:, None] < score)
    assert non_maximum_suppression(xy, score, sizes).tolist() == (~beaten.any(axis=1)).tolist()


@pytest.mark.parametrize("frames", [4, 5])
@pytest.mark.parametrize("library", [np, torch])
def test_mirrored_passes_are_turned_back_before_their_mean(frames, library):
    rng, seen = np.random.default_rng(0), []
    clips, detail = (library.asarray(rng.random(shape)) for shape in ((2, frames, 6, 6), (2, 1, 12, 12)))

    def network(clips, detail):
        seen.append(np.asarray(clips).tobytes())
        a, b, c, d = (detail[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1))
        across, down = b + d - a - c, c + d - a - b
        # The slope's direction, doubled: a mirror changes the sign of the last.
        sizes = library.concatenate([a + b + c + d, across**2, across**2 - down**2, across * down], axis=1)
        return [clips[:, [frames // 2] * 2], sizes]

    means = Augmentation(MIRRORS).outputs(network, [clips, detail], library.flip)
    assert len(set(seen)) == 4
    for mean, once in zip(means, network(clips, detail), strict=True):
        np.testing.assert_allclose(mean, once)


@pytest.mark.parametrize("library", [np, torch])
def test_small_clips_share_a_tile_and_get_their_own_maps_back(library):
    clips, seen = library.asarray(np.random.default_rng(0).random((8, 5, 4, 4))), []

    def network(tiles):
        seen.append(tiles)
        return [tiles[:, :2], tiles[:, :4, ::2, ::2]]

    heatmaps, sizes = Augmentation(across=2).outputs(network, [clips], library.flip)
    np.testing.assert_array_equal(seen[0][1, :, :4, 4:], clips[5])
    np.testing.assert_array_equal(heatmaps, clips[:, :2])
    np.testing.assert_array_equal(sizes, clips[:, :4, ::2, ::2])
